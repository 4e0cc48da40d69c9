//! Runs on a real Slurm, which tests/with-slurm starts.

#[allow(dead_code, reason = "the suite uses the rest")]
#[path = "suite/in_rust.rs"]
mod in_rust;
#[allow(dead_code, reason = "the suite uses the rest")]
#[path = "suite/study.rs"]
mod study;

use std::collections::BTreeSet;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command};
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, kill_process};
use study::{Ended, SIMFER, STREAM, Study, TOY, eventually, most_extra};

const BUDGET: usize = 200;
const TWO_JOBS: [&str; 2] = ["--set", "executor={slurm: {jobs: 2}}"];
static LOCAL: LazyLock<String> = LazyLock::new(|| in_two_rounds(Study::toy()).posterior(&[]));

/// So that a job array lasts long enough for something to happen to it.
fn in_two_rounds(study: Study) -> Study {
    study.write("workflow.yaml", TOY.replace("inference:\n", "inference:\n  rounds: 2\n"));
    study
}

fn private(study: Study) -> Study {
    assert!(std::env::var_os("PRIVATE_SLURM").is_some(), "run these through tests/with-slurm");
    study
}

fn toy() -> Study {
    private(in_two_rounds(Study::toy()))
}

/// Slow enough to be caught in the middle of a round.
fn slow_toy() -> Study {
    private(in_two_rounds(Study::faulty("slow_above_zero", 1).env("MILLISECONDS", "150")))
}

fn run_with(study: &Study, slurm: &str) -> Ended {
    study.run(&["--set", &format!("executor={{slurm: {slurm}}}")])
}

fn start_slowly(study: &Study) -> Child {
    let child = study.start(&TWO_JOBS);
    eventually("the tasks are at work", || study.calls().len() >= 10);
    child
}

fn slurm(program: &str, arguments: &[&str]) -> String {
    Ended::from(Command::new(program).args(arguments).output().unwrap()).is(0, &[]).text
}

/// One field of each of the study's tasks.
fn tasks(study: &Study, states: &str, field: &str) -> Vec<String> {
    let home = study.path("").canonicalize().unwrap();
    let (states, format) = (format!("--states={states}"), format!("--format=%Z|{field}"));
    let listing = slurm("squeue", &["--noheader", "--array", &states, &format]);
    let lines = listing.lines().filter_map(|line| line.split_once('|'));
    lines.filter(|line| line.0.starts_with(home.to_str().unwrap())).map(|line| line.1.to_owned()).collect()
}

fn signal(child: Child, signal: Signal) -> Ended {
    kill_process(Pid::from_child(&child), signal).unwrap();
    child.wait_with_output().unwrap().into()
}

#[track_caller]
fn assert_as_local(study: &Study, most_repeats: usize) {
    assert!(study.read("out/posterior.csv") == LOCAL.as_bytes(), "the draws differ from the local run's");
    let calls = study.calls();
    assert_eq!(calls.iter().map(|call| call.0).collect::<BTreeSet<_>>().len(), BUDGET);
    assert!(
        calls.len() <= BUDGET + most_repeats + study.commands.get() * most_extra(BUDGET),
        "{} calls",
        calls.len()
    );
}

#[test]
#[ignore = "needs Slurm"]
fn draws_equal_the_local_ones_and_settings_stay_text() {
    let study = toy();
    let name = r#"it's a "job" $(touch pwned); `true`"#;
    let settings = serde_json::json!({
        "jobs": 2, "cpus": 2, "name": name, "partition": "main", "time": "10min", "memory": "10M",
        "args": ["--comment=two words"], "setup": ["touch \"$TRACES/set up\""],
    });
    run_with(&study, &settings.to_string()).is(0, &["in 2 task(s)"]);
    assert_as_local(&study, 0);
    assert!(study.path("set up").exists());
    let asked: BTreeSet<_> = tasks(&study, "all", "%j %l %m %C %k").into_iter().collect();
    assert_eq!(asked, BTreeSet::from([format!("{name} 10:00 10M 2 two words")]));
}

