//! The objects that `explain` is asked for by name.

use kube::api::ListParams;
use serde_json::Value;

use super::HOW_TO_PASS_A_POD;
use crate::cli::Error;
use crate::cli::input::{Connection, Scope};
use crate::manifest::objects::{self, Sink};
use crate::manifest::workload::operator_kinds;
use crate::model::labels::syntax::is_dns_name;
use crate::model::text::Quoted;
use crate::sources::cluster;

/// Each kind's API, singular and short name.
const KINDS: [(&str, &str, &str); 7] = [
    ("/api/v1", "pod", "po"),
    ("/apis/batch/v1", "job", "job"),
    ("/apis/batch/v1", "cronjob", "cj"),
    ("/apis/apps/v1", "deployment", "deploy"),
    ("/apis/apps/v1", "replicaset", "rs"),
    ("/apis/apps/v1", "statefulset", "sts"),
    ("/apis/apps/v1", "daemonset", "ds"),
];

pub fn fetch(connection: &Connection, words: &[String], scope: &Scope, sink: &mut Sink<'_>) -> Result<(), Error> {
    if let Some(file) = words.iter().find(|word| std::path::Path::new(word).is_file()) {
        return Err(Error::Usage(format!("{file} is a file: pass it with -f")));
    }
    let namespace = scope.in_cluster(connection);
    let targets: Vec<(&str, Option<&str>)> = match words {
        [kind, names @ ..] if !kind.contains('/') && !names.is_empty() => {
            names.iter().map(|name| (kind.as_str(), Some(name.as_str()))).collect()
        }
        _ => words
            .iter()
            .map(|word| word.split_once('/').map_or((&**word, None), |(kind, name)| (kind, Some(name))))
            .collect(),
    };
    for (typed, name) in targets {
        let (api, kind) = resolve(connection, typed)?;
        let path = cluster::path(&api, namespace, &format!("{kind}s"));
        match (name, namespace) {
            (None, _) => connection.list(&path, ListParams::default(), sink)?,
            (Some(_), None) => return Err(Error::Usage("a name needs a namespace: use -n, not -A".into())),
            (Some(name), Some(namespace)) => {
                let found = if is_dns_name(name) { connection.get(&format!("{path}/{name}"))? } else { None };
                let missing = || Error::Usage(format!("the namespace {namespace} has no {kind} {}", Quoted(name)));
                objects::offer(&found.ok_or_else(missing)?.to_string(), "", sink)
                    .map_err(|cause| Error::Usage(cause.to_string()))?;
            }
        }
    }
    Ok(())
}

/// Reads a kind as kubectl does: `job`, `Jobs`, `job.batch` or `cj`.
fn resolve(connection: &Connection, typed: &str) -> Result<(String, String), Error> {
    let lower = typed.to_lowercase();
    let (word, group) = lower.split_once('.').unwrap_or((&lower, ""));
    let is_named = |kind: &str| word.strip_suffix('s').unwrap_or(word) == kind;
    let found = KINDS.into_iter().find(|(api, kind, short)| {
        (word == *short || is_named(kind)) && (group.is_empty() || api.split('/').any(|part| part == group))
    });
    if let Some((api, kind, _)) = found {
        return Ok((api.into(), kind.into()));
    }
    let operators = operator_kinds().map(|(own, kind)| (own, kind.to_lowercase()));
    for (own, kind) in operators.filter(|(own, kind)| is_named(kind) && ["", own].contains(&group)) {
        if let Some(api) = served(connection, own, &kind)? {
            return Ok((api, kind));
        }
    }
    let kinds = KINDS.map(|(_, kind, _)| kind).join(", ");
    Err(Error::Usage(format!(
        "{} is none of {kinds}, nor an operator's kind that this cluster has and zonespread knows.\n{HOW_TO_PASS_A_POD}",
        Quoted(typed)
    )))
}

/// The API under which the cluster serves an operator's kind. One group's kinds need not share a version.
fn served(connection: &Connection, group: &str, kind: &str) -> Result<Option<String>, Error> {
    let found = connection.get(&format!("/apis/{group}"))?.unwrap_or_default();
    for version in
        found["versions"].as_array().into_iter().flatten().filter_map(|version| version["groupVersion"].as_str())
    {
        let api = format!("/apis/{version}");
        let listed = connection.get(&api)?.unwrap_or_default();
        if listed["resources"].as_array().into_iter().flatten().any(|resource| resource["singularName"] == kind) {
            return Ok(Some(api));
        }
    }
    Ok(None)
}

/// `None` for a namespace that does not exist yet.
pub fn namespace(connection: &Connection, name: &str) -> Result<Option<Value>, Error> {
    if !is_dns_name(name) {
        return Ok(None);
    }
    Ok(connection.get(&format!("/api/v1/namespaces/{name}"))?)
}
