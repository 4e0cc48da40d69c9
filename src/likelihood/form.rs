//! The forms that a likelihood can take, and all that other folders may know of them.

use serde::Serialize;

use super::flow::Architecture;
use super::sizes;
use crate::problem::{Kind, Measurement};
use crate::store::record::{same_variants, v3};

/// Only this folder names a variant. The others ask for the form's [`Profile`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Form {
    Emulator,
    Flow,
    Summaries,
    Sequence,
    Replicates,
}

same_variants!(Form, v3::Candidate: Emulator, Flow, Summaries, Sequence, Replicates);

/// What the rounds and the checks need to know of a form.
#[derive(Clone, Copy)]
pub struct Profile {
    /// The value of `inference.likelihood` that allows the form, which is also its name in summary.json.
    pub name: &'static str,
    pub description: &'static str,
    /// Whether only the program's outputs are learnt, and the noise has its declared density, with any gaps and limits.
    pub has_exact_noise: bool,
    /// Whether each run changes where the next is wanted, so that the rounds should be many and small.
    pub picks_its_runs: bool,
    /// The share of a batch that runs while a model is trained, unless the workers need more.
    pub lag: f64,
    /// Up to this many workers, or a batch, change no draw and cost no accuracy.
    pub few_workers: usize,
    pub proposal_trials: TrialLimit,
    pub tempering: Tempering,
    pub settling: Settling,
    /// The time of a fit grows with this power of the number of simulations.
    pub time_growth: f64,
}

/// The most trials that a proposal round's posterior is given: the larger of the two limits.
#[derive(Clone, Copy)]
pub struct TrialLimit {
    pub in_all: usize,
    pub for_each_group: usize,
}

impl TrialLimit {
    /// Under an exact noise, further trials would only cost time.
    pub const FEW: Self = Self { in_all: 32, for_each_group: 32 };
    const MANY: Self = Self { in_all: 1024, for_each_group: 128 };
}

/// The powers of one trial's likelihood from which the two halves of the proposals come.
#[derive(Clone, Copy)]
pub struct Tempering {
    pub wide: f64,
    pub near: f64,
    /// Past this many modelled values, both powers fall in proportion.
    pub most_values: usize,
}

/// When a posterior has settled, and how fast it gets there.
#[derive(Clone, Copy)]
pub struct Settling {
    /// The most that a parameter's distribution function may have changed since the baseline.
    pub most_change: f64,
    /// The largest sd that the error of the log likelihood may have.
    pub most_error: f64,
    /// With an error below this, whatever still moves is the particles' own noise.
    pub negligible_error: f64,
    /// The baseline is the latest fit that had at most this share of the simulations, and lies this many rounds back.
    pub baseline_share: f64,
    pub baseline_rounds: usize,
    /// The error falls with this power of the number of simulations.
    pub rate: f64,
    /// The least and the most by which advice multiplies the simulations.
    pub advised_growth: [f64; 2],
}

const EMULATOR: Profile = Profile {
    name: "emulator",
    description: "an emulator under the declared noise",
    has_exact_noise: true,
    picks_its_runs: true,
    lag: 1.0,
    few_workers: 8,
    proposal_trials: TrialLimit::FEW,
    tempering: Tempering { wide: 0.5, near: 1.0, most_values: usize::MAX },
    settling: Settling {
        most_change: 0.2,
        most_error: 0.25,
        negligible_error: 0.05,
        baseline_share: 1.0,
        // The round between has looked for other modes.
        baseline_rounds: 2,
        rate: 2.0,
        advised_growth: [1.2, 4.0],
    },
    time_growth: 0.7,
};

const FLOW: Profile = Profile {
    name: "flow",
    description: "a flow with networks for each value",
    has_exact_noise: false,
    picks_its_runs: false,
    lag: 0.5,
    few_workers: 100,
    proposal_trials: TrialLimit::MANY,
    tempering: Tempering { wide: 0.5, near: 1.0, most_values: sizes::MANY },
    settling: Settling {
        // The particles alone give half of this.
        most_change: 0.125,
        most_error: 0.3,
        negligible_error: 0.0,
        // Networks learn too slowly for a later fit to differ.
        baseline_share: 0.6,
        baseline_rounds: 1,
        rate: 0.5,
        advised_growth: [1.5, 10.0],
    },
    time_growth: 0.3,
};

