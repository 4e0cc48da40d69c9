//! What was reused and why, in words.

use indexmap::IndexMap;

use super::outputs::Carried;
use crate::base::error::first_few;
use crate::simulator::read::Output;
use crate::store::IdentityChange;
use crate::workflow::Plan;

/// Of the changes, and of the outputs that runs lack.
const MOST_SHOWN: usize = 4;

#[derive(Default)]
pub struct Account {
    /// How the study differs from the last.
    pub changes: Vec<IdentityChange>,
    pub reused: usize,
    /// The runs that gave the program another value of each name.
    pub left_out: IndexMap<String, usize>,
    /// New runs in the part of the prior that the old ones do not cover.
    pub exploring: usize,
    read_again: usize,
    /// Those of the reused runs that gave values.
    with_values: usize,
    /// How many of those lack some of each list.
    lacking: Vec<usize>,
}

impl Account {
    pub fn count(&mut self, Carried { simulation, was_read_again }: &Carried) {
        self.reused += 1;
        self.read_again += usize::from(*was_read_again);
        self.with_values += usize::from(!simulation.outputs.is_empty());
        self.lacking.resize(self.lacking.len().max(simulation.outputs.len()), 0);
        for (count, values) in self.lacking.iter_mut().zip(&simulation.outputs) {
            *count += usize::from(values.iter().any(|value| value.is_nan()));
        }
    }

    /// The first output or prediction that every reused run lacks some of.
    pub fn never_given<'a>(&self, plan: &'a Plan) -> Option<&'a Output> {
        let mut outputs = plan.outputs.iter().zip(&self.lacking);
        outputs.find(|(_, count)| **count == self.with_values).map(|(output, _)| output)
    }

    /// Why the study cannot go on from these runs, if it cannot. `is_spent` says that the budget has no room for new ones.
    pub fn obstacle(&self, plan: &Plan, is_spent: bool) -> Option<String> {
        let (listed, total) =
            (IdentityChange::list(&self.changes), self.reused + self.left_out.values().sum::<usize>());
        if self.reused == 0 {
            let names = first_few(self.left_out.keys().cloned());
            return Some(format!(
                "its {total} simulations gave the program other values of {names}, and nothing was changed:\n  {listed}\n  \
                 undo the change to go on with them, or choose a new folder with `--out`."
            ));
        }
        let output = self.never_given(plan).filter(|_| is_spent)?;
        let other_way = match output.is_prediction {
            true => {
                "\n  Or `simfer predict` with `--workflow` or `--set` reads it from the real program, at this run's posterior."
            }
            false => "",
        };
        Some(format!(
            "its {} simulations lack values of `{}`, and what those are read from was not kept. Nothing was changed:\n  {listed}\n  \
             Raise `inference.simulations`, so that new runs can give them; the old ones still teach the rest.{other_way}",
            self.reused, output.name
        ))
    }

    pub fn in_words(&self, plan: &Plan) -> String {
        let mut sentences =
            vec![format!("{} earlier simulations were reused, since the program is the same.", self.reused)];
        if !self.changes.is_empty() {
            let shown: Vec<&str> = self.changes.iter().take(MOST_SHOWN).map(|change| &*change.text).collect();
            let more = if self.changes.len() > MOST_SHOWN { "; and more" } else { "" };
            sentences.push(format!("What changed: {}{more}.", shown.join("; ")));
        }
        if self.read_again > 0 {
            sentences.push(format!("{} were read again from what was kept.", self.read_again));
        }
        for (output, count) in
            plan.outputs.iter().zip(&self.lacking).filter(|(_, count)| **count > 0).take(MOST_SHOWN)
        {
            sentences.push(format!("{count} lack values of `{}`, and teach the others.", output.name));
        }
        for (name, count) in &self.left_out {
            sentences
                .push(format!("{count} were left out for their value of `{name}`, and stay in earlier/."));
        }
        if !plan.problem.prior.varied.is_empty() {
            let names = first_few(plan.varied().into_keys());
            sentences.push(format!(
                "Those at other values of {names} teach the model too, so it counts as a fixed parameter."
            ));
        }
        if self.exploring > 0 {
            sentences.push(format!(
                "{} new runs go first to the part of the prior that they do not cover.",
                self.exploring
            ));
        }
        sentences.join(" ")
    }
}
