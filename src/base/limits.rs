//! Sizes past which input is refused. docs/workflow.md lists them.

pub const WORKFLOW_BYTES: usize = 4 << 20;
/// Levels of YAML, and of brackets in an expression.
pub const NESTING: usize = 32;
/// Terms in an expression, with the derived values that it uses written out.
pub const EXPRESSION_TERMS: usize = 1_000;
/// The parameters of one trial, with its conditions.
pub const PARAMETERS: usize = 1_000;
/// Labels in a column that `per` or `--by` names, and the columns of a posterior with a value for each.
pub const GROUPS: usize = 1_000;
pub const GROUPED_COLUMNS: usize = 5_000;
/// The levels of a categorical parameter or a text condition.
pub const LEVELS: usize = 100;
pub const POISSON_RATE: f64 = 1e6;
/// Draws from the prior that it may take, on average, to meet the constraints.
pub const DRAWS_TO_MEET_CONSTRAINTS: usize = 5_000;
pub const DERIVED: usize = 1_000;
pub const PREDICTIONS: usize = 200;
/// Runs of one `predict`, and the values that they give in all.
pub const FORECAST_RUNS: usize = 1_000_000;
pub const FORECAST_VALUES: usize = 50_000_000;
pub const NAMED_OUTPUTS: usize = 2_000;
/// The values of x, after summaries.
pub const OUTPUTS: usize = 300_000;
/// The values of one list that are predicted from the simulations, or that have a `covariance`.
pub const PREDICTED: usize = 20_000;
/// Values read from one simulation or one table.
pub const VALUES: usize = 5_000_000;
pub const TRIALS: usize = 100_000;
/// Different sets of missing values among the trials, each of which may need a flow of its own.
pub const GAP_PATTERNS: usize = 32;
pub const SIMULATIONS: usize = 100_000_000;
pub const ROUNDS: usize = 1_000;
pub const DRAWS: usize = 10_000_000;
pub const MEMBERS: usize = 50;
pub const WORKERS: usize = 4_096;
pub const THREADS: usize = 1_024;
/// Values whose discrepancy is over a map, and not along a line. Each evaluation factors their covariance.
pub const PLACES: usize = 2_000;
/// An observed table or a template.
pub const FILE_BYTES: usize = 64 << 20;
/// What `simulator.keep` may fill in a run folder, unless the workflow says otherwise.
pub const KEPT_BYTES: usize = 1 << 30;
/// Fresh simulations for one diagnosis.
pub const TEST_SIMULATIONS: usize = 100_000;
/// Tasks that share a round on a cluster.
pub const JOBS: usize = 100_000;
/// The folder of a PEST setup, which each run gets a copy of.
pub const PEST_FILES: usize = 20_000;
pub const PEST_BYTES: u64 = 4 << 30;
/// Rows of sensitivity.csv.
pub const INDICES: usize = 5_000_000;
/// The values of one trial whose worth is worked out. Each is compared with every other.
pub const WORTH_VALUES: usize = 4_000;
