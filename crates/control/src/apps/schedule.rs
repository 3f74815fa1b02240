//! Cron schedules. An app's slots are those of all its schedules together.

use std::{iter, time::Duration};

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::tz::TimeZone;
use ongoing_types::{AppSchedule, Timestamp};
use serde::{Deserialize, Serialize};

const MIN_GAP: Duration = Duration::from_mins(15);
/// Enough of each schedule's slots to cover two of its busiest possible days.
const SLOTS_CHECKED: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub cron: String,
    pub timezone: String,
}

pub struct Slots(Vec<(Cron, TimeZone)>);

impl Schedule {
    pub fn view(&self) -> AppSchedule {
        let words = parse(&self.cron).map_or_else(|_| self.cron.clone(), |cron| cron.describe());
        // The library names the days only if some are left out.
        let fields = Vec::from_iter(self.cron.split_whitespace());
        let is_daily = matches!(fields[..], [_, hour, "*", "*", "*"] if !hour.contains('*'));
        let days = if is_daily { ", every day" } else { "" };
        AppSchedule {
            cron: self.cron.clone(),
            timezone: self.timezone.clone(),
            description: format!("{}{days} ({})", words.trim_end_matches('.'), self.timezone),
        }
    }
}

impl Slots {
    pub fn of(schedules: &[Schedule]) -> Self {
        let parsed = |it: &Schedule| parse(&it.cron).ok().zip(TimeZone::get(&it.timezone).ok());
        Self(schedules.iter().filter_map(parsed).collect())
    }

    pub fn after(&self, time: Timestamp) -> Option<Timestamp> {
        self.0.iter().filter_map(|(cron, zone)| next(cron, zone, time)).min()
    }

    /// Whether two slots are less than 15 minutes apart. A change of the clocks may bring two
    /// closer once a year, which is no fault of the schedule, so each zone keeps today's offset.
    pub fn crowd(mut self, now: Timestamp) -> bool {
        for (_, zone) in &mut self.0 {
            *zone = TimeZone::fixed(zone.to_offset(instant(now)));
        }
        let has_neighbour = |slot: Timestamp| {
            self.after(slot - MIN_GAP) != Some(slot)
                || self.after(slot).is_some_and(|next| next < slot + MIN_GAP)
        };
        self.0.iter().any(|(cron, zone)| {
            let slots = iter::successors(next(cron, zone, now), |&slot| next(cron, zone, slot));
            slots.take(SLOTS_CHECKED).any(has_neighbour)
        })
    }
}

/// The error continues a sentence about the expression.
pub fn parse(expression: &str) -> Result<Cron, String> {
    let parser = (CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed))
        .sloppy_ranges(true)
        // As in Unix cron, `30 2,14 * * *` runs once at each time when the clocks change.
        .fixed_time_rule(FixedTimeRule::NoWildcard);
    parser.build().parse(expression).map_err(|why| {
        format!(
            "is not a cron expression ({}). Give five fields: minute, hour, day of the month, \
             month and weekday, like \"30 6 * * 1-5\".",
            why.to_string().trim_end_matches('.')
        )
    })
}

/// The zone's name as the time zone database spells it.
pub fn zone_name(name: &str) -> Option<String> {
    Some(TimeZone::get(name).ok()?.iana_name()?.to_owned())
}

fn next(cron: &Cron, zone: &TimeZone, after: Timestamp) -> Option<Timestamp> {
    let slot =
        cron.find_next_occurrence(&instant(after).to_zoned_datetime(zone.clone()), false).ok()?;
    Some(Timestamp(slot.timestamp().as_second() * 1000))
}

/// To the second, which is all that a schedule knows.
fn instant(time: Timestamp) -> jiff::Timestamp {
    jiff::Timestamp::from_second(time.0.div_euclid(1000)).unwrap_or(jiff::Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    /// 1 January 2030, 00:00 UTC.
    const NEW_YEAR: Timestamp = Timestamp(1_893_456_000_000);

    fn slots(schedules: &[(&str, &str)]) -> Slots {
        let schedule = |&(cron, timezone): &(&str, &str)| Schedule {
            cron: cron.to_owned(),
            timezone: timezone.to_owned(),
        };
        Slots::of(&Vec::from_iter(schedules.iter().map(schedule)))
    }

    #[test]
    fn slots_are_crowded_across_hours_days_and_schedules() {
        for (schedules, crowded) in [
            (&[("*/15 * * * *", "Europe/Berlin")][..], false),
            (&[("10 2,3 * * *", "Europe/Berlin")], false),
            (&[("0 6 * * *", "UTC"), ("0 6 * * 1", "UTC")], false),
            (&[("*/14 * * * *", "UTC")], true),
            (&[("*/25 * * * *", "UTC")], true),
            (&[("0,50 0,23 1,31 * *", "UTC")], true),
            (&[("*/15 * * * *", "UTC"), ("5 0 1 12 *", "UTC")], true),
            (&[("0 6 * * *", "UTC"), ("10 7 * * *", "Europe/Berlin")], true),
        ] {
            assert_eq!(slots(schedules).crowd(NEW_YEAR), crowded, "{schedules:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_daily_run_comes_once_on_every_day_of_the_year(
            minute in 0..60,
            hour in 0..4,
            zone in prop::sample::select(&["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago"]),
        ) {
            let slots = slots(&[(&format!("{minute} {hour} * * *"), zone)]);
            let days = iter::successors(slots.after(NEW_YEAR), |&slot| slots.after(slot))
                .map(|slot| instant(slot).in_tz(zone).unwrap().date());
            let days = Vec::from_iter(days.take(366));
            prop_assert_eq!(days.len(), 366);
            for pair in days.windows(2) {
                prop_assert_eq!(pair[0].tomorrow().unwrap(), pair[1]);
            }
        }
    }
}
