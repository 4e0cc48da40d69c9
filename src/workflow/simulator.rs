//! `simulator`: the command, its inputs, and what counts as a good run.

use std::path::{Path, PathBuf};

use super::entry::Entry;
use super::parameters::Names;
use super::selectors;
use super::templates::{TemplateText, Templates, command_words, default_inputs};
use crate::base::error::Result;
use crate::base::limits;
use crate::problem::expression::Expression;
use crate::simulator::read::Source;
use crate::simulator::{Build, Mode, Program, Rule, Staged, Staging};

pub const KEYS: [&str; 24] = [
    "command",
    "build",
    "mode",
    "inputs",
    "stdin",
    "templates",
    "files",
    "links",
    "env",
    "substitutions",
    "pre",
    "post",
    "exit_codes",
    "require",
    "forbid",
    "timeout",
    "on_timeout",
    "on_kill",
    "max_output",
    "keep",
    "max_kept",
    "patience",
    "scratch",
    "version",
];

/// The program, and the text of each of its templates.
pub fn program(section: &Entry, names: &Names, directory: &Path) -> Result<(Program, Vec<TemplateText>)> {
    let mode = section
        .optional("mode", |mode| mode.choice(&[("process", Mode::Process), ("stream", Mode::Stream)]))?;
    let mode = mode.unwrap_or(Mode::Process);
    let for_processes = ["stdin", "pre", "post", "exit_codes", "require", "forbid"];
    if let Some(entry) =
        for_processes.iter().find_map(|key| section.get(key)).filter(|_| mode == Mode::Stream)
    {
        return Err(entry.fail("this has no meaning with `mode: stream`"));
    }
    if let Some(entry) = section.get("inputs").filter(|_| mode == Mode::Process) {
        return Err(entry.fail("this is for `mode: stream`; a process is given what its placeholders name"));
    }
    let mut templates = Templates::new(section, names, directory, mode)?;

    let retries = |key| section.optional(key, |entry| entry.choice(&[("fail", false), ("retry", true)]));
    let build = |entry: &Entry| {
        Ok(Build {
            command: command_words(entry)?.each(|word| Ok(word.text()?.to_owned()))?,
            directory: directory.to_owned(),
        })
    };
    let rules = |key, required| section.list(key, |entry| rule(entry, required));
    let staged = |key, linked| Ok(section.list(key, |entry| stage(entry, directory, linked))?.concat());
    let program = Program {
        directory: directory.to_owned(),
        mode,
        build: section.optional("build", build)?,
        command: templates.command(&section.require("command")?)?,
        pre: section.optional("pre", |entry| templates.command(entry))?.unwrap_or_default(),
        post: section.optional("post", |entry| templates.command(entry))?.unwrap_or_default(),
        stdin: section.optional("stdin", |entry| templates.stdin(entry))?,
        line: (mode == Mode::Stream).then(|| templates.line(section)).transpose()?,
        inputs: Default::default(),
        templates: section.optional("templates", |entry| templates.files(entry))?.unwrap_or_default(),
        staging: Staging::of([staged("files", false)?, staged("links", true)?].concat()),
        watched: Vec::new(),
        env: templates.environment(section)?,
        timeout: section.optional("timeout", Entry::duration)?,
        announces_start: false,
        retry_timeouts: retries("on_timeout")?.unwrap_or(false),
        retry_kills: retries("on_kill")?.unwrap_or(true),
        exit_codes: section
            .optional("exit_codes", |codes| codes.each(|code| Ok(code.count(0..=255)? as i32)))?
            .unwrap_or(vec![0]),
        rules: [rules("require", true)?, rules("forbid", false)?].concat(),
        most_bytes: section.optional("max_output", Entry::bytes)?.unwrap_or(limits::FILE_BYTES),
    };
    for (index, staged) in program.staging.entries.iter().enumerate() {
        if program.staging.entries[..index].iter().any(|earlier| earlier.name == staged.name) {
            return Err(section
                .fail(format!("two of `files` and `links` are both named `{}`", staged.name.display())));
        } else if staged.linked && program.templates.iter().any(|(name, _)| name.starts_with(&staged.name)) {
            return Err(section.fail(format!(
                "a template would be written through the link `{}`; list it in `files`",
                staged.name.display()
            )));
        }
    }
    Ok((program, templates.texts))
}

/// What a simulator in Rust is given.
pub fn rust_inputs(section: Option<&Entry>, names: &Names) -> Result<Vec<Expression>> {
    let input = |entry: &Entry| {
        let expression = entry.expression(&names.scope)?;
        names.refuse_population(&expression).map(|()| expression).map_err(|cause| entry.fail(cause))
    };
    let run = |run: &[usize]| Expression::parameters(run[0]..run[0] + run.len());
    match section.and_then(|section| section.get("inputs")) {
        Some(inputs) => inputs.each(input),
        None => Ok(default_inputs(names).chunk_by(|a, b| a + 1 == *b).map(run).collect()),
    }
}

fn stage(entry: &Entry, directory: &Path, linked: bool) -> Result<Vec<Staged>> {
    let typed = entry.text()?;
    let mut sources = vec![directory.join(typed)];
    if !sources[0].exists() {
        let pattern = Path::new(&glob::Pattern::escape(&directory.to_string_lossy())).join(typed);
        sources =
            glob::glob(&pattern.to_string_lossy()).map_err(|error| entry.fail(error))?.flatten().collect();
    }
    if sources.is_empty() {
        return Err(entry.fail(format!("there is no file {}", directory.join(typed).display())));
    }
    let staged = |source: PathBuf| match source.file_name().filter(|_| !directory.starts_with(&source)) {
        Some(name) => Ok(Staged { name: name.into(), source, linked }),
        None => Err(entry.fail(
            "name the files, or a directory below the workflow's; `model/*` takes all that are in `model`",
        )),
    };
    sources.into_iter().map(staged).collect()
}

fn rule(entry: &Entry, required: bool) -> Result<Rule> {
    let sources = entry.optional("in", |places| places.each(selectors::source))?;
    let pattern = selectors::pattern_with(entry, &["in"])?;
    Ok(Rule { pattern, sources: sources.unwrap_or(vec![Source::Stdout, Source::Stderr]), required })
}
