//! Nonlinear regressions under normal noise of unknown size, in wide boxes: ten of NIST's, and five more of those kinds.

use std::f64::consts::TAU;
use std::path::Path;

use crate::case::{Case, Reference, Simulator};
use crate::draws::read_text;
use crate::exact::Ridge;
use crate::prior::{self, Parameter, Prior};
use crate::{Fallible, Rng, noise};

/// The value at one x.
pub type Curve = fn(&[f64], f64) -> f64;

pub const BENNETT5: Curve = |b, x| b[0] * (b[1] + x).powf(-b[2].recip());
pub const BOX_BOD: Curve = |b, x| -b[0] * (-b[1] * x).exp_m1();
pub const ECKERLE4: Curve = |b, x| b[0] / b[1] * (-0.5 * ((x - b[2]) / b[1]).powi(2)).exp();
pub const ENSO: Curve = |b, x| {
    let wave = |period: f64, cosine: f64, sine: f64| {
        cosine * (TAU * x / period).cos() + sine * (TAU * x / period).sin()
    };
    b[0] + wave(12.0, b[1], b[2]) + wave(b[3], b[4], b[5]) + wave(b[6], b[7], b[8])
};
pub const GAUSS3: Curve = |b, x| {
    b[0] * (-b[1] * x).exp()
        + b[2..8].chunks(3).map(|peak| peak[0] * (-((x - peak[1]) / peak[2]).powi(2)).exp()).sum::<f64>()
};
pub const LANCZOS: Curve = |b, x| b[..6].chunks(2).map(|decay| decay[0] * (-decay[1] * x).exp()).sum();
pub const MGH09: Curve = |b, x| b[0] * (x * x + x * b[1]) / (x * x + x * b[2] + b[3]);
pub const MGH17: Curve = |b, x| b[0] + b[1] * (-x * b[3]).exp() + b[2] * (-x * b[4]).exp();
pub const RAT43: Curve = |b, x| b[0] / (1.0 + (b[1] - b[2] * x).exp()).powf(b[3].recip());
pub const CUBICS: Curve =
    |b, x| (b[0] + x * (b[1] + x * (b[2] + x * b[3]))) / (1.0 + x * (b[4] + x * (b[5] + x * b[6])));

/// The last parameter is the noise's sd.
fn case(parameters: Vec<Parameter>, curve: Curve, xs: Vec<f64>, ys: Vec<f64>, reference: Reference) -> Case {
    let values = move |theta: &[f64]| Vec::from_iter(xs.iter().map(|x| curve(theta, *x)));
    let sd = parameters.len() - 1;
    Case {
        sections: format!(
            "outputs:\n  y: {{noise: {{normal: {{sd: {}}}}}}}\nobserved:\n  y: {ys:?}",
            parameters[sd].name
        ),
        parameters,
        files: Vec::new(),
        simulator: Simulator::deterministic(values.clone()),
        log_likelihood: Box::new(move |theta| {
            noise::independent(&ys, &values(theta), |y, mean| noise::normal(y, mean, theta[sd]))
        }),
        reference,
        truth: None,
    }
}

pub fn nist(name: &str, curve: Curve, outside: &Path) -> Fallible<Case> {
    let (folder, fault) = (outside.join("nist"), || format!("the files of {name} are not as NIST's are"));
    let priors: serde_yaml::Value = serde_yaml::from_str(&read_text(&folder.join("priors.yaml"))?)?;
    let parameter = |(name, prior): (&serde_yaml::Value, &serde_yaml::Value)| {
        let (family, ends) = prior.as_mapping()?.iter().next()?;
        let (min, max) = (ends["min"].as_f64()?, ends["max"].as_f64()?);
        Some(
            if family == "uniform" { Prior::Uniform { min, max } } else { Prior::LogUniform { min, max } }
                .named(name.as_str()?),
        )
    };
    let parameters =
        priors[name].as_mapping().and_then(|all| all.iter().map(parameter).collect()).ok_or_else(fault)?;
    let text = read_text(&folder.join(format!("{name}.dat")))?;
    // The headings are y and x.
    let words = text.rsplit_once("Data:").ok_or_else(fault)?.1.split_whitespace().skip(2);
    let numbers: Vec<f64> = words.map(str::parse).collect::<Result<_, _>>()?;
    let (ys, xs) = numbers.chunks(2).map(|row| (row[0], row[1])).unzip();
    Ok(case(parameters, curve, xs, ys, Reference::Published(folder.join(format!("{name}.csv")))))
}

