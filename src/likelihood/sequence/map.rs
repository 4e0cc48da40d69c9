//! The neighbourhoods of a grid or of scattered places. Stored weights mean what they did only while this stays as it is.

use indexmap::IndexSet;
use rayon::prelude::*;

use super::kriging::{Kriging, PARENTS, REFERENCES, REFERENCES_OF_GRIDS};
use super::nearest;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::problem::{Sites, site_beside};

/// The neighbours that the networks read one by one: those within three cells on a grid, and the nearest places.
const STENCIL: usize = 18;
const NAMED_PLACES: usize = 4;
/// Stands for a neighbour that a site does not have.
const NONE: u32 = u32::MAX;

/// What becomes of the sites that the data lack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AbsentSites {
    LeftOut,
    /// They are modelled after the others, and so can be drawn given them all.
    Last,
}

/// A site is known here by its position in the order in which they are modelled.
pub struct SiteMap {
    pub sites: Sites,
    pub absent: Vec<usize>,
    /// The site at each position.
    pub order: Vec<usize>,
    pub points: Matrix,
    /// For each position, the nearest earlier ones that are present.
    parents: Vec<[u32; PARENTS]>,
    /// For each in turn, the neighbours that are read one by one.
    named: Vec<u32>,
    /// One for each arrangement of parents, and that of each position.
    krigings: Vec<Kriging>,
    arrangements: Vec<usize>,
}

fn padded<const N: usize>(positions: &[usize]) -> [u32; N] {
    std::array::from_fn(|at| positions.get(at).map_or(NONE, |position| *position as u32))
}

fn some(position: &u32) -> Option<usize> {
    (*position != NONE).then_some(*position as usize)
}

impl SiteMap {
    /// A grid is modelled row by row, unless its gaps come last.
    pub fn new(sites: Sites, absent: Vec<usize>, treatment: AbsentSites) -> Self {
        let (mut is_absent, all) = (vec![false; sites.count()], sites.points());
        absent.iter().for_each(|site| is_absent[*site] = true);
        let (order, points, parents, named, references) = match &sites {
            Sites::Grid(shape) if treatment == AbsentSites::LeftOut => {
                let offsets = nearest::earlier_offsets(shape);
                let parents = |point| nearest::nearest_cells(shape, point, &offsets, &is_absent, PARENTS);
                let stencil =
                    |point| offsets.iter().take(STENCIL).map(move |offset| site_beside(shape, point, offset));
                let named =
                    all.rows().flat_map(stencil).map(|cell| cell.map_or(NONE, |cell| cell as u32)).collect();
                let parents: Vec<Vec<usize>> = all.rows().map(parents).collect();
                (Vec::from_iter(0..all.height()), all.clone(), parents, named, REFERENCES_OF_GRIDS)
            }
            _ => {
                let order = nearest::scattered_order(&is_absent);
                let is_left_out = |site: &usize| is_absent[*site] && treatment == AbsentSites::LeftOut;
                let points = all.select(order.iter().copied());
                let parents =
                    nearest::nearest_points(&points, &Vec::from_iter(order.iter().map(is_left_out)), PARENTS);
                let named = parents.iter().flat_map(|own| padded::<NAMED_PLACES>(own)).collect();
                (order, points, parents, named, REFERENCES.len())
            }
        };
        let mut distinct = IndexSet::new();
        let arrangement = |(point, own): (&[f64], &Vec<usize>)| {
            distinct.insert_full(stats::bits(points.select(own.iter().copied()).less(point).values())).0
        };
        let arrangements = points.rows().zip(&parents).map(arrangement).collect();
        let kriging = |bits: Vec<u64>| {
            let offsets = Matrix::from_values(points.width(), bits.into_iter().map(f64::from_bits).collect());
            Kriging::new(&offsets, &REFERENCES[..references])
        };
        let krigings = Vec::from_iter(distinct).into_par_iter().map(kriging).collect();
        let parents = parents.iter().map(|own| padded(own)).collect();
        Self { sites, absent, order, points, parents, named, krigings, arrangements }
    }

    /// The nearest first.
    pub fn parents(&self, position: usize) -> impl Iterator<Item = usize> + Clone {
        self.parents[position].iter().map_while(some)
    }

    /// `None` for each that lies off the map.
    pub fn named(&self, position: usize) -> impl ExactSizeIterator<Item = Option<usize>> + Clone {
        let count = self.named.len() / self.order.len();
        self.named[position * count..][..count].iter().map(some)
    }

    pub fn kriging(&self, position: usize) -> &Kriging {
        &self.krigings[self.arrangements[position]]
    }
}
