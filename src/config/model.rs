//! The config's own vocabulary: what a ConfigMap is for, and the words that its fields take.

use strum::{Display, IntoStaticStr, VariantArray};

/// The pool of a pod that names none and picks its own hardware.
pub const UNPOOLED: &str = "unpooled";

/// What a ConfigMap configures. Only one ConfigMap can hold each role, except those of a cordon and a pause.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    System,
    Pool(String),
    Cordon,
    Pause,
}

/// Ordered from weakest to strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    Off,
    Audit,
    Enforce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Strategy {
    Spread,
    Rotate,
    Balance,
    Colocate,
    None,
}

/// How firmly the config asks that a pod keeps to its zones. What the pod then gets is an `Enforcement`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Firmness {
    /// Pinned where there are pins, and else preferred.
    Auto,
    Preferred,
    Required,
}

/// Which of our own earlier rules a decision removes from a copy of a pod before it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum TakeBack {
    All,
    Preferences,
}

/// What a zone's load is measured in.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Display)]
#[strum(serialize_all = "lowercase")]
pub enum BalanceBy {
    Cpu,
    Memory,
    Pods,
    #[strum(to_string = "{0}")]
    Extended(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum AutoCordonMode {
    Off,
    Report,
    Enforce,
}

/// A symptom of a sick zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "camelCase")]
pub enum Signal {
    NodesDown,
    PodsNotStarting,
    AddressesLow,
    ZonalShift,
}
