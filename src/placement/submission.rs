//! A pod that comes for admission, which may be on its second pass or a copy of one that we patched.
//!
//! What its record shows to be ours is taken back, and the decision is made afresh.

use super::earlier::Earlier;
use super::{Context, Decision, Record};
use crate::config::Snapshot;
use crate::model::pod::Pod;
use crate::view::View;

pub struct Submission<'a> {
    received: &'a Pod<'a>,
    /// With the pod as it is once our rules are taken back.
    earlier: Option<(Earlier<'a>, Pod<'a>)>,
}

impl<'a> Submission<'a> {
    pub fn new(config: &Snapshot, received: &'a Pod<'a>, context: Context<'_>) -> Self {
        let earlier = Record::of(received).map(|record| Earlier::take_back(config, received, record, context));
        Self { received, earlier }
    }

    /// The pod that the decision is about, and that its patch is worked out from.
    pub fn pod(&self) -> &Pod<'a> {
        self.earlier.as_ref().map_or(self.received, |(_, authored)| authored)
    }

    pub fn decide(&'a self, config: &'a Snapshot, view: Option<&View>, context: Context<'a>) -> Decision<'a> {
        Decision::new(config, view, self.pod(), self.earlier.as_ref().map(|(earlier, _)| earlier), context)
    }
}