pub struct Synthetic {
    curve: Curve,
    /// Each parameter's least, true and greatest value. A box of over 20-fold is log-uniform.
    boxes: &'static [[f64; 3]],
    sd: f64,
    /// The first and the last, and their number.
    xs: (f64, f64, usize),
}

/// Its values span hundreds of decades across the prior, and often overflow.
pub const THERMISTOR: Synthetic = Synthetic {
    curve: |b, x| b[0] * (b[1] / (x + b[2])).exp(),
    boxes: &[[0.004, 0.0056, 2.0], [4000.0, 6200.0, 400_000.0], [250.0, 345.0, 25_000.0]],
    sd: 2.6,
    xs: (50.0, 125.0, 16),
};
/// Most of its prior has a pole among the data.
pub const EXPANSION: Synthetic = Synthetic {
    curve: CUBICS,
    boxes: &[
        [0.05, 1.08, 10.0],
        [-1.0, -0.123, -0.05],
        [0.0027, 0.00409, 0.05],
        [-1e-5, -1.43e-6, 2e-7],
        [-0.05, -0.00576, -0.0043],
        [1e-4, 2.4e-4, 1e-3],
        [-1e-6, -1.23e-7, -4.5e-8],
    ],
    sd: 0.08,
    xs: (14.0, 850.0, 200),
};
/// Its noise is a millionth of its values.
pub const THREE_DECAYS: Synthetic = Synthetic {
    curve: LANCZOS,
    boxes: &[
        [0.09, 0.095, 1.2],
        [0.3, 1.0, 1.03],
        [0.85, 0.86, 5.6],
        [2.97, 3.0, 5.5],
        [1.54, 1.56, 6.5],
        [4.99, 5.0, 7.6],
    ],
    sd: 1e-6,
    xs: (0.0, 1.15, 24),
};
pub const QUADRATICS: Synthetic = Synthetic {
    curve: |b, x| (b[0] + x * (b[1] + x * b[2])) / (1.0 + x * (b[3] + x * b[4])),
    boxes: &[
        [1.1, 1.67, 2.2],
        [-0.165, -0.139, -0.1],
        [0.0023, 0.0026, 0.003],
        [-0.0021, -0.00172, -0.001],
        [1e-5, 2.17e-5, 2.3e-5],
    ],
    sd: 0.16,
    xs: (10.0, 370.0, 150),
};
/// Each x stands for one of eight times at one of four temperatures.
pub const AGEING: Synthetic = Synthetic {
    curve: |b, x| {
        b[0] - b[1]
            * [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 48.0, 64.0][x as usize % 8]
            * (b[2] * [180.0, 225.0, 250.0, 275.0][x as usize / 8 % 4]).exp()
    },
    boxes: &[[2.0, 2.59, 2.71], [1e-10, 5.6e-9, 1e-4], [0.01, 0.0577, 0.082]],
    sd: 0.17,
    xs: (0.0, 127.0, 128),
};

impl Synthetic {
    pub fn case(&self, rng: &mut Rng) -> Case {
        let Self { curve, boxes, sd, xs: (first, last, count) } = *self;
        let boxes = [boxes, &[[0.1 * sd, sd, 30.0 * sd]]].concat();
        let parameter = |(index, &[min, _, max]): (usize, &[f64; 3])| {
            if max / min > 20.0 { Prior::LogUniform { min, max } } else { Prior::Uniform { min, max } }
                .named(format!("b{}", index + 1))
        };
        let truth: Vec<f64> = boxes.iter().map(|own| own[1]).collect();
        let xs: Vec<f64> =
            (0..count).map(|at| first + (last - first) * at as f64 / (count - 1) as f64).collect();
        let ys: Vec<f64> = xs.iter().map(|x| curve(&truth, *x) + sd * prior::normal(rng)).collect();
        let (times, data) = (xs.clone(), ys.clone());
        let residuals =
            Box::new(move |b: &[f64]| times.iter().zip(&data).map(|(x, y)| curve(b, *x) - y).collect());
        let reference = Reference::Ridge(Ridge { residuals, start: truth.clone() });
        Case {
            truth: Some(truth),
            ..case(boxes.iter().enumerate().map(parameter).collect(), curve, xs, ys, reference)
        }
    }
}
