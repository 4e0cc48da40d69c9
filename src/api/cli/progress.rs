//! Progress on stderr: a bar on a terminal, log lines elsewhere.

use std::io::{IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use simfer::Event;
use tracing::Level;

use super::estimate::TimeEstimate;

const LOG_INTERVAL: Duration = Duration::from_secs(8);
const TICK: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Progress {
    bar: ProgressBar,
    state: Arc<Mutex<BarState>>,
}

struct BarState {
    latest: Option<Event>,
    estimate: TimeEstimate,
    logged: Instant,
}

/// Writes log lines above the bar.
struct Log(ProgressBar);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.suspend(|| std::io::stderr().write_all(bytes).ok());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Progress {
    pub fn install(quiet: bool) -> Self {
        let bar = if quiet { ProgressBar::hidden() } else { ProgressBar::no_length() }.with_style(style(""));
        let shared = bar.clone();
        let coloured = std::io::stderr().is_terminal()
            && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        tracing_subscriber::fmt()
            .with_target(false)
            .with_max_level(if quiet { Level::WARN } else { Level::INFO })
            .with_ansi(coloured)
            .with_writer(move || Log(shared.clone()))
            .init();
        let state = BarState { latest: None, estimate: TimeEstimate::default(), logged: Instant::now() };
        let progress = Self { bar, state: Arc::new(Mutex::new(state)) };
        let ticking = progress.clone();
        // By the clock, since one step of a stage can be long.
        std::thread::spawn(move || {
            while !ticking.bar.is_finished() {
                std::thread::sleep(TICK);
                ticking.tick();
            }
        });
        progress
    }

    pub fn listener(&self) -> impl Fn(Event) + Send + Sync + 'static {
        let progress = self.clone();
        move |event| progress.record(event)
    }

    /// Whether the work in hand has no simulator to end, and no job to cancel.
    pub fn is_computing(&self) -> bool {
        self.state().latest.as_ref().is_some_and(|event| !matches!(event, Event::Simulated { .. }))
    }

    fn state(&self) -> MutexGuard<'_, BarState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn record(&self, event: Event) {
        let mut state = self.state();
        let is_new = state.latest.as_ref().is_none_or(|latest| latest.stage() != event.stage());
        // These come in every round, and are mostly brief.
        let is_minor = matches!(event, Event::Tempered { .. } | Event::Planned { .. });
        state.estimate.record(&event, Instant::now());
        state.latest = Some(event);
        if is_new && !is_minor && self.bar.is_hidden() {
            state.log();
        }
    }

    fn tick(&self) {
        let mut state = self.state();
        if self.bar.is_finished() {
            return;
        }
        if self.bar.is_hidden() {
            if state.logged.elapsed() >= LOG_INTERVAL {
                state.log();
            }
        } else if let Some(event) = &state.latest {
            let (done, total) = event.counts();
            self.bar
                .set_style(style("{prefix:23} [{wide_bar}] {human_pos}/{human_len}, {elapsed} so far{msg} "));
            self.bar.update(|bar| {
                bar.set_len(total as u64);
                bar.set_pos(done as u64);
            });
            self.bar.set_prefix(event.stage());
            self.bar.set_message(state.time_left());
        }
    }

    pub fn clear(&self) {
        let _no_tick = self.state();
        self.bar.finish_and_clear();
    }
}

impl BarState {
    fn log(&mut self) {
        self.logged = Instant::now();
        match &self.latest {
            Some(event) => {
                let (done, total) = event.counts();
                tracing::info!("{}, {done} of {total}{}", event.stage(), self.time_left());
            }
            None => tracing::info!("working"),
        }
    }

    fn time_left(&self) -> String {
        let left = self.estimate.left(Instant::now());
        left.map(|left| format!(", about {} left", HumanDuration(left))).unwrap_or_default()
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .unwrap_or_else(|_| ProgressStyle::default_bar())
        .progress_chars("=> ")
}
