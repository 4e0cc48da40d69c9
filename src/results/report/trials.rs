//! Trials as distributions, by choice, condition and group: the observed ones against replicated data sets.

use std::ops::Range;

use super::axis::Axis;
use super::figure::{BLUE, Figure, INK, Panel, PlotMark};
use super::series::thinned;
use crate::base::math::stats::{self, Band};
use crate::problem::{Domain, Levels};
use crate::results::analysis::Results;

const FEWEST_TRIALS: usize = 8;
/// A longer output is a series.
const LONGEST: usize = 4;
const MOST_COLUMNS: usize = 6;
/// An output with no more values than this is a choice.
const MOST_CHOICES: usize = 6;
/// A value that this share of the trials have, among others that do not repeat, is a code.
const LEAST_CODE: f64 = 0.04;
/// A condition with more values is cut into parts of equal size.
const MOST_LEVELS: usize = 12;
const MOST_FACETS: usize = 4;
const MOST_CONDITIONS: usize = 3;
const MOST_GROUPS: usize = 150;
const MOST_PANELS: usize = 16;

/// Whether these columns of x are shown here.
pub fn shows(results: &Results, columns: &Range<usize>) -> bool {
    results.observation.trials.height() >= FEWEST_TRIALS
        && columns.len() <= LONGEST
        && columns.clone().all(|column| results.predictive.row(0)[column].is_finite())
}

struct TrialColumn {
    index: usize,
    name: String,
    /// The values that have a share of their own.
    atoms: Vec<f64>,
    /// Whether it has others.
    is_measured: bool,
}

/// Some of the trials.
struct Facet {
    name: String,
    at: f64,
    trials: Vec<usize>,
}

/// The trials by one condition or grouping.
struct Division {
    axis: Axis,
    facets: Vec<Facet>,
}

pub struct Trials<'a> {
    results: &'a Results<'a>,
    columns: Vec<TrialColumn>,
}

impl<'a> Trials<'a> {
    pub fn new(results: &'a Results<'a>) -> Self {
        let shown = results.observables().filter(|(_, columns)| shows(results, columns));
        let column = |(index, name): (usize, String)| {
            let present = |values: Vec<f64>| {
                stats::sorted(&values.into_iter().filter(|value| !value.is_nan()).collect::<Vec<_>>())
            };
            let (observed, drawn) = (
                present(results.observation.trials.column(index)),
                present(results.predictive.column(index)),
            );
            let mut all = stats::sorted(&[&observed[..], &drawn].concat());
            let ties: Vec<(f64, f64)> = all
                .chunk_by(|a, b| a == b)
                .map(|ties| (ties[0], ties.len() as f64 / all.len() as f64))
                .collect();
            all.dedup();
            let is_count = all.iter().all(|value| value.fract() == 0.0);
            let is_measured = all.len() > MOST_CHOICES;
            let codes = ties
                .iter()
                .filter(|(_, share)| !is_count && *share >= LEAST_CODE)
                .map(|tie| tie.0)
                .take(MOST_CHOICES);
            (!observed.is_empty()).then(|| TrialColumn {
                index,
                name,
                atoms: if is_measured { codes.collect() } else { all },
                is_measured,
            })
        };
        let all = shown.flat_map(|(name, columns)| {
            let names = results.coordinates(name, columns.len()).names(name, columns.len());
            columns.zip(names.into_iter().map(|one| format!("{}{}", one.name, one.aside())))
        });
        Self { results, columns: all.filter_map(column).take(MOST_COLUMNS).collect() }
    }

    pub fn replicates(&self) -> usize {
        self.results.predictive.height() / self.results.observation.trials.height()
    }

    /// A statistic of some trials' rows: as observed, and its band over the replicated data sets. Trials that lack the
    /// column are left out of all.
    fn compare(
        &self,
        column: usize,
        trials: &[usize],
        statistic: impl Fn(&[&[f64]]) -> Vec<f64>,
    ) -> Vec<(f64, Option<Band>)> {
        let (observed, count) = (&self.results.observation.trials, self.results.observation.trials.height());
        let present = || trials.iter().filter(|trial| !observed.row(**trial)[column].is_nan());
        let replicate = |set: usize| {
            statistic(
                &present().map(|trial| self.results.predictive.row(set * count + trial)).collect::<Vec<_>>(),
            )
        };
        let replicated: Vec<Vec<f64>> = (0..self.replicates()).map(replicate).collect();
        let own = statistic(&present().map(|trial| observed.row(*trial)).collect::<Vec<_>>());
        own.into_iter()
            .enumerate()
            .map(|(at, own)| (own, stats::band(replicated.iter().map(|set| set[at]))))
            .collect()
    }

    fn everything(&self) -> Facet {
        Facet {
            name: String::new(),
            at: 0.0,
            trials: (0..self.results.observation.trials.height()).collect(),
        }
    }

