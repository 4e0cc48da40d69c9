//! How fast simulations are dispatched, and how busy the workers are kept.

use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use simfer::{Error, Event, Run, Status, Stop, Workflow};

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

/// Makes one round of simulations and stops. Returns its seconds, and the simulator's over all runs.
fn simulate(simulator: &str, count: usize, workers: usize) -> Fallible<(f64, f64)> {
    let workflow = Workflow::from_yaml(&format!(
        "parameters: {{pause: {{loguniform: {{min: 0.02, max: 0.2}}}}}}\nsimulator: {simulator}\n\
         observed: {{x: [1, 1]}}\ninference: {{simulations: {count}, rounds: 1}}"
    ))?;
    let (folder, stop, times) =
        (tempfile::tempdir()?, Stop::new(), Arc::new([OnceLock::new(), OnceLock::new()]));
    let (stopper, clock) = (stop.clone(), times.clone());
    let watch = move |event| {
        clock[0].get_or_init(Instant::now);
        if matches!(event, Event::Simulated { done, .. } if done == count) {
            clock[1].get_or_init(Instant::now);
            stopper.request();
        }
    };
    match Run::new(workflow).out(folder.path()).workers(workers).stop(stop).on_event(watch).execute() {
        Ok(_) | Err(Error::Stopped) => {}
        Err(error) => return Err(error.into()),
    }
    let seconds = times[1].wait().duration_since(*times[0].wait()).as_secs_f64();
    Ok((seconds, Status::of(folder.path())?.simulator_seconds))
}

fn main() -> Fallible<()> {
    let cores = std::thread::available_parallelism()?.get();
    let (count, mut ours, mut xargs) = (5000, f64::INFINITY, f64::INFINITY);
    // The best of three is the one that was least disturbed.
    for _ in 0..3 {
        ours = ours.min(simulate("{command: [echo, '{{seed}}', '{{pause}}']}", count, cores)?.0);
        let (script, started) = (format!("seq {count} | xargs -P {cores} -n 1 echo 0.1"), Instant::now());
        Command::new("sh").args(["-c", &script]).stdout(Stdio::null()).status()?;
        xargs = xargs.min(started.elapsed().as_secs_f64());
    }
    println!(
        "processes: {:.0} runs a second, {:.2} of the rate of xargs -P {cores}",
        count as f64 / ours,
        xargs / ours
    );

    let count = 500_000;
    println!(
        "stream workers: {:.0} runs a second",
        count as f64 / simulate("{command: [cat], mode: stream}", count, cores)?.0
    );

    let (sleeper, workers) = ("{command: [sh, -c, 'sleep $0; echo $0 $1', '{{pause:.4f}}', '{{seed}}']}", 8);
    let (seconds, busy) = simulate(sleeper, 1000, workers)?;
    println!(
        "{workers} workers with runs of 20 to 200 ms: busy {:.1}% of the time",
        100.0 * busy / (seconds * workers as f64)
    );
    Ok(())
}