#[test]
#[ignore = "needs Slurm"]
fn stream_workers_run_in_tasks() {
    let study = private(Study::toy());
    assert_eq!(study.posterior(&[&STREAM[..], &TWO_JOBS].concat()), Study::toy().posterior(&STREAM));
}

#[test]
#[ignore = "needs Slurm"]
fn an_emulator_gives_the_same_draws_as_locally() {
    let deterministic = [
        "--set",
        r#"simulator.command=[echo, "{{theta}}"]"#,
        "--set",
        "outputs.x.noise={normal: {sd: 0.5}}",
        "--set",
        "inference.simulations=24",
    ];
    let study = private(Study::toy());
    assert_eq!(
        study.posterior(&[&deterministic[..], &TWO_JOBS].concat()),
        Study::toy().posterior(&deterministic)
    );
    assert_eq!(study.summary()["likelihood"], "emulator");
}

#[test]
#[ignore = "needs Slurm"]
fn what_tasks_read_is_kept_for_other_selectors() {
    let two_values = [
        "--set",
        r#"simulator.command=[echo, "{{theta}}", "{{2 * theta}}"]"#,
        "--set",
        "outputs.x={column: 1, noise: {normal: {sd: 0.5}}}",
        "--set",
        "inference.simulations=24",
    ];
    let (study, local) = (private(Study::toy()), Study::toy());
    study.posterior(&[&two_values[..], &TWO_JOBS].concat());
    local.posterior(&two_values);
    let other = [&two_values[..], &["--set", "outputs.x.column=2"]].concat();
    study.run(&other).is(0, &["24 were read again"]);
    assert!(study.read("out/posterior.csv") == local.posterior(&other).as_bytes());
}

#[test]
#[ignore = "needs Slurm"]
fn later_rounds_are_submitted_beside_a_slow_run() {
    // The first run past the 120th ends only once the second round, which begins at the 125th id, has made some.
    let waiting = r#"./toy "$@" || exit; cd "$TRACES"; count() { wc -l < calls; }
        if [ "$(count)" -gt 120 ] && mkdir slow; then until [ "$(count)" -gt 150 ]; do sleep 0.1; done; fi 2> /dev/null"#;
    let study = toy();
    study.write("waiting.sh", waiting);
    let command = r#"simulator={command: [sh, waiting.sh, "{{theta}}", "{{seed}}"], files: [waiting.sh], links: [toy], timeout: 60s}"#;
    study.run(&["--set", command, "--set", "executor={slurm: {jobs: 2}}"]).is(0, &[]);
    assert!(study.path("slow").exists());
    assert_as_local(&study, 0);
}

#[test]
#[ignore = "needs Slurm"]
fn failures_are_the_same_facts_as_locally() {
    let study = || private(Study::faulty("fail_above_zero", 1));
    assert_eq!(study().posterior(&TWO_JOBS), study().posterior(&[]));
}

#[test]
#[ignore = "needs Slurm"]
fn more_tasks_than_an_array_holds() {
    let study = toy();
    run_with(&study, "{jobs: 6}").is(0, &[]);
    assert_as_local(&study, 0);
    assert!(tasks(&study, "all", "%i").len() >= 12);
}

#[test]
#[ignore = "needs Slurm"]
fn a_cancelled_task_loses_only_its_run_in_flight() {
    let study = slow_toy();
    let child = start_slowly(&study);
    slurm("scancel", &[&tasks(&study, "running", "%i")[0]]);
    Ended::from(child.wait_with_output().unwrap()).is(0, &["are submitted again"]);
    assert_as_local(&study, 1);
}

#[test]
#[ignore = "needs Slurm"]
fn after_a_kill_the_jobs_are_found_and_nothing_is_submitted_twice() {
    let study = slow_toy();
    signal(start_slowly(&study), Signal::KILL);
    study.run(&TWO_JOBS).is(0, &[]);
    assert_as_local(&study, 0);
}

