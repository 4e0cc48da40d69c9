//! simfer as its users meet it: through the binary, and through the library. One crate, so that it links once.

mod bad_input;
mod exact;
mod examples;
mod faults;
mod folder;
mod in_rust;
mod model;
mod observed;
mod resume;
mod statistics;
mod stopping;
mod study;
mod tables;
mod trials;
mod wrapping;
