//! simfer as its users meet it: through the binary, and through the library. One crate, so that it links once.

mod api;
mod bad_input;
mod embedding;
mod exact;
mod examples;
mod faults;
mod folder;
mod format_1;
mod habits;
mod in_rust;
mod layers;
mod manual;
mod model;
mod observed;
mod resume;
mod reuse;
mod schema;
mod statistics;
mod stopping;
mod study;
mod tables;
mod trials;
mod trust;
mod wrapping;
