//! The order in which a map's sites are modelled, and the nearest of those that come before each.

use std::collections::BTreeSet;

use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::scatter;
use crate::problem::{site_beside, squared_distance};

/// On a grid, sites are sought among about this many earlier cells.
const SEARCHED_CELLS: f64 = 600.0;

/// The steps to the cells that come before one in a grid of this shape, the shortest first.
pub fn earlier_offsets(shape: &[usize]) -> Vec<Vec<isize>> {
    let reach = (0.5 * (2.0 * SEARCHED_CELLS).powf((shape.len() as f64).recip())) as isize;
    let mut offsets = vec![Vec::new()];
    for length in shape {
        let most = reach.min(*length as isize - 1);
        let longer =
            |offset: &Vec<isize>| Vec::from_iter((-most..=most).map(|step| [&offset[..], &[step]].concat()));
        offsets = offsets.iter().flat_map(longer).collect();
    }
    offsets.truncate(offsets.len() / 2);
    offsets.sort_by_key(|offset| offset.iter().map(|step| step * step).sum::<isize>());
    offsets
}

/// Up to `count` of the cells at these offsets from `point` that are present.
pub fn nearest_cells(
    shape: &[usize],
    point: &[f64],
    offsets: &[Vec<isize>],
    is_absent: &[bool],
    count: usize,
) -> Vec<usize> {
    let cells = offsets.iter().filter_map(|offset| site_beside(shape, point, offset));
    cells.filter(|cell| !is_absent[*cell]).take(count).collect()
}

/// In a scattered order the first places span the map, and the later ones have neighbours on all sides (Guinness 2018).
/// Those that are `last` follow the rest.
pub fn scattered_order(last: &[bool]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..last.len()).collect();
    order.sort_by_key(|site| (last[*site], scatter(*site, u32::MAX as usize)));
    order
}

/// For each row of `points`, up to `count` of the earlier ones that are present, the nearest first.
pub fn nearest_points(points: &Matrix, is_absent: &[bool], count: usize) -> Vec<Vec<usize>> {
    let spread = |axis: &usize| stats::sd(&points.column(*axis));
    let axis = (0..points.width()).max_by(|a, b| spread(a).total_cmp(&spread(b))).unwrap_or(0);
    let mut along: Vec<usize> = (0..points.height()).collect();
    along.sort_by(|a, b| points.row(*a)[axis].total_cmp(&points.row(*b)[axis]));
    let mut ranks = vec![0; along.len()];
    along.iter().enumerate().for_each(|(rank, row)| ranks[*row] = rank);

    let (mut earlier, mut all) = (BTreeSet::new(), Vec::new());
    for (row, point) in points.rows().enumerate() {
        let mut found: Vec<(f64, usize)> = Vec::new();
        // Says whether any further along the axis could be nearer than those that are found.
        let mut consider = |rank: &usize| {
            let other = points.row(along[*rank]);
            let candidate = (squared_distance(point, other), along[*rank]);
            found.insert(found.partition_point(|known| *known < candidate), candidate);
            found.truncate(count);
            found.len() < count || (point[axis] - other[axis]).powi(2) <= found[count - 1].0
        };
        earlier.range(ranks[row]..).all(&mut consider);
        earlier.range(..ranks[row]).rev().all(&mut consider);
        all.push(found.into_iter().map(|(_, other)| other).collect());
        earlier.extend((!is_absent[row]).then_some(ranks[row]));
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::normals;

    #[test]
    fn the_nearest_earlier_points_are_those_of_a_full_search() {
        let (points, is_absent) = (normals(200, 3, 1), Vec::from_iter((0..200).map(|row| row % 7 == 0)));
        for (row, found) in nearest_points(&points, &is_absent, 6).into_iter().enumerate() {
            let mut all: Vec<usize> = (0..row).filter(|other| !is_absent[*other]).collect();
            let distance = |other: &usize| squared_distance(points.row(row), points.row(*other));
            all.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
            assert_eq!(found, all[..row.min(6).min(all.len())]);
        }
    }

    #[test]
    fn a_cell_follows_all_of_its_offsets() {
        assert_eq!(earlier_offsets(&[9, 9])[..4], [[-1, 0], [0, -1], [-1, -1], [-1, 1]]);
        assert!(earlier_offsets(&[3, 9, 9]).iter().all(|offset| offset[..] < [0, 0, 0][..]));
    }
}
