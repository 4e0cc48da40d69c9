//! From a PEST setup to a study: a workflow, its tables, and a copy of the model.

mod control;
mod draft;
mod model;
mod observations;
mod priors;
mod sections;
mod spelling;

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::{Workflow, decode, read_up_to};
use crate::base::error::{During, Error, Result, excerpt};
use crate::base::limits;
use crate::simulator::read::Instructions;
use crate::simulator::{PestTemplate, number};
use control::{ControlFile, FilePair};
use draft::{Draft, DraftFile};
use observations::{InstructionFile, PestData};
use spelling::{UsedNames, quoted};

/// Holds the copies of the templates and the instruction files.
const INTERFACE: &str = "pest";
const SCHEMA: &str = "workflow.schema.json";
/// PEST++'s default for the sd between a parameter's bounds.
const SD_BETWEEN_BOUNDS: f64 = 4.0;
/// Options that change the problem, and not only how PEST++ solves it.
const OF_THE_PROBLEM: [(&[&str], &str); 3] = [
    (
        &[
            "parcov",
            "parcov_filename",
            "parameter_covariance",
            "ies_par_en",
            "ies_parameter_ensemble",
            "ies_par_csv",
        ],
        "the priors are independent, and from the control file alone",
    ),
    (
        &["obscov", "obscov_filename", "observation_covariance", "ies_obs_en", "ies_observation_ensemble"],
        "the errors are independent, and from the control file alone",
    ),
    (&["enforce_tied_bounds"], "a tied parameter may pass its own bounds"),
];

/// A study that was made from a PEST setup.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PestImport {
    /// The files and directories that were written, with workflow.yaml first.
    pub files: Vec<PathBuf>,
    /// A sentence for each thing that could not be carried over. The workflow begins with them too.
    pub omitted: Vec<String>,
}

/// The templates and instruction files of a setup.
#[derive(Default)]
struct Interface<'a> {
    /// Each as its entry in `simulator.templates`.
    templates: Vec<String>,
    /// The names in them, in lower case.
    fields: HashSet<String>,
    instructions: Vec<InstructionFile<'a>>,
}

impl PestImport {
    /// Reads a control file of either version, and writes a study to `folder`. Nothing is written if one of its names is taken.
    pub fn write(control: impl AsRef<Path>, folder: impl AsRef<Path>) -> Result<Self> {
        let (named, folder) = (control.as_ref(), folder.as_ref());
        let text =
            read_up_to(named, limits::FILE_BYTES).map_err(|cause| Error::input(named.display(), cause))?;
        let mut control = ControlFile::parse(named, &decode(&text))?;
        let beside = std::path::absolute(named).and_then(|path| path.with_file_name("").canonicalize());
        let path = beside.during("find", named)?.join(named.file_name().unwrap_or_default());
        let mut draft = Draft { names: UsedNames::new(), files: Vec::new(), omitted: Vec::new() };
        let study = folder.canonicalize().unwrap_or_default();
        let body = sections_of(&mut control, &path, &study, &mut draft)?;

        let omitted = [draft.omitted, control.omitted].concat();
        let mut workflow = format!(
            "# yaml-language-server: $schema={SCHEMA}\n# From {}.\n",
            excerpt(&path.file_name().unwrap_or_default().to_string_lossy())
        );
        workflow.extend(
            omitted.iter().map(|line| format!("# {}\n", line.replace(['\u{2028}', '\u{2029}'], " "))),
        );
        let own = [("workflow.yaml", format!("{workflow}\n{body}")), (SCHEMA, Workflow::schema())];
        let own = own.map(|(name, text)| (PathBuf::from(name), DraftFile::Bytes(text.into())));
        Ok(Self {
            files: write_all(folder, &own.into_iter().chain(draft.files).collect::<Vec<_>>())?,
            omitted,
        })
    }
}

