//! Typed reasons. The logs, the metric labels and `explain` all take their words from here.

use std::fmt;

use strum::IntoStaticStr;

use crate::model::labels::keys;
use crate::model::text::Quoted;
use crate::view::Blindness;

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
    #[error("the request neither creates a pod nor removes its last gate")]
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
    #[error("Fargate places it")]
    Fargate,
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
    #[error("zonespread is paused for it")]
    Paused,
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
    #[error("it is, or would become, too large")]
    TooLarge,
    #[error("its namespace forbids a toleration that it would get")]
    TolerationForbidden,
    #[error("its matchLabelKeys name the pool label, which it would get")]
    SelectsOurLabel,
    #[error("zonespread failed on it")]
    Panic,
}

impl Skip {
    /// Whether it is a reason of step 1.
    pub fn is_about_its_place(self) -> bool {
        use Skip::{
            DaemonSet, ExclusiveTopology, Fargate, KueueTopology, MirrorPod, NamesNodes, NodeName, PodAffinity,
        };
        [NodeName, MirrorPod, DaemonSet, NamesNodes, PodAffinity, KueueTopology, ExclusiveTopology, Fargate]
            .contains(&self)
    }

    /// Whether another program gives the pod its nodes. Our rules from an earlier pass would get in its way.
    pub fn is_placed_by_another(self) -> bool {
        matches!(self, Self::KueueTopology | Self::ExclusiveTopology | Self::Fargate)
    }

    /// Whether the pod was to be patched, and the API server might then have refused it.
    pub fn is_about_the_patch(self) -> bool {
        matches!(self, Self::TolerationForbidden | Self::SelectsOurLabel | Self::NamespaceUnknown)
    }
}

/// Why a zone was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Basis {
    #[strum(to_string = "it is the next in turn")]
    Turn,
    #[strum(to_string = "the run hashes to it")]
    Hash,
    #[strum(to_string = "it was chosen for this pod a moment ago")]
    Kept,
    #[strum(to_string = "a volume of the run is there")]
    Volume,
    #[strum(to_string = "the run's Lease names it")]
    Lease,
    #[strum(to_string = "most of the run's pods are there")]
    MostPods,
    #[strum(to_string = "the pod that owns this one is there")]
    Owner,
    #[strum(to_string = "it is the least loaded with room")]
    Room,
    #[strum(to_string = "it is the least loaded that can grow")]
    Growth,
    #[strum(to_string = "it is the least loaded that can grow, and the zones with room are above maxImbalance")]
    Imbalance,
    #[strum(to_string = "it is the least loaded that can grow in the best class, and a less loaded zone is costly")]
    Class,
    #[strum(to_string = "pods already wait for a new node there, and do not fill it")]
    Join,
    #[strum(to_string = "no launch has shown yet which class is on sale, and the autoscaler has favoured this zone")]
    FirstLaunch,
    #[strum(
        to_string = "older pods wait for new nodes in a less loaded zone, and the scheduler would give them to these"
    )]
    OlderPodsWait,
    #[strum(to_string = "the pod would preempt others in its gang's home, and this zone has room")]
    NoVictims,
    #[strum(to_string = "only the gang's driver runs so far, and its zone is costly")]
    LeavesCostlyHome,
    #[strum(to_string = "no zone has room, and it is the least loaded with a node for the pod")]
    Offer,
    #[strum(to_string = "no zone has room for the whole gang, and it has the most")]
    MostRoom,
}

impl Basis {
    pub fn is_by_load(self) -> bool {
        use Basis::*;
        matches!(self, Room | Growth | Imbalance | Class | Join | FirstLaunch | OlderPodsWait | Offer | MostRoom)
    }
}

