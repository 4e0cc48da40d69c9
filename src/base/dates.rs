//! Dates and times as instants, in days since 1970 UTC. One that names no zone is taken to be in UTC.

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{SignedDuration, Span, ToSpan};

use crate::base::error::excerpt;

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const DAY: f64 = 86_400.0;
/// The formats of a date, which a time of day may follow. The last two may both fit a column.
const FORMATS: [&str; 7] =
    ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d-%b-%Y", "%d-%m-%Y", "%d/%m/%Y", "%m/%d/%Y"];
const UNAMBIGUOUS: usize = 4;

fn days(time: DateTime) -> f64 {
    time.duration_since(EPOCH).as_secs_f64() / DAY
}

pub fn of_days(days: f64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_millis((days * DAY * 1000.0).round() as i64))
}

fn in_format(text: &str, format: &str) -> Option<f64> {
    let text = text.trim().trim_end_matches("UTC").trim_end_matches("GMT").trim_end_matches(['Z', ' ']);
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "00:00"));
    let date = if format == FORMATS[0] && date.len() == 7 { &format!("{date}-01") } else { date };
    // A year of two digits could be of any century, or a day.
    date.split(['-', '/', '.']).find(|part| part.len() == 4)?;
    let time = if time.find(':') == Some(1) { &format!("0{time}") } else { time };
    let date = strtime::parse(format, date).ok()?.to_date().ok()?;
    let whole = format!("{date}T{}", time.replace(' ', ""));
    let pieces = Pieces::parse(&whole).ok()?;
    let ahead =
        pieces.to_numeric_offset().map_or(SignedDuration::ZERO, |offset| offset.duration_since(Offset::UTC));
    Some(days(date.to_datetime(pieces.time()?).checked_sub(ahead).ok()?))
}

/// One date, in a format that cannot be mistaken.
pub fn parse(text: &str) -> Option<f64> {
    text.starts_with(|c: char| c.is_ascii_digit())
        .then(|| FORMATS[..UNAMBIGUOUS].iter().find_map(|format| in_format(text, format)))?
}

pub fn is_date(text: &str) -> bool {
    FORMATS.iter().any(|format| in_format(text, format).is_some())
}

/// Dates of one format, with NaN for each that is absent. The error has the position of the one in the way.
pub fn parse_column(texts: &[Option<&str>]) -> Result<Vec<f64>, (usize, String)> {
    let read = |format: &&str| -> Result<Vec<f64>, usize> {
        texts
            .iter()
            .enumerate()
            .map(|(at, text)| text.map_or(Some(f64::NAN), |text| in_format(text, format)).ok_or(at))
            .collect()
    };
    let readings: Vec<Result<Vec<f64>, usize>> = FORMATS.iter().map(read).collect();
    let shown = |at: usize| excerpt(texts[at].unwrap_or_default());
    let mut fitting = readings.iter().flatten();
    match (fitting.next(), fitting.next()) {
        (Some(one), Some(other))
            if let Some(at) = one.iter().zip(other).position(|(a, b)| (a - b).abs() > 0.0) =>
        {
            Err((
                at,
                format!(
                    "`{}` may have its day first or its month, and no date here shows which; write them as in 1981-12-31",
                    shown(at)
                ),
            ))
        }
        (Some(only), _) => Ok(only.clone()),
        (None, _) => {
            let furthest =
                readings.iter().filter_map(|reading| reading.as_ref().err()).max().copied().unwrap_or(0);
            Err((
                furthest,
                format!(
                    "`{}` is not a date like the others, such as 1981-12-31 or 31.12.1981",
                    shown(furthest)
                ),
            ))
        }
    }
}

/// `None` unless all are dates of one format, each later than the last in only one reading.
pub fn parse_all(texts: &[&str]) -> Option<Vec<f64>> {
    let read = |format: &&str| texts.iter().map(|text| in_format(text, format)).collect::<Option<Vec<f64>>>();
    let mut rising = FORMATS.iter().filter_map(read).filter(|all| all.is_sorted_by(|a, b| a < b));
    rising.next().filter(|first| rising.all(|other| other == *first))
}

/// The time `months` after `first`: at the month's end, if it and the `next` time of its series are at theirs.
pub fn months_after(first: f64, next: f64, months: isize) -> f64 {
    let is_last = |time: f64| of_days(time).day() == of_days(time).days_in_month();
    let Ok(span) = Span::new().try_months(months as i64) else { return f64::NAN };
    let later = of_days(first).saturating_add(span);
    days(if is_last(first) && is_last(next) { later.last_of_month() } else { later })
}

/// As ISO 8601, with the time of day only if it has one.
pub fn text(days: f64) -> String {
    if days.fract() == 0.0 { of_days(days).date().to_string() } else { of_days(days).to_string() }
}

/// At most about `most` round times from `low` to `high`, each with its name.
pub fn ticks(low: f64, high: f64, most: usize) -> Vec<(f64, String)> {
    let (wanted, start) = ((high - low) / most as f64, of_days(low).date());
    let at_least = |wanted: f64, steps: &[i32]| steps.iter().copied().find(|step| f64::from(*step) >= wanted);
    let (first, step, format) =
        if let Some(hours) = at_least(24.0 * wanted, &[1, 3, 6, 12]).filter(|_| high - low < 2.0) {
            (start, hours.hours(), "%d %b %H:%M")
        } else if let Some(days) = at_least(wanted, &[1, 2, 7, 14]) {
            (start, days.days(), "%Y-%m-%d")
        } else if let Some(months) = at_least(wanted / 30.0, &[1, 2, 3, 6]) {
            (start.first_of_year(), months.months(), "%b %Y")
        } else {
            let years = at_least(wanted / 365.0, &[1, 2, 5, 10, 20, 50, 100, 500]).unwrap_or(2000);
            let round = Date::new(start.year() - start.year().rem_euclid(years as i16), 1, 1);
            (round.unwrap_or(start), years.years(), "%Y")
        };
    let all = DateTime::from(first).series(step).map(|time| (days(time), time.strftime(format).to_string()));
    all.skip_while(|tick| tick.0 < low).take_while(|tick| tick.0 <= high).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_instant_is_the_same_in_every_zone() {
        for spelt in [
            "2020-06-01T00:00Z",
            "2020-06-01 02:00:00+02:00",
            "2020-05-31 18:30:00 -0530",
            "01.06.2020 9:00+09",
            "2020-06-01 00:00:00 UTC",
        ] {
            assert_eq!(parse(spelt), parse("2020-06-01"), "{spelt}");
        }
        assert_eq!(text(parse("2020-06-01 01:00:00.25+01:00").unwrap()), "2020-06-01T00:00:00.25");
    }

    #[test]
    fn dates_are_read_in_the_one_order_that_rises() {
        for spelt in
            [["1980-01-31", "1980-02-01"], ["31.01.1980", "01.02.1980"], ["01/31/1980", "02/01/1980"]]
        {
            assert_eq!(parse_all(&spelt), Some(vec![3682.0, 3683.0]));
        }
        assert_eq!(parse_all(&["1", "2"]), None);
        assert_eq!(text(parse_all(&["1969-12-31 06:00"]).unwrap()[0]), "1969-12-31T06:00:00");
        let names: Vec<String> = ticks(3682.0, 4400.0, 5).into_iter().map(|tick| tick.1).collect();
        assert_eq!(names, ["Jul 1980", "Jan 1981", "Jul 1981", "Jan 1982"]);
    }
}