    /// In at most `most` parts, unless it has words.
    fn by_condition(&self, condition: usize, most: usize) -> Division {
        let Results { problem, observation, .. } = self.results;
        let (name, domain) =
            (&problem.conditions[condition], &problem.domains[problem.parameters.len() + condition]);
        let (value, mut order) =
            (|trial: &usize| observation.conditions[*trial][condition], self.everything().trials);
        order.sort_by(|a, b| value(a).total_cmp(&value(b)));
        let mut parts: Vec<&[usize]> = order.chunk_by(|a, b| value(a) == value(b)).collect();
        if parts.len() > most && domain.words().is_none() {
            parts = order.chunks(order.len().div_ceil(most.min(order.len() / 4))).collect();
        }
        let facet = |trials: &&[usize]| {
            let [low, high] = [&trials[0], &trials[trials.len() - 1]]
                .map(|trial| domain.text(value(trial)).unwrap_or_else(|| stats::rounded(value(trial), 3)));
            let name = if low == high { format!("{name} {low}") } else { format!("{name} {low} to {high}") };
            Facet { name, at: value(&trials[trials.len() / 2]), trials: trials.to_vec() }
        };
        let facets: Vec<Facet> = parts.iter().map(facet).collect();
        let (low, high) = (facets[0].at, facets[facets.len() - 1].at);
        let margin = if high > low { 0.6 * (high - low) / (facets.len() - 1) as f64 } else { 1.0 };
        Division { axis: Axis::between(name, low - margin, high + margin).of(domain), facets }
    }

    fn by_grouping(&self, grouping: usize) -> Division {
        let groups = &self.results.observation.groups;
        let (own, all) = (&groups.groupings[grouping], self.everything().trials);
        let facet = |label: usize| Facet {
            name: String::new(),
            at: label as f64 + 1.0,
            trials: all
                .iter()
                .copied()
                .filter(|trial| groups.cells[groups.cell_of(*trial)][grouping] == label)
                .collect(),
        };
        let labels = &own.labels[..own.labels.len().min(MOST_GROUPS)];
        let axis = Axis::between(&own.name, 0.4, labels.len() as f64 + 0.6)
            .of(&Domain::Levels(Levels::words(labels.to_vec())));
        Division { axis, facets: (0..labels.len()).map(facet).collect() }
    }

    /// The shares of the choices, and the medians of the measured values, by each condition and grouping.
    pub fn by_division(&self) -> Option<Figure> {
        let Results { problem, observation, .. } = self.results;
        let conditions = (0..problem.conditions.len().min(MOST_CONDITIONS))
            .map(|condition| self.by_condition(condition, MOST_LEVELS));
        let divisions: Vec<Division> = conditions
            .chain((0..observation.groups.groupings.len()).map(|one| self.by_grouping(one)))
            .take_while(|_| !self.columns.is_empty())
            .collect();
        let mut panels = Vec::new();
        for TrialColumn { index, name, atoms, is_measured } in &self.columns {
            let share = |rows: &[&[f64]], atom: f64| {
                rows.iter().filter(|x| x[*index] == atom).count() as f64 / rows.len() as f64
            };
            if divisions.is_empty() && !atoms.is_empty() {
                let shares = self.compare(*index, &self.everything().trials, |rows| {
                    atoms.iter().map(|atom| share(rows, *atom)).collect()
                });
                let levels = Levels::words(atoms.iter().map(f64::to_string).collect());
                let x = Axis::between(name, 0.4, atoms.len() as f64 + 0.6).of(&Domain::Levels(levels));
                panels.push(intervals(x, "share of trials", (1..).map(f64::from).zip(shares).collect()));
            }
            for Division { axis, facets } in &divisions {
                let across = |label: &str, statistic: &dyn Fn(&[&[f64]]) -> f64| {
                    let one = |facet: &Facet| {
                        (facet.at, self.compare(*index, &facet.trials, |rows| vec![statistic(rows)])[0])
                    };
                    intervals(axis.clone(), label, facets.iter().map(one).collect())
                };
                // Of two choices, one says all.
                for atom in &atoms[usize::from(!is_measured && atoms.len() == 2)..] {
                    panels.push(across(&format!("share of {name} {atom}"), &|rows| share(rows, *atom)));
                }
                let median = |rows: &[&[f64]]| {
                    stats::band(rows.iter().map(|x| x[*index]).filter(|value| !atoms.contains(value)))
                        .map_or(f64::NAN, |band| band[2])
                };
                panels.extend(is_measured.then(|| across(&format!("median {name}"), &median)));
            }
        }
        panels.truncate(MOST_PANELS);
        Figure::grid(
            panels,
            if observation.groups.is_empty() { 3 } else { 2 },
            &[(INK, "observed"), (BLUE, "predicted")],
        )
    }

