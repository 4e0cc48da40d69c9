//! Dates as days since 1970.

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime;
use jiff::{SignedDuration, ToSpan};

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const DAY: f64 = 86_400.0;
/// Apart from ISO 8601.
const FORMATS: [&str; 4] = ["%d.%m.%Y", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y"];

fn days(time: DateTime) -> f64 {
    time.duration_since(EPOCH).as_secs_f64() / DAY
}

pub fn of_days(days: f64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_secs((days * DAY).round() as i64))
}

/// Nothing unless all are dates of one format, each later than the last.
pub fn parse_all(texts: &[&str]) -> Option<Vec<f64>> {
    let read = |parse: &dyn Fn(&str) -> Option<DateTime>| {
        let all: Vec<f64> = texts.iter().map(|text| parse(text.trim()).map(days)).collect::<Option<_>>()?;
        all.is_sorted_by(|a, b| a < b).then_some(all)
    };
    let in_format =
        |format: &&str| read(&|text| Some(strtime::parse(format, text).ok()?.to_date().ok()?.into()));
    read(&|text| text.trim_end_matches('Z').parse().or_else(|_| format!("{text}-01").parse()).ok())
        .or_else(|| FORMATS.iter().find_map(in_format))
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