#[test]
#[ignore = "needs Slurm"]
fn a_run_moves_to_slurm_and_back() {
    let study = slow_toy();
    let local = study.start(&["--workers", "1"]);
    eventually("the local run is at work", || study.calls().len() >= 30);
    signal(local, Signal::INT).is(130, &[]);
    let remote = study.start(&TWO_JOBS);
    eventually("the last round has begun", || study.calls().len() >= 150);
    signal(remote, Signal::KILL);
    study.run(&[]).is(0, &[]);
    assert_as_local(&study, 3);
}

#[test]
#[ignore = "needs Slurm"]
fn ctrl_c_cancels_these_jobs_and_no_others() {
    let study = slow_toy();
    let other =
        slurm("sbatch", &["--parsable", "--output=/dev/null", "--job-name=simfer", "--wrap=sleep 600"]);
    signal(start_slowly(&study), Signal::INT).is(130, &["To resume"]);
    eventually("the tasks are gone", || tasks(&study, "pending,running", "%i").is_empty());
    assert!(study.calls().len() < BUDGET);
    assert!(slurm("squeue", &["--noheader", "--format=%i"]).lines().any(|id| id == other.trim()));
    study.run(&TWO_JOBS).is(0, &[]);
    assert_as_local(&study, 2);
}

#[test]
#[ignore = "needs Slurm"]
fn jobs_that_cannot_work_are_reported_with_the_reason() {
    for (settings, fragments) in [
        ("{jobs: 1, cpus: 64}", &["PartitionConfig"][..]),
        ("{jobs: 1, partition: absent}", &["Slurm refused the job", "nvalid partition"]),
        ("{jobs: 1, setup: [module load absent]}", &["failed before its first simulation", "module"]),
    ] {
        let study = toy();
        run_with(&study, settings).is(1, fragments);
        eventually("nothing is left in the queue", || tasks(&study, "pending,running", "%i").is_empty());
    }
}

