//! A set of like values: one flow serves each of the independent replicates that a simulation gives.

mod grouping;
mod likelihood;

use super::LEAST_WORTH;
use super::dataset::Dataset;
use super::flow::{Flow, FlowLikelihood, FlowOptions, Outline};
use super::layout::Omitted;
use super::screen::find_constants;
use super::stored::omissions_from;
use super::training_set::TrainingSet;
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::seed::stratified;
use crate::likelihood::nn::ensemble::Effort;
use crate::likelihood::nn::folds::origin_of_part;
use crate::problem::Standardiser;
use crate::store::record::v3;

/// Replicates that are trained on, at the full effort, unless a simulation has very many.
const MOST_ROWS: usize = 400_000;
/// With this many in a simulation, an edge matters as it does among trials.
const FEWEST_EDGED: usize = 10;

pub struct Replicates {
    flow: FlowLikelihood,
    /// Each replicate's columns of x.
    columns: Vec<Vec<usize>>,
    omitted: Vec<Omitted>,
}

fn most_rows(replicates: usize) -> usize {
    MOST_ROWS.max(LEAST_WORTH * replicates)
}

/// Each row's replicates in turn.
fn stacked(columns: &[Vec<usize>], x: &Matrix) -> Matrix {
    let values = x.rows().flat_map(|row| columns.iter().flatten().map(|column| row[*column]));
    Matrix::from_values(columns[0].len(), values.collect())
}

impl Replicates {
    pub fn from_record(
        v3::Replicates { flow, columns, omissions }: v3::Replicates,
        standardiser: &Standardiser,
    ) -> Self {
        Self {
            flow: FlowLikelihood::from_record(flow, Vec::new(), standardiser),
            columns,
            omitted: omissions_from(omissions),
        }
    }
}

pub struct ReplicatesTrainer<'a> {
    data: &'a Dataset<'a>,
    columns: Vec<Vec<usize>>,
    omitted: Vec<Omitted>,
    /// The outline of one replicate.
    outline: Outline,
}

impl<'a> ReplicatesTrainer<'a> {
    /// `None` unless the columns that a flow of all x would model are replicates, each observed whole or not at all.
    pub fn new(data: &'a Dataset<'a>, whole: &Outline) -> Option<Self> {
        let mut omissions = whole.omissions.clone();
        find_constants(&data.successes.x, &mut omissions);
        let modelled: Vec<usize> =
            (0..omissions.len()).filter(|column| omissions[*column].is_none()).collect();
        let columns = grouping::find(&data.successes, &modelled)?;
        let expected = stacked(&columns, &whole.expected);
        if expected.rows().any(|row| row.iter().any(|value| value.is_nan() != row[0].is_nan())) {
            return None;
        }
        let kinds = columns[0].iter().map(|column| whole.kinds[*column]).collect();
        let edges = (expected.height() >= FEWEST_EDGED).then(|| data.growth_rates());
        let outline = Outline { edges, expected, ..Outline::plain(kinds) };
        Some(Self { data, columns, omitted: Omitted::each(&omissions), outline })
    }

    /// Learns from the simulations at these positions.
    pub fn fit(&self, positions: &[usize], options: FlowOptions) -> Result<Replicates> {
        let (whole, count) = (self.data.training_set(positions), self.columns.len());
        let rows = most_rows(count) as f64 * options.effort.length.min(1.0);
        let kept = (rows as usize / whole.x.height()).max(1);
        let mut set = TrainingSet {
            context: Matrix::with_width(whole.context.width()),
            x: Matrix::with_width(self.columns[0].len()),
            origins: Vec::new(),
        };
        for copies in whole.rows_by_origin() {
            for replicate in stratified(count, kept) {
                for row in copies.clone() {
                    let x: Vec<f64> =
                        self.columns[replicate].iter().map(|column| whole.x.row(row)[*column]).collect();
                    set.push(
                        whole.context.row(row),
                        &x,
                        origin_of_part(whole.origins[row], replicate, count),
                    );
                }
            }
        }
        let effort = Effort { terms: options.effort.terms * count, ..options.effort };
        let flow = Flow::fit(&set, &self.outline, FlowOptions { effort, ..options })?;
        Ok(Replicates {
            flow: FlowLikelihood::new(flow, Vec::new(), &self.data.standardiser),
            columns: self.columns.clone(),
            omitted: self.omitted.clone(),
        })
    }
}
