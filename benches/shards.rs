//! How long a run takes to merge the shards of a large job array, and in how much memory.

mod memory;

use std::time::Instant;

use simfer::Shards;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("{:>7} {:>9} {:>8} {:>8}  peak memory so far", "shards", "results", "outputs", "seconds");
    // The memory should not grow with the size of the results.
    for outputs in [8, 100] {
        let (folder, tasks) = (tempfile::tempdir()?, 1000);
        let shards = Shards::write(&folder.path().join("slurm"), tasks, 1_000_000, outputs)?;
        let started = Instant::now();
        let results = shards.merge(&folder.path().join("journal"))?;
        println!(
            "{tasks:7} {results:9} {outputs:8} {:8.1}  {}",
            started.elapsed().as_secs_f64(),
            memory::peak()
        );
    }
    Ok(())
}
