//! The model of gr4j.f90 once more, since an exact sampler needs it too often to start a program each time.

const LAGS: usize = 12;

pub struct Weather {
    pub rain: f64,
    pub evaporation: f64,
    pub temperature: f64,
}

pub fn flow(theta: &[f64], forcing: &[Weather]) -> Vec<f64> {
    let [x1, x2, x3, x4, melt] = std::array::from_fn(|index| theta[index]);
    let mut slow = UnitHydrograph::new(x4, |time| time.min(1.0).powf(2.5));
    let mut quick = UnitHydrograph::new(x4, |time| {
        if time < 1.0 { 0.5 * time.powf(2.5) } else { 1.0 - 0.5 * (2.0 - time).max(0.0).powf(2.5) }
    });
    let (mut soil, mut routed, mut snow) = (0.6 * x1, 0.5 * x3, 0.0_f64);
    let day = |&Weather { rain, evaporation, temperature }: &Weather| {
        let water = if temperature < 0.0 { 0.0 } else { rain + snow.min(melt * temperature) };
        snow += rain - water;

        let net = water - evaporation;
        let (filled, wetting) = (soil / x1, (net.abs() / x1).tanh());
        let stored = if net > 0.0 {
            x1 * (1.0 - filled * filled) * wetting / (1.0 + filled * wetting)
        } else {
            -soil * (2.0 - filled) * wetting / (1.0 + (1.0 - filled) * wetting)
        };
        soil += stored;
        let percolation = soil * drained(4.0 * soil / (9.0 * x1));
        soil -= percolation;
        let passed = percolation + if net > 0.0 { net - stored } else { 0.0 };

        let exchange = x2 * (routed / x3).powi(3) * (routed / x3).sqrt();
        routed = (routed + slow.advance(0.9 * passed) + exchange).max(1e-6);
        let released = routed * drained(routed / x3);
        routed -= released;
        (released + (quick.advance(0.1 * passed) + exchange).max(0.0)).max(1e-4)
    };
    forcing.iter().map(day).collect()
}

fn drained(level: f64) -> f64 {
    1.0 - (1.0 + level.powi(4)).sqrt().sqrt().recip()
}

struct UnitHydrograph {
    shares: [f64; LAGS],
    pending: [f64; LAGS + 1],
}

impl UnitHydrograph {
    fn new(base: f64, s_curve: fn(f64) -> f64) -> Self {
        let shares = std::array::from_fn(|lag| s_curve((lag + 1) as f64 / base) - s_curve(lag as f64 / base));
        Self { shares, pending: [0.0; LAGS + 1] }
    }

    /// Takes a day's inflow, and gives its outflow.
    fn advance(&mut self, inflow: f64) -> f64 {
        for lag in 0..LAGS {
            self.pending[lag] = self.pending[lag + 1] + inflow * self.shares[lag];
        }
        self.pending[0]
    }
}
