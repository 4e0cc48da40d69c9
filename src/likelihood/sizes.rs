//! The numbers of values in x at which simfer changes how it works. No other file has such a threshold.

/// With fewer values, an output gains too little from a shared network for the sequence form to be tried, and a trial is
/// short enough for a moving edge to be sought in each value.
pub const SHORT: usize = 12;
/// From this many, the sequence form is preferred if neighbours are alike and correlate.
pub const SHORTEST_SEQUENCE: usize = 6;
/// Up to this many values, a flow models them all, since together they may tell what none tells alone. It learns them in
/// turn, and is preferred to the sequence form. With more it is the slower form, and has to prove itself.
pub const FEW: usize = 24;
/// Learnt summaries read correlations up to a lag of 24, so a series needs this many values.
pub const SHORTEST_SERIES: usize = 32;
/// Past this many values, θ changes each so little that a flow tries its networks on a sample first, and its proposals
/// widen. A comparison of forms sees only its linear part.
pub const MANY: usize = 200;
/// The sequence form learns from every position at once, so its proposals widen only past this many values. On a larger
/// map no flow is tried.
pub const LONG: usize = 1000;
/// With more values no flow is tried at all, and no copies are sought.
pub const MOST_IN_FLOW: usize = 20_000;

/// Up to this many densities for each θ, a likelihood is cheap, and the samplers have all of their particles.
pub const CHEAP: usize = 48;
/// Past this many, the chains accept a lower ESS as well.
pub const EXPENSIVE: usize = 300;

/// Among more parameters an emulator is uncertain everywhere, so its variance points to no mode, true or false.
pub const MOST_SEARCHED: usize = 24;
