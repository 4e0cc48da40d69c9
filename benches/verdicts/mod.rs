//! The distance of a sample from an exact one, and whether the verdicts go with it.

const CELLS: usize = 12;
/// Each is the top of a row of the table. Up to the first a posterior is right, and over the second it is wrong.
const DISTANCES: [f64; 3] = [0.10, 0.20, 0.45];
/// A mode is lost if a stretch with this share of the exact draws has under this part of its due.
const LEAST_MODE: f64 = 0.05;
const LOST: f64 = 0.05;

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

/// Whether one parameter's draws miss a part of the exact ones that lies far from them all.
pub fn loses_mode(draws: &[f64], exact: &[f64]) -> bool {
    let [draws, exact] = [draws, exact].map(|values| {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        sorted
    });
    let below = |value: f64| draws.partition_point(|draw| *draw < value) as f64 / draws.len() as f64;
    let is_lost = |stretch: &[f64]| {
        let (low, high) = (stretch[0], stretch[stretch.len() - 1]);
        below(2.0 * high - low) - below(2.0 * low - high) < LOST * LEAST_MODE
    };
    exact.windows((LEAST_MODE * exact.len() as f64) as usize).any(is_lost)
}

#[derive(Clone, Copy)]
pub struct Judgement {
    pub distance: f64,
    pub has_lost_mode: bool,
    pub has_failed: bool,
    pub has_lost_information: bool,
}

impl Judgement {
    fn row(&self) -> usize {
        match DISTANCES.partition_point(|top| *top < self.distance) {
            0 | 1 if self.has_lost_mode => DISTANCES.len() + 1,
            row => row,
        }
    }
}

pub fn print_table(runs: &[Judgement]) {
    println!("\n| distance | runs | `failed` | else `information_lost` |\n|---|---|---|---|");
    let [right, wrong, far] = DISTANCES;
    let labels = [
        format!("up to {right:.2}"),
        format!("{right:.2} to {wrong:.2}"),
        format!("{wrong:.2} to {far:.2}"),
        format!("over {far:.2}"),
        format!("up to {wrong:.2}, with a mode lost"),
    ];
    for (row, label) in labels.iter().enumerate() {
        let own = || runs.iter().filter(|run| run.row() == row);
        let failed = own().filter(|run| run.has_failed).count();
        let lost = own().filter(|run| !run.has_failed && run.has_lost_information).count();
        println!("| {label} | {} | {failed} | {lost} |", own().count());
    }
}
