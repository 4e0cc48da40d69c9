//! Says in words how each output was modelled.

use indexmap::IndexMap;

use crate::base::warning::{Note, Warning};
use crate::likelihood::{Layout, Modelled, Omission, Omitted, Region};
use crate::problem::{ValueName, name_ranges};

const MISSING: &str = "missing from the observation";

pub fn notes(layout: &Layout, names: &[ValueName], lacking: &[bool], region: &Region) -> Vec<Warning> {
    let mut groups: IndexMap<(Note, String), Vec<usize>> = IndexMap::new();
    for Modelled { column, kind } in &layout.modelled {
        let note = if lacking.get(*column) == Some(&true) {
            (Note::Missing, format!("Left out, as {MISSING}"))
        } else {
            (Note::Kind, format!("Modelled as {kind}"))
        };
        groups.entry(note).or_default().push(*column);
    }
    let place = if region.is_truncated { " near the posterior" } else { "" };
    for Omitted { column, reason } in &layout.omitted {
        let (note, why) = match reason {
            Omission::Constant(value) => (Note::Constant, format!("constant ({value}){place}")),
            Omission::AlmostConstant(value) => {
                (Note::AlmostConstant, format!("almost always {value}{place}"))
            }
            Omission::Copy(original) => {
                (Note::Copy, format!("a copy of {}, or following from it and others", names[*original]))
            }
            Omission::Uninformative => {
                (Note::Unrelated, "showing no dependence on the parameters".to_owned())
            }
            Omission::Summarised => (
                Note::LearntSummaries,
                "a series or an image whose learnt summaries are modelled in its place".to_owned(),
            ),
            Omission::Ignored if lacking[*column] => (Note::Missing, MISSING.to_owned()),
            Omission::Ignored => (Note::Ignored, "ignored in training".to_owned()),
        };
        groups.entry((note, format!("Left out, as {why}"))).or_default().push(*column);
    }
    groups.values_mut().for_each(|columns| columns.sort_unstable());
    groups
        .iter()
        .map(|((note, what), columns)| {
            Warning::note(*note, format!("{what}: {}.", name_ranges(names, columns)))
        })
        .collect()
}
