//! The flow's linear part: each variable, less its regression on earlier ones, scaled to unit variance.
//!
//! The variables are θ and then the encoded outputs, and each regression is sparse.
//! An output looks back over a fixed window. What lies further back reaches it through a few *pools*,
//! running sums along the noise's principal directions, so the cost is linear in the number of outputs.

use std::collections::HashMap;

use super::dependence::{Dependence, MOST_PARENTS};
use crate::base::math::matrix::Matrix;
use crate::base::math::regression::{LeastSquares, sparse_coefficients};
use crate::base::math::stats;
use crate::likelihood::nn::{Unit, squash};
use crate::store::record::v1::model::constants;

const WINDOW: usize = 32;
const MOST_POOLS: usize = 4;
/// Outputs between updates of the pools.
const POOL_SPAN: usize = 8;
const MOST_SCORES: usize = constants::MOST_SCORES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableSource {
    Context(usize),
    /// A modelled output, by its position among them.
    Output(usize),
    /// No data of its own: the residual is its value.
    Pool,
}

/// One earlier variable in a regression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Term {
    pub earlier: usize,
    pub coefficient: f64,
}

/// value = (source - centre) / spread; residual = (value - Σ coefficient × earlier value) / scale.
#[derive(Clone, Debug, PartialEq)]
pub struct LinearVariable {
    /// The position among all variables.
    pub index: usize,
    pub source: VariableSource,
    pub centre: f64,
    pub spread: f64,
    pub terms: Vec<Term>,
    pub scale: f64,
    /// The variables whose residuals this output's networks read.
    pub inputs: Vec<usize>,
}

impl LinearVariable {
    /// The residual that `raw` would have, given the prediction.
    pub fn residual(&self, raw: f64, prediction: f64) -> f64 {
        ((raw - self.centre) / self.spread - prediction) / self.scale
    }

    pub fn raw(&self, residual: f64, prediction: f64) -> f64 {
        (residual * self.scale + prediction) * self.spread + self.centre
    }

    /// The earlier variables that it depends on.
    pub fn sources(&self) -> impl Iterator<Item = usize> {
        self.terms.iter().map(|term| term.earlier).chain(self.inputs.iter().copied())
    }

    /// Raw units in one unit of residual.
    pub fn unit(&self) -> f64 {
        self.spread * self.scale
    }
}

/// Variables worked out so far, for some rows.
pub struct Whitened {
    rows: usize,
    values: Vec<f64>,
    /// The residuals as the networks read them.
    inputs: Vec<f32>,
    /// Some variables in units of their own learnt mean and sd, which the networks read too.
    scores: Vec<ScoreLine>,
}

/// One input of an output's networks, by the variable that it is of.
#[derive(Clone, Copy)]
pub enum Input {
    Residual(usize),
    Score(usize),
}

struct ScoreLine {
    variable: usize,
    values: Vec<f32>,
}

impl Whitened {
    pub fn new(rows: usize) -> Self {
        Self { rows, values: Vec::new(), inputs: Vec::new(), scores: Vec::new() }
    }

    fn values(&self, variable: usize) -> &[f64] {
        &self.values[variable * self.rows..][..self.rows]
    }

    fn inputs(&self, variable: usize) -> &[f32] {
        &self.inputs[variable * self.rows..][..self.rows]
    }

    /// Each input of a variable's networks, with a value for each row.
    pub fn lines(&self, variable: &LinearVariable) -> impl Iterator<Item = &[f32]> {
        self.read_by(variable).map(|(_, line)| line)
    }

    /// The inputs of a variable's networks, each with what it is.
    pub fn read_by(&self, variable: &LinearVariable) -> impl Iterator<Item = (Input, &[f32])> {
        let scores = self
            .scores
            .iter()
            .rev()
            .filter(|scores| variable.inputs.contains(&scores.variable))
            .take(MOST_SCORES);
        let residuals = variable.inputs.iter().map(|input| (Input::Residual(*input), self.inputs(*input)));
        residuals.chain(scores.map(|scores| (Input::Score(scores.variable), &scores.values[..])))
    }

    pub fn push_scores(&mut self, variable: &LinearVariable, scores: impl Iterator<Item = f64>) {
        self.scores.push(ScoreLine { variable: variable.index, values: scores.map(squash).collect() });
    }

    pub fn predict(&self, variable: &LinearVariable) -> Vec<f64> {
        let mut prediction = vec![0.0; self.rows];
        for &Term { earlier, coefficient } in &variable.terms {
            prediction
                .iter_mut()
                .zip(self.values(earlier))
                .for_each(|(sum, value)| *sum += coefficient * value);
        }
        prediction
    }

