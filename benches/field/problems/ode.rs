//! The classical Runge-Kutta method, for two variables.

use nalgebra::Vector2;

pub type State = Vector2<f64>;

/// The states at times 0, 1, 2, ...
pub fn trajectory(
    start: State,
    steps_per_unit: u32,
    slope: impl Fn(State) -> State,
) -> impl Iterator<Item = State> {
    let dt = 1.0 / f64::from(steps_per_unit);
    let step = move |state: State| {
        let k1 = slope(state);
        let k2 = slope(state + k1 * (dt / 2.0));
        let k3 = slope(state + k2 * (dt / 2.0));
        let k4 = slope(state + k3 * dt);
        state + (k1 + (k2 + k3) * 2.0 + k4) * (dt / 6.0)
    };
    std::iter::successors(Some(start), move |&state| {
        Some((0..steps_per_unit).fold(state, |state, _| step(state)))
    })
}