/// Where a rule, a cordon or a strategy is not applied, or only in part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Note<'a> {
    InvalidPoolName(&'a str),
    PoolForbidden(&'a str),
    InvalidFlag(&'a str),
    InvalidGangSize(&'a str),
    InvalidGangRequests(&'a str),
    TolerationForbidden(&'a str),
    TookBack,
    Follower,
    UnknownStrategy(&'a str),
    NodeRulesConflict,
    ZoneRulesConflict,
    AuthorsZones,
    SoftForClaim,
    SoftForAntiAffinity,
    SoftForOwnSpread,
    SoftForGate,
    SoftForGuest,
    VolumesZones,
    ViewNotSynced,
    ViewStale,
    ViewForbidden,
    NoOffer,
    RulesTooLarge,
    NoLease,
    ZoneStalled,
    ZoneSick,
    ChosenAtGate,
    Paused,
    ClaimOutlivesPod,
    CordonOutOfReach(&'a str),
    CordonLeavesNoZone(&'a str),
    CordonOnlyPreferred(&'a str),
    ZonesUnknown,
    SingleZone,
    PrefersOwnZones,
    PrefersOtherPods,
    NoNodeHasKey,
    SpreadSoftened,
    AlreadySpread,
    NoWeightedZone,
    SpreadWouldFeedCordon,
    MinDomainsLowered,
    NoRoomForRecord,
}

impl From<Blindness> for Note<'_> {
    fn from(why: Blindness) -> Self {
        match why {
            Blindness::NotSynced => Self::ViewNotSynced,
            Blindness::Stale => Self::ViewStale,
            Blindness::Forbidden => Self::ViewForbidden,
        }
    }
}

impl Note<'_> {
    /// The kinds that the pod's creator is told of, in the response's `warnings`.
    pub const WARNINGS: [Self; 7] = [
        Self::PoolForbidden(""),
        Self::TolerationForbidden(""),
        Self::InvalidGangSize(""),
        Self::InvalidGangRequests(""),
        Self::InvalidFlag(""),
        Self::UnknownStrategy(""),
        Self::CordonLeavesNoZone(""),
    ];

    /// The kinds that say why a decision was blind with the view on.
    pub const BLIND: [Self; 5] =
        [Self::ViewNotSynced, Self::ViewStale, Self::ViewForbidden, Self::NoOffer, Self::RulesTooLarge];

    pub fn is_warning(&self) -> bool {
        Self::WARNINGS.iter().any(|kind| std::mem::discriminant(kind) == std::mem::discriminant(self))
    }

    pub fn is_about_strategy(&self) -> bool {
        matches!(
            self,
            Self::ZonesUnknown
                | Self::SingleZone
                | Self::Follower
                | Self::PrefersOwnZones
                | Self::PrefersOtherPods
                | Self::NoNodeHasKey
                | Self::AlreadySpread
                | Self::NoWeightedZone
                | Self::ClaimOutlivesPod
                | Self::Paused
                | Self::ChosenAtGate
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
                return write!(f, "{} is no valid pool name, so it is ignored", Quoted(name));
            }
            Self::InvalidFlag(value) => {
                return write!(f, "{} is {}, which counts as no: use true or false", keys::ENABLED, Quoted(value));
            }
            Self::UnknownStrategy(value) => {
                return write!(
                    f,
                    "{} {} is ignored: use balance, spread, rotate, colocate or none",
                    keys::STRATEGY,
                    Quoted(value)
                );
            }
            Self::PoolForbidden(name) => {
                return write!(f, "the pool {name} is ignored: this namespace may not use it");
            }
            Self::InvalidGangSize(value) => {
                return write!(f, "the gang size {} is ignored: use a number from 1 to 10000", Quoted(value));
            }
            Self::InvalidGangRequests(value) => {
                return write!(
                    f,
                    "{} {} is ignored: write it like cpu=71,memory=11Gi",
                    keys::GANG_REQUESTS,
                    Quoted(value)
                );
            }
            Self::TolerationForbidden(key) => {
                return write!(
                    f,
                    "the pod is unchanged: its namespace's whitelist lacks the pool's toleration {}",
                    Quoted(key)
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
            Self::TookBack => "the rules of an earlier pass are taken back",
            Self::Follower => "it follows a node or other pods, so it gets only the pool's tolerations",
            Self::SoftForGate => "zone rules are preferences, since whoever lifts its gate may add a selector",
            Self::SoftForGuest => "zone rules are preferences, since a guest's hardware may be in any zone",
            Self::VolumesZones => "its volume is tied to zones, so the pool's are left out",
            Self::ViewNotSynced => "the decision is blind: the cluster view is not synced yet",
            Self::ViewStale => "the decision is blind: the cluster view is stale",
            Self::ViewForbidden => "the decision is blind: the cluster view is forbidden to read what it needs",
            Self::NoOffer => "the decision is blind: none of the pod's zones has a node for it, or is known to grow",
            Self::RulesTooLarge => "the decision is blind: its node rules are too many to hold against every node",
            Self::NoLease => "no Lease could be had, so the home is where the run's pods are, or else its hash",
            Self::Paused => "no zone is chosen or spread over, since zonespread is paused for the pod",
            Self::ZoneSick => "a sick zone is avoided",
            Self::ChosenAtGate => "no zone is chosen yet: the pod gets one when its last gate is removed",
            Self::ZoneStalled => "a stalled zone is avoided: similar pods could not be scheduled there in time",
            Self::ClaimOutlivesPod => {
                "no zone is chosen or spread over, since the pod makes a volume that later pods may need elsewhere"
            }
            Self::PrefersOtherPods => "no zone is chosen or spread over, since the pod prefers the zone of other pods",
            Self::NoNodeHasKey => "spread is left out on a key that none of the pod's nodes has",
            Self::SpreadSoftened => "hard spread is soft, since it would count a zone with no node for the pod",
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
