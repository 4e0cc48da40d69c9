//! What a wrapped program is given, what is made of its output, and what `simfer check` shows of both.

use crate::exact::{assert_follows, bell};
use crate::study::{Study, TOY};

const DECK: &str = r#"parameters:
  rate: {uniform: {min: 1, max: 3}}
constants:
  cells: 007
  note: "$(touch owned); 'quoted'"
simulator:
  command: [sh, model.sh, "{{note}}"]
  stdin: "{{seed}}\n"
  templates: {input/deck: deck.tpl}
  files: [copied.txt]
  links: [linked.txt]
  env: {TWICE: "{{2 * rate:.2f}}"}
  exit_codes: [0, 4]
  require: {text: done, in: stderr}
  forbid: {regex: 'NaN|abort'}
outputs:
  given: {find: "given:"}
  deck:  {from: input/deck, find: "RATE", widths: [4, 8], column: 2, noise: {normal: {sd: 0.1}}}
  curve: {from: curve.txt, column: y, interpolate: {column: t, at: [0.5, 2]}}
observed: {given: [0, 0, 0, 0, 0], deck: 2, curve: [0, 0]}
inference: {simulations: 100}
"#;
const MODEL: &str = r#"read -r seed
[ "$1" = "\$(touch owned); 'quoted'" ] && [ -L linked.txt ] && [ ! -L copied.txt ] && [ ! -e curve.txt ] || exit 9
echo "given: $TWICE $OMP_NUM_THREADS $(cat copied.txt linked.txt | xargs) $seed"
echo spoilt > copied.txt
printf 't y\n0 0\n1 10\n3 50\n' > curve.txt
echo done >&2
exit 4
"#;

fn deck() -> Study {
    let study = Study::new(DECK).env("OMP_NUM_THREADS", "3");
    for (name, text) in [
        ("model.sh", MODEL),
        ("deck.tpl", "CELLS {{cells}} {x}\r\nRATE{{rate:8.3f}}\r\n"),
        ("copied.txt", "11\n"),
        ("linked.txt", "12\n"),
    ] {
        study.write(name, text);
    }
    study
}

#[test]
fn check_shows_the_inputs_and_where_each_value_came_from() {
    let study = deck();
    let text = study
        .check(&[])
        .is(0, &["6 of 6 runs succeeded", "The seed has an effect", "100 simulations on", "ready to run"])
        .text;
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for expected in [
        "Its file input/deck: CELLS 007 {x} RATE 2.000",
        "1 4.0 stdout, line 1 2 3.0 stdout, line 1 3 11.0 stdout, line 1 4 12.0 stdout, line 1",
        "1 2.0 input/deck, line 2",
        "1 5.0 curve.txt, line 3 (",
        "2 30.0 curve.txt, line 4 (",
    ] {
        assert!(words.contains(expected), "no `{expected}` in:\n{text}");
    }
    assert_eq!(study.read("copied.txt"), b"11\n");
}

#[test]
fn check_names_an_output_that_has_no_noise_among_random_ones() {
    deck()
        .check(&["--set", "outputs.deck={from: input/deck, find: RATE}"])
        .is(1, &["`deck` has no noise, and no seed changes it"]);
}

#[test]
fn each_check_on_a_run_can_fail_it() {
    for (change, reason) in [
        ("simulator.exit_codes=0", "exited with code 4"),
        ("simulator.require=Normal termination", "`Normal termination` is not in stdout or stderr"),
        ("simulator.forbid={regex: '^3 5', in: curve.txt}", "is in curve.txt, line 4"),
        ("simulator.post=[sh, -c, exit 2]", "the `post` command exited with code 2"),
        ("outputs.curve.interpolate.at=[1, 3.5]", "the time 3.5 is outside the simulated range"),
        ("outputs.curve.sentinel=50", "is a sentinel"),
        ("outputs.curve.max=49", "is above `max`"),
        ("outputs.curve.from=absent.txt", "wrote no file absent.txt"),
    ] {
        deck().check(&["--set", change]).is(1, &["every run failed", reason]);
    }
}

#[test]
fn a_value_that_does_not_fit_its_field_is_an_error() {
    deck().run(&["--set", "parameters.rate.uniform.max=3e6"]).is(2, &["does not fit in 8 characters"]);
}

#[test]
fn the_theta_recorded_is_the_value_as_written() {
    let study = Study::toy();
    let failing = r#"simulator.command=[sh, -c, 'echo "given $0" >&2; exit 1', '{{theta:.1f}}']"#;
    let text = study.run(&["--set", failing]).is(1, &[]).text;
    let after = |mark: &str| {
        text.rsplit(mark).next().unwrap().split([',', '\n']).next().unwrap().parse::<f64>().unwrap()
    };
    assert_eq!(after("at theta = "), after("given "));
}

#[test]
fn a_post_command_reads_the_programs_stdout() {
    let post =
        ["--set", "simulator.post=[sed, 's/^/value = /']", "--set", "outputs.x={from: post, find: value}"];
    assert!(Study::toy().posterior(&post) == Study::toy().posterior(&[]));
}

#[test]
fn a_build_runs_again_only_when_its_inputs_change() {
    let study = Study::toy();
    let build = ["--set", "simulator.build=[sh, build.sh]"];
    study.write("build.sh", "echo >> builds");
    for (header, builds) in [(None, 1), (None, 1), (Some("int changed;"), 2)] {
        header.inspect(|header| study.write("include/model.h", header));
        study.check(&build).is(0, &[]);
        assert_eq!(study.read("builds").len(), builds);
    }
}

#[test]
fn noise_with_an_unknown_scale_and_summaries_give_the_exact_posterior() {
    let study = Study::new(TOY);
    let changes = [
        "parameters={sigma: {uniform: {min: 0.2, max: 4}}}",
        "simulator.command=[echo, 5, 5, 5, 5, 5, 5]",
        "outputs.x.noise={normal: {sd: sigma}}",
        "summaries={spread: sd(x)}",
        "observed.x=[4, 6, 4, 6, 4, 6]",
        "inference={simulations: 1000}",
    ];
    study.posterior(&changes.iter().flat_map(|change| ["--set", change]).collect::<Vec<_>>());
    // Six deviations of 1 from their own mean, which leaves five degrees of freedom.
    assert_follows(&study.draws("sigma"), 1000, (0.2, 4.0), |sigma| {
        bell(6_f64.sqrt(), 0.0, sigma) / sigma.powi(4)
    });
}
