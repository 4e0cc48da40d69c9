//! Imports go one way, as docs/architecture.md lays them out.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use regex::Regex;

use crate::study::ROOT;

/// Each source file's top module, and its code up to its tests.
fn sources() -> Vec<(String, String)> {
    let paths = glob::glob(&format!("{ROOT}/src/**/*.rs")).unwrap().flatten();
    let source = |path: PathBuf| {
        let module = path.strip_prefix(format!("{ROOT}/src")).unwrap().iter().next().unwrap();
        let text = fs::read_to_string(&path).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
        (module.to_str().unwrap().trim_end_matches(".rs").to_owned(), code.join("\n"))
    };
    let is_product = |path: &PathBuf| {
        !["lib", "main", "testing", "tests", "reading_tests", "prior_tests"]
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
        let homes: [(&str, &[&str]); 6] = [
            ("candle_", &["nn", "likelihood"]),
            ("faer", &["linalg"]),
            ("serde_yaml", &["workflow"]),
            ("println!", &["cli"]),
            ("clap::", &["cli"]),
            ("flow::", &["likelihood", "training", "workflow"]),
        ];
        for (word, home) in homes {
            let is_used = Regex::new(&format!(r"\b{word}")).unwrap().is_match(&code);
            assert!(home.contains(&module.as_str()) || !is_used, "{word} in {module}");
        }
    }
}

#[test]
fn the_problem_and_the_design_do_no_io() {
    for (module, code) in
        sources().iter().filter(|(module, _)| ["problem", "design"].contains(&module.as_str()))
    {
        for word in ["std::fs", "std::io", "std::process", "tracing::", "crate::store", "crate::workflow"] {
            assert!(!code.contains(word), "{word} in {module}");
        }
    }
}

#[test]
fn the_files_of_a_folder_do_not_import_each_other_in_a_circle() {
    let (import, word) = (Regex::new(r"\bsuper::(\w+|\{[^}]*)").unwrap(), Regex::new(r"\w+").unwrap());
    let mut imports: HashMap<PathBuf, Vec<PathBuf>> = HashMap::new();
    for path in glob::glob(&format!("{ROOT}/src/*/**/*.rs")).unwrap().flatten() {
        let text = fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let module = if path.ends_with("mod.rs") {
            path.parent().unwrap().to_owned()
        } else {
            path.with_extension("")
        };
        let names = import.find_iter(code).flat_map(|list| word.find_iter(list.as_str()));
        imports.insert(module.clone(), names.map(|name| module.with_file_name(name.as_str())).collect());
    }
    // Whatever is left once every file that imports none of the others has been taken away lies on a circle.
    while let Some(leaf) =
        imports.keys().find(|file| !imports[*file].iter().any(|other| imports.contains_key(other)))
    {
        imports.remove(&leaf.clone());
    }
    assert!(imports.is_empty(), "{:#?}", imports.keys());
}
