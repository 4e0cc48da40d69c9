//! The model of a PEST setup: its commands, and the files that each run needs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::draft::{Draft, DraftFile};
use super::spelling::quoted;
use crate::base::error::{During, Error, Result, excerpt, first_few};
use crate::base::limits;

pub const MODEL: &str = "model";
/// What PEST and PEST++ write under the control file's name.
const RESULTS: [&str; 16] = [
    "jco", "jcb", "jac", "rec", "rei", "res", "rst", "sen", "seo", "svd", "mtt", "rmr", "rns", "iobj",
    "ipar", "isen",
];

/// As a list of words. A line that only a shell can read is given to one.
fn command(line: &str, directory: &Path, draft: &mut Draft) -> String {
    let is_plain = !line.contains(|c: char| "|&;<>$`\"'*?=(){}~".contains(c));
    let (program, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let (mut program, arguments) = (program.replace('\\', "/"), arguments.trim());
    let is_beside = directory.join(&program).is_file();
    if is_beside && !program.contains('/') {
        program.insert_str(0, "./");
    }
    let is_found = which::which_in(&program, std::env::var_os("PATH"), directory).is_ok();
    let is_windows = [".bat", ".exe", ".cmd"].iter().any(|ending| program.to_lowercase().ends_with(ending));
    if is_windows && !(is_found && program.ends_with(".exe")) || !is_found && (is_plain || is_beside) {
        draft.omitted.push(format!(
            "`{}` is no program that runs on this machine; install it, or mend its name in the workflow.",
            excerpt(&program)
        ));
    }
    let words: Vec<String> = match is_plain {
        true => [&*program].into_iter().chain(arguments.split_whitespace()).map(quoted).collect(),
        false => {
            let line = format!("{program} {arguments}").trim_end().replace("{{", "{{\"{{\"}}");
            vec!["sh".to_owned(), "-c".to_owned(), quoted(&line)]
        }
    };
    format!("[{}]", words.join(", "))
}

/// The keys `pre` and `command`. Like PEST++, it runs the lines in turn.
pub fn commands(lines: &[String], directory: &Path, draft: &mut Draft) -> String {
    let Some((last, earlier)) = lines.split_last() else { return String::new() };
    let local = |line: &String| {
        let program = line.split_whitespace().next().unwrap_or_default();
        if !program.contains('/') && directory.join(program).is_file() {
            format!("./{line}")
        } else {
            line.clone()
        }
    };
    let pre = earlier.iter().map(local).collect::<Vec<_>>().join(" && ");
    let pre = (!pre.is_empty()).then(|| format!("  pre: {}\n", command(&pre, directory, draft)));
    format!("{}  command: {}\n", pre.unwrap_or_default(), command(last, directory, draft))
}

/// Plans a copy of the setup's folder, without the `skipped` files, PEST's results, or any study or run. Returns whether it has anything.
pub fn copy(control: &Path, study: &Path, skipped: &HashSet<PathBuf>, draft: &mut Draft) -> Result<bool> {
    let (directory, case) = (control.parent().unwrap_or(control), control.file_stem().unwrap_or_default());
    let (mut left_out, mut bytes, before) = (Vec::new(), 0, draft.files.len());
    let mut entries = WalkDir::new(directory).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next() {
        let entry = entry.map_err(std::io::Error::from).during("read", directory)?;
        let (path, is_directory) = (entry.path(), entry.file_type().is_dir());
        let name = path.strip_prefix(directory).unwrap_or(path);
        let is_result = path.file_prefix() == Some(case)
            && path
                .extension()
                .is_some_and(|ending| RESULTS.iter().any(|known| ending.eq_ignore_ascii_case(known)));
        let is_foreign = is_directory
            && (path == study
                || entry.file_name() == ".git"
                || ["workflow.yaml", "resolved.yaml"].iter().any(|own| path.join(own).exists()));
        if is_foreign {
            entries.skip_current_dir();
        }
        if is_result || is_foreign {
            left_out.extend((path != study).then(|| name.display().to_string()));
        } else if is_directory {
            draft.files.push((Path::new(MODEL).join(name), DraftFile::Directory));
        } else if entry.file_type().is_file() && !skipped.contains(path) {
            bytes += entry.metadata().map_or(0, |file| file.len());
            draft.files.push((Path::new(MODEL).join(name), DraftFile::CopyOf(path.to_owned())));
        }
        if bytes > limits::PEST_BYTES || draft.files.len() - before > limits::PEST_FILES {
            let cause = format!(
                "each run gets a copy of this folder, and it is past the limit of {} files or {} GiB; put the setup in a folder of its own",
                limits::PEST_FILES,
                limits::PEST_BYTES >> 30
            );
            return Err(Error::input(directory.display(), cause));
        }
    }
    if !left_out.is_empty() {
        draft.omitted.push(format!(
            "These are no inputs of the model, and are not copied: {}.",
            first_few(left_out.into_iter())
        ));
    }
    Ok(draft.files.len() > before)
}
