//! Turns arguments into library calls, and their results into text and an exit code.

mod arguments;
mod model;
mod progress;
mod signals;
mod text;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use simfer::{Data, Error, Frame, Run, Status, Workflow};

use arguments::{Arguments, Command, Common};
use progress::Progress;
use signals::Signals;

const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;

pub fn main() -> ExitCode {
    let command = Arguments::parse().command;
    let (progress, signals) = (Progress::install(), Signals::listen());
    let resumes = matches!(command, Command::Run { .. });
    let result = perform(command, &progress, &signals);
    progress.clear();
    // A closed pipe is the reader's choice, and the results are in the folder.
    let say = |text: String| drop(writeln!(std::io::stderr(), "{text}"));
    let resume = if resumes {
        "Every finished simulation is kept. To resume, run the same command again."
    } else {
        ""
    };
    ExitCode::from(match result {
        Ok((text, code)) => {
            std::io::stdout().write_all(text.as_bytes()).ok();
            code
        }
        Err(Error::Stopped) => {
            say(format!("Stopped. {resume}"));
            signals.exit_code()
        }
        Err(error) => {
            say(format!("error: {error}"));
            if let Error::Io { .. } = error {
                say(format!("  {resume}"));
            }
            if error.is_bad_input() { BAD_INPUT } else { FAILED }
        }
    })
}

/// The text for stdout, and the exit code.
fn perform(command: Command, progress: &Progress, signals: &Signals) -> simfer::Result<(String, u8)> {
    match command {
        Command::Run { common, out, threads } => {
            let progress = progress.clone();
            let mut run = configure(common, signals)?.on_event(move |event| progress.show(event));
            if let Some(out) = out {
                run = run.out(out);
            }
            if let Some(threads) = threads {
                run = run.threads(threads);
            }
            Ok((text::inference(&run.execute()?), 0))
        }
        Command::Check { common } => {
            let check = configure(common, signals)?.check()?;
            Ok((check.to_string(), if check.problems.is_empty() { 0 } else { FAILED }))
        }
        Command::Infer { mut trained, observed, out, each, draws } => {
            trained.set.extend(draws.map(|draws| ("inference.draws".to_owned(), draws)));
            let progress = progress.clone();
            let model =
                model::open(trained)?.stop(signals.stop()).on_event(move |event| progress.show(event));
            match observed.map(Data::from_file).transpose()? {
                Some(data) if each => Ok((text::each(&model.infer_each(&data, &out)?, &out), 0)),
                data => Ok((text::inference(&model.infer(data.as_ref(), out)?), 0)),
            }
        }
        Command::Sample { trained, at, theta, z, count, out } => {
            model::deliver(&model::sample(&model::open(trained)?, at, &theta, z, count)?, out)
        }
        Command::Density { trained, table, out } => {
            model::deliver(&model::open(trained)?.density(&Data::from_file(table)?)?, out)
        }
        Command::Diagnose { folder, simulations, workflow, workers, threads } => {
            let progress = progress.clone();
            let run = match workflow {
                Some(path) => Run::new(Workflow::from_file(path)?).out(&folder),
                None => Run::of_folder(&folder)?,
            };
            let mut run = run.stop(signals.stop()).on_event(move |event| progress.show(event));
            if let Some(workers) = workers {
                run = run.workers(workers);
            }
            if let Some(threads) = threads {
                run = run.threads(threads);
            }
            Ok((
                format!(
                    "{}The plots are in {}.\n",
                    run.diagnose(simulations)?,
                    folder.join("report.html").display()
                ),
                0,
            ))
        }
        Command::Report { folder } => {
            Ok((format!("{}\n", simfer::Model::open(folder)?.report()?.display()), 0))
        }
        Command::Export { folder, getdist: Some(root), .. } => {
            simfer::Model::open(folder)?.export_getdist(root).map(|()| (String::new(), 0))
        }
        Command::Export { folder, out, .. } => model::deliver(&Frame::of_simulations(folder)?, out),
        Command::Status { folder } => Ok((text::status(&Status::of(&folder)?, &folder), 0)),
    }
}

fn configure(Common { workflow, seed, workers, set }: Common, signals: &Signals) -> simfer::Result<Run> {
    let workflow = set
        .iter()
        .try_fold(Workflow::from_file(workflow)?, |workflow, (key, value)| workflow.set(key, value))?;
    let mut run = Run::new(workflow).stop(signals.stop());
    if let Some(seed) = seed {
        run = run.seed(seed);
    }
    if let Some(workers) = workers {
        run = run.workers(workers);
    }
    Ok(run)
}