    /// Appends the next variable. A pool ignores `raw`.
    pub fn push(&mut self, variable: &LinearVariable, prediction: &[f64], raw: impl Fn(usize) -> f64) {
        let start = self.values.len();
        let (per_spread, per_scale) = (variable.spread.recip(), variable.scale.recip());
        if variable.source == VariableSource::Pool {
            self.values.extend(prediction);
            self.inputs.extend(prediction.iter().map(|value| squash(value * per_scale)));
        } else {
            self.values.extend(
                (0..self.rows).map(|row| ((raw(row) - variable.centre) * per_spread).clamp(-1e12, 1e12)),
            );
            self.inputs.extend(
                self.values[start..].iter().zip(prediction).map(|(v, p)| squash((v - p) * per_scale)),
            );
        }
    }
}

/// An encoded output, as the regression sees it.
pub struct Response {
    /// The centre of each row's cell.
    pub centres: Vec<f64>,
    /// The least residual variance, which keeps a discrete output from being fitted exactly.
    pub floor: f64,
}

/// The variables, and their values in the rows that they were fitted to.
pub struct LinearFit {
    pub variables: Vec<LinearVariable>,
    pub table: Whitened,
}

/// `independent` counts the simulations, of which the rows may hold several copies.
pub fn fit(
    context: &Matrix,
    outputs: &[Response],
    dependences: &[Dependence],
    independent: usize,
) -> LinearFit {
    let mut fit = LinearFitter {
        variables: Vec::new(),
        table: Whitened::new(context.height()),
        products: HashMap::new(),
        independent,
    };
    let thetas: Vec<usize> = (0..context.width()).collect();
    for &theta in &thetas {
        fit.regress(VariableSource::Context(theta), &context.column(theta), &thetas[..theta], 0.0);
    }
    let directions =
        if outputs.len() > MOST_PARENTS + 1 && dependences.iter().any(|dependence| dependence.is_broad) {
            shared_noise(context, outputs, independent)
        } else {
            Vec::new()
        };
    let (mut earlier, mut pools): (Vec<usize>, Vec<usize>) = (Vec::new(), Vec::new());
    for (output, response) in outputs.iter().enumerate() {
        if output > 0 && output.is_multiple_of(POOL_SPAN) {
            let span = output - POOL_SPAN..output;
            pools = (directions.iter().enumerate())
                .map(|(k, weights)| {
                    fit.pool(pools.get(k).copied(), &earlier[span.clone()], &weights[span.clone()], &thetas)
                })
                .collect();
        }
        let Dependence { parents, is_broad, .. } = &dependences[output];
        let read: Vec<usize> = parents.iter().take(MOST_PARENTS).map(|parent| earlier[*parent]).collect();
        let (pools, window) = if *is_broad {
            (&pools[..], &earlier[output.saturating_sub(WINDOW)..])
        } else {
            (&[][..], &[][..])
        };
        let distant: Vec<usize> =
            read.iter().copied().filter(|variable| !window.contains(variable)).collect();
        let index = fit.regress(
            VariableSource::Output(output),
            &response.centres,
            &[&thetas, pools, &distant, window].concat(),
            response.floor,
        );
        fit.variables[index].inputs = [&thetas, pools, &read].concat();
        earlier.push(index);
    }
    LinearFit { variables: fit.variables, table: fit.table }
}

fn weighted(variables: &[usize], coefficients: &[f64]) -> impl Iterator<Item = Term> {
    variables.iter().zip(coefficients).map(|(&earlier, &coefficient)| Term { earlier, coefficient })
}

struct LinearFitter {
    variables: Vec<LinearVariable>,
    table: Whitened,
    /// Mean products of pairs of variables; neighbouring outputs need mostly the same ones.
    products: HashMap<(usize, usize), f64>,
    independent: usize,
}

impl LinearFitter {
    fn product(&mut self, a: usize, b: usize) -> f64 {
        let table = &self.table;
        let compute = || stats::dot(table.values(a), table.values(b)) / table.rows as f64;
        *self.products.entry((a.min(b), a.max(b))).or_insert_with(compute)
    }

    fn terms(&mut self, response: &[f64], predictors: &[usize]) -> Vec<Term> {
        let size = predictors.len();
        let pairs = predictors.iter().flat_map(|a| predictors.iter().map(move |b| (*a, *b)));
        let gram = Matrix::from_values(size, pairs.map(|(a, b)| self.product(a, b)).collect());
        let with_response =
            |predictor: &usize| stats::dot(self.table.values(*predictor), response) / response.len() as f64;
        let cross: Vec<f64> = predictors.iter().map(with_response).collect();
        let coefficients = sparse_coefficients(&gram, &cross, self.independent);
        weighted(predictors, &coefficients).filter(|term| term.coefficient != 0.0).collect()
    }

