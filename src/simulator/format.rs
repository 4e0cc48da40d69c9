//! How a placeholder's value is written.

use crate::problem::Domain;

/// Some programs read no more of a number than this.
const DEFAULT_WIDTH: usize = 20;
const WIDEST: usize = 100;
/// In a narrower field, the 0 before a point makes room for a digit.
const NARROW_FIELD: usize = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Style {
    #[default]
    Default,
    Fixed(usize),
    /// Digits after the point, and the exponent's letter.
    Exponent(usize, char),
    Integer,
    /// As many digits as fit in so many characters, as PEST writes them.
    Fitted(usize),
}

/// `[0][width][.digits][f|e|E|D|d]`, as in C's `printf`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Format {
    style: Style,
    width: Option<usize>,
    zeros: bool,
}

impl Format {
    pub const INTEGER: Self = Self { style: Style::Integer, width: None, zeros: false };

    /// For a field of a PEST template. `narrowest` is the least width among the fields of its name.
    pub fn of_field(width: usize, narrowest: usize) -> Self {
        Self { style: Style::Fitted(narrowest), width: Some(width), zeros: false }
    }

    pub fn is_field(self) -> bool {
        matches!(self.style, Style::Fitted(_))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let wrong =
            || format!("`{text}` is not a format; use one like `10.3f`, `.6e`, `5d` or a width alone");
        let count = |digits: &str| digits.parse().ok().filter(|count| *count <= WIDEST).ok_or_else(wrong);
        let numbers = text.trim_end_matches(char::is_alphabetic);
        let (width, digits) = numbers.split_once('.').map_or((numbers, None), |(w, d)| (w, Some(d)));
        let style = match (&text[numbers.len()..], digits.map(count).transpose()?) {
            ("", None) if !width.is_empty() => Style::Default,
            ("d", None) => Style::Integer,
            ("f" | "F", digits) => Style::Fixed(digits.unwrap_or(6)),
            (letter @ ("e" | "E" | "D"), digits) => {
                Style::Exponent(digits.unwrap_or(6), char::from(letter.as_bytes()[0]))
            }
            _ => return Err(wrong()),
        };
        let zeros = width.starts_with('0');
        Ok(Self { style, width: (!width.is_empty()).then(|| count(width)).transpose()?, zeros })
    }

    /// A discrete value is written as it was typed, unless a style is asked for.
    pub fn write_as(self, domain: &Domain, value: f64) -> Result<String, String> {
        match domain.text(value).filter(|_| self.style == Style::Default || self.is_field()) {
            Some(text) => self.padded(text),
            None => self.write(value),
        }
    }

    pub fn write(self, value: f64) -> Result<String, String> {
        if !value.is_finite() {
            return Err(format!("its value is {value}"));
        }
        let text = match self.style {
            Style::Default => shortest(value, self.width.unwrap_or(DEFAULT_WIDTH).min(DEFAULT_WIDTH)),
            // Without a point, Fortran's F descriptor would supply one of its own.
            Style::Fixed(0) => format!("{value:.0}."),
            Style::Fixed(digits) => format!("{value:.digits$}"),
            Style::Exponent(digits, letter) => exponential(value, digits, letter),
            Style::Integer => format!("{:.0}", value.round() + 0.0),
            Style::Fitted(width) => fitted(value, width).ok_or_else(|| {
                format!("{value:e} does not fit in {width} characters; widen its narrowest field")
            })?,
        };
        self.padded(text)
    }

    pub fn padded(self, text: String) -> Result<String, String> {
        match self.width {
            None => Ok(text),
            Some(width) if text.len() > width => Err(format!("`{text}` does not fit in {width} characters")),
            Some(width) if self.zeros => {
                let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
                Ok(format!("{sign}{digits:0>0$}", width - sign.len()))
            }
            Some(width) => Ok(format!("{text:>width$}")),
        }
    }

    /// The value that a program reads back.
    pub fn rounded(self, value: f64) -> Result<f64, String> {
        Ok(self.write(value)?.trim().replace('D', "e").parse().unwrap_or(value))
    }
}

