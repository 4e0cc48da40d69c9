//! Turns arguments into library calls, and their results into text and an exit code.

mod answer;
mod arguments;
mod estimate;
mod init;
mod model;
mod progress;
mod signals;

use std::ffi::OsString;
use std::io::{BufWriter, ErrorKind, Write};
use std::path::PathBuf;
use std::sync::LazyLock;

use clap::{CommandFactory, Parser};
use simfer::{Comparison, Data, Error, Forecast, Frame, Model, Over, PestImport, Run, Status, Workflow};

use answer::{Answer, Closing};
use arguments::{Arguments, Command, Common, EffortOptions, OverOption, Predict};
use progress::Progress;
use signals::Signals;

const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const UNTRUSTED: u8 = 3;

/// Returns the exit code. `program` is the file that Slurm's tasks run as this command.
pub fn main(arguments: impl IntoIterator<Item = OsString>, program: Option<PathBuf>) -> u8 {
    let Arguments { command, quiet, json } = Arguments::parse_from(arguments);
    let resume = match command {
        Command::Run { .. } | Command::Predict(_) => {
            " Every finished simulation is kept. To resume, run the same command again."
        }
        _ => "",
    };
    let is_strict =
        matches!(command, Command::Run { strict: true, .. } | Command::Infer { strict: true, .. });
    let progress = Progress::install(quiet);
    let watched = progress.clone();
    // Every file is written whole or not at all, so work that is slow to notice a stop can be cut short.
    let if_late = move |code: u8| {
        if watched.is_computing() {
            watched.clear();
            writeln!(std::io::stderr(), "Stopped.{resume}").ok();
            std::process::exit(code.into());
        }
    };
    let console =
        Console { progress, signals: LazyLock::new(Box::new(|| Signals::listen(if_late))), program };
    let result = console.perform(command, json);
    console.progress.clear();
    let (complaint, code) = match result {
        Ok(answer) => match answer.write(BufWriter::new(std::io::stdout().lock()), json) {
            // A closed pipe is the reader's choice.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                (format!("error: cannot write to stdout: {error}"), FAILED)
            }
            _ => {
                return match answer.ending() {
                    Closing::Unready => FAILED,
                    Closing::Untrusted if is_strict => UNTRUSTED,
                    Closing::Done | Closing::Untrusted => 0,
                };
            }
        },
        Err(Error::Stopped) => (format!("Stopped.{resume}"), console.signals.exit_code()),
        Err(error @ Error::Io { .. }) => (format!("error: {error}\n {resume}"), FAILED),
        Err(error) => (format!("error: {error}"), if error.is_bad_input() { BAD_INPUT } else { FAILED }),
    };
    writeln!(std::io::stderr(), "{}", complaint.trim_end()).ok();
    code
}

/// The user's side of a command: what they see of it, and how they stop it.
struct Console {
    progress: Progress,
    /// A command that never asks for it is simply ended by a signal.
    signals: LazyLock<Signals, Box<dyn FnOnce() -> Signals>>,
    program: Option<PathBuf>,
}

