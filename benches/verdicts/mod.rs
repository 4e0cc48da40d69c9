//! The distance of a sample from an exact one, and whether the verdicts go with it.

const CELLS: usize = 12;
/// Each is the top of a row of the table. Under the first a posterior is right, and over the last it is wrong.
const DISTANCES: [f64; 2] = [0.08, 0.20];

/// Of one parameter, on cells of equal exact mass.
pub fn total_variation(draws: &[f64], exact: &[f64]) -> f64 {
    let mut sorted = exact.to_vec();
    sorted.sort_by(f64::total_cmp);
    let edges: Vec<f64> = (1..CELLS).map(|cell| sorted[cell * sorted.len() / CELLS]).collect();
    let mut masses = [0.0; CELLS];
    for draw in draws {
        masses[edges.partition_point(|edge| edge <= draw)] += 1.0 / draws.len() as f64;
    }
    0.5 * masses.iter().map(|mass| (mass - 1.0 / CELLS as f64).abs()).sum::<f64>()
}

#[derive(Clone, Copy)]
pub struct Judgement {
    pub distance: f64,
    pub has_failed: bool,
    pub has_lost_information: bool,
}

pub fn print_table(runs: &[Judgement]) {
    println!("\n| distance | runs | `failed` | else `information_lost` |\n|---|---|---|---|");
    let [right, wrong] = DISTANCES;
    let labels =
        [format!("under {right:.2}"), format!("{right:.2} to {wrong:.2}"), format!("over {wrong:.2}")];
    for (row, label) in labels.iter().enumerate() {
        let own = || runs.iter().filter(|run| DISTANCES.partition_point(|top| *top < run.distance) == row);
        let failed = own().filter(|run| run.has_failed).count();
        let lost = own().filter(|run| !run.has_failed && run.has_lost_information).count();
        println!("| {label} | {} | {failed} | {lost} |", own().count());
    }
}
