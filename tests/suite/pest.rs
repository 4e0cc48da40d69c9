//! PEST's templates, instruction files and control files.

use std::os::unix::fs::PermissionsExt;

use crate::exact::{EMULATED, assert_follows, bell};
use crate::study::Study;

/// Prints its first two inputs, their sum, and the other two.
const PROGRAM: &str = "#!/bin/sh\nawk '{v[NR]=$2} END {printf \"RESULTS\\n time, flow\\n 1, %.9g\\n 2, %.9g\\nsum=%12.6f;%.9g %.9g\\n\", \
                       v[1], v[2], v[1]+v[2], v[3], v[4]}' in/model.in > model.out\n";
const TEMPLATE: &str = "ptf $\r\nk $K        $\r\nq $ pumping:1  $\r\ntwice $k2     $\r\nheld $ c $";
const INSTRUCTIONS: &str =
    "pif @\n@time,@ @flow@\nl1 w w !F1!\nl1 @,@ !f2!\n@sum@ [Total]5:16 @;@ !twice! !held!\n";
const CONTROL: &str = "pcf
* control data
restart estimation
4 5 1 1 2
1 1 single point
* parameter groups
g relative 0.01 0 switch 2 parabolic
* parameter data
pumping:1 none relative 1.0 -3 5 g 2.0 1.0 1
k  log   factor 10 0.1 1D3 g 1 0 1
k2 tied  factor 20 0.1 1D3 g 1 0 1
c  fixed factor 7  1   9   g 1 0 1
k2 K
* observation groups
flows
less_than
* observation data
f1 30 0.1 flows
f2 5 1 flows
total 0 0 flows
twice 100 5 less_than
held 0 0 flows
* model command line
model.sh
* model input/output
model.tpl in\\model.in
model.ins model.out
* prior information
pi1 1.0 * log(k) = 1 1 flows
++forecasts(TOTAL) ++parcov(prior.jcb)
";

fn setup() -> Study {
    let study = Study::new("");
    for (name, text) in
        [("model.sh", PROGRAM), ("model.tpl", TEMPLATE), ("model.ins", INSTRUCTIONS), ("case.pst", CONTROL)]
    {
        study.write(&format!("setup/{name}"), text);
    }
    study.write("setup/case.jco", "a Jacobian");
    std::fs::set_permissions(study.path("setup/model.sh"), std::fs::Permissions::from_mode(0o755)).unwrap();
    study
}

#[test]
fn a_control_file_becomes_a_study_with_pests_priors_and_weights() {
    let study = setup();
    let listed =
        ["prior information", "prior.jcb", "`twice`", "pumping_1", "case.jco", "`* parameter groups`"];
    study.line("init --from setup/case.pst study").is(0, &listed);
    study.line("init --from setup/case.pst study").is(2, &["exists already"]);
    std::fs::remove_dir_all(study.path("setup")).unwrap();
    study.line("run study/workflow.yaml --out out --set inference.simulations=60").is(0, &[]);

    assert!(study.read("out/posterior.csv").starts_with(b"chain,draw,pumping_1,k\n"));
    let pumping = |value: f64| bell(value, 1.0, 2.0) * bell(5.0, 2.0 * value + 1.0, 1.0);
    assert_follows(&study.draws("pumping_1"), EMULATED, (-3.0, 5.0), pumping);
    let k = |value: f64| bell(value.log10(), 1.0, 1.0) / value * bell(30.0, value, 10.0);
    assert_follows(&study.draws("k"), EMULATED, (0.1, 150.0), k);

    study.line("export out --out runs.csv").is(0, &[]);
    let [k, twice, held] =
        ["k", "model_unweighted[1]", "model_unweighted[2]"].map(|name| study.column("runs.csv", name));
    assert!(
        k.iter().zip(&twice).all(|(k, twice)| (twice / k - 2.0).abs() < 1e-5)
            && held.iter().all(|held| *held == 7.0)
    );
    study.line("worth out --for total --out worth").is(0, &["f1"]);
}

