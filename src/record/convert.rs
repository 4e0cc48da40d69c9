//! The problem's own values to and from their records.

use super::{same_variants, v1};
use crate::matrix::Matrix;
use crate::problem::{Cause, Failure, Job, Observation, Simulation};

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

impl From<&Observation> for v1::Observation {
    fn from(observation: &Observation) -> Self {
        Self {
            trials: (&observation.trials).into(),
            conditions: observation.conditions.clone(),
            lengths: observation.lengths.clone(),
            output_lengths: observation.output_lengths.clone(),
        }
    }
}

impl TryFrom<v1::Observation> for Observation {
    type Error = &'static str;

    fn try_from(record: v1::Observation) -> Result<Self, Self::Error> {
        let v1::Observation { trials, conditions, lengths, output_lengths } = record;
        Ok(Self { trials: trials.try_into()?, conditions, lengths, output_lengths })
    }
}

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
    fn from(Simulation { job, seconds, outputs, failure }: &Simulation) -> Self {
        let failure = failure.as_deref().map(|Failure { cause, detail, printed }| v1::Failure {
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
            Box::new(Failure { cause: cause.into(), detail, printed })
        });
        Self { job: job.into(), seconds, outputs, failure }
    }
}

same_variants!(Cause, v1::Cause: Exit, Crash, Timeout(limit), Declared, Pattern, Missing, Unreadable, Range,
    TooLarge(bytes), Length, Measurement, Killed);
