//! What every stored run folder is held to, whatever its format.

use crate::study::Study;

pub fn fixture(format: usize, name: &str) -> Study {
    // So that no cluster is asked about the fixture's jobs.
    let study = Study::new("").env("SLURM_CONF", "/dev/null");
    study.copy(&format!("tests/data/format-{format}/{name}"), "");
    study
}

pub fn text(study: &Study, file: &str) -> String {
    String::from_utf8(study.read(file)).unwrap()
}

/// The networks work in `f32`, and round differently on each instruction set.
#[track_caller]
fn assert_same_table(found: &str, golden: &str, what: &str) {
    let cells = |table: &str| table.split([',', '\n']).map(str::to_owned).collect::<Vec<_>>();
    assert_eq!(cells(found).len(), cells(golden).len(), "{what}");
    for (found, golden) in cells(found).iter().zip(cells(golden)).filter(|(found, golden)| *found != golden) {
        let [found, golden]: [f64; 2] = [found, &golden].map(|cell| cell.parse().expect(what));
        assert!((found - golden).abs() <= 2e-4 * (1.0 + golden.abs()), "{what}: {found} against {golden}");
    }
}

pub fn assert_golden_numbers(study: &Study, name: &str) {
    study.line("sample out -n 12 --out draws.csv").is(0, &[]);
    study.line("density out golden/pairs.csv --out density.csv").is(0, &[]);
    for file in ["draws.csv", "density.csv"] {
        assert_same_table(&text(study, file), &text(study, &format!("golden/{file}")), name);
    }
    study.line("export out --getdist chain").is(0, &[]);
    let (chain, golden) = (text(study, "chain.txt"), text(study, "golden/minus-log-posterior.txt"));
    let logs: Vec<f64> =
        chain.lines().take(12).map(|row| row.split(' ').nth(1).unwrap().parse().unwrap()).collect();
    // A log posterior is known only up to a constant.
    let constant = golden.lines().next().unwrap().parse::<f64>().unwrap() - logs[0];
    let shifted: String = logs.iter().map(|log| format!("{}\n", log + constant)).collect();
    assert_same_table(&shifted, &golden, name);
}

pub fn assert_opens_whole(study: &Study, name: &str) {
    let (journal, written) = (study.read("out/journal.bin"), study.summary());
    study.line("status out").is(0, &["finished"]);
    study.line("report out").is(0, &["report.html"]);
    study.line("infer out --out again").is(0, &["The draws are in"]);
    let again: serde_json::Value = serde_json::from_slice(&study.read("again/summary.json")).unwrap();
    // Learnt summaries are comparable with no other run's, and round differently on each processor.
    assert!(
        ["series", "summaries"].contains(&name) || again["evidence"]["basis"] == written["evidence"]["basis"],
        "{name}"
    );

    let resumed = study.run(&[]).is(0, &[&format!("{} simulations", written["simulations"])]);
    assert!(!resumed.text.contains("damaged"), "{}", resumed.text);
    assert!(study.read("out/journal.bin") == journal, "{name}");
}
