//! The one pass over the values of rows that each have a past of their own, on which the density and both maps are built.

use std::ops::Range;

use rayon::prelude::*;

use super::affine;
use super::features::Past;
use super::history::SeriesHistory;
use super::series::Series;
use super::{Place, Sequence, places};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::likelihood::encoding::EncodedValue;
use crate::likelihood::gaussian_mixture::GaussianMixture;
use crate::likelihood::nn::kernel::mixture::TARGET;
use crate::likelihood::nn::kernel::{Block, Heads, Kernels, LANES};
use crate::likelihood::{ValueStep, ValueVisitor};

/// One modelled value, when everything before it is known. Each slice has an entry for each row.
struct PositionStep<'a> {
    place: Place,
    series: &'a Series,
    heads: &'a mut Heads,
    /// What the regression expects, and the sd of its residuals.
    expected: &'a [f64],
    unit: f64,
    lasts: &'a [f64],
    /// Whether the row's catalogue has ended.
    is_past_end: &'a [bool],
    /// The value in each row, for the visitor to fill.
    values: &'a mut [f64],
}

impl PositionStep<'_> {
    /// Takes the value from a row of x.
    fn observe(&mut self, lane: usize, x: &[f64]) -> EncodedValue {
        self.values[lane] = self.place.value(x);
        self.place.cell(self.series, self.lasts[lane], self.values[lane])
    }

    /// Takes each lane's value from its row of x, and returns their log densities.
    fn log_densities<'x>(&mut self, x: impl Fn(usize) -> &'x [f64]) -> [f64; LANES] {
        let (mut targets, mut logs) = ([0.0; TARGET * LANES], [0.0; LANES]);
        for lane in 0..self.values.len() {
            let cell = self.observe(lane, x(lane));
            for (line, value) in cell.target(self.expected[lane], self.unit).into_iter().enumerate() {
                targets[line * LANES + lane] = value;
            }
            logs[lane] = cell.log_jacobian(self.unit.ln());
        }
        let terms = Kernels::best().evaluate_heads(self.heads, &targets);
        std::array::from_fn(|lane| logs[lane] + f64::from(terms[lane]))
    }

    fn value_of(&self, lane: usize, residual: f64) -> f64 {
        let amount = self.series.encoding.decode(self.expected[lane] + self.unit * residual);
        let value = self.place.censored(self.series.increments.value(self.lasts[lane], amount));
        if self.is_past_end[lane] { f64::NAN } else { value }
    }
}

impl Sequence {
    /// Visits the modelled values in order, for at most a block of rows. `given` has those that are only read.
    fn walk(&self, context: &Matrix, rows: Range<usize>, given: &[f64], mut visit: impl FnMut(PositionStep)) {
        let mut histories = vec![SeriesHistory::of_each(&self.series); rows.len()];
        let (mut heads, mut features) = (Heads::default(), Vec::new());
        let (mut expected, mut values) = (vec![0.0; rows.len()], vec![0.0; rows.len()]);
        for place in places(&self.series, &self.omitted) {
            let (series, conditional) = (&self.series[place.series], &self.conditionals[place.series]);
            values.fill(f64::NAN);
            let has_ended = |row: &Vec<SeriesHistory>| {
                series
                    .count()
                    .is_some_and(|count| !row[count].is_blank() && row[count].last <= place.position as f64)
            };
            let is_past_end: Vec<bool> = histories.iter().map(has_ended).collect();
            if place.position < series.given {
                values.fill(place.value(given));
            } else if place.is_modelled && is_past_end.contains(&false) {
                Block::with(conditional.members[0].shape, |block| {
                    let lines = block.lines().0;
                    lines.fill(0.0);
                    for (lane, row) in rows.clone().enumerate() {
                        Past { series: &self.series, histories: &histories[lane], own: place.series }
                            .features(&mut features);
                        let response = series.responding(place.position, context.row(row));
                        let (context, features) = (
                            conditional.context.centred(context.row(row)),
                            conditional.features.centred(&features),
                        );
                        let inputs = affine::inputs(&conditional.context, &context)
                            .chain(response)
                            .chain(affine::inputs(&conditional.features, &features));
                        lines.chunks_mut(LANES).zip(inputs).for_each(|(line, input)| line[lane] = input);
                        expected[lane] = conditional.regression.of_context(&context)
                            + conditional.regression.of_features(&features);
                    }
                    Kernels::best().find_heads(&conditional.members, block, &mut heads);
                });
                let lasts: Vec<f64> = histories.iter().map(|row| row[place.series].last).collect();
                let unit = conditional.regression.unit;
                visit(PositionStep {
                    place,
                    series,
                    heads: &mut heads,
                    expected: &expected,
                    unit,
                    lasts: &lasts,
                    is_past_end: &is_past_end,
                    values: &mut values,
                });
            }
            histories.iter_mut().zip(&values).for_each(|(row, value)| row[place.series].push(series, *value));
        }
    }

