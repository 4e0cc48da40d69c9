//! The problem's own values to and from their records.

use super::{same_variants, v1, v2, v3, v4, v6};
use crate::base::math::matrix::Matrix;
use crate::problem::{
    Cause, Censored, Failure, Grouping, Groups, Job, Observation, Side, Simulation, Subject,
};

impl From<&Matrix> for v1::Matrix {
    fn from(matrix: &Matrix) -> Self {
        Self { width: matrix.width(), values: matrix.values().to_vec() }
    }
}

impl TryFrom<v1::Matrix> for Matrix {
    type Error = &'static str;

    fn try_from(v1::Matrix { width, values }: v1::Matrix) -> Result<Self, Self::Error> {
        if values.len().is_multiple_of(width) {
            Ok(Self::from_values(width, values))
        } else {
            Err("a row is incomplete")
        }
    }
}

/// The contents of observation.bin.
impl Observation {
    pub fn to_bytes(&self) -> postcard::Result<Vec<u8>> {
        let values = v1::Observation {
            trials: (&self.trials).into(),
            conditions: self.conditions.clone(),
            lengths: self.lengths.clone(),
            output_lengths: self.output_lengths.clone(),
        };
        let record = |&Censored { trial, output, position, side, limit }| v2::Censored {
            trial,
            output,
            position,
            side: side.into(),
            limit,
        };
        postcard::to_stdvec(&(
            values,
            self.censored.iter().map(record).collect::<v2::Censoring>(),
            &self.gaps,
            v4::Groups::from(self.groups.clone()),
        ))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Box<dyn std::error::Error>> {
        let (v1::Observation { trials, conditions, lengths, output_lengths }, rest) =
            postcard::take_from_bytes(bytes)?;
        // Each format adds to what the one before it wrote.
        let (censoring, rest): (v2::Censoring, _) =
            if rest.is_empty() { (Vec::new(), rest) } else { postcard::take_from_bytes(rest)? };
        let (gaps, rest): (v3::Gaps, _) =
            if rest.is_empty() { (Vec::new(), rest) } else { postcard::take_from_bytes(rest)? };
        let groups = if rest.is_empty() {
            Groups::default()
        } else {
            postcard::from_bytes::<v4::Groups>(rest)?.into()
        };
        let censored = |v2::Censored { trial, output, position, side, limit }| Censored {
            trial,
            output,
            position,
            side: side.into(),
            limit,
        };
        Ok(Self {
            trials: trials.try_into()?,
            conditions,
            lengths,
            output_lengths,
            censored: censoring.into_iter().map(censored).collect(),
            gaps,
            groups,
        })
    }
}

impl From<Groups> for v4::Groups {
    fn from(Groups { groupings, cells, of_trials }: Groups) -> Self {
        let groupings = groupings.into_iter().map(|Grouping { name, labels }| v4::Grouping { name, labels });
        Self { groupings: groupings.collect(), cells, of_trials }
    }
}

impl From<v4::Groups> for Groups {
    fn from(v4::Groups { groupings, cells, of_trials }: v4::Groups) -> Self {
        let groupings = groupings.into_iter().map(|v4::Grouping { name, labels }| Grouping { name, labels });
        Self { groupings: groupings.collect(), cells, of_trials }
    }
}

same_variants!(Side, v2::Side: Below, Above);

impl From<&Job> for v1::Job {
    fn from(job: &Job) -> Self {
        Self { id: job.id, seed: job.seed, theta: job.theta.clone() }
    }
}

impl From<v1::Job> for Job {
    fn from(v1::Job { id, seed, theta }: v1::Job) -> Self {
        Self { id, seed, theta }
    }
}

impl From<&Simulation> for v1::Simulation {
    fn from(Simulation { job, seconds, outputs, failure, .. }: &Simulation) -> Self {
        let failure = failure.as_deref().map(|Failure { cause, detail, printed, .. }| v1::Failure {
            cause: (*cause).into(),
            detail: detail.clone(),
            printed: printed.clone(),
        });
        Self { job: job.into(), seconds: *seconds, outputs: outputs.clone(), failure }
    }
}

impl From<v1::Simulation> for Simulation {
    fn from(v1::Simulation { job, seconds, outputs, failure }: v1::Simulation) -> Self {
        let failure = failure.map(|v1::Failure { cause, detail, printed }| {
            Box::new(Failure { cause: cause.into(), subject: stored_subject(&detail), detail, printed })
        });
        Self::new(job.into(), seconds, outputs, failure)
    }
}

impl From<&Simulation> for v6::ResultKey {
    fn from(simulation: &Simulation) -> Self {
        Self { seed: simulation.job.seed, seconds: simulation.seconds.to_bits() }
    }
}

/// In every format, the start of a failure's `detail` tells its subject.
fn stored_subject(detail: &str) -> Subject {
    let named = |role: &str| detail.strip_prefix(role)?.strip_prefix(" `")?.split_once("`: ");
    match (named("prediction"), named("output")) {
        (Some((name, _)), _) => Subject::Prediction(name.to_owned()),
        (_, Some((name, rest))) if rest.starts_with("there are no numbers in ") => {
            Subject::EmptyOutput(name.to_owned())
        }
        (_, Some((name, _))) => Subject::Output(name.to_owned()),
        _ => Subject::Run,
    }
}

same_variants!(Cause, v1::Cause: Exit, Crash, Timeout(limit), Declared, Pattern, Missing, Unreadable, Range,
    TooLarge(bytes), Length, Measurement, Killed, Undefined, Exception);
