//! Steady Darcy flow, -∇·(k ∇p) = recharge, in a unit square with p = 0 on its edge.
//!
//! log k is a Gaussian field with a Matérn spectrum, and the parameters are its leading Karhunen-Loève modes.

use std::f64::consts::PI;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;

use super::banded::Factored;
use crate::case::{Case, Reference, Simulator};
use crate::exact::{LeastSquares, Linearised};
use crate::prior::{self, Prior};
use crate::{Rng, noise};

/// Cells along an edge.
const SIDE: usize = 20;
const CELLS: usize = SIDE * SIDE;
const BAND: usize = SIDE + 1;
/// Gives a peak pressure of about 1 where k = 1.
const RECHARGE: f64 = 13.6;
const INVERSE_LENGTH: f64 = 5.0;
/// Of log k, over the square.
const FIELD_SD: f64 = 0.8;
const NOISE_SD: f64 = 0.02;

pub struct Size {
    pub modes: usize,
    pub wells: usize,
}

pub fn case(Size { modes, wells }: Size, rng: &mut Rng) -> Case {
    let prior = Prior::Normal { mean: 0.0, sd: 1.0 };
    let parameters: Vec<_> = (1..=modes).map(|mode| prior.named(format!("mode{mode}"))).collect();
    let truth = prior::sample(&parameters, rng);
    let wells = rand::seq::index::sample(&mut Rng::seed_from_u64(0), CELLS, wells).into_vec();
    let aquifer = Arc::new(Aquifer { basis: basis(modes), faces: faces(), wells });
    let observed: Vec<f64> =
        aquifer.heads(&truth).iter().map(|head| head + NOISE_SD * prior::normal(rng)).collect();
    let survey = Arc::new(Survey { aquifer: aquifer.clone(), observed });
    Case {
        parameters,
        sections: format!(
            "outputs:\n  head: {{noise: {{normal: {{sd: {NOISE_SD}}}}}}}\nobserved:\n  head: {:?}",
            survey.observed
        ),
        files: Vec::new(),
        simulator: Simulator::deterministic(move |theta| aquifer.heads(theta)),
        reference: Reference::Hmc(survey.clone()),
        log_likelihood: Box::new(move |theta| {
            let heads = survey.aquifer.heads(theta);
            noise::independent(&survey.observed, &heads, |head, mean| noise::normal(head, mean, NOISE_SD))
        }),
        truth: Some(truth),
    }
}

struct Aquifer {
    /// log k in each cell, for each mode.
    basis: DMatrix<f64>,
    faces: Vec<Face>,
    wells: Vec<usize>,
}

enum Face {
    Between { cell: usize, next: usize },
    Edge { cell: usize },
}

struct Flow {
    /// Of each face.
    transmissibilities: Vec<f64>,
    system: Factored<BAND>,
    pressure: Vec<f64>,
}

impl Aquifer {
    fn heads(&self, modes: &[f64]) -> Vec<f64> {
        let flow = self.solve(modes);
        self.wells.iter().map(|&well| flow.pressure[well]).collect()
    }

    /// By finite volumes, with the geometric mean of k on each face.
    fn solve(&self, modes: &[f64]) -> Flow {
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
    fn gradient(&self, flow: &Flow, weights: &[f64]) -> DVector<f64> {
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

struct Survey {
    aquifer: Arc<Aquifer>,
    observed: Vec<f64>,
}

impl LeastSquares for Survey {
    fn linearise(&self, z: &DVector<f64>) -> Linearised<'_> {
        let flow = self.aquifer.solve(z.as_slice());
        let wells = self.observed.iter().zip(&self.aquifer.wells);
        let residuals: Vec<f64> =
            wells.map(|(head, &well)| (head - flow.pressure[well]) / NOISE_SD).collect();
        Linearised {
            residuals: residuals.into(),
            adjoint: Box::new(move |weights| self.aquifer.gradient(&flow, weights.as_slice()) / NOISE_SD),
        }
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
