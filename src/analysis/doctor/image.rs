//! Whether the image runs where the replicas and the fences are sent.
//!
//! No object says which architectures an image has. So this goes by the containers that run, and by those that fail.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodSpec};
use serde::Deserialize;

use super::pins::FENCES;
use super::{Check, Code, Subject, some_of};
use crate::model::labels::keys;
use crate::model::node::Node;
use crate::model::node_rules::NodeRules;
use crate::model::pod::Spec;
use crate::view::View;

pub const IMAGE: Subject<'_> = Subject("image");

/// The container that runs our image is the first. A mesh's may follow.
fn own_container(pod: &Pod) -> Option<&ContainerStatus> {
    let name = &pod.spec.as_ref()?.containers.first()?.name;
    pod.status.as_ref()?.container_statuses.as_ref()?.iter().find(|status| status.name == *name)
}

fn runs(pod: &Pod) -> bool {
    own_container(pod).and_then(|status| status.state.as_ref()).is_some_and(|state| state.running.is_some())
}

/// The kubelet's word for why the container does not run, such as `CrashLoopBackOff`.
fn failure(pod: &Pod) -> Option<&str> {
    let is_ended = pod.status.as_ref()?.phase.as_deref() == Some("Failed") || pod.metadata.deletion_timestamp.is_some();
    let state = own_container(pod).filter(|_| !is_ended)?.state.as_ref()?;
    let waiting = state.waiting.as_ref().and_then(|waiting| waiting.reason.as_deref());
    let exited = state.terminated.as_ref().filter(|end| end.exit_code != 0);
    let exited = exited.map(|end| end.reason.as_deref().unwrap_or("Error"));
    waiting.filter(|reason| !["ContainerCreating", "PodInitializing"].contains(reason)).or(exited)
}

fn node_name(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref()
}

pub fn crashing_fences(fences: &[Pod], namespace: &str) -> Option<Check> {
    let failing =
        Vec::from_iter(fences.iter().filter_map(|pod| Some(format!("{} ({})", node_name(pod)?, failure(pod)?))));
    (!failing.is_empty()).then(|| {
        FENCES.warning(
            Code::FenceCrashes,
            format!(
                "the fence's container does not run on {}. The scheduler still obeys it, but it shows as a failing pod",
                some_of(failing.iter().map(String::as_str))
            ),
            format!(
                "see why with `kubectl -n {namespace} describe pods`. If the image needs a pull Secret, create it in \
                 that namespace too"
            ),
        )
    })
}

/// `templates` are the replicas' and the fences', and `pods` were made from them. Says nothing of a cluster with one
/// architecture, where the checks on endpoints and fences are enough.
pub fn architectures(view: &View, templates: &[&PodSpec], pods: &[Pod]) -> Vec<Check> {
    let nodes = Vec::from_iter(view.nodes().map(|(info, _)| &info.node));
    if BTreeSet::from_iter(nodes.iter().filter_map(|node| node.label(keys::ARCH))).len() < 2 {
        return Vec::new();
    }
    let templates = Vec::from_iter(templates.iter().filter_map(|spec| serde_json::to_value(spec).ok()));
    let specs = templates.iter().filter_map(|json| Spec::deserialize(json).ok());
    let rules = Vec::from_iter(specs.map(|spec| NodeRules::of(&spec)));
    let is_open =
        |node: &Node| node.label(keys::OS).is_none_or(|os| os == "linux") && rules.iter().any(|own| own.matches(node));
    let mut open = BTreeMap::<_, BTreeSet<&str>>::new();
    for node in nodes.iter().filter(|node| is_open(node)) {
        if let Some(architecture) = node.label(keys::ARCH) {
            open.entry(architecture).or_default().insert(&node.name);
        }
    }

    let verdict = |(architecture, names): (&str, BTreeSet<&str>)| {
        let there = || pods.iter().filter(|pod| node_name(pod).is_some_and(|name| names.contains(name)));
        let (count, shown) = (names.len(), some_of(names.iter().copied()));
        if there().any(runs) {
            return IMAGE.ok(format!("it runs on {architecture}"));
        }
        match there().find_map(failure) {
            Some(reason) => IMAGE.error(
                Code::ImageCannotRun,
                format!(
                    "it does not run on {architecture} ({reason}), so it is of no use on {count} of the nodes: {shown}"
                ),
                format!(
                    "use an image that has {architecture}, or name the image's architecture under {} in the chart's \
                     nodeSelector",
                    keys::ARCH
                ),
            ),
            None => IMAGE.unknown(format!(
                "it has not been seen to run on {architecture}, where replicas or fences may go: {shown}. If it lacks \
                 that architecture, set {} in the chart's nodeSelector",
                keys::ARCH
            )),
        }
    };
    open.into_iter().map(verdict).collect()
}
