//! Typed reasons. The logs, the metric labels and `explain` all take their words from here.

use std::fmt;

use strum::IntoStaticStr;

use crate::model::labels::keys;
use crate::model::text::Quoted;

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Patched,
    Audited,
    Skipped(Skip),
}

/// Why a pod goes through unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, strum::VariantArray, thiserror::Error)]
#[strum(serialize_all = "snake_case")]
pub enum Skip {
    #[error("the request does not create a pod")]
    NotPodCreate,
    #[error("the pod could not be read")]
    UnreadablePod,
    #[error("the config has not been read yet")]
    ConfigNotLoaded,
    #[error("it has a nodeName")]
    NodeName,
    #[error("it is a mirror pod")]
    MirrorPod,
    #[error("a DaemonSet owns it")]
    DaemonSet,
    #[error("it names its nodes")]
    NamesNodes,
    #[error("it has required pod affinity")]
    PodAffinity,
    #[error("Kueue's topology-aware scheduling places it")]
    KueueTopology,
    #[error("JobSet's exclusive placement places it")]
    ExclusiveTopology,
    #[error("the system ConfigMap has no good version")]
    SystemConfigBroken,
    #[error("no workload rule matches it")]
    NotBatch,
    #[error("its pool's ConfigMap has no good version")]
    PoolConfigBroken,
    #[error("its namespace, which has a say, could not be read")]
    NamespaceUnknown,
    #[error("the mode is off")]
    ModeOff,
    #[error("the flag says no")]
    FlagOff,
    #[error("the flag is neither yes nor no")]
    FlagInvalid,
    #[error("neither it nor its namespace has the flag")]
    NotFlagged,
    #[error("its run is outside rolloutPercent")]
    OutsideRollout,
    #[error("it has every rule that it would get")]
    NothingToAdd,
    #[error("its scheduling rules are, or would become, too large")]
    TooLarge,
    #[error("zonespread failed on it")]
    Panic,
}

/// Where a rule, a cordon or a strategy stood back or gave way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Note<'a> {
    InvalidPoolName(&'a str),
    InvalidFlag(&'a str),
    UnknownStrategy(&'a str),
    NodeRulesConflict,
    ZoneRulesConflict,
    AuthorsZones,
    SoftForClaim,
    SoftForAntiAffinity,
    SoftForOwnSpread,
    CordonOutOfReach(&'a str),
    CordonLeavesNoZone(&'a str),
    CordonOnlyPreferred(&'a str),
    ZonesUnknown,
    SingleZone,
    PrefersOwnZones,
    AlreadySpread,
    NoWeightedZone,
    SpreadWouldFeedCordon,
    MinDomainsLowered,
    NoRoomForRecord,
}

impl Note<'_> {
    /// The kinds that the pod's creator is told of, in the response's `warnings`.
    pub const WARNINGS: [Self; 3] = [Self::InvalidFlag(""), Self::UnknownStrategy(""), Self::CordonLeavesNoZone("")];

    pub fn is_warning(&self) -> bool {
        Self::WARNINGS.iter().any(|kind| std::mem::discriminant(kind) == std::mem::discriminant(self))
    }

    pub fn is_about_strategy(&self) -> bool {
        matches!(
            self,
            Self::ZonesUnknown
                | Self::SingleZone
                | Self::PrefersOwnZones
                | Self::AlreadySpread
                | Self::NoWeightedZone
                | Self::SpreadWouldFeedCordon
        )
    }

    /// Notes it once, however many terms or constraints it holds for.
    pub(super) fn add_to(self, notes: &mut Vec<Self>) {
        if !notes.contains(&self) {
            notes.push(self);
        }
    }
}

impl fmt::Display for Note<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sentence = match *self {
            Self::InvalidPoolName(name) => {
                return write!(f, "{} is no valid pool name, so it is passed over", Quoted(name));
            }
            Self::InvalidFlag(value) => {
                return write!(f, "{} is {}, which counts as no: use true or false", keys::ENABLED, Quoted(value));
            }
            Self::UnknownStrategy(value) => {
                return write!(
                    f,
                    "{} {} is ignored: use spread, rotate, colocate or none",
                    keys::STRATEGY,
                    Quoted(value)
                );
            }
            Self::CordonOutOfReach(zone) => return write!(f, "the pod cannot reach the cordoned zone {zone} anyway"),
            Self::CordonLeavesNoZone(zone) => {
                return write!(f, "the cordon on {zone} is not applied: it would leave the pod no zone");
            }
            Self::CordonOnlyPreferred(zone) => {
                return write!(f, "the cordon on {zone} is only a preference: the pod may need that zone");
            }
            Self::NodeRulesConflict => "the pool's node rules contradict the author's, so they are left out",
            Self::ZoneRulesConflict => "the author excludes the pool's zones, so they are left out",
            Self::AuthorsZones => "the author chose zones, so the pool's are left out",
            Self::SoftForClaim => "zone rules are preferences, since a claim may be bound to any zone",
            Self::SoftForAntiAffinity => "zone rules are preferences, since its anti-affinity needs several zones",
            Self::SoftForOwnSpread => "zone rules are preferences, since its own hard spread needs more zones",
            Self::ZonesUnknown => "no zone is chosen, since neither the pool nor the pod lists its zones",
            Self::SingleZone => "no zone is chosen, since the pod has only one",
            Self::PrefersOwnZones => "no zone is chosen, since the pod prefers zones already",
            Self::AlreadySpread => "the pod's own spread constraint on that topology stays in charge",
            Self::NoWeightedZone => "no zone is chosen, since each of the pod's zones weighs 0",
            Self::SpreadWouldFeedCordon => "zone spread is left out, since it would pull the pod into a cordoned zone",
            Self::MinDomainsLowered => "minDomains is lowered or left out, to fit the pod's zones",
            Self::NoRoomForRecord => "the record is left out, since the pod's annotations are full",
        };
        f.write_str(sentence)
    }
}
