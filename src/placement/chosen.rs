//! A chosen zone, and why it was that one.

use super::reason::Basis;
use super::zones::Zones;
use crate::model::labels::keys;
use crate::model::text::Text;

#[derive(Clone, Debug)]
pub struct Chosen<'a> {
    pub zone: Text<'a>,
    pub basis: Basis,
    /// The run has several homes, and nothing shows which of them has nodes for this pod.
    pub is_a_guess: bool,
}

impl<'a> Chosen<'a> {
    /// `None` if the zone is no candidate, or no single zone.
    pub(super) fn among(zones: &Zones<'a>, zone: &str, basis: Basis) -> Option<Self> {
        let zone = zones.candidate(zone).filter(|zone| keys::is_single_zone(zone))?;
        Some(Self { zone, basis, is_a_guess: false })
    }
}
