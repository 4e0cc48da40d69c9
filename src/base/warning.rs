//! Warnings and notes, each under a stable code. docs/diagnostics.md says when each is raised.

use serde::{Deserialize, Serialize};

/// A reason to doubt a result, or a fact about how it was reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Warning {
    /// A stable name, such as `misspecified`.
    pub code: String,
    /// What it means and what to do.
    pub message: String,
}

impl Warning {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code: code.to_string(), message: message.into() }
    }

    pub(crate) fn note(note: Note, message: impl Into<String>) -> Self {
        Self { code: note.to_string(), message: message.into() }
    }

    /// `None` for a note.
    pub(crate) fn typed_code(&self) -> Option<Code> {
        self.code.parse().ok()
    }

    /// Whether the posterior is likely to be wrong. Any other warning is something to know when reading it.
    pub fn is_fault(&self) -> bool {
        self.typed_code().is_some_and(|code| code.severity() == Severity::Fault)
    }
}

/// What a warning is about. Its name in snake case is part of the output, and never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    Biased,
    CoarseFormat,
    CutOff,
    Deterministic,
    EmptyTrials,
    FailuresOverlap,
    FewSimulations,
    ImpossibleTrial,
    Influential,
    InformationLost,
    JournalDamaged,
    LengthDiffers,
    ManyTrials,
    MemberDiverged,
    Miscalibrated,
    Misspecified,
    MoreNeeded,
    NoObservation,
    NotAmortized,
    NotConverged,
    NotModelled,
    OutsideTraining,
    Overconfident,
    PossibleMode,
    PredictionInaccurate,
    PredictionLacking,
    PriorBound,
    ResidualsCorrelated,
    ResidualsHeavyTailed,
    ResidualsLarge,
    Undertrained,
    Unexplored,
    Unidentified,
    Uninformative,
    Unseeded,
    Unsettled,
    UnusedParameter,
    Unverified,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The posterior is likely to be wrong.
    Fault,
    Caution,
}

/// Which later uses of a run's model a warning of that run holds for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    EveryUse,
    /// Those that rest on the same simulations as the run's posterior.
    SameRegion,
    /// None: it is about the run alone, or is checked again at each use.
    RunOnly,
}

impl Code {
    pub fn severity(self) -> Severity {
        use Code::*;
        match self {
            Biased | CutOff | Deterministic | FewSimulations | ImpossibleTrial | LengthDiffers
            | Miscalibrated | Misspecified | NotConverged | OutsideTraining | Overconfident
            | PossibleMode | Undertrained | Uninformative | Unsettled => Severity::Fault,
            CoarseFormat | EmptyTrials | FailuresOverlap | Influential | InformationLost | JournalDamaged
            | ManyTrials | MemberDiverged | MoreNeeded | NoObservation | NotAmortized | NotModelled
            | PredictionInaccurate | PredictionLacking | PriorBound | ResidualsCorrelated
            | ResidualsHeavyTailed | ResidualsLarge | Unexplored | Unidentified | Unseeded
            | UnusedParameter | Unverified => Severity::Caution,
        }
    }

    /// Whether its advice is to simulate more.
    pub fn blames_budget(self) -> bool {
        use Code::*;
        matches!(
            self,
            Biased
                | FewSimulations
                | ManyTrials
                | MoreNeeded
                | PossibleMode
                | OutsideTraining
                | Overconfident
                | Undertrained
                | Unsettled
        )
    }

    pub fn reach(self) -> Reach {
        use Code::*;
        match self {
            Biased | Deterministic | InformationLost | LengthDiffers | Miscalibrated | NotAmortized
            | Overconfident | Unexplored | Unseeded | Unverified => Reach::EveryUse,
            CoarseFormat | FailuresOverlap | FewSimulations | MoreNeeded | Unsettled => Reach::SameRegion,
            CutOff | EmptyTrials | ImpossibleTrial | Influential | JournalDamaged | ManyTrials
            | MemberDiverged | Misspecified | NoObservation | NotConverged | NotModelled
            | OutsideTraining | PossibleMode | PredictionInaccurate | PredictionLacking | PriorBound
            | ResidualsCorrelated | ResidualsHeavyTailed | ResidualsLarge | Undertrained | Unidentified
            | Uninformative | UnusedParameter => Reach::RunOnly,
        }
    }
}

/// What a note is about. A note says how a result was reached, and has no part in the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Note {
    AlmostConstant,
    Amortized,
    Compared,
    Conditioned,
    Constant,
    Copy,
    CutPrior,
    FellBack,
    Focused,
    Ignored,
    Kind,
    LearntSummaries,
    Method,
    Missing,
    NoPredictive,
    NotPredicted,
    NotScored,
    OneTrial,
    Outliers,
    Population,
    Read,
    Reused,
    Unchecked,
    Unconditional,
    Unpaired,
    Unrelated,
    WeightedTrials,
}

#[cfg(test)]
mod tests {
    use strum::VariantNames;

    use super::*;

    #[test]
    fn the_manual_lists_each_code_under_its_severity() {
        let (faults, others) =
            include_str!("../../docs/diagnostics.md").split_once("## Other warnings").unwrap();
        for name in Code::VARIANTS {
            let section = match name.parse::<Code>().unwrap().severity() {
                Severity::Fault => faults,
                Severity::Caution => others,
            };
            let mut first_cells = section.lines().filter_map(|line| line.split('|').nth(1));
            assert!(first_cells.any(|cell| cell.contains(&format!("`{name}`"))), "{name}");
        }
    }
}
