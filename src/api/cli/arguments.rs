//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::init::Example;

fn examples(lines: &[&str]) -> String {
    lines.iter().fold("Examples:".to_owned(), |text, line| format!("{text}\n  simfer {line}"))
}

/// Bayesian inference for simulators that have no likelihood, from one YAML file.
#[derive(Parser)]
#[command(version, after_help = examples(&[
    "init flu study",
    "check study/workflow.yaml",
    "run study/workflow.yaml --out runs/flu",
    "infer runs/flu --observed other.csv --out runs/other",
]))]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Show no progress; results, warnings and errors remain
    #[arg(long, short, global = true, display_order = 100)]
    pub quiet: bool,
    /// Write the result to stdout as JSON
    #[arg(long, global = true, display_order = 101)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start a study from an example, from a small program in your language, or from a PEST setup
    #[command(allow_missing_positional = true, after_help = examples(&[
        "init flu study",
        "init fortran my-model",
        "init --from case.pst study",
    ]))]
    Init {
        /// What to start from
        #[arg(required_unless_present = "from")]
        example: Option<Example>,
        /// A PEST control file
        #[arg(long, value_name = "FILE", conflicts_with = "example")]
        from: Option<PathBuf>,
        /// Where workflow.yaml and its files are written
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Validate a workflow, run a few simulations, and show what was read and from where
    #[command(after_help = examples(&["check workflow.yaml"]))]
    Check {
        #[command(flatten)]
        common: Common,
        /// Simulations that run at once [default: one for each core]
        #[arg(long, value_name = "N")]
        workers: Option<usize>,
    },
    /// Simulate, train and sample the posterior. Run it again to resume or extend
    #[command(after_help = examples(&[
        "run workflow.yaml --out runs/flu",
        "run workflow.yaml --out runs/flu --set inference.simulations=8000",
    ]))]
    Run {
        #[command(flatten)]
        common: Common,
        /// The run folder [default: runs/NAME, after the workflow's file or, for workflow.yaml, its folder]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
        /// Exit with code 3 if the verdict is `failed`
        #[arg(long)]
        strict: bool,
        #[command(flatten)]
        effort: EffortOptions,
    },
    /// Show how far a run has come, during it or after it
    #[command(after_help = examples(&["status runs/flu"]))]
    Status {
        /// The run folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// A posterior for a new observation or under a new prior, with no simulator call
    #[command(after_help = examples(&[
        "infer runs/flu --observed other.csv --out runs/other",
        "infer runs/flu --observed schools.csv --each --out runs/schools",
        "infer runs/choices --observed trials.csv --by subject --out runs/subjects",
    ]))]
    Infer {
        #[command(flatten)]
        trained: Trained,
        /// A table with a row for each trial [default: the run's own observation]
        #[arg(long, value_name = "FILE")]
        observed: Option<PathBuf>,
        /// The folder for the results
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// Give each row a posterior of its own
        #[arg(long, requires = "observed")]
        each: bool,
        /// Give the rows of each label in this column a posterior of their own
        #[arg(long, value_name = "COLUMN", requires = "observed", conflicts_with = "each")]
        by: Option<String>,
        /// Draws for each posterior [default: as many as the run had]
        #[arg(long, value_name = "N")]
        draws: Option<String>,
        /// Exit with code 3 if any verdict is `failed`
        #[arg(long)]
        strict: bool,
    },
    /// Run the real program at draws from a posterior, perhaps in another scenario. Run it again to resume or extend
    #[command(after_help = examples(&[
        "predict runs/aquifer -n 200 --out runs/today",
        "predict runs/aquifer -n 200 --set constants.pumping=600 --baseline runs/today --out runs/doubled",
        "predict runs/river --workflow forecast.yaml --observed later.csv --out runs/forecast",
    ]))]
    Predict(Predict),
    /// Sobol indices of every output and prediction, with no simulator call
    #[command(after_help = examples(&[
        "sensitivity runs/river --out runs/indices",
        "sensitivity runs/river --over prior --out runs/screening",
    ]))]
    Sensitivity {
        #[command(flatten)]
        trained: RunFolderArgument,
        /// The distribution of the parameters
        #[arg(long, value_name = "WHERE", default_value = "posterior")]
        over: OverOption,
        /// The folder for the results
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// What each observed value told, and what each other would tell, with no simulator call
    #[command(after_help = examples(&["worth runs/flu --for R0 --out runs/worth"]))]
    Worth {
        #[command(flatten)]
        trained: RunFolderArgument,
        /// A parameter, a derived value or a prediction; or one of its values, by position or label
        #[arg(long = "for", value_name = "NAME")]
        target: String,
        /// The folder for the results
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Bayes factors between runs of the same data
    #[command(after_help = examples(&["compare runs/simple runs/complex"]))]
    Compare {
        /// The folders of finished runs or inferences
        #[arg(value_name = "DIR", num_args = 2.., required = true)]
        folders: Vec<PathBuf>,
    },
    /// Draw x from the learnt p(x | θ)
    #[command(after_help = examples(&[
        "sample runs/flu --at posterior --out predicted.csv",
        "sample runs/flu --theta beta=1.7,gamma=0.5,phi_inv=0.1 -n 100",
    ]))]
    Sample {
        #[command(flatten)]
        trained: Trained,
        /// `prior`, `posterior`, or a table of θ [default: posterior]
        #[arg(long, value_name = "WHERE", group = "source")]
        at: Option<PathBuf>,
        /// One θ with any conditions, as in beta=1.7,gamma=0.5
        #[arg(long, value_name = "NAME=VALUE", value_delimiter = ',', value_parser = assignment, group = "source")]
        theta: Vec<(String, String)>,
        /// A table of θ and z, as `density` writes it, to map back to x
        #[arg(long, value_name = "FILE", group = "source", conflicts_with = "count")]
        z: Option<PathBuf>,
        /// Draws [default: 1000, or 1 for each row of a table]
        #[arg(long, short = 'n', value_name = "N")]
        count: Option<usize>,
        #[command(flatten)]
        out: Out,
    },
    /// The exact log p(x | θ), and the normal scores z, for each row of a table of θ and x
    #[command(after_help = examples(&["density runs/flu pairs.csv"]))]
    Density {
        #[command(flatten)]
        trained: Trained,
        /// The table
        table: PathBuf,
        #[command(flatten)]
        out: Out,
    },
    /// Test a finished run on fresh simulations: calibration, coverage and predictive checks
    #[command(after_help = examples(&["diagnose runs/flu -n 600"]))]
    Diagnose {
        /// The folder of a finished run
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Fresh simulations: two thirds for calibration, and the rest at the posterior
        #[arg(long, short = 'n', value_name = "N", default_value_t = 300)]
        simulations: usize,
        /// The workflow file, if it has moved [default: the run's own]
        #[arg(long, value_name = "FILE")]
        workflow: Option<PathBuf>,
        #[command(flatten)]
        effort: EffortOptions,
    },
    /// Write report.html, its plots and posterior.nc again
    #[command(after_help = examples(&["report runs/flu"]))]
    Report {
        /// The folder of a finished run
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Write a run's simulations as a table of θ and outputs, or its posterior for GetDist
    #[command(after_help = examples(&[
        "export runs/flu --out simulations.csv",
        "export runs/flu --getdist chains/flu",
    ]))]
    Export {
        /// The run folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Write the posterior as ROOT.txt, ROOT.paramnames and ROOT.ranges
        #[arg(long, value_name = "ROOT", conflicts_with = "out")]
        getdist: Option<PathBuf>,
        #[command(flatten)]
        out: Out,
    },
    /// Print the JSON Schema of a workflow file, for completion in editors
    #[command(after_help = examples(&["schema > workflow.schema.json"]))]
    Schema,
    /// Print a completion script for a shell
    #[command(after_help = examples(&["completions bash > ~/.local/share/bash-completion/completions/simfer"]))]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Run one task of a Slurm job
    #[command(hide = true)]
    Task { directory: PathBuf, index: usize },
}

