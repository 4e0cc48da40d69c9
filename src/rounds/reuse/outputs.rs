//! Gives an old run the outputs of the new study: as they were, read again from what was kept, or marked as lacking.

use super::Earlier;
use crate::base::error::Result;
use crate::problem::{
    Coordinates, Failure, Job, KeyPair, Replicated, RowMatch, Simulation, Subject, distinct_rows,
};
use crate::simulator::Mode;
use crate::simulator::raw::Reopened;
use crate::simulator::read::Output;
use crate::store::KeptRuns;
use crate::workflow::{Plan, SelectorKey};

/// For each of the new study's outputs and predictions, where an earlier study's runs have it.
pub struct SelectorMap {
    sources: Vec<OldList>,
    /// Whether that study's one list was every number of a line.
    has_whole_line: bool,
}

enum OldList {
    /// At this position among their lists.
    Same(usize),
    /// There, but for other keys or times.
    Alike(usize, Box<Coordinates>),
    Absent,
}

impl SelectorMap {
    pub fn new(plan: &Plan, earlier: &Earlier) -> Self {
        let identity = &earlier.archive.manifest.identity;
        let listed = ["outputs", "predictions"].into_iter().filter_map(|section| identity.get(section));
        let names: Vec<&str> = listed.flat_map(|names| names.split(", ")).collect();
        let coordinates = earlier.plan.problem.coordinates();
        let source = |output: &Output| {
            let wanted = SelectorKey::of(&plan.identity, &output.name)?;
            // A function may return its lists by name.
            let lists = || {
                names.iter().enumerate().filter(|(_, name)| **name == output.name || plan.program.is_some())
            };
            let key = |name: &str| SelectorKey::of(identity, name);
            if let Some((list, _)) = lists().find(|(_, name)| key(name).as_ref() == Some(&wanted)) {
                return Some(OldList::Same(list));
            }
            let (list, name) =
                lists().find(|(_, name)| key(name).is_some_and(|old| old.is_alike(&wanted)))?;
            Some(OldList::Alike(list, Box::new(Coordinates::clone(coordinates.get(*name)?))))
        };
        let is_line = plan.program.as_ref().is_none_or(|program| program.mode == Mode::Stream);
        Self {
            sources: plan.outputs.iter().map(|output| source(output).unwrap_or(OldList::Absent)).collect(),
            has_whole_line: is_line
                && matches!(names[..], [only] if SelectorKey::of(identity, only).is_some_and(|key| key.takes_all())),
        }
    }
}

pub struct Rereader<'a> {
    pub plan: &'a Plan,
    pub studies: &'a [Earlier],
    /// One for each of those.
    pub maps: Vec<SelectorMap>,
    pub kept: Option<KeptRuns>,
}

pub struct Carried {
    pub simulation: Simulation,
    pub was_read_again: bool,
}

/// A run as one earlier study recorded it.
struct OldRecord<'a> {
    map: &'a SelectorMap,
    run: Simulation,
}

impl Rereader<'_> {
    /// `records` are those of one run, each with the position of its study.
    pub fn carry(&mut self, job: Job, records: &[(usize, &Simulation)]) -> Result<Carried> {
        let whole = |(study, run): &(usize, &'_ Simulation)| -> Result<OldRecord> {
            let Earlier { archive, history, .. } = &self.studies[*study];
            Ok(OldRecord { map: &self.maps[*study], run: archive.whole(history, run)? })
        };
        let records: Vec<OldRecord> = records.iter().rev().map(whole).collect::<Result<_>>()?;
        let (latest, outputs) = (&records[0].run, &self.plan.outputs);
        let known: Vec<Option<&Vec<f64>>> = (0..outputs.len())
            .map(|list| records.iter().find_map(|record| record.same(list, &outputs[list])))
            .collect();
        let mut reopened = None;
        if known.contains(&None) {
            let kept = self.kept.as_mut().map(|kept| kept.of(latest.into())).transpose()?.flatten();
            reopened = kept.map(Reopened::from).or_else(|| records.iter().find_map(OldRecord::whole_line));
        }

        let (mut lists, mut lack, mut was_read_again) = (Vec::new(), None, false);
        for (list, (output, known)) in outputs.iter().zip(known).enumerate() {
            let reading = reopened.as_mut().filter(|_| known.is_none()).and_then(|kept| kept.read(output));
            was_read_again |= reading.is_some();
            lists.push(match (known, reading) {
                (Some(values), _) => values.clone(),
                (_, Some(Ok(reading))) => {
                    lack = lack.or(reading.lack);
                    reading.values
                }
                (_, Some(Err(failure))) => {
                    return Ok(failed(job, latest, Some(Box::new(failure)), was_read_again));
                }
                // Its failure stands until a repeat shows that these selectors pass it.
                _ if latest.outputs.is_empty() => {
                    return Ok(failed(job, latest, latest.failure.clone(), false));
                }
                _ => records.iter().find_map(|record| record.by_keys(list, output)).unwrap_or(vec![f64::NAN]),
            });
        }
        let still_lacks = |failure: &&Failure| {
            let is_lacking = |(output, values): (&Output, &Vec<f64>)| {
                values.is_empty() && failure.subject == Subject::Prediction(output.name.clone())
            };
            outputs.iter().zip(&lists).any(is_lacking)
        };
        let lack = lack.or_else(|| latest.failure.as_deref().filter(still_lacks).cloned().map(Box::new));
        Ok(Carried { simulation: Simulation::new(job, latest.seconds, lists, lack), was_read_again })
    }
}

fn failed(job: Job, old: &Simulation, failure: Option<Box<Failure>>, was_read_again: bool) -> Carried {
    Carried { simulation: Simulation::new(job, old.seconds, Vec::new(), failure), was_read_again }
}

impl OldRecord<'_> {
    /// An empty list was a lacking prediction or a result, which only reading again can tell.
    fn same(&self, list: usize, output: &Output) -> Option<&Vec<f64>> {
        let OldList::Same(old) = self.map.sources[list] else { return None };
        let values = self.run.outputs.get(old)?;
        let may_be_empty = output.is_prediction || output.may_be_empty;
        (!values.iter().any(|value| value.is_nan()) && (may_be_empty || !values.is_empty())).then_some(values)
    }

    fn whole_line(&self) -> Option<Reopened> {
        let values =
            self.run.outputs.first().filter(|_| self.map.has_whole_line && !self.run.is_partial())?;
        Some(Reopened::of_values(values.clone()))
    }

    /// The values at the keys or times that both selectors take, with NaN at the others.
    fn by_keys(&self, list: usize, output: &Output) -> Option<Vec<f64>> {
        let (old, coordinates) = match &self.map.sources[list] {
            OldList::Same(old) => {
                return self.run.outputs.get(*old).filter(|values| !values.is_empty()).cloned();
            }
            OldList::Alike(old, coordinates) => (self.run.outputs.get(*old)?, coordinates),
            OldList::Absent => return None,
        };
        let width = coordinates.width.unwrap_or(1);
        let [given, wanted] =
            [&**coordinates, &*output.coordinates].map(|own| own.keys.first().filter(|key| key.is_declared));
        let (given, wanted) =
            given.zip(wanted).filter(|(given, _)| distinct_rows([*given]) * width == old.len())?;
        let rows = RowMatch::new(&[KeyPair { wanted, given }], Replicated::LastRow).sources;
        let values = |row: &Option<usize>| {
            row.map_or(vec![f64::NAN; width], |row| old[row * width..][..width].to_vec())
        };
        Some(rows.iter().flat_map(values).collect())
    }
}