    fn regress(&mut self, source: VariableSource, raw: &[f64], predictors: &[usize], floor: f64) -> usize {
        let Unit { centre, spread } = Unit::of(raw);
        let values: Vec<f64> = raw.iter().map(|value| (value - centre) / spread).collect();
        let terms = self.terms(&values, predictors);
        let mut variable = LinearVariable {
            index: self.variables.len(),
            source,
            centre,
            spread,
            terms,
            scale: 1.0,
            inputs: Vec::new(),
        };
        let prediction = self.table.predict(&variable);
        let squares = values.iter().zip(&prediction).map(|(value, predicted)| (value - predicted).powi(2));
        // The fit's own error adds to the noise that a new row will show.
        let spent = (variable.terms.len() as f64 + 1.0) / self.independent as f64;
        let variance = squares.sum::<f64>() / raw.len() as f64 * (1.0 + spent) / (1.0 - spent).max(0.1);
        variable.scale = variance.max(floor / (spread * spread)).sqrt().max(1e-9);
        self.table.push(&variable, &prediction, |row| raw[row]);
        self.variables.push(variable);
        self.variables.len() - 1
    }

    /// The pool `before`, plus the weighted outputs, less what θ explains of the sum.
    fn pool(&mut self, before: Option<usize>, outputs: &[usize], weights: &[f64], thetas: &[usize]) -> usize {
        let carried = before.map(|earlier| Term { earlier, coefficient: 1.0 });
        let terms = weighted(outputs, weights).chain(carried).collect();
        let mut variable = LinearVariable {
            index: self.variables.len(),
            source: VariableSource::Pool,
            centre: 0.0,
            spread: 1.0,
            terms,
            scale: 1.0,
            inputs: Vec::new(),
        };
        let sum = self.table.predict(&variable);
        let spread = stats::sd(&sum).max(1e-12);
        let explained = self.terms(&stats::standardised(&sum), thetas);
        variable.terms.extend(
            explained.into_iter().map(|term| Term { coefficient: -term.coefficient * spread, ..term }),
        );
        let values = self.table.predict(&variable);
        variable.scale = stats::sd(&values).max(1e-12);
        self.table.push(&variable, &values, |_| 0.0);
        self.variables.push(variable);
        self.variables.len() - 1
    }
}

/// Weights on the standardised outputs for each principal direction of their noise that chance does not explain.
fn shared_noise(context: &Matrix, outputs: &[Response], independent: usize) -> Vec<Vec<f64>> {
    let design = LeastSquares::new(context);
    let residuals = |Response { centres: values, .. }: &Response| {
        design.residuals(&stats::standardised(&design.rows().map(|row| values[row]).collect::<Vec<_>>()))
    };
    let mut noise: Vec<Vec<f64>> = outputs.iter().map(residuals).collect();
    let spreads: Vec<f64> = noise.iter().map(|values| stats::sd(values).max(1e-9)).collect();
    noise.iter_mut().for_each(|values| *values = stats::standardised(values));
    let rows = noise[0].len();
    // Marchenko and Pastur's edge: the largest eigenvalue that independent noise gives.
    let chance = (1.0 + (outputs.len() as f64 / rows.min(independent) as f64).sqrt()).powi(2);
    let mut directions = Vec::new();
    while directions.len() < MOST_POOLS {
        let mut loadings: Vec<f64> = (0..outputs.len()).map(|output| 0.5 + (output as f64).sin()).collect();
        let mut scores = Vec::new();
        for _ in 0..12 {
            scores = vec![0.0; rows];
            for (values, loading) in noise.iter().zip(&loadings) {
                scores.iter_mut().zip(values).for_each(|(score, value)| *score += loading * value);
            }
            scores = stats::standardised(&scores);
            loadings = noise.iter().map(|values| stats::dot(values, &scores) / rows as f64).collect();
        }
        if stats::dot(&loadings, &loadings) < 1.5 * chance {
            break;
        }
        for (values, loading) in noise.iter_mut().zip(&loadings) {
            values.iter_mut().zip(&scores).for_each(|(value, score)| *value -= loading * score);
        }
        let norm = stats::dot(&loadings, &loadings);
        directions
            .push(loadings.iter().zip(&spreads).map(|(loading, spread)| loading / (norm * spread)).collect());
    }
    directions
}