const SEQUENCE: Profile = Profile {
    name: "sequence",
    description: "one network for every position of a sequence",
    // θ must change each value visibly, and not only all of them together.
    tempering: Tempering { wide: 0.075, near: 0.3, most_values: sizes::LONG },
    ..FLOW
};

impl Form {
    /// The values of `inference.likelihood`.
    pub const CHOICES: [(&str, Option<Self>); 4] = [
        ("auto", None),
        (FLOW.name, Some(Self::Flow)),
        (SEQUENCE.name, Some(Self::Sequence)),
        (EMULATOR.name, Some(Self::Emulator)),
    ];

    pub fn profile(self) -> Profile {
        match self {
            Self::Emulator => EMULATOR,
            Self::Flow => FLOW,
            Self::Summaries => Profile { description: "a flow over learnt summaries", ..FLOW },
            Self::Sequence => SEQUENCE,
            Self::Replicates => {
                Profile { description: "one flow for a set of independent replicates", ..SEQUENCE }
            }
        }
    }
}

/// The forms that a run may use, as the workflow and the pilot leave them.
#[derive(Clone, Debug, Serialize)]
pub struct Forms {
    /// The user's `inference.likelihood`, or `None` for `auto`.
    pub(super) chosen: Option<Form>,
    pub(super) architecture: Option<Architecture>,
    /// If the program is to be emulated, the inputs that its outputs depend on.
    pub(super) emulated: Option<Vec<usize>>,
}

impl Forms {
    /// `architecture` is a stacked flow to use in place of the default one.
    pub fn new(chosen: Option<Form>, architecture: Option<Architecture>) -> Self {
        Self { chosen, architecture, emulated: None }
    }

    pub fn architecture(&self) -> Option<Architecture> {
        self.architecture
    }

    /// The inputs that an emulated program depends on. Empty for any other.
    pub fn emulated_inputs(&self) -> &[usize] {
        self.emulated.as_deref().unwrap_or_default()
    }

    /// Whether the chosen form suits the rest of the workflow. The error says why not.
    pub fn check(&self, measurement: &Measurement) -> Result<(), String> {
        match self.chosen {
            Some(Form::Sequence) if self.architecture.is_some() => {
                Err("the sequence form has no stacked layers; remove this, or `flow`".to_owned())
            }
            Some(Form::Flow) | None
                if let Some(catalogue) = measurement.catalogue()
                    && (self.chosen.is_some() || self.architecture.is_some()) =>
            {
                Err(format!(
                    "only the sequence form takes the catalogue `{}`; remove this, and any `flow`",
                    catalogue.name
                ))
            }
            Some(Form::Emulator) => self.can_emulate(measurement).map_err(|why| {
                format!("an emulator needs each output as it is, with its `noise`, and {why}")
            }),
            _ => Ok(()),
        }
    }

    /// Whether the chosen form suits what the pilot has shown. The error says why not.
    pub fn check_after_pilot(&self) -> Result<(), &'static str> {
        match self.chosen {
            Some(Form::Emulator) if self.emulated.is_none() => Err(
                "an emulator needs a deterministic program, and this one did not repeat its outputs with another seed; \
                 use `auto` or `flow`",
            ),
            _ => Ok(()),
        }
    }

    fn can_emulate(&self, measurement: &Measurement) -> Result<(), String> {
        measurement.has_known_density()?;
        self.architecture.map_or(Ok(()), |_| Err("`flow` asks for a flow".to_owned()))
    }

    /// Whether the program is to be emulated if it turns out to be deterministic.
    pub fn may_emulate(&self, measurement: &Measurement) -> bool {
        let has_series = measurement.observables.iter().any(|one| one.kind == Some(Kind::Series));
        match self.chosen {
            Some(form) => form == Form::Emulator,
            None => self.can_emulate(measurement).is_ok() && !has_series,
        }
    }

    /// The forms for a program whose outputs are a function of these inputs alone.
    pub fn emulating(&self, inputs: Vec<usize>) -> Self {
        Self { emulated: Some(inputs), ..self.clone() }
    }

    /// The forms to use if these fit the program badly. `None` if there are no others, or the user has chosen.
    pub fn fallback(&self) -> Option<Self> {
        (self.emulated.is_some() && self.chosen.is_none()).then(|| Self::new(None, self.architecture))
    }

    /// The profile by which rounds are planned. The forms that may compete differ only in their tempering.
    pub fn profile(&self) -> Profile {
        if self.emulated.is_some() { EMULATOR } else { FLOW }
    }
}