/// The workflow's text. `path` is the control file's, and `study` the folder that is not to be copied.
fn sections_of(control: &mut ControlFile, path: &Path, study: &Path, draft: &mut Draft) -> Result<String> {
    let (directory, mut options) = (path.parent().unwrap_or(path), std::mem::take(&mut control.options));
    let interface = interface(control, directory, draft)?;
    let range = match options.shift_remove("par_sigma_range") {
        Some(text) => number::parse(&text, false)
            .filter(|range| range.is_normal() && *range > 0.0)
            .ok_or_else(|| Error::input(path.display(), "`par_sigma_range` must be a number above 0"))?,
        None => SD_BETWEEN_BOUNDS,
    };
    let priors = priors::priors(&control.parameters, &interface.fields, range, draft)?;
    let forecasts =
        ["forecasts", "predictions"].map(|name| options.shift_remove(name).unwrap_or_default()).join(",");
    let forecasts: IndexSet<String> =
        forecasts.split([',', ' ']).filter(|name| !name.is_empty()).map(str::to_lowercase).collect();
    let data = PestData {
        observations: &control.observations,
        files: &interface.instructions,
        forecasts: Vec::from_iter(forecasts),
        separators: options.shift_remove("additional_ins_delimiters"),
    };
    let data = data.sections(path, draft)?;
    let commands = model::commands(&control.commands, directory, draft);
    let paired =
        control.files.iter().flat_map(|pair| [&pair.own, &pair.model]).map(|name| directory.join(name));
    let has_files = model::copy(path, study, &paired.collect(), draft)?;
    list_options(options, &mut draft.omitted);

    let files = if has_files { format!("  files: [{}/*]\n", model::MODEL) } else { String::new() };
    let budget = (30 * priors.count).clamp(200, (4 * priors.count).max(2000));
    Ok(format!(
        "{}\nsimulator:\n{commands}{files}  templates:\n{}{}\n{data}\ninference:\n  simulations: {budget}\n",
        priors.section,
        interface.templates.concat(),
        priors.substitutions
    ))
}

/// A file's first line says which of the two it is.
fn interface<'a>(control: &'a ControlFile, directory: &Path, draft: &mut Draft) -> Result<Interface<'a>> {
    let (mut interface, mut copies) = (Interface::default(), HashSet::new());
    for pair @ FilePair { own, model, place } in &control.files {
        if !Path::new(model).components().all(|part| matches!(part, Component::Normal(_))) {
            let cause = format!(
                "`{}` is outside the setup's folder, where runs at once would share it; move it inside",
                excerpt(model)
            );
            return Err(Error::input(place, cause));
        }
        let path = directory.join(own);
        let source = read_up_to(&path, limits::FILE_BYTES).map_err(|cause| Error::input(place, cause))?;
        let located =
            |(line, cause): (usize, String)| Error::input(format!("{}:{line}", path.display()), cause);
        let mut name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        while !copies.insert(name.clone()) {
            name.insert(0, '_');
        }
        let copy = format!("{INTERFACE}/{name}");
        if let Some(template) = PestTemplate::parse(&source) {
            for field in template.map_err(located)?.fields {
                if !control.parameters.contains_key(&field.name.to_lowercase()) {
                    return Err(located((
                        field.line,
                        format!("the control file has no parameter `{}`", excerpt(&field.name)),
                    )));
                }
                interface.fields.insert(field.name.to_lowercase());
            }
            interface.templates.push(format!("    {}: {}\n", quoted(model), quoted(&copy)));
        } else if Instructions::is_one(&source) {
            let instructions = Instructions::parse(&copy, &source).map_err(located)?;
            interface.instructions.push(InstructionFile { pair, instructions });
        } else {
            return Err(located((
                1,
                "expected `ptf` for a template, or `pif` for instructions, and a delimiter".to_owned(),
            )));
        }
        draft.add(&copy, source);
    }
    Ok(interface)
}

fn list_options(mut options: IndexMap<String, String>, omitted: &mut Vec<String>) {
    for (names, outcome) in OF_THE_PROBLEM {
        for (name, value) in names.iter().filter_map(|name| options.shift_remove_entry(*name)) {
            omitted.push(format!("`{name}` ({}) is not used: {outcome}.", excerpt(&value)));
        }
    }
    if !options.is_empty() {
        let names: Vec<String> = options.keys().map(|name| excerpt(name)).collect();
        omitted
            .push(format!("These options steer PEST's own method, and are not used: {}.", names.join(", ")));
    }
}

/// Returns what it has written at the top of the folder.
fn write_all(folder: &Path, files: &[(PathBuf, DraftFile)]) -> Result<Vec<PathBuf>> {
    let tops: IndexSet<PathBuf> =
        files.iter().filter_map(|(name, _)| Some(folder.join(name.iter().next()?))).collect();
    if let Some(taken) = tops.iter().find(|path| path.symlink_metadata().is_ok()) {
        return Err(Error::input(
            taken.display(),
            "exists already, and is left as it is; choose another folder",
        ));
    }
    for (name, file) in files {
        let path = folder.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| match file {
            DraftFile::Bytes(bytes) => fs::write(&path, bytes),
            DraftFile::CopyOf(source) => fs::copy(source, &path).map(drop),
            DraftFile::Directory => fs::create_dir_all(&path),
        });
        written.during("write", &path)?;
    }
    Ok(Vec::from_iter(tops))
}
