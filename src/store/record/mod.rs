//! What a run folder stores, as types of their own. docs/run-folder.md describes the files.
//!
//! A released format's types never change: not a field's name, type or place, nor the order of an enum's variants.
//! Working types convert to and from them, and a change to what is stored is a new format. That may add variants at the end
//! of an enum, or a field that has a default.

mod convert;
mod model_file;
pub mod v1;
pub mod v2;
pub mod v3;
pub mod v4;
pub mod v5;
pub mod v6;

pub use model_file::{ModelFile, Unreadable};

/// The format that this release writes.
pub const FORMAT: u64 = 6;

/// Converts both ways between a working enum and a stored one that has, for now, the same variants.
macro_rules! same_variants {
    (@from $from:ty, $to:ty: $($variant:ident $(($value:ident))? $({ $($field:ident),+ })?),+) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                type Other = $from;
                match value {
                    $(Other::$variant $(($value))? $({ $($field),+ })? => Self::$variant $(($value))? $({ $($field),+ })?,)+
                }
            }
        }
    };
    ($working:ty, $stored:ty: $($variants:tt)+) => {
        same_variants!(@from $working, $stored: $($variants)+);
        same_variants!(@from $stored, $working: $($variants)+);
    };
}
pub(crate) use same_variants;
