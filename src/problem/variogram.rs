//! Pairs of a map's sites, in classes by how far apart they are.

use super::field::{Sites, site_beside, squared_distance};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::stratified;

const GRID_LAGS: [isize; 5] = [1, 2, 4, 8, 16];
/// The distance at which each class of places ends, in their spacings.
const PLACE_LAGS: [f64; 6] = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0];
const MOST_PAIRS: usize = 8000;
const FEWEST_PAIRS: usize = 20;
/// The places whose distances to all others are looked at make about this many pairs.
const MOST_DISTANCES: usize = 4_000_000;

pub struct LagClass {
    /// The mean, in cells or in spacings of the places.
    pub distance: f64,
    pairs: Vec<[usize; 2]>,
}

impl LagClass {
    /// The nearest come first. A grid has a class for each axis and diagonal.
    pub fn all_of(sites: &Sites) -> Vec<Self> {
        let points = sites.points();
        let classes = match sites {
            Sites::Grid(shape) => of_grid(shape, &points),
            Sites::Line(_) | Sites::Places(_) => of_places(&points),
        };
        let class = |pairs: Vec<[usize; 2]>| {
            let pairs: Vec<[usize; 2]> = stratified(pairs.len(), MOST_PAIRS).map(|at| pairs[at]).collect();
            let distances =
                pairs.iter().map(|[a, b]| squared_distance(points.row(*a), points.row(*b)).sqrt());
            Self { distance: stats::mean(&Vec::from_iter(distances)), pairs }
        };
        let mut all: Vec<Self> =
            classes.into_iter().filter(|pairs| pairs.len() >= FEWEST_PAIRS).map(class).collect();
        all.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        all
    }

    /// The mean of `measure` over the differences of those pairs that have both values.
    pub fn mean(&self, values: &[f64], measure: impl Fn(f64) -> f64) -> f64 {
        let differences = self.pairs.iter().map(|[a, b]| values[*a] - values[*b]).filter(|gap| !gap.is_nan());
        let (sum, count) =
            differences.fold((0.0, 0.0), |(sum, count), gap| (sum + measure(gap), count + 1.0));
        sum / count
    }
}

fn of_grid(shape: &[usize], points: &Matrix) -> Vec<Vec<[usize; 2]>> {
    let (axes, mut offsets) = (shape.len(), Vec::new());
    for (axis, lag) in (0..axes).flat_map(|axis| GRID_LAGS.map(|lag| (axis, lag))) {
        let along = (0..axes).map(|own| if own == axis { lag } else { 0 });
        offsets.extend((2 * lag as usize <= shape[axis]).then(|| Vec::from_iter(along)));
    }
    offsets.extend([-1, 1].map(|side| [&vec![0; axes - 2][..], &[1, side]].concat()));
    let pairs = |offset: &Vec<isize>| {
        let pair = |site: usize| Some([site, site_beside(shape, points.row(site), offset)?]);
        stratified(points.height(), 2 * MOST_PAIRS).filter_map(pair).collect()
    };
    offsets.iter().map(pairs).collect()
}

fn of_places(points: &Matrix) -> Vec<Vec<[usize; 2]>> {
    let (count, mut classes) = (points.height(), vec![Vec::new(); PLACE_LAGS.len()]);
    for (a, b) in stratified(count, MOST_DISTANCES / count).flat_map(|a| (0..a).map(move |b| (a, b))) {
        let distance = squared_distance(points.row(a), points.row(b)).sqrt();
        if let Some(pairs) = classes.get_mut(PLACE_LAGS.partition_point(|end| *end < distance)) {
            pairs.push([a, b]);
        }
    }
    classes
}
