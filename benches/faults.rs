//! Seeded runs with outages, random crashes and stale files: how many posteriors are wrong, and how many of those pass.

#[allow(dead_code, reason = "its table is for the other benches")]
#[path = "verdicts/mod.rs"]
mod verdicts;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, Seek, Write};
use std::path::{Path, PathBuf};

use clap::Parser;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};
use simfer::{Run, Verdict, Workflow};

type Rng = rand::rngs::ChaCha8Rng;
type Fallible<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const SD: f64 = 0.5;
const EXACT_DRAWS: usize = 20_000;
/// Above this distance a posterior is wrong, and up to the other it is right.
const WRONG: f64 = 0.20;
const RIGHT: f64 = 0.10;

#[derive(Parser)]
struct Options {
    /// The first seed
    #[arg(long, default_value_t = 1)]
    first: u64,
    /// How many seeds
    #[arg(long, default_value_t = 200)]
    runs: u64,
    /// A value for `inference.failures`
    #[arg(long)]
    failures: Option<String>,
    /// The scenario's file, and then θ and the seed, when this program is the simulator
    #[arg(long, hide = true, num_args = 1.., allow_hyphen_values = true)]
    simulate: Vec<String>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Kind {
    Program,
    Stream,
    Function,
}

/// x is θ and a normal error, in two dimensions.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Scenario {
    kind: Kind,
    is_random: bool,
    budget: usize,
    trials: usize,
    /// The mean of the trials.
    observed: [f64; 2],
    /// The calls that fail whatever θ is.
    outages: Vec<std::ops::Range<u64>>,
    /// Whether those look like declared failures.
    are_outages_declared: bool,
    /// The chance that any one call crashes.
    accidents: f64,
    /// Above this value of the first parameter a run always breaks down. A program then leaves an old output in place.
    edge: f64,
    folder: PathBuf,
}

enum Ending {
    Values(Vec<f64>),
    Declared,
    Crashed,
    Silent,
}

impl Scenario {
    fn draw(seed: u64, folder: &Path) -> Self {
        let mut rng = Rng::seed_from_u64(seed);
        let (kind, is_random) =
            ([Kind::Program, Kind::Stream, Kind::Function][seed as usize % 3], rng.random_bool(0.6));
        let trials = if rng.random_bool(0.3) { 20 } else { 1 };
        let budget = if !is_random {
            80
        } else if trials > 1 {
            3000
        } else {
            1000
        };
        let outage = |rng: &mut Rng| {
            let start = rng.random_range(0..budget as u64);
            let length = if rng.random_bool(0.1) { 1e9 } else { (0.5 * budget as f64).powf(rng.random()) };
            start..start + length as u64
        };
        let observed = [rng.random_range(-1.0..1.0), rng.random_range(-1.0..1.0)];
        let sd = SD / (trials as f64).sqrt();
        Self {
            kind,
            is_random,
            budget,
            trials,
            observed,
            outages: (0..rng.random_range(0..=2)).map(|_| outage(&mut rng)).collect(),
            are_outages_declared: rng.random_bool(0.3),
            accidents: if rng.random_bool(0.5) { rng.random_range(0.0..0.2) } else { 0.0 },
            edge: if rng.random_bool(0.5) {
                observed[0] + sd * rng.random_range(-2.0..6.0)
            } else {
                f64::MAX
            },
            folder: folder.to_owned(),
        }
    }

    fn simulate(&self, theta: &[f64], seed: u32) -> Fallible<Ending> {
        let mut calls = File::options().create(true).append(true).open(self.folder.join("calls"))?;
        calls.write_all(b".")?;
        let (call, mut rng) = (calls.stream_position()?, Rng::seed_from_u64(seed.into()));
        let mut error = || if self.is_random { SD * rng.sample::<f64, _>(StandardNormal) } else { 0.0 };
        Ok(match self.outages.iter().any(|outage| outage.contains(&call)) {
            true if self.are_outages_declared => Ending::Declared,
            true => Ending::Crashed,
            false if Rng::seed_from_u64(call << 32 | u64::from(seed)).random_bool(self.accidents) => {
                Ending::Crashed
            }
            false if theta[0] > self.edge => Ending::Silent,
            false => Ending::Values(theta.iter().map(|value| value + error()).collect()),
        })
    }

    /// As a program or a stream worker.
    fn serve(&self, arguments: &[String]) -> Fallible<()> {
        let answer = |words: &[&str]| -> Fallible<()> {
            let ending = self.simulate(&[words[1].parse()?, words[2].parse()?], words[0].parse()?)?;
            match (ending, self.kind) {
                (Ending::Values(x), Kind::Stream) => println!("{} {}", x[0], x[1]),
                (Ending::Values(x), _) => fs::write("out.txt", format!("{} {}", x[0], x[1]))?,
                (Ending::Declared, _) => println!("fail: no licence"),
                (Ending::Silent, Kind::Program) => {}
                (Ending::Crashed | Ending::Silent, _) => std::process::exit(1),
            }
            Ok(())
        };
        match self.kind {
            Kind::Stream => {
                std::io::stdin().lock().lines().try_for_each(|line| answer(&Vec::from_iter(line?.split(' '))))
            }
            _ => answer(&arguments.iter().map(String::as_str).collect::<Vec<_>>()),
        }
    }

