//! What a job is run by.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::digest;
use crate::error::{During, Result};
use crate::event::Stop;
use crate::problem::Job;
use crate::simulator::read::{Output, Source};
use crate::simulator::{Guardian, Program, Template, WithInputs};
use crate::threads::runtime;

#[derive(Clone)]
pub enum Backend {
    Program(Arc<Program>),
    Rust(Arc<WithInputs>),
    /// The run learns from a table alone, and has no jobs.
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
        let readers = outputs.iter().flat_map(|output| {
            [Some(&output.reader), output.interpolation.as_ref().map(|interpolation| &interpolation.times)]
        });
        let ruled: Vec<Source> = program.rules.iter().flat_map(|rule| rule.sources.clone()).collect();
        let written =
            readers.flatten().map(|reader| &reader.source).chain(&ruled).filter_map(|source| match source {
                Source::File(path) => Some(&**path),
                _ => None,
            });
        let files = program.locate(&written.collect::<Vec<_>>())?;
        let entry = |(name, path): &(String, std::path::PathBuf)| {
            Ok((
                format!("file:{name}"),
                std::fs::File::open(path).and_then(digest::of_reader).during("read", path)?,
            ))
        };
        Ok((
            Self::Program(Arc::new(program)),
            files.iter().filter(|_| !versioned).map(entry).collect::<Result<_>>()?,
        ))
    }

    /// The same, with these words before a program's command.
    pub fn launched_by(self, launcher: &[String]) -> Self {
        let Self::Program(mut program) = self else { return self };
        Arc::make_mut(&mut program)
            .command
            .splice(..0, launcher.iter().map(|word| Template::literal(word.as_str())));
        Self::Program(program)
    }

    /// The lines of a message that say how a job was run.
    pub fn describe(&self, job: &Job, names: &[String]) -> String {
        let domains = if let Self::Program(program) = self { &program.domains[..] } else { &[] };
        let values = names.iter().zip(&job.theta).enumerate().map(|(column, (name, value))| {
            let typed = domains.get(column).and_then(|domain| domain.text(*value));
            format!("{name} = {}", typed.unwrap_or_else(|| crate::stats::rounded(*value, 6)))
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
