//! The simulator: a plume of tracer along a line of wells, as a program that prints a table and logs its own time.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use simfer::{Run, Workflow};

use crate::{Fallible, Rng};

pub const WELLS: usize = 45;
pub const NAMES: [&str; 4] = ["mass", "centre", "width", "background"];
pub const TRUTH: [f64; 4] = [4.0, 5.5, 1.8, 0.3];
pub const SD: f64 = 0.1;

/// Each of the first 5, 20 or 30 wells are spread along the whole line.
pub fn concentration([mass, centre, width, background]: [f64; 4], well: usize) -> f64 {
    let place = 12.0 * (0.1 + 0.618_034 * well as f64).fract();
    background + mass / width * (-0.5 * ((place - centre) / width).powi(2)).exp()
}

#[derive(clap::Args)]
pub struct Call {
    log: PathBuf,
    /// The least and the most seconds that it sleeps
    #[arg(long, num_args = 2)]
    sleep: Vec<f64>,
    /// The sd of the noise that it adds itself
    #[arg(long)]
    noise: f64,
    seed: u64,
    #[arg(num_args = 4, allow_negative_numbers = true)]
    theta: Vec<f64>,
}

impl Call {
    pub fn answer(&self) -> Fallible<()> {
        let now = || SystemTime::now().duration_since(UNIX_EPOCH).map(|time| time.as_secs_f64());
        let (began, mut rng) = (now()?, Rng::seed_from_u64(self.seed));
        let seconds = self.sleep[0] * (self.sleep[1] / self.sleep[0]).powf(rng.random());
        std::thread::sleep(Duration::try_from_secs_f64(seconds).unwrap_or_default());
        let mut table = "well value\n".to_owned();
        for well in 0..WELLS {
            let error = self.noise * rng.sample::<f64, _>(StandardNormal);
            table += &format!("w{well} {}\n", concentration(self.theta[..].try_into()?, well) + error);
        }
        print!("{table}");
        let line = format!("{} {began} {}\n", self.seed, now()?);
        Ok(File::options().create(true).append(true).open(&self.log)?.write_all(line.as_bytes())?)
    }
}

/// One call, as the program logged it.
pub struct Logged {
    pub seed: u64,
    pub began: f64,
    pub ended: f64,
}

/// A folder with data, in which workflows of the plume are run.
pub struct Site {
    folder: tempfile::TempDir,
    pub observed: Vec<f64>,
    seed: u64,
}

impl Site {
    pub fn new(seed: u64) -> Fallible<Self> {
        let mut rng = Rng::seed_from_u64(seed);
        let measure = |well| concentration(TRUTH, well) + SD * rng.sample::<f64, _>(StandardNormal);
        Ok(Self { folder: tempfile::tempdir()?, observed: (0..WELLS).map(measure).collect(), seed })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes workflow.yaml. A program that has `noise` of its own is random.
    pub fn write(&self, wells: usize, sleep: [f64; 2], noise: f64) -> Fallible<PathBuf> {
        let (program, log, [least, most]) = (std::env::current_exe()?, self.path("log"), sleep);
        let declared = if noise > 0.0 { "null".to_owned() } else { format!("{{normal: {{sd: {SD}}}}}") };
        let rows: String = (0..wells).map(|well| format!("w{well},{}\n", self.observed[well])).collect();
        fs::write(self.path("wells.csv"), format!("well,value\n{rows}"))?;
        let text = format!(
            r#"parameters:
  mass: {{uniform: {{min: 1, max: 10}}}}
  centre: {{uniform: {{min: 2, max: 10}}}}
  width: {{uniform: {{min: 0.8, max: 4}}}}
  background: {{uniform: {{min: 0, max: 1}}}}
simulator:
  command: [{program:?}, simulate, {log:?}, --sleep, {least}, {most}, --noise, {noise}, "{{{{seed}}}}",
    "{{{{mass}}}}", "{{{{centre}}}}", "{{{{width}}}}", "{{{{background}}}}"]
  version: 1
outputs:
  value: {{column: value, key: {{column: well, values: {{file: wells.csv, column: well}}}}, noise: {declared}}}
observed:
  value: {{file: wells.csv, column: value}}
inference: {{draws: 4000}}
"#
        );
        fs::write(self.path("workflow.yaml"), text)?;
        Ok(self.path("workflow.yaml"))
    }

    /// `changes` are as for `--set`.
    pub fn run(&self, workflow: &Path, changes: &[&str], budget: usize, out: &str) -> Fallible<Run> {
        let mut workflow =
            Workflow::from_file(workflow)?.set("inference.simulations", &budget.to_string())?;
        for (key, value) in changes.iter().filter_map(|change| change.split_once('=')) {
            workflow = workflow.set(key, value)?;
        }
        Ok(Run::new(workflow).seed(self.seed).out(self.path(out)))
    }

    /// The calls since this was last asked.
    pub fn take_log(&self) -> Fallible<Vec<Logged>> {
        let text = fs::read_to_string(self.path("log")).unwrap_or_default();
        fs::write(self.path("log"), "")?;
        let parse = |line: &str| -> Fallible<Logged> {
            let [seed, began, ended] = line.split(' ').collect::<Vec<_>>()[..] else {
                return Err(line.into());
            };
            Ok(Logged { seed: seed.parse()?, began: began.parse()?, ended: ended.parse()? })
        };
        text.lines().map(parse).collect()
    }
}
