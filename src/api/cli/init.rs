//! The examples that are built into the program, and how one becomes a study of its own.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use regex::Regex;
use simfer::{Error, Result, Workflow};

pub const WORKFLOW: &str = "workflow.yaml";
const SCHEMA: &str = "workflow.schema.json";

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Example {
    /// A starting point: a deterministic Fortran program with an input file
    Fortran,
    /// A starting point: a random C++ program that takes arguments
    Cpp,
    /// A starting point: a Python stream worker
    Python,
    /// Influenza at a boarding school; needs a C++ compiler
    Flu,
    /// The influenza study in Fortran; needs gfortran
    FluFortran,
    /// Daily river flows with correlated errors; needs gfortran
    River,
    /// A posterior with two modes; needs a C++ compiler
    TwoMoons,
    /// An image of a magnet's spins, written as binary; needs a C++ compiler
    Lattice,
    /// Predators and prey; needs ngspice
    LynxHare,
    /// A pumping test; needs MODFLOW 6
    Aquifer,
    /// Population genetics; needs scrm
    Bottleneck,
    /// A table of measurements, and no simulator
    Pendulum,
}

/// A workflow and its files, each by its name in the study.
macro_rules! embed {
    ($workflow:literal $(, $directory:literal: [$($file:literal),*])*) => {
        vec![
            (WORKFLOW, include_str!(concat!("../../../workflows/", $workflow, ".yaml"))),
            $($(($file, include_str!(concat!("../../../", $directory, "/", $file))),)*)*
        ]
    };
}

impl Example {
    fn files(self) -> Vec<(&'static str, &'static str)> {
        match self {
            Self::Fortran => {
                embed!("fortran", "simulators/fortran": ["model.f90", "model.in.tpl"], "workflows": ["cooling.csv"])
            }
            Self::Cpp => embed!("cpp", "simulators/cpp": ["model.cpp"], "workflows": ["cooling.csv"]),
            Self::Python => embed!("python", "simulators/python": ["model.py"], "workflows": ["cooling.csv"]),
            Self::Flu => embed!("flu", "simulators/flu": ["sir.cpp"]),
            Self::FluFortran => embed!("flu_fortran", "simulators/flu": ["sir.f90"]),
            Self::River => embed!(
                "river",
                "simulators/river": ["river.f90", "river.in.tpl", "weather.csv"],
                "workflows": ["river_gauge.csv", "river_later.csv"]
            ),
            Self::TwoMoons => embed!("two_moons", "simulators/two_moons": ["two_moons.cpp"]),
            Self::Lattice => {
                embed!("lattice", "simulators/lattice": ["ising.cpp"], "workflows": ["lattice.csv"])
            }
            Self::LynxHare => embed!("lynx_hare", "simulators/lynx_hare": ["lv.cir.tpl"]),
            Self::Aquifer => embed!(
                "aquifer",
                "simulators/aquifer": [
                    "m.npf.tpl", "m.rch.tpl", "m.sto.tpl", "m.wel.tpl", "static/m.chd", "static/m.dis", "static/m.ic",
                    "static/m.ims", "static/m.nam", "static/m.obs", "static/m.oc", "static/m.tdis",
                    "static/mfsim.nam"
                ],
                "workflows": ["aquifer_heads.csv"]
            ),
            Self::Bottleneck => embed!("bottleneck"),
            Self::Pendulum => embed!("pendulum", "workflows": ["pendulum.csv"]),
        }
    }
}

/// Returns the paths written. Nothing is written if one of them is taken.
pub fn write(example: Example, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files: Vec<_> =
        example.files().into_iter().map(|(name, text)| (folder.join(name), text.to_owned())).collect();
    files[0].1 = beside_its_files(&files[0].1);
    files.push((folder.join(SCHEMA), Workflow::schema()));
    if let Some((taken, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(Error::input(
            taken.display(),
            "exists already, and is left as it is; choose another folder",
        ));
    }
    for (path, text) in &files {
        std::fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| std::fs::write(path, text))
            .map_err(|error| Error::input(path.display(), format!("cannot be written: {error}")))?;
    }
    Ok(files.into_iter().map(|(path, _)| path).collect())
}

fn beside_its_files(workflow: &str) -> String {
    let directory = Regex::new(r"\.\./simulators/\w+/").expect("the pattern is valid");
    format!("# yaml-language-server: $schema={SCHEMA}\n{}", directory.replace_all(workflow, "./"))
}
