//! The class of each zone's newest launch, for each kind of pod. One below the zone's best class demotes the zone.
//!
//! Every replica may add the same launch, and it counts once.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::labels::syntax;
use crate::model::node_pool::Class;

const FIRST_SECONDS: i64 = 600;
const LONGEST_SECONDS: i64 = 3_600;
const MEMORY_SECONDS: i64 = 86_400;
/// One burst can use up a reservation and go on with on-demand, in no order. So within this time the worse class counts.
const BURST_SECONDS: i64 = 3;
/// A launch that changes nothing but the time is written this seldom.
const REFRESH_SECONDS: i64 = 60;
/// Every review reads them all, and they must fit in a Lease.
const MAX_RECORDS: usize = 96;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Record {
    zone: String,
    /// Of the pods that waited for it.
    hardware: u64,
    /// What the objects promised those pods.
    best: Class,
    got: Class,
    at: i64,
    /// The end and the length of the last demotion.
    until: i64,
    seconds: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launches(Vec<Record>);

/// What a zone that can grow is likely to get for a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ZoneClass {
    /// By the NodePools and their node classes.
    pub best: Class,
    /// That of its newest launch for such pods.
    pub newest: Option<Class>,
    pub is_demoted: bool,
}

impl ZoneClass {
    pub fn expected(&self) -> Class {
        self.newest.filter(|_| self.is_demoted).unwrap_or(self.best)
    }

    /// Between zones that the objects call equal, only launches count.
    pub fn beats(&self, other: &Self) -> bool {
        if self.best == other.best { self.has_launched_better_than(other) } else { self.expected() > other.expected() }
    }

    pub fn has_launched_better_than(&self, other: &Self) -> bool {
        self.newest.is_some_and(|own| own > other.expected())
    }
}

impl Launches {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Karpenter asked at the second `at` for a node of the class `got`.
    pub fn add(&mut self, zone: &str, hardware: u64, best: Class, got: Class, at: i64) {
        let got = got.min(best);
        let Some(own) = self.0.iter_mut().find(|own| own.zone == zone && (own.hardware, own.best) == (hardware, best))
        else {
            if let Some((oldest, _)) = self.0.iter().enumerate().min_by_key(|(_, own)| own.at)
                && self.0.len() >= MAX_RECORDS
            {
                self.0.swap_remove(oldest);
            }
            let seconds = if got < best { FIRST_SECONDS } else { 0 };
            return self.0.push(Record { zone: zone.into(), hardware, best, got, at, until: at + seconds, seconds });
        };
        let is_news = match got.cmp(&own.got) {
            std::cmp::Ordering::Less => at + BURST_SECONDS >= own.at,
            std::cmp::Ordering::Equal => at >= own.at + REFRESH_SECONDS || got < best && at >= own.until,
            std::cmp::Ordering::Greater => at > own.at + BURST_SECONDS,
        };
        if !is_news {
            return;
        }
        let is_again = got == own.got && at < own.until + LONGEST_SECONDS;
        if got == best {
            (own.until, own.seconds) = (at, 0);
        } else if got != own.got || at >= own.until {
            own.seconds =
                if is_again { (own.seconds * 2).clamp(FIRST_SECONDS, LONGEST_SECONDS) } else { FIRST_SECONDS };
            own.until = at + own.seconds;
        }
        (own.got, own.at) = (got, at.max(own.at));
    }

    pub fn class_of(&self, zone: &str, hardware: u64, best: Class, now: i64) -> ZoneClass {
        let record = self.0.iter().find(|own| own.zone == zone && (own.hardware, own.best) == (hardware, best));
        ZoneClass {
            best,
            newest: record.map(|own| own.got),
            is_demoted: record.is_some_and(|own| own.is_demotion(now)),
        }
    }

    /// The zones' launches for one kind of pod: each one's zone, time and class.
    pub fn for_hardware(&self, hardware: u64) -> impl Iterator<Item = (&str, i64, Class)> {
        self.0.iter().filter(move |own| own.hardware == hardware).map(|own| (own.zone.as_str(), own.at, own.got))
    }

    /// Each zone that is demoted for some kind of pod while another has launched better for it: what it got, and the
    /// best of those others with what that got.
    pub fn costly_zones(&self, now: i64) -> BTreeMap<&str, (Class, &str, Class)> {
        let demoted = self.0.iter().filter(|own| own.is_demotion(now));
        let with_better = demoted.filter_map(|own| {
            let others = self.0.iter().filter(|other| other.hardware == own.hardware && other.zone != own.zone);
            let better =
                others.filter(|other| other.best == own.best && other.got > own.got).max_by_key(|other| other.got)?;
            Some((own.zone.as_str(), (own.got, better.zone.as_str(), better.got)))
        });
        with_better.collect()
    }

    pub(super) fn forget_old(&mut self, now: i64) {
        self.0.retain(|record| record.at + MEMORY_SECONDS > now);
    }

    /// A launch's zone becomes a metric's label, and its times are added up.
    pub(super) fn retain_sound(&mut self, latest: i64) {
        self.0.truncate(MAX_RECORDS);
        self.0.retain(|record| {
            syntax::check_name(&record.zone).is_ok()
                && (0..=latest).contains(&record.at)
                && (0..=LONGEST_SECONDS).contains(&record.seconds)
                && (0..=latest + record.seconds).contains(&record.until)
        });
    }
}

impl Record {
    fn is_demotion(&self, now: i64) -> bool {
        self.got < self.best && self.until > now
    }
}
