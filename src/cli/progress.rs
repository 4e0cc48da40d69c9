//! Progress on stderr: a bar on a terminal, log lines elsewhere.

use std::io::{IsTerminal, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use simfer::Event;
use tracing::Level;

const LOG_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Progress {
    bar: ProgressBar,
    /// The present stage, and when it was last logged.
    stage: Arc<Mutex<(String, Instant)>>,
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
        Self { bar, stage: Arc::new(Mutex::new((String::new(), Instant::now()))) }
    }

    pub fn listener(&self) -> impl Fn(Event) + Send + Sync + 'static {
        let progress = self.clone();
        move |event| progress.show(event)
    }

    fn show(&self, event: Event) {
        let (name, (done, total)) = (event.stage(), event.counts());
        let mut stage = self.stage.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new = stage.0 != name;
        self.bar.update(|state| {
            state.set_len(total as u64);
            state.set_pos(done as u64);
        });
        if is_new {
            self.bar.reset_eta();
            self.bar.set_style(style("{msg:23} [{wide_bar}] {human_pos}/{human_len}, {eta} left "));
            self.bar.set_message(name.clone());
            self.bar.enable_steady_tick(Duration::from_millis(200));
        }
        if is_new || stage.1.elapsed() > LOG_INTERVAL {
            if self.bar.is_hidden() {
                let left = if is_new {
                    String::new()
                } else {
                    format!(", about {} left", indicatif::HumanDuration(self.bar.eta()))
                };
                tracing::info!("{name}, {done} of {total}{left}");
            }
            *stage = (name, Instant::now());
        }
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .unwrap_or_else(|_| ProgressStyle::default_bar())
        .progress_chars("=> ")
}
