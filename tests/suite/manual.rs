//! The examples in the manual work, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use crate::schema::{schema, validate};
use crate::study::{Ended, ROOT, SIMFER, Study};

fn pages() -> Vec<(PathBuf, String)> {
    let paths = glob::glob(&format!("{ROOT}/docs/**/*.md")).unwrap().flatten();
    let read = |path: PathBuf| (path.clone(), fs::read_to_string(path).unwrap());
    paths.chain([Path::new(ROOT).join("README.md")]).map(read).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

fn shell(study: &Study, script: &str) -> Ended {
    let path =
        format!("{}:{}", Path::new(SIMFER).parent().unwrap().display(), std::env::var("PATH").unwrap());
    study.command("sh", &["-exc", script]).env("PATH", path).output().unwrap().into()
}

/// Runs the page's `sh` blocks, one after another.
fn follow(name: &str) -> (Study, String) {
    let (study, page) = (Study::new(""), fs::read_to_string(format!("{ROOT}/docs/{name}")).unwrap());
    shell(&study, &blocks(&page, "sh").concat()).is(0, &["The draws are in"]);
    (study, page)
}

#[test]
#[ignore = "needs gfortran"]
fn the_tutorial_leads_to_a_report() {
    let (study, page) = follow("tutorial.md");
    let shown: Value = serde_yaml::from_str(&blocks(&page, "yaml").concat()).unwrap();
    assert_eq!(shown, serde_yaml::from_slice::<Value>(&study.read("study/workflow.yaml")).unwrap());
    assert_eq!(blocks(&page, "text")[0].as_bytes(), study.read("study/model.in.tpl"));
    assert!(study.path("study/runs/tea/plots/sbc.svg").exists());
}

#[test]
fn the_page_on_models_can_be_followed() {
    let (study, _) = follow("model.md");
    assert_eq!(study.column("scores.csv", "log_density").len(), 5);
}

#[test]
#[ignore = "needs gfortran"]
fn the_page_on_predictions_can_be_followed() {
    let (study, _) = follow("predictions.md");
    let summary: Value = serde_json::from_slice(&study.read("runs/today/summary.json")).unwrap();
    // The errors persist, so a year of them is worth about 80 independent ones.
    let coverage = summary["scores"][0]["coverage_90"].as_f64().unwrap();
    assert!((coverage - 0.9).abs() < 3.0 * (0.09_f64 / 80.0).sqrt(), "{summary}");
    assert_eq!(study.column("runs/paved/differences.csv", "peak").len(), 200);
}

#[test]
#[ignore = "needs gfortran"]
fn the_page_on_sensitivity_can_be_followed() {
    let (study, _) = follow("sensitivity.md");
    // A value adds to what is known, on average.
    let ratios = study.column("runs/worth/next.csv", "variance_ratio");
    assert!(!ratios.is_empty() && ratios.iter().all(|ratio| (0.0..1.0).contains(ratio)), "{ratios:?}");
}

#[test]
fn the_readme_shows_the_influenza_study_as_it_is() {
    let (study, page) = (Study::new(""), fs::read_to_string(format!("{ROOT}/README.md")).unwrap());
    shell(&study, "simfer init flu study").is(0, &["study/workflow.yaml"]);
    let shown: Value = serde_yaml::from_str(blocks(&page, "yaml")[0]).unwrap();
    assert_eq!(shown, serde_yaml::from_slice::<Value>(&study.read("study/workflow.yaml")).unwrap());
}

#[test]
fn each_piece_of_a_workflow_validates() {
    let mut of_a_piece = schema();
    of_a_piece.as_object_mut().unwrap().remove("required");
    for (path, page) in pages() {
        for yaml in blocks(&page, "yaml") {
            assert_eq!(validate(of_a_piece.clone(), yaml), Ok(()), "{path:?}:\n{yaml}");
        }
    }
}

#[test]
fn each_command_parses() {
    // With no files at hand, a command that has been parsed fails at once for another reason.
    let is_parsed = |line: &str| !shell(&Study::new(""), line).text.contains("For more information, try");
    assert!(!is_parsed("simfer infer") && !is_parsed("simfer run a.yaml --seeds 1"));
    for (_, page) in pages() {
        for line in blocks(&page, "console").concat().lines().filter(|line| line.starts_with("simfer ")) {
            assert!(is_parsed(line), "{line}");
        }
    }
}

#[test]
fn each_link_has_its_file_and_its_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches(['#', ' '])
            .chars()
            .filter(|letter| letter.is_alphanumeric() || " -_".contains(*letter));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for (path, page) in pages() {
        for found in link.captures_iter(&page) {
            let target = if found[1].is_empty() { path.clone() } else { path.with_file_name(&found[1]) };
            let has = |name: &str| {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == name)
            };
            assert!(
                target.exists() && found.get(2).is_none_or(|name| has(name.as_str())),
                "{path:?}: {}",
                &found[0]
            );
        }
    }
}
