//! Names of resources, namespaces and pools, where a field takes only some.

use serde_json::json;

use crate::config::format::{DOMAIN, Format, NAME, name, pattern, same_word, text};
use crate::config::model::{BalanceBy, UNPOOLED};
use crate::model::labels::syntax;
use crate::model::resources::is_extended;

pub fn extended_resource() -> Format<String> {
    text().with_schema(pattern(&format!("{DOMAIN}/{NAME}"))).and_then(|reader, node, resource| {
        if is_extended(&resource) && syntax::check_key(&resource).is_ok() {
            return Some(resource);
        }
        let help = "write it as in a container's resources, with its domain: example.com/device";
        reader.fail(node, format!("{} is not an extended resource", node.describe()), help)
    })
}

pub fn balance_by() -> Format<BalanceBy> {
    let schema = json!({"anyOf": [{"enum": ["cpu", "memory", "pods"]}, extended_resource().schema]});
    text().with_schema(schema).and_then(|reader, node, word| {
        let mut standard = [BalanceBy::Cpu, BalanceBy::Memory, BalanceBy::Pods].into_iter();
        let found = standard.find(|known| same_word(&known.to_string(), &word));
        found.or_else(|| is_extended(&word).then_some(BalanceBy::Extended(word))).or_else(|| {
            let help = "write cpu, memory, pods, or an extended resource such as nvidia.com/gpu";
            reader.fail(node, format!("balanceBy cannot be {}", node.describe()), help)
        })
    })
}

pub fn alias() -> Format<String> {
    name("pool").and_then(|reader, node, alias| match &*alias {
        UNPOOLED => {
            let help = format!("to govern pods that pick their own hardware, give {UNPOOLED} a ConfigMap");
            reader.fail(node, format!("{UNPOOLED} names no pool, so it cannot be an alias"), help)
        }
        _ => Some(alias),
    })
}

pub fn namespace_pattern() -> Format<String> {
    let schema = pattern(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?|([a-z0-9][-a-z0-9]{0,61})?\*");
    text().with_schema(schema).and_then(|reader, node, typed| {
        let example = typed.strip_suffix('*').map_or_else(|| typed.clone(), |prefix| format!("{prefix}x"));
        if example.len() <= 63 && !example.contains('.') && syntax::is_dns_name(&example) {
            return Some(typed);
        }
        let help = "write a namespace's name, or the start of one and then `*`; for several, a list: [etl, team-*]";
        reader.fail(node, format!("{} cannot match a namespace", node.describe()), help)
    })
}
