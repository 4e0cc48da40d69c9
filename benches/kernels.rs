//! GFLOP/s of the fused kernels on one core, beside candle op by op and the core's multiply-add peak.

use std::time::{Duration, Instant};

/// The best of several short spells is the one that was least disturbed.
const SPELLS: usize = 20;
const SPELL: Duration = Duration::from_millis(20);

fn calls_a_second(call: &mut dyn FnMut()) -> f64 {
    let spell = |_| {
        let (started, mut calls) = (Instant::now(), 0.0);
        while started.elapsed() < SPELL {
            (0..8).for_each(|_| call());
            calls += 8.0;
        }
        calls / started.elapsed().as_secs_f64()
    };
    (0..SPELLS).map(spell).fold(0.0, f64::max)
}

fn main() -> candle_core::Result<()> {
    for inputs in [4, 12, 20] {
        println!("\n{inputs} inputs{:>22} {:>8}", "GFLOP/s", "of peak");
        let mut peak = f64::NAN;
        for mut workload in simfer::workloads(inputs)? {
            let rate = calls_a_second(&mut workload.call) * workload.operations as f64 / 1e9;
            if workload.task == "peak" {
                peak = rate;
            }
            println!("{:9} {:12} {rate:8.1} {:7.0}%", workload.path, workload.task, 100.0 * rate / peak);
        }
    }
    Ok(())
}
