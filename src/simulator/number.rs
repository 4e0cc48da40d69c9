//! Numbers as Fortran and C print them. Text is read rightly or not at all.

/// The longest repeat, as in `3*0.0`, that is expanded.
const MOST_REPEATS: usize = 1_000_000;

/// The one number that `text` spells, which may be NaN or infinite.
pub fn parse(text: &str, decimal_comma: bool) -> Option<f64> {
    if !decimal_comma && let Ok(value) = text.parse() {
        return Some(value);
    }
    leading(text, decimal_comma).filter(|(_, rest)| rest.is_empty()).map(|(value, _)| value)
}

/// Reads a field of known width, in which nothing can be a second number. So `12.346-102` is one, as the formats `EN` and
/// `2P` write it.
pub fn parse_field(text: &str, decimal_comma: bool) -> Option<f64> {
    let (mantissa, exponent) = text.split_at_checked(text.len().saturating_sub(4))?;
    let is_letterless = mantissa.contains(['.', ',']) && is_letterless_exponent(exponent, decimal_comma);
    parse(text, decimal_comma)
        .or_else(|| is_letterless.then(|| parse(&format!("{mantissa}e{exponent}"), decimal_comma))?)
}

/// Appends the numbers in a word without spaces: one, a repeat, or several that touch at their signs.
/// If it is none of these, nothing is appended and the answer is false.
pub fn parse_run(word: &str, decimal_comma: bool, values: &mut Vec<f64>) -> bool {
    if let Some(value) = parse(word, decimal_comma) {
        values.push(value);
        return true;
    }
    if let Some((count, repeated)) = word.split_once('*') {
        let count = count.parse().ok().filter(|count| (1..=MOST_REPEATS).contains(count));
        let repeat = count.zip(parse(repeated, decimal_comma));
        return repeat.map(|(count, value)| values.extend(std::iter::repeat_n(value, count))).is_some();
    }
    let (before, mut rest) = (values.len(), word);
    while let Some((value, after)) = leading(rest, decimal_comma) {
        // Whole numbers joined by hyphens are as likely a date or a range.
        let is_real = rest[..rest.len() - after.len()].contains(['.', ',']);
        let (own, point) = (
            rest[..rest.len() - after.len()].trim_start_matches(['-', '+']),
            if decimal_comma { ',' } else { '.' },
        );
        let may_be_exponent = own.find(point).is_some_and(|whole| whole <= 3)
            && !own.contains(char::is_alphabetic)
            && !own.contains(['-', '+'])
            && is_letterless_exponent(after, decimal_comma);
        values.push(value);
        if after.is_empty() {
            return true;
        } else if !after.starts_with(['-', '+'])
            || !(is_real || has_point(after, decimal_comma))
            || may_be_exponent
        {
            break;
        }
        rest = after;
    }
    values.truncate(before);
    false
}

fn has_point(signed: &str, decimal_comma: bool) -> bool {
    signed[1 + digits(&signed[1..])..].starts_with(if decimal_comma { ',' } else { '.' })
}

fn digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// The number at the start of `text`, and what follows it.
fn leading(text: &str, decimal_comma: bool) -> Option<(f64, &str)> {
    let sign = usize::from(text.starts_with(['-', '+']));
    let whole = digits(&text[sign..]);
    let pointed = text[sign + whole..].starts_with(if decimal_comma { ',' } else { '.' });
    let end = sign + whole + if pointed { 1 + digits(&text[sign + whole + 1..]) } else { 0 };
    let (mantissa, rest) = text.split_at(end);
    let (exponent, rest) = match rest.strip_prefix(['e', 'E', 'd', 'D', 'q', 'Q']) {
        Some(exponent) => {
            let sign = usize::from(exponent.starts_with(['-', '+']));
            exponent.split_at(sign + digits(&exponent[sign..]))
        }
        // An exponent past 99 takes its letter's place, as in 0.15-119.
        None if pointed && whole <= 1 && is_letterless_exponent(rest, decimal_comma) => rest.split_at(4),
        None => ("0", rest),
    };
    Some((format!("{}e{exponent}", mantissa.replace(',', ".")).parse().ok()?, rest))
}

fn is_letterless_exponent(rest: &str, decimal_comma: bool) -> bool {
    rest.starts_with(['-', '+'])
        && digits(&rest[1..]) == 3
        && !rest[1..].starts_with('0')
        && !has_point(rest, decimal_comma)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(word: &str) -> Option<Vec<f64>> {
        let mut values = Vec::new();
        parse_run(word, false, &mut values).then_some(values)
    }

    #[test]
    fn touching_numbers_are_split_only_where_that_is_certain() {
        assert_eq!(run("0.5771964-104"), Some(vec![0.5771964e-104]));
        assert_eq!(run("1.0D+03"), Some(vec![1000.0]));
        assert_eq!(run("-1.500-200.250"), Some(vec![-1.5, -200.25]));
        assert_eq!(run("12-3.5"), Some(vec![12.0, -3.5]));
        assert_eq!(run("2*1.5"), Some(vec![1.5, 1.5]));
        for word in [
            "1978-01-22",
            "1.2.3",
            "*****",
            "1.5****",
            "3*",
            "1e",
            "1e+",
            "-",
            ".",
            "0x1p3",
            "1.0f",
            "",
            "12.346-102",
        ] {
            assert_eq!(run(word), None, "{word}");
        }
    }
}