#[test]
fn a_mistake_in_a_setup_names_its_file_and_line() {
    for (file, old, new, cause) in [
        (
            "case.pst",
            "k2 K\n",
            "",
            "case.pst:11: `k2` is tied to another parameter, and nothing says to which",
        ),
        ("case.pst", "10 0.1 1D3", "10 0 1D3", "case.pst:10: `k` is `log`"),
        ("case.pst", "f2 5 1", "F1 5 1", "case.pst:19: `F1` is there twice"),
        ("case.pst", "f2 5 1", "f2 five 1", "case.pst:19: `obsval` must be a number"),
        (
            "case.pst",
            "model.ins model.out",
            "model.ins ../model.out",
            "case.pst:27: `../model.out` is outside",
        ),
        ("model.tpl", "$ c $", "$ d $", "model.tpl:5: the control file has no parameter `d`"),
        ("model.ins", "l1 w w", "l1 x", "model.ins:3: `x` is no instruction"),
    ] {
        let (study, name) = (setup(), format!("setup/{file}"));
        study.write(&name, String::from_utf8(study.read(&name)).unwrap().replace(old, new));
        study.line("init --from setup/case.pst study").is(2, &[cause]);
        assert!(!study.path("study").exists());
    }
}

const BY_HAND: &str = "parameters: {file: priors.csv, b: {uniform: {min: 0, max: 4}}}
simulator:
  templates: [wide.tpl, narrow.tpl]
  pre: [sh, -c, 'cat wide narrow > joined']
  command: [cat, joined]
outputs:
  heads: {instructions: heads.ins, noise: {normal: {sd: 0.1}}}
observed:
  heads: {file: heads.csv, column: head}
inference: {simulations: 30, draws: 4000}
";

fn by_hand() -> Study {
    let study = Study::new(BY_HAND);
    study.write("priors.csv", "My priors\nName;Prior;Min;Max\n\na;Uniform;0,5;3\nb;loguniform;1;2\n");
    study.write("wide.tpl", "ptf ~\n~   A              ~ ~b        ~\n");
    study.write("narrow.tpl", "ptf #\n#a     #\n");
    study.write("joined", "9 9\n9\n");
    study.write("heads.ins", "pif ~\nl1 !west! !east!\nl1 !north!\n");
    study.write("heads.csv", "well,head\nEAST,3\nNORTH,1.1\nWEST,0.9\n");
    study
}

#[test]
fn pests_files_work_in_any_workflow_after_a_command_that_prepares_them() {
    let study = by_hand();
    study.run(&[]).is(0, &[]);
    assert_follows(&study.draws("a"), EMULATED, (0.5, 3.0), |a| bell(1.0, a, 0.1 / 2_f64.sqrt()));
    assert_follows(&study.draws("b"), EMULATED, (0.0, 4.0), |b| bell(3.0, b, 0.1));
    study.line("export out --out runs.csv").is(0, &[]);
    assert!(
        ["heads[1]", "heads[3]"]
            .iter()
            .all(|name| study.column("runs.csv", name) == study.column("runs.csv", "a"))
    );

    study.write("heads.ins", "pif ~\nl1 !east! !west!\nl1 !north!\n");
    study.write("heads.csv", "well,head\nEAST,0.9\nNORTH,1.1\nWEST,3\n");
    study.run(&[]).is(0, &["30 reused"]);
    assert_follows(&study.draws("b"), EMULATED, (0.0, 4.0), |b| bell(3.0, b, 0.1));
}

#[test]
fn what_goes_wrong_in_a_run_is_named() {
    let study = by_hand();
    study
        .check(&["--set", "simulator.pre=[sh, -c, 'echo no mesh; exit 3']"])
        .is(1, &["the `pre` command exited with code 3", "no mesh"]);
    study.write("heads.ins", "pif ~\nl1 !west! !east!\nl1 ~=~ !north!\n");
    study.check(&[]).is(1, &["`~=~` on line 3 of heads.ins: line 2 has no such text"]);
    study.write("narrow.tpl", "ptf #\n\n#aa    #\n");
    study.check(&[]).is(2, &["narrow.tpl:3", "did you mean `a`"]);
    study.write("priors.csv", "name,prior,Remarks,min,most\na,uniform,a guess,0,1\n");
    study.check(&[]).is(2, &["priors.csv:2", "unknown key `most`"]);
}
