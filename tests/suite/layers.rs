//! Imports go one way, as docs/architecture.md lays them out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use regex::Regex;

use crate::study::ROOT;

/// A source file, without its comments and its tests.
struct Source {
    /// From the crate's root, as in `["base", "math", "stats"]`.
    module: Vec<String>,
    code: String,
}

impl Source {
    fn all() -> Vec<Self> {
        let read = |path: PathBuf| {
            let relative = path.strip_prefix(format!("{ROOT}/src")).unwrap().with_extension("");
            let parts = relative.iter().map(|part| part.to_str().unwrap().to_owned());
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
            Self { module: parts.filter(|part| part != "mod").collect(), code: code.join("\n") }
        };
        let paths = glob::glob(&format!("{ROOT}/src/*/**/*.rs")).unwrap().flatten();
        paths.filter(|path| !path.file_stem().unwrap().to_str().unwrap().contains("test")).map(read).collect()
    }

    /// The paths that it names by `crate::` or `super::`, from the crate's root.
    fn imports(&self) -> Vec<Vec<String>> {
        let import = Regex::new(r"\b(crate|super)((?:::\w+)*)(?:::\{([^;]*)\};)?").unwrap();
        let mut paths = Vec::new();
        for found in import.captures_iter(&self.code) {
            let start = if &found[1] == "crate" { &[] } else { &self.module[..self.module.len() - 1] };
            for item in found.get(3).map_or("", |list| list.as_str()).split(',') {
                let rest =
                    found[2].split("::").chain(item.trim().split("::")).filter(|part| !part.is_empty());
                paths.push(start.iter().cloned().chain(rest.map(str::to_owned)).collect());
            }
        }
        paths
    }

    fn is_in(&self, folder: &str) -> bool {
        format!("{}/", self.module.join("/")).starts_with(&format!("{folder}/"))
    }
}

#[test]
fn a_folder_imports_only_from_those_above_it() {
    let page = fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| `"));
    let folders: Vec<&str> = table.map_while(|line| line.split('`').nth(1)).collect();
    let row = |path: &[String]| {
        folders.iter().position(|folder| *folder == path[0]).unwrap_or_else(|| panic!("no row for {path:?}"))
    };
    for source in Source::all() {
        for import in source.imports().iter().filter(|import| !import.is_empty()) {
            assert!(row(import) <= row(&source.module), "{:?} imports {import:?}", source.module);
        }
    }
}

#[test]
fn some_things_have_one_home() {
    let homes = [
        ("candle_", "likelihood"),
        ("faer", "base/math/linalg"),
        ("Form::[A-Z][a-z]", "likelihood"),
        ("serde_yaml", "workflow"),
        ("(println!|io::stdout)", "api/cli"),
        ("clap::", "api/cli"),
    ];
    let sources = Source::all();
    for (word, home) in homes {
        let pattern = Regex::new(&format!(r"\b{word}")).unwrap();
        let users: Vec<&Source> = sources.iter().filter(|source| pattern.is_match(&source.code)).collect();
        assert!(!users.is_empty(), "nothing has {word}");
        // The records have a `Form` of their own.
        users.iter().for_each(|user| {
            assert!(user.is_in(home) || user.is_in("store/record"), "{word} in {:?}", user.module)
        });
    }
}

#[test]
fn the_problem_and_the_design_do_no_io() {
    for source in Source::all().iter().filter(|one| one.is_in("problem") || one.is_in("rounds/design")) {
        for word in ["std::fs", "std::io", "std::process", "tracing::", "crate::workflow", "::ledger"] {
            assert!(!source.code.contains(word), "{word} in {:?}", source.module);
        }
    }
}

#[test]
fn the_modules_of_a_folder_do_not_import_each_other_in_a_circle() {
    let mut imports: BTreeMap<Vec<String>, BTreeSet<Vec<String>>> = BTreeMap::new();
    for source in Source::all() {
        for import in source.imports() {
            // The two are within these siblings.
            if let Some(depth) = source.module.iter().zip(&import).position(|(own, other)| own != other) {
                imports
                    .entry(source.module[..=depth].to_vec())
                    .or_default()
                    .insert(import[..=depth].to_vec());
            }
        }
    }
    // Whatever is left once every module that imports none of the others has been taken away lies on a circle.
    while let Some(leaf) =
        imports.keys().find(|module| !imports[*module].iter().any(|other| imports.contains_key(other)))
    {
        imports.remove(&leaf.clone());
    }
    assert!(imports.is_empty(), "{:#?}", imports.keys());
}

#[test]
fn no_two_types_share_a_name() {
    let (definition, mut homes) =
        (Regex::new(r"(?m)^(?:pub\S* )?(?:struct|enum|trait|type) (\w+)").unwrap(), BTreeMap::new());
    // The records of each format keep the names that they were frozen with.
    for source in Source::all().iter().filter(|source| !source.is_in("store/record")) {
        for found in definition.captures_iter(&source.code) {
            let earlier = homes.insert(found[1].to_owned(), source.module.clone());
            assert!(earlier.is_none(), "{} is in {earlier:?} and {:?}", &found[1], source.module);
        }
    }
}
