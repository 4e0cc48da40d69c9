//! Where a network's last layer puts the settings of its Gaussian mixture.

/// The number of its rows.
pub const HEAD: usize = 16;
pub const COMPONENTS: usize = 5;

/// Rows of the head. The first component's logit is 0, so its place holds the log scale.
pub const LOCATION: usize = 0;
pub const LOG_SCALE: usize = 1;
pub const LOGITS: usize = 1;
pub const OFFSETS: usize = LOGITS + COMPONENTS;
pub const LOG_WIDTHS: usize = OFFSETS + COMPONENTS;
