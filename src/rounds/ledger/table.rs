//! Shows whether a table's rows are those of the program beside it, by running the program at their θ.

use super::agreement::{self, reseeded};
use super::runner::{Intake, Replayed, Runner};
use crate::base::error::{Error, Result};
use crate::base::seed::{Seed, stratified};
use crate::problem::{Job, Simulation};

/// Rows that show a deterministic program to be another.
const EXACT_ROWS: usize = 2;
const SIMULATIONS_FOR_AN_EXACT_ROW: usize = 100;
/// The rows of a random program are compared in distribution, which takes at least so many.
const RANDOM_ROWS: [usize; 2] = [16, 200];
const SIMULATIONS_FOR_A_RANDOM_ROW: usize = 50;
/// Rows are replayed under ids from here on, which no run, diagnosis or forecast has.
const FIRST_ID: usize = 1 << 29;

pub(super) fn is_row(recorded: &Simulation) -> bool {
    (FIRST_ID..2 * FIRST_ID).contains(&recorded.job.id)
}

impl<'a> Runner<'a> {
    /// Complete rows that the prior could have given, since the program need not take others.
    pub(super) fn sample_of_table(&self, most: usize) -> Vec<&'a Simulation> {
        let prior = &self.plan.problem.prior;
        let is_usable = |row: &&Simulation| {
            row.failure.is_none() && prior.log_density(&row.job.theta[..prior.width()]).is_finite()
        };
        let rows: Vec<&Simulation> = self.plan.imported.iter().filter(is_usable).collect();
        stratified(rows.len(), most).map(|position| rows[position]).collect()
    }

    fn rows_to_replay(&self, most: usize) -> Vec<Simulation> {
        let as_job = |row: &Simulation| {
            let (id, seed) = (FIRST_ID + row.job.id, Seed::new(0));
            let theta = self.plan.inputs_for(row.job.theta.clone(), id, seed);
            Simulation { job: Job { id, seed: seed.for_simulation(id), theta }, ..row.clone() }
        };
        self.sample_of_table(most).into_iter().map(as_job).collect()
    }

    /// Has a few of the table's rows run beside the first batch.
    pub fn choose_rows(&mut self) {
        let count = (EXACT_ROWS + self.budget / SIMULATIONS_FOR_AN_EXACT_ROW).min(RANDOM_ROWS[0]);
        self.unreplayed.extend(self.rows_to_replay(count));
    }

    pub(super) fn judge_table(&mut self, mut rows: Vec<Replayed>, intake: Intake) -> Result<()> {
        let count = rows.len();
        rows.retain(|row| !row.again.outputs.is_empty());
        if rows.is_empty() && count > 0 {
            self.doubts.insert(format!(
                "The program failed at all {count} rows of `table` that were tried, so they could not be compared with it."
            ));
        }
        let differing = rows.iter().find_map(|row| Some((row, self.difference(&row.recorded, &row.again)?)));
        let Some((example, difference)) = differing else { return Ok(()) };
        let foreign = |evidence: String| {
            let cause = format!(
                "its rows are not this program's: {evidence}.\n  Make them again, or give the program the settings that they were made with."
            );
            Error::input("`table`", cause)
        };

        let is_coarse = agreement::is_coarse(&example.again);
        let again = if is_coarse {
            rows.iter().map(|row| reseeded(&row.again)).collect()
        } else {
            vec![reseeded(&example.again)]
        };
        // Without noise the program must be random, whatever chance says.
        if self.plan.problem.measurement.adds_noise() && self.repeats_itself(again, intake)? == Some(true) {
            let (row, name) =
                (example.recorded.job.id - FIRST_ID + 1, &self.plan.outputs[difference.list].name);
            return Err(foreign(format!("at the θ of row {row}, `{name}` {difference}")));
        }

        let count = (self.budget / SIMULATIONS_FOR_A_RANDOM_ROW).min(RANDOM_ROWS[1]);
        if count >= RANDOM_ROWS[0] {
            let mut more = self.rows_to_replay(count);
            more.retain(|row| rows.iter().all(|known| known.recorded.job.id != row.job.id));
            rows.extend(self.replay(more, intake)?);
        }
        let pairs: Vec<_> = rows.iter().map(|row| (&row.recorded, &row.again)).collect();
        if let Some(list) = agreement::shifted_list(&pairs) {
            let name = &self.plan.outputs[list].name;
            return Err(foreign(format!(
                "at the θ of {} rows, `{name}` is shifted by more than chance allows",
                rows.len()
            )));
        }
        let tested = match count >= RANDOM_ROWS[0] {
            true => format!("{} new runs show no large shift", rows.len()),
            false => "The budget is too small to compare their distributions".to_owned(),
        };
        self.doubts.insert(format!(
            "The rows of `table` could not be replayed, since the program is random and they have no seeds. {tested}; see to it \
             that this program made them, with these settings."
        ));
        Ok(())
    }
}
