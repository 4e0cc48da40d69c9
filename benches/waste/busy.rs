//! How busy the workers are, from the first start of a run to the last end.

use std::ops::Range;
use std::time::Instant;

use crate::Fallible;
use crate::exact::{Bounds, Exact};
use crate::plume::{SD, Site};

struct Case {
    budget: usize,
    wells: usize,
    sleep: [f64; 2],
    noise: f64,
    workers: usize,
}

const UNEVEN: Case = Case { budget: 250, wells: 30, sleep: [0.25, 5.0], noise: 0.0, workers: 16 };
const CASES: [Case; 3] = [
    UNEVEN,
    Case { workers: 64, ..UNEVEN },
    Case { budget: 2000, wells: 8, sleep: [0.2, 0.2], noise: SD, workers: 16 },
];

pub fn measure(seeds: Range<u64>) -> Fallible<()> {
    println!(
        "| runs | workers | seed | form | busy | simulating, s | whole command, s | `check` said, s | distance | verdict |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|");
    for Case { budget, wells, sleep, noise, workers } in CASES {
        for seed in seeds.clone() {
            let site = Site::new(seed)?;
            let run = site.run(&site.write(wells, sleep, noise)?, &[], budget, "out")?.workers(workers);
            let predicted = run.check()?.elapsed.as_secs_f64();
            site.take_log()?;
            let began = Instant::now();
            let inference = run.execute()?;
            let (elapsed, log) = (began.elapsed().as_secs_f64(), site.take_log()?);
            let span = log.iter().map(|call| call.ended).fold(f64::MIN, f64::max)
                - log.iter().map(|call| call.began).fold(f64::MAX, f64::min);
            let busy = log.iter().map(|call| call.ended - call.began).sum::<f64>() / (span * workers as f64);
            let (summary, distance) = (
                inference.summary(),
                Exact::new(Bounds::USUAL, &site.observed[..wells])?.distance(&inference),
            );
            println!(
                "| {budget} | {workers} | {seed} | {} | {:.0}% | {span:.1} | {elapsed:.1} | {predicted:.1} | {distance:.3} | {:?} |",
                summary.likelihood,
                100.0 * busy,
                summary.verdict()
            );
        }
    }
    Ok(())
}
