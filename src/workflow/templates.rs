//! The parts of `simulator` that have placeholders: commands, stdin, input files and the environment.

use std::path::{Path, PathBuf};

use super::entry::Entry;
use super::parameters::Names;
use super::pest_fields::PestFields;
use super::read_up_to;
use super::selectors::inside_run;
use super::words::{words, words_in_placeholders};
use crate::base::error::{Error, Result};
use crate::base::{digest, limits};
use crate::problem::expression::{Expression, Scope};
use crate::simulator::{Mode, PestTemplate, Template};

/// Parses templates, and remembers what they are.
pub struct Templates<'a> {
    names: &'a Names,
    scope: Scope,
    directory: &'a Path,
    /// A stream worker is started once for many θ, so its placeholders must be constant.
    mode: Mode,
    fields: PestFields,
    pub texts: Vec<TemplateText>,
}

/// What a run folder compares of a template.
pub struct TemplateText {
    /// That which it came from, if any.
    pub file: Option<String>,
    pub digest: String,
    /// Those in its placeholders.
    pub words: Vec<String>,
}

/// The columns of a job that a stream worker or a simulator in Rust is given by default.
pub fn default_inputs(names: &Names) -> Vec<usize> {
    let columns = 0..names.parameters.len() + names.conditions.len();
    columns.filter(|column| names.prior.is_population.get(*column) != Some(&true)).collect()
}

pub fn command_words<'a, 'b>(entry: &'a Entry<'b>) -> Result<&'a Entry<'b>> {
    match entry.value {
        serde_json::Value::Array(words) if !words.is_empty() => Ok(entry),
        serde_json::Value::String(word) if !word.contains(' ') => Ok(entry),
        _ => Err(entry.expected(
            "a list of the program and its arguments, such as `[./model, -n, \"{{n}}\"]` (no shell reads it)",
        )),
    }
}

impl<'a> Templates<'a> {
    pub fn new(section: &Entry, names: &'a Names, directory: &'a Path, mode: Mode) -> Result<Self> {
        let mut scope = names.scope.clone();
        scope.insert("seed".to_owned(), Expression::seed());
        Ok(Self {
            names,
            scope,
            directory,
            mode,
            fields: PestFields::new(section, directory)?,
            texts: Vec::new(),
        })
    }

    /// The text of a file may be a PEST template.
    fn parse(&self, entry: &Entry, file: Option<&str>, source: &[u8]) -> Result<(Template, TemplateText)> {
        let located = |(line, cause): (usize, String)| match file {
            Some(file) => Error::input(format!("{}:{line}", self.directory.join(file).display()), cause),
            None => entry.fail(cause),
        };
        let (verbatim, file) = (&self.names.verbatim, file.map(str::to_owned));
        let (template, digest, words) = match PestTemplate::parse(source).filter(|_| file.is_some()) {
            Some(parsed) => {
                let filled = parsed
                    .and_then(|parsed| self.fields.fill(&parsed, &self.scope, verbatim))
                    .map_err(located)?;
                let meanings = filled.meanings.join("\n");
                (filled.template, digest::of_bytes([source, meanings.as_bytes()].concat()), words(&meanings))
            }
            None => {
                let template = Template::parse(source, &self.scope, verbatim).map_err(located)?;
                (template, digest::of_bytes(source), words_in_placeholders(source))
            }
        };
        let refused = template.expressions().try_for_each(|one| self.names.refuse_population(one));
        refused.map_err(|cause| entry.fail(cause))?;
        Ok((template, TemplateText { file, digest, words }))
    }

    /// One that each run, or each stream worker, is given at its start.
    fn add(&mut self, entry: &Entry, file: Option<&str>, source: &[u8]) -> Result<Template> {
        let (template, text) = self.parse(entry, file, source)?;
        if self.mode == Mode::Stream && template.constant().is_none() {
            return Err(entry.fail(
                "with `mode: stream`, θ and the seed arrive on stdin, and only constants can be placeholders",
            ));
        }
        self.texts.push(text);
        Ok(template)
    }

    pub fn line(&self, section: &Entry) -> Result<Template> {
        let Some(inputs) = section.get("inputs") else {
            return Ok(Template::of_inputs(&default_inputs(self.names)));
        };
        let one =
            |item: &Entry| Ok(self.parse(item, None, format!(" {{{{{}}}}}", item.text()?).as_bytes())?.0);
        Ok(Template::joined(inputs.each(one)?))
    }

    fn inline(&mut self, entry: &Entry) -> Result<Template> {
        self.add(entry, None, entry.text()?.as_bytes())
    }

    fn file(&mut self, entry: &Entry) -> Result<Template> {
        let source = read_up_to(&self.directory.join(entry.text()?), limits::FILE_BYTES)
            .map_err(|cause| entry.fail(cause))?;
        self.add(entry, Some(entry.text()?), &source)
    }

    pub fn command(&mut self, entry: &Entry) -> Result<Vec<Template>> {
        let command = command_words(entry)?.each(|word| self.inline(word))?;
        if command[0].constant().is_none() {
            return Err(entry.fail("the program's name cannot depend on θ or the seed"));
        }
        Ok(command)
    }

    pub fn stdin(&mut self, entry: &Entry) -> Result<Template> {
        if entry.value.is_object() {
            self.file(&entry.allow(&["file"])?.require("file")?)
        } else {
            self.inline(entry)
        }
    }

    /// A map from the name that the program expects to the template's file, or a list of files.
    pub fn files(&mut self, entry: &Entry) -> Result<Vec<(PathBuf, Template)>> {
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

    pub fn environment(&mut self, section: &Entry) -> Result<Vec<(String, Template)>> {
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
