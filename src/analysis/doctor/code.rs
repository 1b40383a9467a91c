//! The name of each finding, as `--allow` and the JSON have it.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Code {
    NotRegistered,
    WrongRules,
    SeveralInstalls,
    FlaggedButExcluded,
    NoService,
    WrongPort,
    NoEndpoints,
    Expired,
    Expiring,
    NotYetValid,
    BadCertificate,
    NoCaBundle,
    BadCaBundle,
    Untrusted,
    ConfigRejected,
    ConfigShadowed,
    NotPatched,
    PatchRefused,
    CallFailed,
    StaleConfig,
    Unproven,
    ViewForbidden,
    ViewStale,
    ViewOff,
    CannotCordon,
    AddressesUnknown,
    AddressesLow,
    NoZoneLabel,
    ZoneDown,
    ZoneNotOffered,
    ZoneOffersNothing,
    InstanceTypeNotOffered,
    NothingMatches,
    NodepoolConflict,
    HardSpreadStalls,
    HardSpreadGap,
    WeakPreferences,
}