    fn run(&self, seed: u64, failures: Option<&str>) -> Fallible<simfer::Result<simfer::Inference>> {
        let (path, [first, second]) = (|name: &str| self.folder.join(name), self.observed);
        fs::write(path("scenario.json"), serde_json::to_string(self)?)?;
        fs::write(path("out.txt"), format!("{first} {second}"))?;
        // The trials lie in pairs about their mean.
        let mut rng = Rng::seed_from_u64(seed);
        let pair = |_| {
            let [a, b] = [(); 2].map(|()| SD * rng.sample::<f64, _>(StandardNormal));
            format!("{},{}\n{},{}\n", first + a, second + b, first - a, second - b)
        };
        let rows = if self.trials == 1 {
            format!("{first},{second}\n")
        } else {
            (0..self.trials / 2).map(pair).collect()
        };
        fs::write(path("data.csv"), rows)?;

        let command = format!("{:?}, --simulate, {:?}", std::env::current_exe()?, path("scenario.json"));
        let (simulator, from) = match self.kind {
            Kind::Program => (
                format!(
                    r#"command: [{command}, "{{{{seed}}}}", "{{{{a}}}}", "{{{{b}}}}"], files: [out.txt], forbid: fail,"#
                ),
                "out.txt",
            ),
            Kind::Stream => (format!("command: [{command}], mode: stream,"), "stdout"),
            Kind::Function => (String::new(), "stdout"),
        };
        let noise = if self.is_random { "null".to_owned() } else { format!("{{normal: {{sd: {SD}}}}}") };
        let text = format!(
            "parameters: {{a: &wide {{uniform: {{min: -4, max: 4}}}}, b: *wide}}\nsimulator: {{{simulator} version: 1, patience: 2s}}\n\
             outputs: {{x: {{from: {from}, noise: {noise}}}}}\nobserved: data.csv\n\
             inference: {{simulations: {}, draws: 4000, failures: {}}}",
            self.budget,
            failures.unwrap_or("null")
        );
        fs::write(path("workflow.yaml"), text)?;
        let mut run = Run::new(Workflow::from_file(path("workflow.yaml"))?).seed(seed).out(path("out"));
        if self.kind == Kind::Function {
            let scenario = self.clone();
            run = run.simulator(move |theta: &[f64], seed: u32| match scenario.simulate(theta, seed) {
                Ok(Ending::Values(x)) => Ok(x),
                Ok(Ending::Declared) => Err("no licence".to_owned()),
                _ => Ok(vec![f64::NAN; 2]),
            });
        }
        Ok(run.execute())
    }

    /// From the posterior of the simulator that never fails. The prior's bounds are six sd away.
    fn distance(&self, inference: &simfer::Inference) -> f64 {
        let (mut rng, sd) = (Rng::seed_from_u64(0), SD / (self.trials as f64).sqrt());
        let of_parameter = |(name, mean): (&str, f64)| {
            let exact: Vec<f64> =
                (0..EXACT_DRAWS).map(|_| mean + sd * rng.sample::<f64, _>(StandardNormal)).collect();
            verdicts::total_variation(&inference.draws(name).unwrap_or_default(), &exact)
        };
        ["a", "b"].into_iter().zip(self.observed).map(of_parameter).sum::<f64>() / 2.0
    }
}

fn main() -> Fallible<()> {
    let options = Options::parse();
    if let [scenario, arguments @ ..] = &options.simulate[..] {
        return serde_json::from_slice::<Scenario>(&fs::read(scenario)?)?.serve(arguments);
    }
    let mut counts: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for seed in options.first..options.first + options.runs {
        let folder = tempfile::tempdir()?;
        let scenario = Scenario::draw(seed, folder.path());
        let outcome = scenario.run(seed, options.failures.as_deref())?;
        let distance = outcome.as_ref().map(|inference| scenario.distance(inference));
        let row = match distance {
            Err(_) => "no posterior",
            Ok(distance) if distance <= RIGHT => "right",
            Ok(distance) if distance <= WRONG => "between",
            Ok(_) => "wrong",
        };
        let ending = match &outcome {
            Ok(inference) if inference.summary().verdict() == Verdict::Failed => "`failed`",
            Ok(_) => "`passed` or `caution`",
            Err(_) => "a stop",
        };
        let said = match &outcome {
            Ok(inference) => {
                inference.summary().warnings.iter().map(|warning| format!("{} ", warning.code)).collect()
            }
            Err(error) => error.to_string().chars().take(80).collect::<String>(),
        };
        eprintln!(
            "seed {seed}: {row} ({:.3}), {ending}: {said:?}; {scenario:?}",
            distance.unwrap_or(f64::NAN)
        );
        *counts.entry((row, ending)).or_default() += 1;
    }
    println!("| posterior | ending | runs |\n|---|---|---|");
    counts.iter().for_each(|((row, ending), count)| println!("| {row} | {ending} | {count} |"));
    Ok(())
}
