//! Tables whose rows are worked out on all threads.

use rayon::prelude::*;

use crate::base::math::matrix::Matrix;

/// A table of each of these widths. `of_row` gives a list for each, and has a `state` that some rows share.
///
/// The lists are copied at once into memory that is there already. If they lived on between the large factors that each row
/// makes, the allocator could use none of those again.
pub fn tables<S>(
    height: usize,
    widths: &[usize],
    state: impl Fn() -> S + Send + Sync,
    of_row: impl Fn(&mut S, usize) -> Vec<Vec<f64>> + Send + Sync,
) -> Vec<Matrix> {
    let mut tables: Vec<Matrix> = widths.iter().map(|width| Matrix::filled(height, *width, 0.0)).collect();
    let mut rows: Vec<Vec<(usize, &mut [f64])>> = (0..height).map(|_| Vec::new()).collect();
    for (position, table) in tables.iter_mut().enumerate().filter(|(_, table)| table.width() > 0) {
        rows.iter_mut().zip(table.rows_mut()).for_each(|(row, values)| row.push((position, values)));
    }
    rows.par_iter_mut().enumerate().for_each_init(state, |state, (row, places)| {
        let lists = of_row(state, row);
        places.iter_mut().for_each(|(position, values)| values.copy_from_slice(&lists[*position]));
    });
    tables
}