#[derive(Args)]
pub struct Predict {
    /// The folder of a finished `run` or `infer`, which stays as it is
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    /// Runs of the program [default: 1000]
    #[arg(long, short = 'n', value_name = "N")]
    pub runs: Option<usize>,
    /// The workflow of a scenario [default: the run's own]
    #[arg(long, value_name = "FILE")]
    pub workflow: Option<PathBuf>,
    /// Change one value of the workflow, as in constants.pumping=600
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// Held-back observations to score it against, in columns named after outputs or predictions
    #[arg(long, value_name = "FILE")]
    pub observed: Option<PathBuf>,
    /// The folder of another `predict` from the same run, to take differences from
    #[arg(long, value_name = "DIR")]
    pub baseline: Option<PathBuf>,
    /// The folder for the results
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// The root of the runs' seeds and of the noise [default: the run's own]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub effort: EffortOptions,
}

#[derive(Args)]
pub struct EffortOptions {
    /// Simulations that run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    pub workers: Option<usize>,
    /// Threads for training and sampling [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum OverOption {
    Posterior,
    Prior,
}

#[derive(Args)]
pub struct RunFolderArgument {
    /// The folder of a finished run
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    /// The root of all randomness [default: the run's own]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Threads to work on [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
}

#[derive(Args)]
pub struct Trained {
    #[command(flatten)]
    pub finished: RunFolderArgument,
    /// Change a prior or a derived value, as in 'parameters.beta={normal: {mean: 2, sd: 0.1}}'
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
}

#[derive(Args)]
pub struct Out {
    /// A .csv or .npy file to write [default: CSV on stdout]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct Common {
    /// The workflow file
    pub workflow: PathBuf,
    /// The root of all randomness [default: the run folder's own, or 1]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Change one value of the workflow, as in inference.simulations=8000
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE, with an equals sign")?;
    Ok((key.to_owned(), value.to_owned()))
}
