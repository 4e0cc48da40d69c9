//! Imports go one way, as docs/architecture.md lays them out.

use std::collections::HashMap;
use std::fs;

use regex::Regex;

use crate::study::ROOT;

/// Each source file's top module, and its code up to its tests.
fn sources() -> Vec<(String, String)> {
    let paths = glob::glob(&format!("{ROOT}/src/**/*.rs")).unwrap().flatten();
    let source = |path: std::path::PathBuf| {
        let module = path.strip_prefix(format!("{ROOT}/src")).unwrap().iter().next().unwrap();
        let text = fs::read_to_string(&path).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
        (module.to_str().unwrap().trim_end_matches(".rs").to_owned(), code.join("\n"))
    };
    let is_product = |path: &std::path::PathBuf| {
        !["lib", "main", "testing", "tests", "reading_tests"]
            .iter()
            .any(|stem| path.file_stem().unwrap() == *stem)
    };
    paths.filter(is_product).map(source).collect()
}

#[test]
fn a_module_imports_only_from_the_rows_above_it() {
    let page = fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let table =
        page.lines().skip_while(|line| !line.starts_with("| `")).map_while(|line| line.split('|').nth(1));
    let rows: HashMap<&str, usize> = table
        .enumerate()
        .flat_map(|(row, cell)| cell.split('`').skip(1).step_by(2).map(move |module| (module, row)))
        .collect();
    let import = Regex::new(r"\bcrate::(\w+|\{[^}]*)").unwrap();
    let mut upward = Vec::new();
    for (module, code) in sources() {
        let own = rows.get(module.as_str()).unwrap_or_else(|| panic!("the table lacks `{module}`"));
        let listed = import.captures_iter(&code).map(|found| found.get(1).unwrap().as_str());
        let imported = listed.flat_map(|list| list.trim_start_matches('{').split(", "));
        let wrong = imported.filter(|other| *other != module && rows.get(other).is_none_or(|row| row >= own));
        upward.extend(wrong.map(|other| format!("{module} imports {other}")));
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn some_things_have_one_home() {
    for (module, code) in sources() {
        for (word, home) in
            [("candle_", "flow"), ("serde_yaml", "workflow"), ("println!", "cli"), ("clap::", "cli")]
        {
            assert!(module == home || !code.contains(word), "{word} in {module}");
        }
    }
}
