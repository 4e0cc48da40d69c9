//! Text to look for, and which of its matches to take.

use regex::Regex;

use crate::base::error::excerpt;
use crate::problem::{Cause, Failure};

#[derive(Clone, Debug)]
pub struct Pattern {
    typed: String,
    pub(super) regex: Regex,
}

impl Pattern {
    pub fn literal(text: &str) -> Result<Self, String> {
        if text.is_empty() {
            return Err("the text is empty; for a blank line write `{regex: '^\\s*$'}`".to_owned());
        }
        Ok(Self { typed: text.to_owned(), ..Self::regex(&regex::escape(text))? })
    }

    pub fn regex(text: &str) -> Result<Self, String> {
        Ok(Self { typed: text.to_owned(), regex: Regex::new(text).map_err(|error| error.to_string())? })
    }

    pub fn is_in(&self, line: &str) -> bool {
        self.regex.is_match(line)
    }

    pub fn has_groups(&self) -> bool {
        self.regex.captures_len() > 1
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "`{}`", excerpt(&self.typed))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Which {
    /// There must be exactly one, so that a pattern that is too loose does not go unseen.
    #[default]
    Only,
    Every,
    /// The match at this position, counted from 1, or back from -1.
    Nth(isize),
}

impl Which {
    /// The positions taken, among `count` matches of `what`.
    pub(super) fn take(
        self,
        count: usize,
        what: &dyn std::fmt::Display,
    ) -> Result<std::ops::Range<usize>, Failure> {
        match self {
            _ if count == 0 => Err(Cause::Missing.because(format!("{what} is not there"))),
            Self::Only if count > 1 => Err(Cause::Unreadable.because(format!(
                "{what} is there {count} times; say which with `match: first`, `last`, `every` or a number"
            ))),
            Self::Only | Self::Every => Ok(0..count),
            Self::Nth(nth) => match offset(nth, count) {
                Some(offset) => Ok(offset..offset + 1),
                None => Err(Cause::Missing
                    .because(format!("{what} is there {count} times, and number {nth} is wanted"))),
            },
        }
    }
}

/// Where a position that counts from 1, or back from -1, lies among `count` things.
pub fn offset(position: isize, count: usize) -> Option<usize> {
    let offset = if position < 0 {
        count.checked_add_signed(position)
    } else {
        position.unsigned_abs().checked_sub(1)
    };
    offset.filter(|offset| *offset < count)
}
