//! `simulator`: the command, its inputs, and what counts as a good run.

use std::path::{Path, PathBuf};

use super::entry::Entry;
use super::parameters::Names;
use super::read_up_to;
use super::selectors::{self, inside_run};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::problem::expression::{Expression, Scope};
use crate::simulator::read::Source;
use crate::simulator::{Build, Mode, Program, Rule, Staged, Staging, Template};

pub const KEYS: [&str; 22] = [
    "command",
    "build",
    "mode",
    "inputs",
    "stdin",
    "templates",
    "files",
    "links",
    "env",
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

/// Parses templates, and remembers their text.
struct Templates<'a> {
    names: &'a Names,
    scope: Scope,
    directory: &'a Path,
    /// A stream worker is started once for many θ.
    constant: bool,
    /// Each with the file that it came from, if any.
    sources: Vec<TemplateText>,
}

/// The file that a template came from, if any, and its text.
pub type TemplateText = (Option<String>, Vec<u8>);

/// The program, and the text of each of its templates.
pub fn program(section: &Entry, names: &Names, directory: &Path) -> Result<(Program, Vec<TemplateText>)> {
    let mode = section
        .optional("mode", |mode| mode.choice(&[("process", Mode::Process), ("stream", Mode::Stream)]))?;
    let mode = mode.unwrap_or(Mode::Process);
    let for_processes = ["stdin", "post", "exit_codes", "require", "forbid"];
    if let Some(entry) =
        for_processes.iter().find_map(|key| section.get(key)).filter(|_| mode == Mode::Stream)
    {
        return Err(entry.fail("this has no meaning with `mode: stream`"));
    }
    if let Some(entry) = section.get("inputs").filter(|_| mode == Mode::Process) {
        return Err(entry.fail("this is for `mode: stream`; a process is given what its placeholders name"));
    }
    let mut scope = names.scope.clone();
    scope.insert("seed".to_owned(), Expression::seed());
    let mut templates =
        Templates { names, scope, directory, constant: mode == Mode::Stream, sources: Vec::new() };

    let retries = |key| section.optional(key, |entry| entry.choice(&[("fail", false), ("retry", true)]));
    let build = |entry: &Entry| {
        Ok(Build {
            command: words(entry)?.each(|word| Ok(word.text()?.to_owned()))?,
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
        post: section.optional("post", |entry| templates.command(entry))?.unwrap_or_default(),
        stdin: section.optional("stdin", |entry| templates.stdin(entry))?,
        line: (mode == Mode::Stream).then(|| templates.line(section)).transpose()?,
        domains: Vec::new(),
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
    Ok((program, templates.sources))
}

/// The columns of a job that a stream worker or a simulator in Rust is given by default.
fn default_inputs(names: &Names) -> Vec<usize> {
    let columns = 0..names.parameters.len() + names.conditions.len();
    columns.filter(|column| names.prior.is_population.get(*column) != Some(&true)).collect()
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

fn words<'a, 'b>(entry: &'a Entry<'b>) -> Result<&'a Entry<'b>> {
    match entry.value {
        serde_json::Value::Array(words) if !words.is_empty() => Ok(entry),
        serde_json::Value::String(word) if !word.contains(' ') => Ok(entry),
        _ => Err(entry.expected(
            "a list of the program and its arguments, such as `[./model, -n, \"{{n}}\"]` (no shell reads it)",
        )),
    }
}

impl Templates<'_> {
    fn parse(&mut self, entry: &Entry, file: Option<&str>, source: Vec<u8>) -> Result<Template> {
        let template = Template::parse(&source, &self.scope, &self.names.verbatim).map_err(
            |(line, cause)| match file {
                Some(file) => Error::input(format!("{}:{line}", self.directory.join(file).display()), cause),
                None => entry.fail(cause),
            },
        )?;
        template
            .expressions()
            .try_for_each(|one| self.names.refuse_population(one))
            .map_err(|cause| entry.fail(cause))?;
        if self.constant && template.constant().is_none() {
            return Err(entry.fail(
                "with `mode: stream`, θ and the seed arrive on stdin, and only constants can be placeholders",
            ));
        }
        self.sources.push((file.map(str::to_owned), source));
        Ok(template)
    }

    fn line(&mut self, section: &Entry) -> Result<Template> {
        let Some(inputs) = section.get("inputs") else {
            return Ok(Template::of_inputs(&default_inputs(self.names)));
        };
        let mut varying =
            Templates { constant: false, scope: self.scope.clone(), sources: Vec::new(), ..*self };
        let parts =
            inputs.each(|item| varying.parse(item, None, format!(" {{{{{}}}}}", item.text()?).into()))?;
        self.sources.extend(varying.sources);
        Ok(Template::joined(parts))
    }

    fn inline(&mut self, entry: &Entry) -> Result<Template> {
        self.parse(entry, None, entry.text()?.into())
    }

    fn file(&mut self, entry: &Entry) -> Result<Template> {
        let source = read_up_to(&self.directory.join(entry.text()?), limits::FILE_BYTES)
            .map_err(|cause| entry.fail(cause))?;
        self.parse(entry, Some(entry.text()?), source)
    }

    fn command(&mut self, entry: &Entry) -> Result<Vec<Template>> {
        let command = words(entry)?.each(|word| self.inline(word))?;
        if command[0].constant().is_none() {
            return Err(entry.fail("the program's name cannot depend on θ or the seed"));
        }
        Ok(command)
    }

    fn stdin(&mut self, entry: &Entry) -> Result<Template> {
        if entry.value.is_object() {
            self.file(&entry.allow(&["file"])?.require("file")?)
        } else {
            self.inline(entry)
        }
    }

    /// A map from the name that the program expects to the template's file, or a list of files.
    fn files(&mut self, entry: &Entry) -> Result<Vec<(PathBuf, Template)>> {
        if !entry.value.is_object() {
            return entry.each(|item| {
                let name = item.text()?.rsplit('/').next().unwrap_or_default();
                let bare = [".tpl", ".tmpl", ".template"].iter().find_map(|ending| name.strip_suffix(ending));
                Ok((inside_run(item, bare.unwrap_or(name))?, self.file(item)?))
            });
        }
        let one = |(name, source): (&str, Entry)| {
            if !self.directory.join(source.text()?).exists() && self.directory.join(name).is_file() {
                return Err(source
                    .fail("the name that the program expects comes first, and then the template's file"));
            }
            Ok((inside_run(&source, name)?, self.file(&source)?))
        };
        entry.entries()?.into_iter().map(one).collect()
    }

    fn environment(&mut self, section: &Entry) -> Result<Vec<(String, Template)>> {
        let mut variables = Vec::new();
        // Each worker is given one core's share.
        if std::env::var_os("OMP_NUM_THREADS").is_none() {
            variables.push(("OMP_NUM_THREADS".to_owned(), Template::literal("1")));
        }
        for (name, value) in section.optional("env", Entry::entries)?.unwrap_or_default() {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(value.fail("this cannot be the name of an environment variable"));
            }
            variables.push((name.to_owned(), self.inline(&value)?));
        }
        Ok(variables)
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