fn exponential(value: f64, digits: usize, letter: char) -> String {
    let text = format!("{value:.digits$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let (sign, size) = exponent.strip_prefix('-').map_or(('+', exponent), |size| ('-', size));
    format!("{mantissa}{}{letter}{sign}{size:0>2}", if digits == 0 { "." } else { "" })
}

/// As many digits as fit, without trailing zeros.
fn shortest(value: f64, width: usize) -> String {
    let mut digits = width.saturating_sub(6 + usize::from(value.is_sign_negative())).max(1);
    let mut text = exponential(value, digits, 'e');
    if text.len() > width && digits > 1 {
        digits -= 1;
        text = exponential(value, digits, 'e');
    }
    let end = text.find('e').unwrap_or(text.len());
    let kept = text[..end].trim_end_matches('0').len().max(end - digits + 1);
    text.replace_range(kept..end, "");
    text
}

/// The nearest text that fits. It has a point, since Fortran's F descriptor would otherwise supply one.
fn fitted(value: f64, width: usize) -> Option<String> {
    let with_point = |text: String| match text.find('e') {
        _ if text.contains('.') => text,
        Some(exponent) => format!("{}.{}", &text[..exponent], &text[exponent..]),
        None => text + ".",
    };
    let exact = with_point(format!("{value:?}"));
    if exact.len() <= width {
        return Some(exact);
    }
    let fixed = |digits: usize| {
        let text = with_point(format!("{value:.digits$}"));
        let is_spared = width < NARROW_FIELD && digits > 0 && text.trim_start_matches('-').starts_with('0');
        if is_spared { text.replacen('0', "", 1) } else { text }
    };
    let floating = |digits: usize| with_point(format!("{value:.digits$e}"));
    let longest = |write: &dyn Fn(usize) -> String| {
        let most = (width + 1).checked_sub(write(0).len())?;
        (0..=most).rev().take(3).map(write).find(|text| text.len() <= width)
    };
    let error = |text: &String| text.parse().map_or(f64::INFINITY, |read: f64| (read - value).abs());
    let texts = [longest(&fixed), longest(&floating)].into_iter().flatten();
    texts.filter(|text| error(text) < 0.5 * value.abs()).min_by(|a, b| error(a).total_cmp(&error(b)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn formats_write_what_printf_would() {
        for (format, value, text) in [
            ("10.3f", -2.5, "    -2.500"),
            (".2e", 12345.0, "1.23e+04"),
            (".1D", 0.00025, "2.5D-04"),
            ("5d", 41.6, "   42"),
            ("04d", -7.0, "-007"),
            ("d", -0.2, "0"),
            (".0f", 5.0, "5."),
            ("10", 1.0 / 3.0, "3.3333e-01"),
        ] {
            assert_eq!(Format::parse(format).unwrap().write(value).unwrap(), text);
        }
        assert_eq!(Format::default().write(5.0).unwrap(), "5.0e+00");
        assert!(Format::parse("6.3f").unwrap().write(100.0).unwrap_err().contains("does not fit in 6"));
        assert!(Format::parse("F10.3").is_err());
    }

    #[test]
    fn a_field_has_as_many_digits_as_fit() {
        for (width, value, text) in [
            (8, 12345.678, "12345.68"),
            (6, 0.123_456_7, ".12346"),
            (8, -1.234_567e-12, "-1.2e-12"),
            (5, 99999.7, "1.0e5"),
            (12, 1e-5, "       1.e-5"),
            (4, 100.2, "100."),
        ] {
            assert_eq!(Format::of_field(width, width).write(value).unwrap(), text);
        }
        assert!(Format::of_field(4, 4).write(1e-30).unwrap_err().contains("does not fit in 4"));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(2000))]
        #[test]
        fn a_field_is_filled_and_reads_back(mantissa in -10.0..10.0_f64, exponent in -90..90, width in 8..30_usize) {
            let (format, value) = (Format::of_field(width, width), mantissa * 10_f64.powi(exponent));
            let (text, rounded) = (format.write(value).unwrap(), format.rounded(value).unwrap());
            prop_assert!(text.len() == width && text.contains('.'));
            prop_assert!((rounded - value).abs() <= 0.51 * 10_f64.powi(7 - width as i32) * value.abs());
            prop_assert_eq!(format.rounded(rounded).unwrap(), rounded);
        }

        #[test]
        fn the_default_is_short_precise_and_stable(mantissa in -10.0..10.0_f64, exponent in -300..300) {
            let (format, value) = (Format::default(), mantissa * 10_f64.powi(exponent));
            let (text, rounded) = (format.write(value).unwrap(), format.rounded(value).unwrap());
            prop_assert!(text.len() <= 20 && text.contains('.') && text.contains('e'));
            prop_assert!((rounded - value).abs() <= 1e-12 * value.abs());
            prop_assert_eq!(format.write(rounded).unwrap(), text);
        }
    }
}
