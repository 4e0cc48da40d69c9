//! Turns Ctrl-C and its kin into a request to stop.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use simfer::Stop;
use tokio::signal::unix::{SignalKind, signal};

const PATIENCE: Duration = Duration::from_millis(1200);

pub struct Signals {
    stop: Stop,
    received: Arc<OnceLock<i32>>,
}

impl Signals {
    /// If no handler can be installed, a signal kills the process, which a run survives too.
    ///
    /// `if_late` is given the exit code, if the process is still there a while after a signal.
    pub fn listen(if_late: impl Fn(u8) + Clone + Send + 'static) -> Self {
        let signals = Self { stop: Stop::new(), received: Arc::default() };
        let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() else {
            return signals;
        };
        let _inside = runtime.enter();
        // A handler turns a file that is too large from a death into an error.
        signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw())).ok();
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let (Ok(mut arrivals), stop, received) = (signal(kind), signals.stop(), signals.received.clone())
            else {
                continue;
            };
            let if_late = if_late.clone();
            runtime.spawn(async move {
                arrivals.recv().await;
                let number = *received.get_or_init(|| kind.as_raw_value());
                stop.request();
                tokio::time::sleep(PATIENCE).await;
                if_late(128 + number as u8);
            });
        }
        std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
        signals
    }

    pub fn stop(&self) -> Stop {
        self.stop.clone()
    }

    /// 128 plus the signal's number, as a shell reports it.
    pub fn exit_code(&self) -> u8 {
        128 + self.received.get().map_or(0, |number| *number as u8)
    }
}
