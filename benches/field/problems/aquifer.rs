//! Steady Darcy flow, -∇·(k ∇p) = recharge, in a unit square with p = 0 on its edge.
//!
//! log k is a Gaussian field with a Matérn spectrum, in its Karhunen-Loève modes, or is constant within zones.

use std::f64::consts::PI;

use nalgebra::{DMatrix, DVector};

use super::banded::Factored;

/// Cells along an edge.
const SIDE: usize = 20;
pub const CELLS: usize = SIDE * SIDE;
const BAND: usize = SIDE + 1;
/// Gives a peak pressure of about 1 where k = 1.
const RECHARGE: f64 = 13.6;
const INVERSE_LENGTH: f64 = 5.0;
/// Of log k, over the square.
const FIELD_SD: f64 = 0.8;
pub const ZONES: usize = 6;
/// Of a measured head.
pub const NOISE_SD: f64 = 0.02;

pub struct Aquifer {
    /// log k in each cell, for each parameter.
    basis: DMatrix<f64>,
    faces: Vec<Face>,
    pub wells: Vec<usize>,
}

enum Face {
    Between { cell: usize, next: usize },
    Edge { cell: usize },
}

pub struct Flow {
    /// Of each face.
    transmissibilities: Vec<f64>,
    system: Factored<BAND>,
    pub pressure: Vec<f64>,
}

impl Aquifer {
    /// Its parameters are the field's leading modes.
    pub fn heterogeneous(modes: usize, wells: Vec<usize>) -> Self {
        Self { basis: basis(modes), faces: faces(), wells }
    }

    /// Its parameters are log k in each of two rows of three zones.
    pub fn zoned(wells: Vec<usize>) -> Self {
        let zone = |cell: usize| cell % SIDE * 3 / SIDE + 3 * (cell / SIDE * 2 / SIDE);
        Self {
            basis: DMatrix::from_fn(CELLS, ZONES, |cell, own| f64::from(zone(cell) == own)),
            faces: faces(),
            wells,
        }
    }

    pub fn places(&self) -> Vec<[f64; 2]> {
        let place = |well: &usize| [well % SIDE, well / SIDE].map(|count| (count as f64 + 0.5) / SIDE as f64);
        self.wells.iter().map(place).collect()
    }

    pub fn heads(&self, modes: &[f64]) -> Vec<f64> {
        let flow = self.solve(modes);
        self.wells.iter().map(|&well| flow.pressure[well]).collect()
    }

    /// By finite volumes, with the geometric mean of k on each face.
    pub fn solve(&self, modes: &[f64]) -> Flow {
        let root_k = (&self.basis * DVector::from_column_slice(modes)).map(|log_k| (0.5 * log_k).exp());
        let mut rows = vec![[0.0; BAND]; CELLS];
        let assemble = |face: &Face| match *face {
            Face::Between { cell, next } => {
                let transmissibility = root_k[cell] * root_k[next];
                rows[cell][0] += transmissibility;
                rows[next][0] += transmissibility;
                rows[cell][next - cell] = -transmissibility;
                transmissibility
            }
            Face::Edge { cell } => {
                // The edge is half a cell away.
                let transmissibility = 2.0 * root_k[cell].powi(2);
                rows[cell][0] += transmissibility;
                transmissibility
            }
        };
        let transmissibilities = self.faces.iter().map(assemble).collect();
        let system = Factored::new(rows);
        let pressure = system.solve(vec![RECHARGE / CELLS as f64; CELLS]);
        Flow { transmissibilities, system, pressure }
    }

    /// The gradient in the modes of a weighted sum of the heads, by the adjoint method.
    pub fn gradient(&self, flow: &Flow, weights: &[f64]) -> DVector<f64> {
        let mut sources = vec![0.0; CELLS];
        self.wells.iter().zip(weights).for_each(|(&well, &weight)| sources[well] = weight);
        let (adjoint, pressure) = (flow.system.solve(sources), &flow.pressure);
        let mut by_cell = DVector::zeros(CELLS);
        for (face, transmissibility) in self.faces.iter().zip(&flow.transmissibilities) {
            match *face {
                Face::Between { cell, next } => {
                    let half = 0.5
                        * transmissibility
                        * (pressure[cell] - pressure[next])
                        * (adjoint[cell] - adjoint[next]);
                    by_cell[cell] -= half;
                    by_cell[next] -= half;
                }
                Face::Edge { cell } => by_cell[cell] -= transmissibility * pressure[cell] * adjoint[cell],
            }
        }
        self.basis.tr_mul(&by_cell)
    }
}

fn faces() -> Vec<Face> {
    let mut faces = Vec::new();
    for cell in 0..CELLS {
        for stride in [1, SIDE] {
            let position = cell / stride % SIDE;
            if position == 0 {
                faces.push(Face::Edge { cell });
            }
            faces.push(if position + 1 < SIDE {
                Face::Between { cell, next: cell + stride }
            } else {
                Face::Edge { cell }
            });
        }
    }
    faces
}

/// The cosines of longest wavelength, each times its sd.
fn basis(modes: usize) -> DMatrix<f64> {
    // Modes are numbered as cells are, by their half waves along each axis.
    let axes = |index: usize| [index % SIDE, index / SIDE].map(|count| count as f64);
    let squared_wavenumber =
        |mode: usize| axes(mode).iter().map(|half_waves| (PI * half_waves).powi(2)).sum::<f64>();
    let mut order: Vec<usize> = (0..CELLS).collect();
    order.sort_by(|&a, &b| squared_wavenumber(a).total_cmp(&squared_wavenumber(b)));
    let column = |&mode: &usize| {
        let cosine =
            |cell: usize, axis: usize| (PI * axes(mode)[axis] * (axes(cell)[axis] + 0.5) / SIDE as f64).cos();
        DVector::from_fn(CELLS, |cell, _| cosine(cell, 0) * cosine(cell, 1)).normalize()
            / (squared_wavenumber(mode) + INVERSE_LENGTH.powi(2))
    };
    let basis = DMatrix::from_columns(&order[..modes].iter().map(column).collect::<Vec<_>>());
    basis.normalize() * (FIELD_SD * (CELLS as f64).sqrt())
}
