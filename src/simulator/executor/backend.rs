//! What a job is run by.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::threads::runtime;
use crate::problem::Job;
use crate::simulator::read::{Output, Source};
use crate::simulator::{Dependency, Guardian, Program, STARTED, Template, Watched, WithInputs};

/// Each costs a call of the system whenever results arrive. Replays watch over the rest.
const MOST_WATCHED: usize = 200;

#[derive(Clone)]
pub enum Backend {
    Program(Arc<Program>),
    Rust(Arc<WithInputs>),
    /// The run learns from a table or from earlier runs alone, and has no jobs.
    Absent,
}

impl Backend {
    /// Builds and finds a program. Returns it with a digest of each file that its results depend on, unless it is `versioned`.
    pub fn prepare(
        mut program: Program,
        outputs: &[Output],
        versioned: bool,
        stop: &Stop,
    ) -> Result<(Self, IndexMap<String, String>)> {
        if let Some(build) = &program.build {
            runtime(1)?.block_on(build.run(&program.named_path(), &Guardian::start(), stop))?;
        }
        let ruled = program.rules.iter().flat_map(|rule| &rule.sources);
        let results =
            outputs.iter().map(|output| &output.reader.source).chain(ruled).filter_map(Source::file);
        program.staging.results = results.map(Path::to_owned).collect();
        // Times may be a fixed grid, which no run writes.
        let times = outputs.iter().filter_map(|output| output.interpolation.as_ref()?.times.source.file());
        let written: Vec<PathBuf> =
            program.staging.results.iter().cloned().chain(times.map(Path::to_owned)).collect();

        let mut identity = IndexMap::new();
        for Dependency { name, path, is_copied } in
            program.locate(&written)?.into_iter().filter(|_| !versioned)
        {
            let file = Watched::new(name, path)?;
            identity.insert(format!("file:{}", file.name), file.digest.clone());
            program.watched.extend((!is_copied).then_some(file));
        }
        Ok((Self::Program(Arc::new(program)), identity))
    }

    /// The size of a function's batches, if it takes several jobs at once.
    pub fn batch_size(&self) -> Option<usize> {
        if let Self::Rust(function) = self { function.batch_size } else { None }
    }

    pub fn is_copied(&self) -> bool {
        matches!(self, Self::Rust(function) if function.simulator.is_copied())
    }

    /// The backend, working from copies in `directory` of the files that it is given.
    pub fn with_snapshot(self, directory: &Path) -> Result<Self> {
        let Self::Program(mut program) = self else { return Ok(self) };
        Arc::make_mut(&mut program).staging.snapshot(directory)?;
        Ok(Self::Program(program))
    }

    /// An error if a file that runs use where it lies has changed.
    pub fn check_files(&self) -> Result<()> {
        let Self::Program(program) = self else { return Ok(()) };
        program.watched.iter().take(MOST_WATCHED).try_for_each(Watched::check)
    }

    /// The backend, with these words before a program's command.
    pub fn launched_by(self, launcher: &[String]) -> Self {
        let Self::Program(mut program) = self else { return self };
        let own = Arc::make_mut(&mut program);
        own.command.splice(..0, launcher.iter().map(|word| Template::literal(word.as_str())));
        own.announces_start |= launcher.iter().any(|word| word.contains(STARTED));
        Self::Program(program)
    }

    /// The lines of a message that say how a job was run.
    pub fn describe(&self, job: &Job, names: &[String]) -> String {
        let domains = if let Self::Program(program) = self { &program.inputs.domains[..] } else { &[] };
        let values = names.iter().zip(&job.theta).enumerate().map(|(column, (name, value))| {
            let typed = domains.get(column).and_then(|domain| domain.text(*value));
            format!("{name} = {}", typed.unwrap_or_else(|| crate::base::math::stats::rounded(*value, 6)))
        });
        let mut text = format!("  at {}, seed {}", values.collect::<Vec<_>>().join(", "), job.seed);
        if let Self::Program(program) = self
            && let Ok(rendered) = program.render(job)
        {
            text += &format!("\n  command: {}", rendered.shown_command());
        }
        text
    }
}