    /// Each measured value, for each value of the first choice and of the first condition.
    pub fn distributions(&self) -> Option<Figure> {
        let has_conditions = !self.results.problem.conditions.is_empty() && !self.columns.is_empty();
        let facets =
            if has_conditions { self.by_condition(0, MOST_FACETS).facets } else { vec![self.everything()] };
        let choice = self.columns.iter().find(|column| !column.is_measured && column.atoms.len() > 1);
        let choices: Vec<Option<(&TrialColumn, f64)>> = choice
            .map_or(vec![None], |choice| choice.atoms.iter().map(|atom| Some((choice, *atom))).collect());
        let measured = self.columns.iter().filter(|column| column.is_measured);
        let cases = measured.flat_map(|column| facets.iter().map(move |facet| (column, facet)));
        let panels = cases.flat_map(|(column, facet)| {
            choices.iter().map(move |choice| self.histogram(column, facet, *choice))
        });
        Figure::grid(
            panels.take(MOST_PANELS).collect(),
            if choices.len() == 2 { 2 } else { 3 },
            &[(INK, "observed"), (BLUE, "predicted")],
        )
    }

    fn histogram(
        &self,
        TrialColumn { index, name, atoms, .. }: &TrialColumn,
        facet: &Facet,
        choice: Option<(&TrialColumn, f64)>,
    ) -> Panel {
        let is_measured = |value: &f64| value.is_finite() && !atoms.contains(value);
        let bulk = |values: Vec<f64>| {
            let sorted = stats::sorted(&values.into_iter().filter(is_measured).collect::<Vec<_>>());
            [0.002, 0.995].map(|share| stats::quantile(&sorted, share))
        };
        let ends = [
            bulk(self.results.observation.trials.column(*index)),
            bulk(self.results.predictive.column(*index)),
        ]
        .concat();
        let ((low, high), mut bins) =
            (stats::range(&ends), ((facet.trials.len() as f64).sqrt() * 1.2).clamp(6.0, 40.0) as usize);
        let mut x = Axis::spanning(name, &ends, [None; 2]);
        if self.results.predictive.rows().take(1000).all(|row| row[*index].fract() == 0.0) && high - low < 1e6
        {
            // Each bin holds equally many whole numbers.
            let (first, span) = (low.floor() - 0.5, high.ceil() - low.floor() + 1.0);
            let width = (span / bins.max(20) as f64).ceil();
            bins = (span / width).ceil() as usize;
            x = Axis::between(name, first, first + bins as f64 * width);
        }
        let shares = self.compare(*index, &facet.trials, |rows| {
            let mut shares = vec![0.0; bins];
            let chosen =
                rows.iter().filter(|row| choice.is_none_or(|(choice, value)| row[choice.index] == value));
            for place in chosen
                .map(|row| row[*index])
                .filter(is_measured)
                .map(|value| x.share(value))
                .filter(|place| (0.0..1.0).contains(place))
            {
                shares[(place * bins as f64) as usize] += (rows.len() as f64).recip();
            }
            shares
        });
        let steps = || {
            shares
                .iter()
                .enumerate()
                .flat_map(|(bin, one)| [bin, bin + 1].map(|edge| (x.value(edge as f64 / bins as f64), one)))
        };
        let bands: Vec<(f64, Band)> = steps().filter_map(|(at, one)| Some((at, one.1?))).collect();
        let mut marks = PlotMark::bands(BLUE, &bands);
        marks.push(PlotMark::Line(INK, steps().map(|(at, one)| (at, one.0)).collect()));
        let top = steps().map(|(_, one)| one.0.max(one.1.map_or(0.0, |band| band[4]))).fold(0.01, f64::max);
        let x = choice
            .iter()
            .fold(x.clone(), |x, (choice, value)| x.followed_by(&format!("{} {value}", choice.name)));
        Panel {
            x: x.followed_by(&facet.name),
            y: Axis::between("share of trials", 0.0, 1.08 * top),
            has_scale: true,
            marks,
        }
    }
}

/// At each place, the observed value over the predicted band.
fn intervals(x: Axis, label: &str, places: Vec<(f64, (f64, Option<Band>))>) -> Panel {
    let half = 0.25 * (x.value(1.0) - x.value(0.0)) / places.len().max(3) as f64;
    let bands = || places.iter().filter_map(|(at, (_, band))| Some((*at, (*band)?)));
    let mut marks: Vec<PlotMark> = bands()
        .flat_map(|(at, band)| PlotMark::bands(BLUE, &[(at - half, band), (at + half, band)]))
        .collect();
    marks.push(PlotMark::Dots(INK, thinned(places.iter().map(|(at, (own, _))| (*at, *own)).collect())));
    let heights = bands().flat_map(|(_, band)| band).chain(places.iter().map(|(_, (own, _))| *own));
    Panel { x, y: Axis::around("", heights, [None; 2]).followed_by(label), has_scale: true, marks }
}
