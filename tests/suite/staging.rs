//! A run's files: none that is old passes for a result, none of the user's is overwritten, and nothing private is shown.

use crate::exact::{EMULATED, assert_follows, bell};
use crate::study::Study;

/// For a above 5 the program writes nothing, and the old output would fit the data.
fn with_old_output(simulator: &str, from: &str) -> Study {
    let study = Study::new(&format!(
        "parameters: {{a: {{uniform: {{min: 0, max: 10}}}}}}\nsimulator: {{command: [sh, model.sh, \"{{{{a:.6f}}}}\"], {simulator}}}\n\
         outputs: {{x: {{from: {from}, noise: {{normal: {{sd: 0.5}}}}}}}}\nobserved: {{x: 2}}\ninference: {{simulations: 60, draws: 2000}}"
    ));
    study.write(
        "model.sh",
        "[ ! -d case ] || cd case\necho begun >>log.txt\ncase $1 in [0-4].*) echo $1 >out.txt;; esac\n",
    );
    study.write("case/out.txt", "2.0\n");
    study.write("case/log.txt", "mine\n");
    study
}

#[test]
fn a_file_that_the_run_did_not_write_is_no_result_and_none_is_written_through() {
    for (simulator, from) in [
        ("files: [case/*]", "out.txt"),
        ("links: [case/*]", "out.txt"),
        ("files: [case]", "case/out.txt"),
        ("links: [case]", "case/out.txt"),
        ("files: [case/*], post: [cat, out.txt]", "post"),
    ] {
        let study = with_old_output(simulator, from);
        study.run(&[]).is(0, &["did not write", "passed every check"]);
        assert_follows(&study.draws("a"), EMULATED, (-1.0, 5.0), |a| bell(2.0, a, 0.5));
        assert_eq!(
            [study.read("case/out.txt"), study.read("case/log.txt")],
            [b"2.0\n".to_vec(), b"mine\n".to_vec()]
        );
    }
}

#[test]
fn an_output_in_a_link_that_is_too_large_to_copy_is_not_written_through() {
    let study = with_old_output("links: [case]", "case/out.txt");
    study.write("model.sh", "case $1 in [0-4].*) echo $1 >case/out.txt;; esac\n");
    (0..300).for_each(|file| study.write(&format!("case/table-{file}"), ""));
    study.run(&[]).is(0, &["did not write"]);
    assert_eq!(study.read("case/out.txt"), b"2.0\n");
}

#[test]
fn a_run_keeps_to_the_files_that_it_began_with() {
    let posterior = |key: &str, edit: &str| {
        let study = with_old_output(&format!("{key}: [gain]"), "stdout");
        study.write("gain", "1\n");
        study.write("model.sh", format!("awk \"{{ print \\$1 * $1 }}\" gain\n{edit}"));
        study.posterior(&[])
    };
    let expected = posterior("files", "");
    assert!(["files", "links"].iter().all(|key| posterior(key, "echo 3 >\"$TRACES/gain\"") == expected));
}

#[test]
fn infer_replaces_its_own_results_and_none_of_the_users() {
    let study = Study::toy();
    study.posterior(&[]);
    study.write("rows.csv", "x,who\n0.1,anna\n0.2,bob\n");
    study.write("two.csv", "0.1\n0.2\n");
    let ways =
        ["", " --observed two.csv --each", " --observed two.csv --each", " --observed rows.csv --by who"];
    for (number, (way, file)) in
        ways.iter().zip(["posterior.csv", "summary.csv", "2/summary.json", "bob/report.html"]).enumerate()
    {
        let (line, file) = (format!("infer out --draws 200 --out {number}{way}"), format!("{number}/{file}"));
        study.write(&file, "mine");
        study.line(&line).is(2, &["did not write", "--out"]);
        assert_eq!(study.read(&file), b"mine");
        std::fs::remove_file(study.path(&file)).unwrap();
        (0..2).for_each(|_| _ = study.line(&line).is(0, &[]));
    }
    study.write("later/bands.csv", "mine");
    study.line("predict out -n 10 --out later").is(2, &["holds `bands.csv`"]);
}

#[test]
fn a_report_has_no_value_of_the_environment() {
    let study = Study::toy();
    study.write("worker.sh", "while read -r seed theta; do\ncase $theta in -1.*) echo fail with $KEY;; *) \"$TRACES/toy\" $theta $seed;; esac\ndone\n");
    let settings = [
        "simulator={command: [sh, worker.sh], mode: stream, env: {KEY: k3y-s3cret, SERVER: '{{port}}@licence.example'}}",
        "constants={port: 27345123}",
        "predictions.again={from: stdout}",
    ];
    study.posterior(&settings.map(|setting| ["--set", setting]).concat());
    study.line("infer out --out again").is(0, &[]);
    study.line("predict out -n 60 --out later").is(0, &[]);
    for folder in ["out", "again", "later"] {
        let page = String::from_utf8(study.read(&format!("{folder}/report.html"))).unwrap();
        assert!(
            ["s3cret", "licence.example", "27345123"].iter().all(|secret| !page.contains(secret)),
            "{folder}"
        );
        assert!(
            ["worker.sh", "KEY", "shows the simulator's command"].iter().all(|shown| page.contains(shown)),
            "{folder}"
        );
    }
}
