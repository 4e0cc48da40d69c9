//! An external simulator: its command, the files that it is given, and what counts as a good run.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use tokio::process::Command;

use super::clock::Clock;
use super::read::{Pattern, Source};
use super::{Build, Format, Scratch, Staging, Template, Watched, child};
use crate::base::error::{Error, Result};
use crate::problem::expression::Inputs;
use crate::problem::{Domain, Job};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Process,
    Stream,
}

/// A file that the results of runs depend on.
pub struct Dependency {
    pub name: String,
    pub path: PathBuf,
    /// Whether runs are given a copy from the start of the run, and not the file itself.
    pub is_copied: bool,
}

/// Text that must, or must not, appear.
#[derive(Clone, Debug)]
pub struct Rule {
    pub pattern: Pattern,
    pub sources: Vec<Source>,
    pub required: bool,
}

/// How the program is given each input. Templates may have thousands of placeholders, so this is worked out once.
#[derive(Clone, Debug, Default)]
pub struct InputUse {
    /// By these, whole numbers and words are written.
    pub domains: Vec<Domain>,
    is_received: Vec<bool>,
    /// Those of the placeholders that are the input itself.
    formats: Vec<Vec<Format>>,
}

#[derive(Clone, Debug)]
pub struct Program {
    /// The workflow's directory, as an absolute path.
    pub directory: PathBuf,
    pub mode: Mode,
    pub build: Option<Build>,
    /// Run before the command; empty for none.
    pub pre: Vec<Template>,
    pub command: Vec<Template>,
    /// Run after the command, which it reads on stdin; empty for none.
    pub post: Vec<Template>,
    pub stdin: Option<Template>,
    /// What follows the seed on a stream worker's line.
    pub line: Option<Template>,
    pub inputs: InputUse,
    pub templates: Vec<(PathBuf, Template)>,
    pub staging: Staging,
    /// The files that runs use where they lie.
    pub watched: Vec<Watched>,
    pub env: Vec<(String, Template)>,
    pub timeout: Option<Duration>,
    /// Whether its time counts only from the line by which its ranks say that they have begun.
    pub announces_start: bool,
    pub retry_timeouts: bool,
    pub retry_kills: bool,
    pub exit_codes: Vec<i32>,
    pub rules: Vec<Rule>,
    pub most_bytes: usize,
}

/// What one run is given.
pub struct Rendered {
    pub pre: Vec<OsString>,
    pub command: Vec<OsString>,
    pub post: Vec<OsString>,
    pub stdin: Option<Vec<u8>>,
    pub files: Vec<(PathBuf, Vec<u8>)>,
    pub env: Vec<(String, OsString)>,
}

impl Program {
    /// The program's own file, if the workflow names it by a path.
    pub fn named_path(&self) -> PathBuf {
        self.directory.join(OsString::from_vec(self.command[0].constant().unwrap_or_default()))
    }

    /// Makes the programs, and arguments that name files beside the workflow, absolute: a run has its own
    /// directory. `written` are the files that a run makes. Returns each file that runs depend on.
    pub fn locate(&mut self, written: &[PathBuf]) -> Result<Vec<Dependency>> {
        let mut files = Vec::new();
        let given = self
            .templates
            .iter()
            .map(|entry| &*entry.0)
            .chain(self.staging.entries.iter().map(|staged| &*staged.name));
        let own: Vec<&Path> = given.chain(written.iter().map(PathBuf::as_path)).collect();
        for command in [&mut self.pre, &mut self.command, &mut self.post] {
            let typed: Vec<_> =
                command.iter().map(|word| word.constant().and_then(|w| String::from_utf8(w).ok())).collect();
            for (position, word) in typed.iter().enumerate() {
                let Some(word) = word else { continue };
                let relative = Path::new(word.strip_prefix("./").unwrap_or(word));
                let path = match position {
                    _ if own.iter().any(|own| relative.starts_with(own))
                        && (position > 0 || word.contains('/')) =>
                    {
                        continue;
                    }
                    0 => child::find_program(word, &self.directory).map_err(|cause| {
                        let shown: Vec<&str> =
                            typed.iter().map(|word| word.as_deref().unwrap_or("...")).collect();
                        Error::Simulator(format!("{cause}\n  command: {}", child::shown(&shown)))
                    })?,
                    _ if self.directory.join(word).is_file() => self.directory.join(relative),
                    _ => continue,
                };
                command[position] = Template::literal(path.as_os_str().as_encoded_bytes());
                // Any other absolute argument may be a log that the runs write to.
                if position == 0 || relative.is_relative() || is_code(&path) {
                    files.push(Dependency { name: word.clone(), path, is_copied: false });
                }
            }
        }
        let named = self
            .post
            .iter()
            .skip(1)
            .filter_map(Template::constant)
            .map(|word| PathBuf::from(OsString::from_vec(word)));
        self.staging.maybe_results =
            named.filter(|name| self.staging.entries.iter().any(|one| one.holds(name))).collect();
        let is_template = |name: &mut PathBuf| self.templates.iter().any(|(path, _)| path == name);
        self.staging.maybe_results.extend(self.staging.results.extract_if(.., is_template));
        for staged in &self.staging.entries {
            let is_copied = staged.is_copied();
            let inside = walkdir::WalkDir::new(&staged.source).sort_by_file_name().into_iter().flatten();
            for entry in inside.filter(|entry| entry.path().is_file()) {
                let name = entry.path().strip_prefix(&staged.source).into_iter().flat_map(Path::components);
                let name = staged.name.components().chain(name).collect::<PathBuf>().display().to_string();
                files.push(Dependency { name, path: entry.into_path(), is_copied });
            }
        }
        Ok(files)
    }