/// Puts scripts before Slurm's commands. In each, `$real` is the command, which runs unless the script exits.
fn intercepting(study: Study, scripts: &[(&str, &str)]) -> Study {
    for (program, script) in scripts {
        let (real, shim) = (which::which(program).unwrap(), format!("bin/{program}"));
        study.write(&shim, format!("#!/bin/sh\nreal={real:?}\n{script}\nexec \"$real\" \"$@\"\n"));
        std::fs::set_permissions(study.path(&shim), Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", study.path("bin").display(), std::env::var("PATH").unwrap());
    study.env("PATH", &path)
}

#[test]
#[ignore = "needs Slurm"]
fn an_unanswered_submission_is_not_made_twice() {
    // The first sbatch is carried out but gets no answer, and the first squeue finds no controller.
    let once = |script: &str| format!(r#"mkdir "$0.failed" 2>/dev/null && {{ {script} >&2; exit 1; }}"#);
    let sbatch = once(
        r#""$real" "$@" >/dev/null; echo "Batch job submission failed: Unexpected missing socket error""#,
    );
    let squeue = once(r#"echo "Unable to contact slurm controller (connect failure)""#);
    let study = intercepting(toy(), &[("sbatch", &sbatch), ("squeue", &squeue)]);
    study.run(&TWO_JOBS).is(0, &["Slurm does not answer"]);
    assert_as_local(&study, 0);
}

#[test]
#[ignore = "needs Slurm"]
fn a_limit_on_submitted_jobs_and_a_full_queue_are_waited_out() {
    // Limits need an accounting database, so this replays them: two tasks at once, and five times no room at all.
    let sbatch = r#"for word; do case $word in --array=0-*) last=${word#*0-};; esac; done
echo >>"$0.calls"
if [ "$(wc -l <"$0.calls")" -le 5 ]; then
  echo "sbatch: error: Batch job submission failed: Resource temporarily unavailable" >&2; exit 1
elif [ $(($(squeue --noheader --array --name=limited | wc -l) + last)) -ge 2 ]; then
  echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2
  echo "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy" >&2; exit 1
fi"#;
    let study = intercepting(toy(), &[("sbatch", sbatch)]);
    run_with(&study, "{jobs: 3, name: limited}").is(0, &["no room for all the tasks"]);
    assert_as_local(&study, 0);
}

#[test]
#[ignore = "needs Slurm"]
fn inherited_options_do_not_reach_sbatch() {
    let study =
        toy().env("SBATCH_CLUSTERS", "elsewhere").env("SBATCH_WAIT", "1").env("SLURM_MEM_PER_CPU", "5");
    for reserved in ["--cluster=x", "--wai", "-vW"] {
        run_with(&study, &format!("{{jobs: 2, args: [{reserved}]}}")).is(2, &["could not follow"]);
    }
    let seen = noting(&study, "x$SBATCH_WAIT$SLURM_MEM_PER_CPU", &[], "{jobs: 2, memory: 10M}");
    assert_eq!(Vec::from_iter(seen), ["x"]);
}

#[test]
#[ignore = "needs Slurm"]
fn ranks_keep_what_setup_gave_them_when_nothing_is_exported() {
    let study = toy();
    let setup = [format!("export RANKS=2 TRACES={:?}", study.path(""))];
    let settings = serde_json::json!({"jobs": 2, "ranks": 2, "args": ["--export=NONE"], "setup": setup});
    assert_eq!(Vec::from_iter(noting(&study, "$RANKS", &[], &settings.to_string())), ["2"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_timeout_frees_the_cpus_of_its_ranks_for_the_next_run() {
    let script = r#"[ "${OMPI_COMM_WORLD_RANK:-$SLURM_PROCID}" = 0 ] || exit 0
if [ -e "$TRACES/calls" ] && [ "$(wc -l <"$TRACES/calls")" -gt 9 ] && mkdir "$TRACES/once" 2>/dev/null; then
  exec flock "$TRACES/hanging" sleep 500
fi
exec "$TRACES/toy" "$@"
"#;
    for launcher in ["", "mpirun.openmpi, --allow-run-as-root, --oversubscribe, -n, 2,"] {
        let study = toy();
        study.write("ranks.sh", script);
        let command =
            format!(r#"simulator.command=[{launcher} sh, ranks.sh, "{{{{theta}}}}", "{{{{seed}}}}"]"#);
        let settings = [
            &command,
            "simulator.timeout=8s",
            "inference.simulations=24",
            "inference.rounds=1",
            "executor={slurm: {jobs: 1, ranks: 2}}",
        ];
        study
            .run(&settings.map(|setting| ["--set", setting]).concat())
            .is(0, &["1 run(s) failed by accident"]);
        assert_eq!(study.jobs(), 24);
        study.assert_nothing_hangs();
    }
}

/// Wraps the toy, to note where and as what it ran. Only the first rank simulates.
fn noting(study: &Study, note: &str, allocation: &[&str], slurm: &str) -> BTreeSet<String> {
    let script = format!(
        "echo {note} >> \"$TRACES/notes\"\n[ \"$SLURM_PROCID\" != 0 ] && [ -n \"$RANKS\" ] || exec \"$TRACES/toy\" \"$@\"\n"
    );
    study.write("noting.sh", script);
    let executor = format!("executor={{slurm: {slurm}}}");
    let command = r#"simulator.command=[sh, noting.sh, "{{theta}}", "{{seed}}"]"#;
    let run = [SIMFER, "run", "workflow.yaml", "--out", "out", "--set", command, "--set", &executor];
    let words = [allocation, &run].concat();
    Ended::from(study.command(words[0], &words[1..]).output().unwrap()).is(0, &[]);
    assert_as_local(study, 0);
    String::from_utf8(study.read("notes")).unwrap().lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs Slurm"]
fn an_allocation_is_used_whole_with_no_other_job() {
    let study = toy();
    let nodes = noting(&study, "$SLURMD_NODENAME", &["salloc", "--nodes=2"], "{jobs: 2}");
    assert_eq!(Vec::from_iter(nodes), ["one", "two"]);
    assert_eq!(tasks(&study, "all", "%i").len(), 1);
}

#[test]
#[ignore = "needs Slurm"]
fn a_parallel_simulator_gets_its_ranks() {
    let study = toy().env("RANKS", "2");
    let ranks = noting(&study, "$SLURM_PROCID of $SLURM_NTASKS", &[], "{jobs: 2, ranks: 2}");
    assert_eq!(Vec::from_iter(ranks), ["0 of 2", "1 of 2"]);
}

#[test]
#[ignore = "needs Slurm"]
fn ranks_span_the_nodes_of_an_allocation() {
    let study = toy().env("RANKS", "2");
    let allocation = ["salloc", "--nodes=2", "--ntasks=2"];
    let ranks = noting(&study, "$SLURM_PROCID on $SLURMD_NODENAME", &allocation, "{jobs: 1, ranks: 2}");
    assert_eq!(Vec::from_iter(ranks), ["0 on one", "1 on two"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_forecast_on_the_cluster_equals_a_local_one() {
    let study = toy();
    study.run(&["--set", "predictions.again={from: stdout}"]).is(0, &[]);
    study.line("predict out -n 40 --out here").is(0, &[]);
    study
        .simfer(&[&["predict", "out", "-n", "40", "--out", "there"][..], &TWO_JOBS].concat())
        .is(0, &["Slurm has 33 simulations"]);
    assert!(study.read("here/predictions.csv") == study.read("there/predictions.csv"));
}

#[test]
#[ignore = "needs Slurm"]
fn an_outage_on_the_cluster_leaves_the_local_draws() {
    let study = toy().env("DOWN_FROM", "60").env("DOWN_UNTIL", "115");
    study.run(&TWO_JOBS).is(0, &["were repeated"]);
    assert!(study.read("out/posterior.csv") == LOCAL.as_bytes());
}

#[test]
#[ignore = "needs Slurm"]
fn a_limit_that_running_tasks_or_drained_nodes_may_cause_is_waited_out() {
    for reason in ["AssocGrpCPUMinutesLimit", "PartitionNodeLimit"] {
        // Limits need an accounting database, so the second of a study's running tasks is listed as held.
        let hold = format!(r#"$3 == "RUNNING" && seen[$5]++ {{ $3 = "PENDING"; $4 = "{reason}" }} 1"#);
        let squeue = format!(r#""$real" "$@" | awk -F'|' -v OFS='|' '{hold}'; exit"#);
        let study = intercepting(slow_toy(), &[("squeue", &squeue)]);
        study.run(&TWO_JOBS).is(0, &[reason]);
        assert_as_local(&study, 0);
    }
}

#[test]
#[ignore = "needs Slurm"]
fn a_step_has_no_time_limit_of_its_own_and_its_wait_does_not_count() {
    // As under `EnforcePartLimits`, and as a later srun, which waits in silence.
    let srun = r#"case "$*" in *--time=*) echo "Requested time limit is invalid" >&2; exit 1;; esac
! mkdir "$0.waited" 2>/dev/null || sleep 8"#;
    let study = intercepting(toy(), &[("srun", srun)]);
    study.write("ranks.sh", r#"[ "$SLURM_PROCID" != 0 ] || exec "$TRACES/toy" "$@""#);
    let settings = [
        r#"simulator={command: [sh, ranks.sh, "{{theta}}", "{{seed}}"], timeout: 6s}"#,
        "inference={simulations: 24, draws: 200, failures: informative}",
        "executor={slurm: {jobs: 1, ranks: 2}}",
    ];
    study.run(&settings.map(|setting| ["--set", setting]).concat()).is(0, &[]);
    assert!(study.path("bin/srun.waited").exists() && study.summary()["failures"]["count"] == 0);
}
