//! Which form of learnt likelihood to use, by the log posterior that each gives the true θ of simulations it has not seen.
//!
//! That score puts densities of the values and of their summaries on equal terms.

use crate::base::math::stats;
use crate::likelihood::Form;
use crate::store::record::v3;

/// With fewer held-out simulations than this, the order of preference decides.
const FEWEST_TESTS: usize = 10;
/// Standard errors by which a form must lead one that is preferred to it.
const MARGIN: f64 = 1.5;
/// Standard errors by which another density of the same values must beat that of replicates, to show that they are none.
const DEPENDENT: f64 = 2.0;
/// Forms are compared again when the simulations have grown by this factor.
const GROWTH: usize = 3;

/// How one form did on each held-out simulation.
pub struct Scored {
    pub form: Form,
    /// Whether the workflow allows it. If not, it only shows what the others lose.
    pub is_allowed: bool,
    /// In nats, by which it must also lead one that is preferred to it.
    pub least_lead: f64,
    /// The columns of x that its density is of.
    pub columns: Vec<usize>,
    pub log_densities: Vec<f64>,
    pub log_posteriors: Vec<f64>,
}

/// The result of a comparison of forms.
#[derive(Clone, Debug)]
pub struct Ranking {
    /// How many the run had at that time.
    pub simulations: usize,
    pub tests: usize,
    /// The winner first.
    pub standings: Vec<Standing>,
}

#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub form: Form,
    /// The form's mean log posterior, less the winner's.
    pub lead: f64,
    pub standard_error: f64,
}

impl Scored {
    fn against(&self, other: &Self, scores: fn(&Self) -> &[f64]) -> Standing {
        // One wild density must not decide.
        let gaps: Vec<f64> =
            stats::difference(scores(self), scores(other)).iter().map(|gap| gap.clamp(-50.0, 50.0)).collect();
        let (lead, standard_error) = (stats::mean(&gaps), stats::sd(&gaps) / (gaps.len() as f64).sqrt());
        let is_known = gaps.len() >= FEWEST_TESTS && lead.is_finite();
        let (lead, standard_error) = if is_known { (lead, standard_error) } else { (0.0, 0.0) };
        Standing { form: self.form, lead, standard_error }
    }
}

impl Standing {
    pub fn leads_by(&self, standard_errors: f64) -> bool {
        self.lead > standard_errors * self.standard_error
    }
}

impl Ranking {
    /// `entries` are in order of preference, and one at least that is not of replicates is allowed.
    pub(super) fn of(entries: &[Scored], simulations: usize) -> Self {
        let tests = entries[0].log_posteriors.len();
        let is_refuted = |entry: &Scored| {
            let beats = |rival: &Scored| {
                rival.columns == entry.columns
                    && rival.against(entry, |entry| &entry.log_densities).leads_by(DEPENDENT)
            };
            entry.form == Form::Replicates && (tests < FEWEST_TESTS || entries.iter().any(beats))
        };
        let standing = |entry: &Scored, other: &Scored| entry.against(other, |entry| &entry.log_posteriors);
        let eligible = entries.iter().filter(|entry| entry.is_allowed && !is_refuted(entry));
        let winner = eligible.reduce(|best, next| {
            let standing = standing(next, best);
            if standing.leads_by(MARGIN) && standing.lead > next.least_lead { next } else { best }
        });
        let winner = winner.unwrap_or(&entries[0]);
        let others = entries.iter().filter(|entry| entry.form != winner.form);
        Self {
            simulations,
            tests,
            standings: [winner].into_iter().chain(others).map(|entry| standing(entry, winner)).collect(),
        }
    }

    pub(super) fn unopposed(form: Form, simulations: usize) -> Self {
        Self { simulations, tests: 0, standings: vec![Standing { form, lead: 0.0, standard_error: 0.0 }] }
    }

    /// What would let a form win that the workflow has ruled out.
    pub fn advice(&self) -> &'static str {
        match self.winner() {
            Form::Summaries => "Remove `kind: series`, and leave `inference.likelihood` at `auto`.",
            _ => "Leave `inference.likelihood` at `auto`.",
        }
    }

    pub fn winner(&self) -> Form {
        self.standings[0].form
    }

    pub fn is_decisive(&self) -> bool {
        self.tests >= FEWEST_TESTS
    }

    /// Whether it may stand for a round that has this many simulations.
    pub fn holds_for(&self, simulations: usize) -> bool {
        simulations < GROWTH * self.simulations
    }
}

impl From<&Ranking> for v3::Comparison {
    fn from(Ranking { simulations, tests, standings }: &Ranking) -> Self {
        let standing = |&Standing { form, lead, standard_error }| v3::Standing {
            candidate: form.into(),
            lead,
            standard_error,
        };
        Self { simulations: *simulations, tests: *tests, standings: standings.iter().map(standing).collect() }
    }
}

impl From<v3::Comparison> for Ranking {
    fn from(v3::Comparison { simulations, tests, standings }: v3::Comparison) -> Self {
        let standing = |v3::Standing { candidate, lead, standard_error }| Standing {
            form: candidate.into(),
            lead,
            standard_error,
        };
        Self { simulations, tests, standings: standings.into_iter().map(standing).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::Form::{Flow, Replicates, Sequence, Summaries};
    use super::*;
    use crate::testing::normals;

    /// Each has its mean log posterior and log density, with errors of 0.1.
    fn winner(means: &[(Form, f64, f64)]) -> Form {
        let noise = stats::standardised(normals(100, 1, 1).values());
        let entry = |(place, &(form, posterior, density)): (usize, &(Form, f64, f64))| {
            let around = |mean: f64| noise.iter().map(|noise| mean + place as f64 * noise).collect();
            let is_allowed = form != Summaries;
            Scored {
                form,
                is_allowed,
                least_lead: if form == Flow { 0.25 } else { 0.0 },
                columns: vec![0],
                log_densities: around(density),
                log_posteriors: around(posterior),
            }
        };
        Ranking::of(&means.iter().enumerate().map(entry).collect::<Vec<_>>(), 500).winner()
    }

    #[test]
    fn a_rival_must_be_allowed_and_lead_by_more_than_chance() {
        assert_eq!(winner(&[(Sequence, -2.0, 0.0), (Flow, -1.9, 0.0)]), Sequence);
        assert_eq!(winner(&[(Sequence, -2.0, 0.0), (Flow, -1.7, 0.0)]), Flow);
        assert_eq!(winner(&[(Sequence, -2.0, 0.0), (Summaries, -1.0, 0.0)]), Sequence);
    }

    #[test]
    fn an_expensive_rival_must_also_lead_by_enough_to_matter() {
        assert_eq!(winner(&[(Sequence, -2.0, 0.0), (Flow, -1.8, 0.0)]), Sequence);
        assert_eq!(winner(&[(Flow, -2.0, 0.0), (Sequence, -1.8, 0.0)]), Sequence);
    }

    #[test]
    fn values_that_another_density_fits_better_are_no_replicates() {
        assert_eq!(winner(&[(Replicates, -2.0, 0.0), (Sequence, -2.0, 0.1)]), Replicates);
        assert_eq!(winner(&[(Replicates, -2.0, 0.0), (Sequence, -2.0, 0.5)]), Sequence);
    }
}
