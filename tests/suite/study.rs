//! A scratch directory in which a test writes a workflow and runs the real binary.

use std::cell::Cell;
use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::Value;
use simfer::{Inference, Workflow};
use tempfile::TempDir;

use crate::in_rust::{Rng, run_into};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const SIMFER: &str = env!("CARGO_BIN_EXE_simfer");

/// The workflow of `Study::toy`: tests/data/toy.cpp, with a budget that is quickly spent.
pub const TOY: &str = r#"parameters:
  theta: {uniform: {min: -2, max: 2}}
simulator:
  command: [./toy, "{{theta}}", "{{seed}}"]
outputs:
  x: {from: stdout}
observed:
  x: [0]
inference:
  simulations: 200
  draws: 1000
  members: 2
"#;
pub const STREAM: [&str; 4] = ["--set", "simulator.command=[./toy]", "--set", "simulator.mode=stream"];

static TOY_PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    // Another test process may be running the program, so it is replaced and not overwritten.
    let built = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (fresh, program) = (built.path().join("toy"), Path::new(env!("CARGO_TARGET_TMPDIR")).join("toy"));
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-O1", "-o"]).arg(&fresh).arg(Path::new(ROOT).join("tests/data/toy.cpp"));
    assert!(compiler.status().unwrap().success());
    fs::rename(fresh, &program).unwrap();
    program
});

pub struct Study {
    directory: TempDir,
    env: Vec<(String, String)>,
    /// How many have been started.
    pub commands: Cell<usize>,
}

/// What the repeats and replays of one command must stay under, where nothing is wrong.
pub fn most_extra(budget: usize) -> usize {
    budget / 20 + 5
}

/// How a command ended.
pub struct Ended {
    pub code: Option<i32>,
    /// stdout, then stderr.
    pub text: String,
}

impl From<Output> for Ended {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            text: String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
        }
    }
}

impl Ended {
    #[track_caller]
    pub fn is(self, code: i32, fragments: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.text);
        for fragment in fragments {
            assert!(self.text.contains(fragment), "no `{fragment}` in:\n{}", self.text);
        }
        self
    }
}

impl Study {
    pub fn new(workflow: &str) -> Self {
        let directory = tempfile::Builder::new().prefix("a study's ").tempdir().unwrap();
        let study = Self { directory, env: Vec::new(), commands: Cell::new(0) };
        study.write("workflow.yaml", workflow);
        study
    }

    pub fn toy() -> Self {
        let study = Self::new(TOY);
        std::os::unix::fs::symlink(&*TOY_PROGRAM, study.path("toy")).unwrap();
        study
    }

    /// The toy, with a fault that strikes one seed in `every`.
    pub fn faulty(fault: &str, every: usize) -> Self {
        Self::toy().env("FAULT", fault).env("EVERY", &every.to_string())
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Copies a directory of the repository here.
    pub fn copy(&self, from: &str, to: &str) {
        let from = Path::new(ROOT).join(from);
        for file in
            walkdir::WalkDir::new(&from).into_iter().flatten().filter(|entry| entry.file_type().is_file())
        {
            let name = Path::new(to).join(file.path().strip_prefix(&from).unwrap());
            self.write(name.to_str().unwrap(), fs::read(file.path()).unwrap());
        }
    }

    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        self.commands.update(|count| count + 1);
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(self.path(""))
            .env("TRACES", self.path(""))
            .envs(self.env.clone());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn simfer(&self, arguments: &[&str]) -> Ended {
        self.command(SIMFER, arguments).output().unwrap().into()
    }

    /// Starts `simfer run` on the workflow, into the folder `out`.
    pub fn start(&self, options: &[&str]) -> Child {
        self.command(SIMFER, &["run", "workflow.yaml", "--out", "out"]).args(options).spawn().unwrap()
    }

    pub fn run(&self, options: &[&str]) -> Ended {
        self.start(options).wait_with_output().unwrap().into()
    }

    /// Runs the workflow into `out` through the library, with a model in Rust.
    pub fn run_in_rust(
        &self,
        model: impl Fn(&[f64], &mut Rng) -> Vec<f64> + Send + Sync + 'static,
    ) -> Inference {
        run_into(&self.path("out"), Workflow::from_file(self.path("workflow.yaml")).unwrap(), 1, model)
    }

    /// Runs simfer with the words of a line.
    pub fn line(&self, line: &str) -> Ended {
        self.simfer(&line.split(' ').collect::<Vec<_>>())
    }

    pub fn check(&self, options: &[&str]) -> Ended {
        self.simfer(&[&["check", "workflow.yaml"], options].concat())
    }

    /// Runs to a good end, and returns posterior.csv.
    #[track_caller]
    pub fn posterior(&self, options: &[&str]) -> String {
        self.run(options).is(0, &[]);
        String::from_utf8(self.read("out/posterior.csv")).unwrap()
    }

    pub fn summary(&self) -> Value {
        serde_json::from_slice(&self.read("out/summary.json")).unwrap()
    }

    pub fn warnings(&self) -> Vec<String> {
        let summary = self.summary();
        summary["warnings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|warning| warning["code"].as_str().unwrap().to_owned())
            .collect()
    }

    /// One column of posterior.csv.
    pub fn draws(&self, name: &str) -> Vec<f64> {
        self.column("out/posterior.csv", name)
    }

    pub fn column(&self, file: &str, name: &str) -> Vec<f64> {
        let mut table = csv::Reader::from_path(self.path(file)).unwrap();
        let column = table.headers().unwrap().iter().position(|heading| heading == name).unwrap();
        table.records().map(|row| row.unwrap()[column].parse().unwrap()).collect()
    }

    /// The seed and θ of each call that the toy has answered.
    pub fn calls(&self) -> Vec<(u32, f64)> {
        let calls = fs::read_to_string(self.path("calls")).unwrap_or_default();
        let parse = |(seed, theta): (&str, &str)| (seed.parse().unwrap(), theta.parse().unwrap());
        calls.lines().filter_map(|line| line.split_once(' ')).map(parse).collect()
    }

    /// How many different lines the file `calls` has, one for each job. Repeats and replays must stay under 5% of those, and five more.
    #[track_caller]
    pub fn jobs(&self) -> usize {
        let calls = fs::read_to_string(self.path("calls")).unwrap_or_default();
        let calls: Vec<&str> = calls.lines().collect();
        let jobs = calls.iter().collect::<HashSet<_>>().len();
        let commands = self.commands.get();
        assert!(
            calls.len() - jobs < commands * most_extra(jobs.max(200)),
            "{} calls for {jobs} jobs",
            calls.len()
        );
        jobs
    }

    pub fn wait_for_a_hang(&self) {
        eventually("a run hangs", || self.path("forked").exists());
    }

    pub fn assert_nothing_hangs(&self) {
        let lock = File::open(self.path("hanging")).expect("no run ever hung");
        eventually("every hanging process is gone", || lock.try_lock().is_ok());
    }
}

/// Waits for far longer than any healthy machine needs.
pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("waited in vain until {what}");
}