    fn all_templates(&self) -> impl Iterator<Item = &Template> {
        let files = self.templates.iter().map(|entry| &entry.1).chain(self.env.iter().map(|entry| &entry.1));
        let commands = self.pre.iter().chain(&self.command).chain(&self.post);
        commands.chain(&self.stdin).chain(&self.line).chain(files)
    }

    pub fn receives_seed(&self) -> bool {
        self.mode == Mode::Stream
            || self.all_templates().flat_map(Template::placeholders).any(|entry| entry.0.uses_seed())
    }

    /// Tells it the domain of each input, once its templates are complete.
    pub fn set_inputs(&mut self, domains: &[Domain]) {
        let (mut is_received, mut formats) = (vec![false; domains.len()], vec![Vec::new(); domains.len()]);
        for (expression, format) in self.all_templates().flat_map(Template::placeholders) {
            expression.columns().into_iter().for_each(|column| is_received[column] = true);
            for column in expression.as_parameters().unwrap_or_default() {
                if !domains[column].is_discrete() && !formats[column].contains(&format) {
                    formats[column].push(format);
                }
            }
        }
        self.inputs = InputUse { domains: domains.to_vec(), is_received, formats };
    }

    pub fn receives_parameter(&self, column: usize) -> bool {
        self.inputs.is_received[column]
    }

    /// A parameter's value as the program will read it. A value that does not fit is left for `render` to report.
    pub fn as_written(&self, column: usize, value: f64) -> f64 {
        self.inputs.formats[column].iter().fold(value, |value, format| format.rounded(value).unwrap_or(value))
    }

    /// The line that a stream worker is sent.
    pub fn request(&self, job: &Job) -> Result<String, String> {
        let inputs = Inputs { theta: &job.theta, seed: job.seed, outputs: &[] };
        let values = self.line.as_ref().map(|line| line.render(inputs, &self.inputs.domains)).transpose()?;
        Ok(format!("{}{}\n", job.seed, String::from_utf8_lossy(&values.unwrap_or_default())))
    }

    pub fn render(&self, job: &Job) -> Result<Rendered, String> {
        let inputs = Inputs { theta: &job.theta, seed: job.seed, outputs: &[] };
        let word =
            |template: &Template| template.render(inputs, &self.inputs.domains).map(OsString::from_vec);
        let in_file = |name: &Path, cause: String| format!("in {}: {cause}", name.display());
        let file = |(name, template): &(PathBuf, Template)| {
            Ok((
                name.clone(),
                template.render(inputs, &self.inputs.domains).map_err(|cause| in_file(name, cause))?,
            ))
        };
        Ok(Rendered {
            pre: self.pre.iter().map(word).collect::<Result<_, _>>()?,
            command: self.command.iter().map(word).collect::<Result<_, _>>()?,
            post: self.post.iter().map(word).collect::<Result<_, _>>()?,
            stdin: self
                .stdin
                .as_ref()
                .map(|template| template.render(inputs, &self.inputs.domains))
                .transpose()?,
            files: self.templates.iter().map(file).collect::<Result<_, String>>()?,
            env: self
                .env
                .iter()
                .map(|(name, value)| Ok((name.clone(), word(value)?)))
                .collect::<Result<_, String>>()?,
        })
    }

    pub(super) fn fill(&self, scratch: &Scratch, rendered: &Rendered) -> io::Result<()> {
        scratch.clear()?;
        self.staging.place(scratch)?;
        for (name, bytes) in &rendered.files {
            let target = scratch.path().join(name);
            target.parent().map(fs::create_dir_all).transpose()?;
            // A copy of the same name may be read-only, or a link to the user's own file.
            fs::remove_file(&target).ok();
            fs::write(target, bytes)?;
        }
        self.staging.mark_results(scratch)
    }

    /// An argument that was made absolute names the run's own file after all, if an earlier command has written one.
    pub(super) fn preferring_own(&self, words: &[OsString], scratch: &Scratch) -> Vec<OsString> {
        let own = |word: &OsString| {
            let name = Path::new(word).strip_prefix(&self.directory).ok()?;
            let is_inside = name.components().all(|part| matches!(part, Component::Normal(_)));
            (is_inside && scratch.path().join(name).is_file()).then(|| name.into())
        };
        let arguments = words[1..].iter().map(|word| own(word).unwrap_or_else(|| word.clone()));
        [words[0].clone()].into_iter().chain(arguments).collect()
    }

    pub(super) fn clock(&self) -> Clock {
        if self.announces_start {
            Clock::from_announcement(self.timeout)
        } else {
            Clock::running(self.timeout)
        }
    }
}

/// Whether a file is a program, or a script that an interpreter is given.
fn is_code(path: &Path) -> bool {
    let scripts = ["py", "r", "jl", "m", "sh", "bash", "pl", "rb", "js", "lua", "tcl", "awk", "jar"];
    let is_script =
        path.extension().is_some_and(|ending| scripts.iter().any(|known| ending.eq_ignore_ascii_case(known)));
    is_script || which::which(path).is_ok()
}

impl Rendered {
    pub fn shown_command(&self) -> String {
        child::shown(&self.command.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>())
    }

    pub(super) fn launch(&self, words: &[OsString], scratch: &Scratch) -> Command {
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir(scratch.path())
            .envs(self.env.iter().map(|(name, value)| (name, value)));
        command
    }
}
