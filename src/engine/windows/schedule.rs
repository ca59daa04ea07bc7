//! A window's schedule, in the dialect of robfig/cron as Argo CD configures it.
//!
//! The cron crates differ from it both ways. They take `@daily`, `L`, `#` and 7 for Sunday, which stop every sync in
//! Argo CD, and they refuse `TZ=`, `?` as an hour and a stray comma, which it takes.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
/// Argo CD looks no further.
const YEARS_AHEAD: i16 = 5;

pub struct Schedule {
    zone: TimeZone,
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
}

#[derive(Clone, Copy, Default)]
struct Field {
    /// A bit for each value.
    values: u64,
    /// It was written as `*` or `?`, with no step above 1.
    is_any: bool,
}

/// A zone as Go finds it, which minds the case. Argo CD's image runs on UTC.
pub fn time_zone(name: &str) -> Option<TimeZone> {
    match name {
        "" | "UTC" | "Local" => Some(TimeZone::UTC),
        _ => TimeZone::get(name).ok().filter(|zone| zone.iana_name() == Some(name)),
    }
}

impl Schedule {
    pub fn parse(text: &str) -> Option<Self> {
        let (zone, text) = match text.strip_prefix("TZ=").or_else(|| text.strip_prefix("CRON_TZ=")) {
            Some(rest) => rest.split_once(' ')?,
            None => ("", text),
        };
        let [minutes, hours, days, months, weekdays] = text.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
        Some(Self {
            zone: time_zone(zone)?,
            minutes: Field::parse(minutes, (0, 59), &[])?,
            hours: Field::parse(hours, (0, 23), &[])?,
            days: Field::parse(days, (1, 31), &[])?,
            months: Field::parse(months, (1, 12), &MONTHS)?,
            weekdays: Field::parse(weekdays, (0, 6), &WEEKDAYS)?,
        })
    }

    /// Its first start after this time. A start in an hour that the clocks skip is lost, and one in an hour that they
    /// repeat comes twice.
    pub fn next(&self, after: Timestamp) -> Option<Timestamp> {
        if self.minutes.values == 0 || self.hours.values == 0 {
            return None;
        }
        let last_year = self.zone.to_datetime(after).year() + YEARS_AHEAD;
        let mut time = Timestamp::from_second((after.as_second().div_euclid(60) + 1) * 60).ok()?;
        loop {
            let clock = self.zone.to_datetime(time);
            let (hour, minute) = (i64::from(clock.hour()), i64::from(clock.minute()));
            let minutes_on = if clock.year() > last_year {
                return None;
            } else if !self.has_date(clock.date()) {
                // Only as far as 22:00, since the day may be an hour or two short.
                (22 - hour).max(1) * 60 - minute
            } else if !self.hours.has(clock.hour()) {
                60 - minute
            } else if !self.minutes.has(clock.minute()) {
                1
            } else {
                return Some(time);
            };
            time = time.checked_add(SignedDuration::from_mins(minutes_on)).ok()?;
        }
    }

    /// Where both the day and the weekday are restricted, either will do.
    fn has_date(&self, date: Date) -> bool {
        let (day, weekday) = (self.days.has(date.day()), self.weekdays.has(date.weekday().to_sunday_zero_offset()));
        let needs_both = self.days.is_any || self.weekdays.is_any;
        self.months.has(date.month()) && if needs_both { day && weekday } else { day || weekday }
    }
}

impl Field {
    /// `names` stand for the values from the least on.
    fn parse(text: &str, (least, most): (usize, usize), names: &[&str]) -> Option<Self> {
        let number = |text: &str| usize::try_from(text.parse::<i64>().ok()?).ok();
        let value = |text: &str| {
            names.iter().position(|name| name.eq_ignore_ascii_case(text)).map(|at| least + at).or_else(|| number(text))
        };
        let mut field = Self::default();
        for part in text.split(',').filter(|part| !part.is_empty()) {
            let (range, step) = match part.split_once('/') {
                Some((range, step)) => (range, Some(number(step).filter(|step| *step > 0)?)),
                None => (part, None),
            };
            let ends: Vec<&str> = range.split('-').collect();
            let (first, last) = match ends[..] {
                ["*" | "?", ..] => (least, most),
                [first] if step.is_some() => (value(first)?, most),
                [only] => (value(only)?, value(only)?),
                [first, last] => (value(first)?, value(last)?),
                _ => return None,
            };
            if first < least || last > most || first > last {
                return None;
            }
            let step = step.unwrap_or(1);
            field.is_any |= matches!(ends[..], ["*" | "?", ..]) && step == 1;
            (first..=last).step_by(step).for_each(|value| field.values |= 1 << value);
        }
        Some(field)
    }

    fn has(self, value: i8) -> bool {
        self.values >> value & 1 == 1
    }
}
