//! What the positions of a series stand for: dates, times or a count.

pub use crate::record::v5::Timeline;

const POSITION: &str = "position";

impl Timeline {
    pub fn of_positions() -> Self {
        Self { label: POSITION.to_owned(), times: vec![1.0, 2.0], ..Self::default() }
    }

    /// Whether it says more than the order of the values.
    pub fn is_known(&self) -> bool {
        self.label != POSITION
    }

    /// The step between its times, if they are evenly spaced.
    pub fn step(&self) -> Option<f64> {
        let step = self.times.get(1)? - self.times[0];
        self.times.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() < 1e-6 * step).then_some(step)
    }

    /// The values at each time.
    pub fn width(&self) -> usize {
        self.columns.len().max(1)
    }

    /// With a time for each row of this many values. Even times go on as far as need be, and others that do not fit give
    /// way to positions.
    pub fn fitted_to(&self, length: usize) -> Self {
        let rows = length / self.width();
        if rows * self.width() != length {
            return Self::of_positions().fitted_to(length);
        }
        match self.step() {
            _ if self.times.len() == rows => self.clone(),
            Some(step) => Self {
                times: (0..rows).map(|row| self.times[0] + row as f64 * step).collect(),
                ..self.clone()
            },
            None => Self { columns: self.columns.clone(), ..Self::of_positions() }.fitted_to(length),
        }
    }
}
