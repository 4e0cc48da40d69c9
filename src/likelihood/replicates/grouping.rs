//! Finds whether the columns of x are repeats of a few quantities, and which belong to one repeat.

use crate::base::math::regression::{LeastSquares, chi_squared_score};
use crate::base::math::stats;
use crate::likelihood::sizes::SHORT;
use crate::likelihood::training_set::TrainingSet;

const MOST_ROWS: usize = 1000;
/// The normal score past which two columns differ.
const SIGNIFICANT: f64 = 4.5;
/// With more repeats than this, the columns are taken to be in order.
const MOST_MATCHED: usize = 16;

/// Each replicate's columns, if all of `columns` fall into two or more replicates.
pub fn find(data: &TrainingSet, columns: &[usize]) -> Option<Vec<Vec<usize>>> {
    let data = data.independent().sample(MOST_ROWS);
    let (linear, curved) = (LeastSquares::new(&data.context), LeastSquares::polynomial(&data.context));
    let mut classes: Vec<Vec<usize>> = Vec::new();
    for &column in columns {
        let values = data.x.column(column);
        let differences = classes.iter().map(|class| difference(&data.x.column(class[0]), &values, &curved));
        match differences
            .enumerate()
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .filter(|(_, score)| *score < SIGNIFICANT)
        {
            Some((class, _)) => classes[class].push(column),
            None if classes.len() < (SHORT - 1).min(columns.len() / 2) => classes.push(vec![column]),
            None => return None,
        }
    }
    let count = classes.first()?.len();
    if count < 2 || classes.iter().any(|class| class.len() != count) {
        return None;
    }
    for class in 1..if count <= MOST_MATCHED { classes.len() } else { 0 } {
        classes[class] = matched(&data, &classes[..class], &classes[class], &linear);
    }
    Some((0..count).map(|replicate| classes.iter().map(|class| class[replicate]).collect()).collect())
}

fn sign(value: f64) -> f64 {
    if value == 0.0 { 0.0 } else { value.signum() }
}

/// Each is the square of a standard normal if the signs have mean zero whatever θ is.
fn squares(signs: &[f64], design: &LeastSquares) -> Vec<f64> {
    let variance = (stats::dot(signs, signs) / signs.len() as f64).max(1e-12);
    let of_mean = stats::mean(signs).powi(2) * signs.len() as f64;
    let along = design.basis().iter().map(|direction| stats::dot(direction, signs).powi(2));
    along.chain([of_mean]).map(|square| square / variance).collect()
}

/// A normal score against a and b being exchangeable: which is the larger, and which the further out, is then a toss.
fn difference(a: &[f64], b: &[f64], design: &LeastSquares) -> f64 {
    let ranks = stats::ranks(&[a, b].concat());
    let (a, b) = ranks.split_at(a.len());
    let off_centre = design.residuals(&a.iter().zip(b).map(|(a, b)| a + b).collect::<Vec<_>>());
    let larger: Vec<f64> = stats::difference(a, b).into_iter().map(sign).collect();
    let further: Vec<f64> = larger.iter().zip(off_centre).map(|(larger, off)| larger * sign(off)).collect();
    let squares = [squares(&larger, design), squares(&further, design)].concat();
    chi_squared_score(&squares).max(stats::range(&squares).1.sqrt() - 0.7)
}

/// The columns of `class`, each in the place of the replicate with whose earlier values it varies most.
fn matched(data: &TrainingSet, earlier: &[Vec<usize>], class: &[usize], design: &LeastSquares) -> Vec<usize> {
    let sides = |class: &[usize]| -> Vec<Vec<f64>> {
        let own = data.x.select_columns(class);
        let ranks: Vec<Vec<f64>> = own.rows().map(stats::ranks).collect();
        let middle = 0.5 * (class.len() + 1) as f64;
        (0..class.len()).map(|member| ranks.iter().map(|row| row[member] - middle).collect()).collect()
    };
    let (own, others): (_, Vec<_>) = (sides(class), earlier.iter().map(|class| sides(class)).collect());
    let strength = |replicate: usize, member: usize| -> f64 {
        let products = |other: &Vec<Vec<f64>>| {
            own[member].iter().zip(&other[replicate]).map(|(a, b)| a * b).collect::<Vec<_>>()
        };
        others.iter().flat_map(|other| squares(&products(other), design)).sum()
    };
    let strengths: Vec<Vec<f64>> = (0..class.len())
        .map(|replicate| (0..class.len()).map(|member| strength(replicate, member)).collect())
        .collect();
    let mut pairs: Vec<(usize, usize)> = (0..class.len())
        .flat_map(|replicate| (0..class.len()).map(move |member| (replicate, member)))
        .collect();
    // The order in which they were written wins a close call.
    let merit = |&(replicate, member): &(usize, usize)| {
        strengths[replicate][member] + if replicate == member { SIGNIFICANT.powi(2) } else { 0.0 }
    };
    pairs.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
    let mut chosen = vec![None; class.len()];
    for (replicate, member) in pairs {
        if chosen[replicate].is_none() && !chosen.contains(&Some(class[member])) {
            chosen[replicate] = Some(class[member]);
        }
    }
    chosen.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::math::matrix::Matrix;
    use crate::base::seed::{Rng, Seed};
    use crate::testing::{normal, normals};

    fn grouped(simulate: fn(&[f64], &mut Rng) -> Vec<f64>) -> Option<Vec<Vec<usize>>> {
        let (context, mut rng) = (normals(600, 2, 1), Seed::new(2).rng());
        let rows: Vec<Vec<f64>> = context.rows().map(|theta| simulate(theta, &mut rng)).collect();
        let columns = Vec::from_iter(0..rows[0].len());
        find(
            &TrainingSet { context, x: Matrix::from_rows(columns.len(), rows), origins: (0..600).collect() },
            &columns,
        )
    }

    #[test]
    fn pairs_are_found_in_any_order() {
        let shuffled = |theta: &[f64], rng: &mut Rng| {
            let [a, b, c] = [(); 3].map(|()| normal(rng));
            let mut partner = |first: f64| theta[1] + theta[0].tanh() * first + 0.5 * normal(rng);
            vec![a, partner(c), b, partner(a), partner(b), c]
        };
        assert_eq!(grouped(shuffled), Some(vec![vec![0, 3], vec![2, 4], vec![5, 1]]));
    }

    #[test]
    fn values_that_differ_in_their_parameter_or_their_spread_are_no_replicates() {
        assert_eq!(
            grouped(|theta, rng| vec![theta[0] + normal(rng), theta[0] + normal(rng)]),
            Some(vec![vec![0], vec![1]])
        );
        assert_eq!(grouped(|theta, rng| vec![theta[0] + normal(rng), theta[1] + normal(rng)]), None);
        assert_eq!(grouped(|theta, rng| vec![theta[0] + normal(rng), theta[0] + 2.0 * normal(rng)]), None);
    }
}
