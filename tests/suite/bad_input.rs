//! A mistake in a workflow is refused before any simulation, with its place and cause.

use crate::study::{Study, TOY};

#[test]
fn a_mistake_has_its_line_and_cause() {
    for (right, wrong, line, cause) in [
        ("inference:", "inferrence:", 9, "did you mean `inference`?"),
        ("uniform", "Uniform", 2, "did you mean `uniform`?"),
        ("max: 2", "max: -3", 2, "must be below `max`"),
        ("max: 2", "max: two", 2, "expected a number, found `two`"),
        ("{uniform: {min: -2, max: 2}}", "{normal: {mean: 0}}", 2, "`sd` is missing"),
        (
            "{uniform: {min: -2, max: 2}}",
            "{multivariate_normal: {mean: [0, 0], covariance: [[1, 2], [2, 1]]}}",
            2,
            "positive definite",
        ),
        ("\"{{theta}}\"", "\"{{thetta}}\"", 4, "did you mean `theta`?"),
        ("\"{{theta}}\"", "{{theta}}", 4, "needs quotes"),
        ("[./toy, \"{{theta}}\", \"{{seed}}\"]", "./toy 1 2", 4, "no shell reads it"),
        ("from: stdout", "from: ../secret", 6, "inside the run's own directory"),
        ("from: stdout", "noise: {normal: {sd: 0}}", 6, "above 0"),
        ("x: [0]", "y: [0]", 8, "there is no output `y`"),
        ("x: [0]", "x: {file: absent.csv}", 8, "absent.csv"),
        ("  draws: 1000", "\tdraws: 1000", 11, "spaces, not tabs"),
        ("members: 2", "draws: 500", 10, "duplicate"),
        ("simulations: 200", "simulations: 2.5", 10, "a whole number"),
    ] {
        let study = Study::toy();
        study.write("workflow.yaml", TOY.replace(right, wrong));
        study.run(&[]).is(2, &[&format!("workflow.yaml:{line}:"), cause]);
        assert!(study.calls().is_empty() && !study.path("out").exists());
    }
}

#[test]
fn a_format_that_is_too_coarse_is_named() {
    let (study, coarse) = (Study::toy(), ["--set", "simulator.command.2='{{theta:.0f}}'"]);
    let tiny = ["--set", "parameters.theta={loguniform: {min: 1e-9, max: 1e-5}}"];
    study.run(&[coarse, tiny].concat()).is(2, &["the format of `theta`", "more digits"]);
    assert!(study.calls().is_empty());
    study.write("trials.csv", "0.1\n-0.2\n".repeat(8));
    study.run(&[coarse, ["--set", "observed=trials.csv"]].concat()).is(0, &["coarse_format"]);
}

#[test]
fn a_summary_with_no_values_is_refused() {
    let options =
        ["--set", "summaries.step=diff(x)", "--set", "observed=null", "--set", "inference.rounds=1"];
    Study::toy().run(&options).is(2, &["`step` has no values"]);
}

#[test]
fn the_cause_of_a_fortran_error_is_shown_and_not_its_backtrace() {
    let study = Study::toy();
    let frames = "#1  0x7f3a in ???\n".repeat(10);
    study.write(
        "fail.sh",
        format!("echo 'Cannot open file\n\nError termination. Backtrace:\n{frames}' >&2; exit 2"),
    );
    study.check(&["--set", "simulator.command=[sh, fail.sh]"]).is(1, &["Cannot open file"]);
}

#[test]
fn a_mistake_in_an_option_names_the_option() {
    let study = Study::toy();
    study
        .run(&["--set", "inference.simulatons=50"])
        .is(2, &["--set inference.simulatons", "did you mean `simulations`?"]);
    study.run(&["--set", "inference"]).is(2, &["KEY=VALUE"]);
    study.run(&["--workers", "0"]).is(2, &["--workers"]);
    study.simfer(&["run", "absent.yaml"]).is(2, &["absent.yaml"]);
}

#[test]
fn input_past_a_limit_is_refused() {
    let many = |count: usize, line: fn(usize) -> String| (0..count).map(line).collect::<String>();
    let parameters = many(1001, |index| format!("  p{index}: {{uniform: {{min: 0, max: 1}}}}\n"));
    let aliases = many(40, |index| format!("a{}: &a{0} [*a{index}, *a{index}]\n", index + 1));
    for workflow in [
        format!("{TOY}#{}", " ".repeat(5 << 20)),
        format!("a: {}", "[".repeat(1 << 20)),
        format!("a0: &a0 [0]\n{aliases}"),
        TOY.replace("parameters:\n", &format!("parameters:\n{parameters}")),
        TOY.replace("[0]", &format!("{:?}", vec![0; 300_001])),
        TOY.replace("simulations: 200", "simulations: 1e12"),
        format!("{TOY}derived: {{deep: {}theta{}}}", "(".repeat(5000), ")".repeat(5000)),
        format!("{TOY}executor: {{local: {{workers: 100000}}}}"),
        TOY.replace("x: [0]", "x: {file: large.csv}"),
    ] {
        let study = Study::new(&workflow);
        std::fs::File::create(study.path("large.csv")).unwrap().set_len(65 << 20).unwrap();
        study.run(&[]).is(2, &["limit"]);
    }
}

#[test]
fn a_workflow_saved_in_another_way_gives_the_same_draws() {
    let expected = Study::toy().posterior(&[]);
    for saved in [
        format!("\u{feff}{}", TOY.replace('\n', "\r\n")),
        format!(
            "# A title\n---\n{}",
            TOY.replace('\n', "  # a note\n\n").replace("200", "2e2").replace("[0]", "0")
        ),
    ] {
        let study = Study::toy();
        study.write("workflow.yaml", saved);
        assert!(study.posterior(&[]) == expected);
    }
}
