//! What an EC2 instance type or family spells out in its name, such as `m`, `6` and `24xlarge`.

use super::provider::EC2_GROUPS;
use crate::model::labels::{Requirements, keys};

pub const FAMILY_KEYS: [&str; 2] = ["karpenter.k8s.aws/instance-family", "eks.amazonaws.com/instance-family"];

/// The value that a node of this type or family has for a label, where the name tells.
pub fn label<'n>(name: &'n str, key: &str) -> Option<&'n str> {
    let (family, size) = name.split_once('.').map_or((name, None), |(family, size)| (family, Some(size)));
    let (category, rest) = family.split_at(family.find(|c: char| !c.is_ascii_lowercase()).unwrap_or(family.len()));
    let (generation, options) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    let is_regular = !category.is_empty() && !generation.is_empty();
    // Graviton has a `g` after the generation, but for its first. NVIDIA's Grace is `-gb`.
    let is_arm = options.starts_with('g') || options.contains("-gb") || family == "a1";
    match key.split_once('/') {
        _ if key == keys::INSTANCE_TYPE => size.and(Some(name)),
        _ if key == keys::ARCH => (is_regular && category != "mac").then_some(if is_arm { "arm64" } else { "amd64" }),
        Some((domain, part)) if EC2_GROUPS.contains(&domain) => match part {
            "instance-family" => Some(family),
            "instance-size" => size,
            "instance-category" => is_regular.then_some(category),
            "instance-generation" => is_regular.then_some(generation),
            _ => None,
        },
        _ => None,
    }
}

/// Those of these types or families that the rules allow.
pub fn allowed<'n>(rules: &Requirements<'_>, names: impl Iterator<Item = &'n str>) -> Vec<&'n str> {
    // This name spells out every label that a name can.
    let on_names = Vec::from_iter(rules.iter().filter(|(key, _)| label("m5.large", key).is_some()));
    let is_allowed = |name: &&str| {
        name.split_once('.').is_none_or(|(_, size)| is_size(size))
            && on_names.iter().all(|(key, values)| label(name, key).is_none_or(|value| values.allows(value)))
    };
    names.filter(is_allowed).collect()
}

/// The vCPUs of a type, where its size tells.
pub fn cpus(name: &str) -> Option<i64> {
    match name.split_once('.')?.1 {
        "large" => Some(2),
        "xlarge" => Some(4),
        size => Some(i64::from(size.strip_suffix("xlarge")?.parse::<u16>().ok()?) * 4),
    }
}

fn is_size(size: &str) -> bool {
    let word = size.trim_start_matches(|c: char| c.is_ascii_digit());
    matches!(word, "nano" | "micro" | "small" | "medium" | "large" | "xlarge") || word.starts_with("metal")
}