    /// A table that `fill` makes a block of rows at a time.
    fn by_blocks(height: usize, width: usize, fill: impl Fn(Range<usize>, &mut Matrix) + Sync) -> Matrix {
        let block = |first: usize| {
            let rows = first..height.min(first + LANES);
            let mut part = Matrix::filled(rows.len(), width, 0.0);
            fill(rows, &mut part);
            part
        };
        let parts: Vec<Matrix> = (0..height).into_par_iter().step_by(LANES).map(block).collect();
        Matrix::from_rows(width, parts.iter().flat_map(Matrix::rows))
    }

    /// In increasing order, which is that of z.
    pub(super) fn modelled_columns(&self) -> Vec<usize> {
        let is_modelled =
            |column: &usize| self.omitted.binary_search_by_key(column, |omitted| omitted.column).is_err();
        let mut columns: Vec<usize> =
            self.series.iter().flat_map(|one| one.track.columns()).filter(is_modelled).collect();
        columns.sort_unstable();
        columns
    }

    pub(super) fn log_densities(&self, context: &Matrix, x: &Matrix) -> Vec<f64> {
        let fill = |rows: Range<usize>, totals: &mut Matrix| {
            self.walk(context, rows.clone(), &[], |mut step| {
                stats::add_scaled(
                    totals.values_mut(),
                    1.0,
                    &step.log_densities(|lane| x.row(rows.start + lane)),
                );
            });
        };
        Self::by_blocks(context.height(), 1, fill).column(0)
    }

    pub(super) fn scores(&self, context: &Matrix, x: &Matrix) -> Matrix {
        let columns = self.modelled_columns();
        Self::by_blocks(context.height(), columns.len(), |rows, z| {
            self.walk(context, rows.clone(), &[], |mut step| {
                let position = columns.partition_point(|column| *column < step.place.column);
                for (lane, row) in rows.clone().enumerate() {
                    let cell = step.observe(lane, x.row(row));
                    let [low, high] =
                        [cell.low, cell.high].map(|edge| (edge - step.expected[lane]) / step.unit);
                    z.row_mut(lane)[position] = GaussianMixture::of_heads(step.heads, lane).score(low, high);
                }
            });
        })
    }

    pub(super) fn values(&self, context: &Matrix, z: &Matrix) -> Matrix {
        let columns = self.modelled_columns();
        Self::by_blocks(context.height(), columns.len(), |rows, x| {
            x.values_mut().fill(f64::NAN);
            self.walk(context, rows.clone(), &[], |step| {
                let position = columns.partition_point(|column| *column < step.place.column);
                for (lane, row) in rows.clone().enumerate().filter(|(lane, _)| !step.is_past_end[*lane]) {
                    let residual = GaussianMixture::of_heads(step.heads, lane).invert(z.row(row)[position]);
                    step.values[lane] = step.value_of(lane, residual);
                    x.row_mut(lane)[position] = step.values[lane];
                }
            });
        })
    }

    /// Later values are conditioned on whatever the visitor puts in the place of one of `x`.
    pub(super) fn visit_values(&self, context: &Matrix, x: &[f64], visit: ValueVisitor) {
        for first in (0..context.height()).step_by(LANES) {
            let rows = first..context.height().min(first + LANES);
            self.walk(context, rows.clone(), x, |mut step| {
                let logs = step.log_densities(|_| x);
                for (lane, row) in rows.clone().enumerate() {
                    let other = visit(ValueStep {
                        row,
                        column: step.place.column,
                        log_density: logs[lane],
                        typical: step.value_of(lane, GaussianMixture::typical(step.heads, lane)),
                        draw: &|uniform, z| {
                            step.value_of(lane, GaussianMixture::draw(step.heads, lane, uniform, z))
                        },
                    });
                    step.values[lane] = other.unwrap_or(step.values[lane]);
                }
            });
        }
    }
}