impl Console {
    fn perform(&self, command: Command, as_json: bool) -> simfer::Result<Answer> {
        Ok(match command {
            Command::Init { example: Some(example), folder, .. } => {
                Answer::started(&folder, &init::write(example, &folder)?, &[])
            }
            Command::Init { from, folder, .. } => {
                let import = PestImport::write(from.unwrap_or_default(), &folder)?;
                Answer::started(&folder, &import.files, &import.omitted)
            }
            Command::Check { common, workers } => Answer::check(
                &self.attend(configure(common)?, EffortOptions { workers, threads: None }).check()?,
            ),
            Command::Run { common, out, effort, .. } => {
                let run = out.into_iter().fold(configure(common)?, Run::out);
                Answer::inference(&self.attend(run, effort).execute()?)
            }
            Command::Status { folder } => Answer::status(&Status::of(&folder)?, &folder),
            Command::Diagnose { folder, simulations, workflow, effort } => {
                let run = match workflow {
                    Some(path) => Run::new(Workflow::from_file(path)?).out(&folder),
                    None => Run::of_folder(&folder)?,
                };
                Answer::diagnosis(&self.attend(run, effort).diagnose(simulations)?, &folder)
            }
            Command::Predict(Predict {
                folder,
                runs,
                workflow,
                set,
                observed,
                baseline,
                out,
                seed,
                effort,
            }) => {
                let workflow = workflow.map_or_else(|| Workflow::of_run(&folder), Workflow::from_file)?;
                let forecast = runs.into_iter().fold(Forecast::of(folder), Forecast::runs);
                let forecast = observed
                    .map(Data::from_file)
                    .transpose()?
                    .into_iter()
                    .fold(forecast, Forecast::held_back);
                let forecast = baseline.into_iter().fold(forecast, Forecast::baseline);
                Answer::forecast(
                    &self.attend(changed(workflow, &set, seed)?.out(&out), effort).predict(&forecast)?,
                    &out,
                )
            }
            Command::Sensitivity { trained, over, out } => {
                let over = match over {
                    OverOption::Posterior => Over::Posterior,
                    OverOption::Prior => Over::Prior,
                };
                let model = self.watch(model::as_it_is(trained)?);
                Answer::table_of(&model.sensitivity(over, &out)?, "sensitivity.csv", &out, as_json)
            }
            Command::Worth { trained, target, out } => Answer::table_of(
                &self.watch(model::as_it_is(trained)?).worth(&target, &out)?,
                "worth.csv",
                &out,
                as_json,
            ),
            Command::Compare { folders } => Answer::comparison(&Comparison::of(&folders)?),
            Command::Report { folder } => Answer::report(&Model::open(folder)?.report()?),
            Command::Infer { mut trained, observed, out, each, by, draws, .. } => {
                trained.set.extend(draws.map(|draws| ("inference.draws".to_owned(), draws)));
                let model = self.watch(model::open(trained)?);
                match observed.map(Data::from_file).transpose()? {
                    Some(data) if each => Answer::each(&model.infer_each(&data, &out)?, &out),
                    Some(data) if let Some(column) = by => {
                        Answer::by(&model.infer_by(&data, &column, &out)?, &out)
                    }
                    data => Answer::inference(&model.infer(data.as_ref(), out)?),
                }
            }
            Command::Sample { trained, at, theta, z, count, out } => {
                model::deliver(model::sample(&model::open(trained)?, at, &theta, z, count)?, out)?
            }
            Command::Density { trained, table, out } => {
                model::deliver(model::open(trained)?.density(&Data::from_file(table)?)?, out)?
            }
            Command::Export { folder, getdist: Some(root), .. } => {
                Model::open(folder)?.export_getdist(&root)?;
                Answer::saved(&root)
            }
            Command::Export { folder, out, .. } => model::deliver(Frame::of_simulations(folder)?, out)?,
            Command::Schema => Answer::Verbatim(Workflow::schema()),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "simfer", &mut script);
                Answer::Verbatim(String::from_utf8_lossy(&script).into_owned())
            }
            Command::Task { directory, index } => {
                simfer::run_task(&directory, index, &self.signals.stop())?;
                Answer::Verbatim(String::new())
            }
        })
    }

    fn watch(&self, model: Model) -> Model {
        model.stop(self.signals.stop()).on_event(self.progress.listener())
    }

    fn attend(&self, run: Run, EffortOptions { workers, threads }: EffortOptions) -> Run {
        let run = run.stop(self.signals.stop()).on_event(self.progress.listener());
        let run = workers.into_iter().fold(run, Run::workers);
        let run = threads.into_iter().fold(run, Run::threads);
        self.program.iter().fold(run, Run::task_program)
    }
}

fn configure(Common { workflow, seed, set }: Common) -> simfer::Result<Run> {
    changed(Workflow::from_file(workflow)?, &set, seed)
}

fn changed(workflow: Workflow, set: &[(String, String)], seed: Option<u64>) -> simfer::Result<Run> {
    let workflow = set.iter().try_fold(workflow, |workflow, (key, value)| workflow.set(key, value))?;
    Ok(seed.into_iter().fold(Run::new(workflow), Run::seed))
}
