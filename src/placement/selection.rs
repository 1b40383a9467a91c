//! Steps 1 to 4: is the pod ours to change, and under which pool?

use super::subject::Subject;
use super::{Context, FlagSource, Note, PoolChoice, PoolSource, Skip, Workload, eligibility, pool, workload_of};
use crate::config::Snapshot;
use crate::model::labels::keys;
use crate::model::pod::Pod;

/// The result of each step. Those that were not reached are `None`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection<'a> {
    /// Why the pod's place is not ours to choose, if it is a follower.
    pub follows: Option<Skip>,
    pub workload: Option<Workload<'a>>,
    pub pool: Option<PoolChoice<'a>>,
    /// Who said yes or no in step 4.
    pub flag: Option<FlagSource>,
    pub is_enabled: bool,
}

pub(super) fn select<'a>(
    config: &'a Snapshot,
    pod: &'a Pod<'a>,
    context: Context<'a>,
    notes: &mut Vec<Note<'a>>,
) -> (Selection<'a>, Result<Subject<'a>, Skip>) {
    let (selection, subject) = before_the_flag(config, pod, context, notes);
    let Ok(subject) = subject else { return (selection, subject) };
    let (source, verdict) = eligibility::is_enabled(subject, notes);
    (Selection { flag: Some(source), is_enabled: verdict.is_ok(), ..selection }, verdict.map(|()| subject))
}

/// Steps 1 to 3.
pub(super) fn before_the_flag<'a>(
    config: &'a Snapshot,
    pod: &'a Pod<'a>,
    context: Context<'a>,
    notes: &mut Vec<Note<'a>>,
) -> (Selection<'a>, Result<Subject<'a>, Skip>) {
    let follows = match eligibility::follows(pod) {
        Ok(follows) => follows,
        Err(why) => return (Selection::default(), Err(why)),
    };
    let selection = Selection { follows, ..Selection::default() };
    if config.system_is_broken {
        return (selection, Err(Skip::SystemConfigBroken));
    }
    let Some(workload) = workload_of(config, pod, context.namespace_name) else {
        return (selection, Err(Skip::NotBatch));
    };
    let choice = pool::choose(config, pod, context.namespace_name, context.namespace, notes);
    let subject = match choice.rules {
        _ if context.namespace.is_unknown && needs_namespace(pod, choice) => Err(Skip::NamespaceUnknown),
        None => Err(Skip::PoolConfigBroken),
        Some(pool) => {
            Ok(Subject { config, pod, choice, pool, workload, context, is_follower: follows.is_some(), recent: None })
        }
    };
    (Selection { workload: Some(workload), pool: Some(choice), ..selection }, subject)
}

/// Whether the namespace could change the decision, or the API server's answer to it.
fn needs_namespace(pod: &Pod<'_>, choice: PoolChoice<'_>) -> bool {
    let lacks = |toleration| !pod.spec.tolerations.iter().any(|own| own.same_as(toleration));
    matches!(choice.source, PoolSource::Default | PoolSource::OwnHardware | PoolSource::Gated)
        || pod.annotation(keys::ENABLED).is_none()
        || choice.rules.is_some_and(|pool| pool.own.tolerations.iter().any(lacks))
}
