//! Sends the probe's pods through the API server, which stores none of them.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::MutatingWebhook;
use k8s_openapi::api::core::v1::Namespace;
use serde_json::Value;

use super::visit::Visit;
use crate::analysis::doctor::probe::{self, Answer, DRY_RUN, MARK, Probe};
use crate::analysis::doctor::view::ViewState;
use crate::analysis::doctor::{Code, selects};
use crate::cli::Error;
use crate::cli::input::WEBHOOK;
use crate::cli::input::view::runs_with_view;
use crate::config::Config;
use crate::model::labels::keys;
use crate::sources::cluster::{self, client::Reply};

/// How many namespaces the dry run tries, where quotas or policies refuse its pod.
const NAMESPACES_TRIED: usize = 5;
const POOLS_TRIED: usize = 50;
/// How long a replica may take to see a config that has only just changed.
const SETTLE: Duration = Duration::from_secs(2);

impl Visit<'_> {
    pub(super) fn dry_run(
        &mut self,
        hook: &MutatingWebhook,
        all: &[Namespace],
        given: Option<&str>,
        config: Option<&Config>,
    ) -> Result<(), Error> {
        let own = self.connection.namespace.as_str();
        let open =
            all.iter().filter(|namespace| selects(hook, namespace) && namespace.metadata.deletion_timestamp.is_none());
        let mut names: Vec<_> = open.filter_map(|namespace| namespace.metadata.name.as_deref()).collect();
        names.retain(|name| given.is_none_or(|given| given == *name));
        let pauses = config.iter().flat_map(|config| &config.snapshot.pauses).filter(|pause| pause.is_live(self.now));
        let paused = BTreeSet::from_iter(pauses.flat_map(|pause| &pause.pods_in).flatten().map(String::as_str));
        names.sort_by_key(|name| (paused.contains(name), *name != own, *name != "default", name.starts_with("kube-")));
        names.extend(all.is_empty().then_some(given.unwrap_or(own)));

        let has_view = self.replica().is_ok_and(|pod| pod.as_ref().is_some_and(runs_with_view));
        let (mut answers, mut closed) = (Vec::new(), Vec::new());
        for name in names.into_iter().take(NAMESPACES_TRIED) {
            if !self.may_create_pods(name)? {
                closed.push(name);
                continue;
            }
            let probe = Probe::new(config.unwrap_or(&Config::from_iter([])), name, has_view, self.now);
            let mut answer = self.ask(&probe, name)?;
            if config.is_some_and(|config| !probe.agrees(&answer, config)) {
                std::thread::sleep(SETTLE);
                answer = self.ask(&probe, name)?;
            }
            if !matches!(answer, Answer::Refused(_)) {
                answers = vec![(name, probe, answer)];
                break;
            }
            answers.push((name, probe, answer));
        }
        self.checks.push(match answers.first() {
            Some((name, probe, answer)) => probe.judge(answer, name, hook, config),
            None if !closed.is_empty() => DRY_RUN.unknown(format!(
                "nothing shows that pods are patched, since you may not create one in {}. Name a namespace where you \
                 may, with -n",
                closed.join(", ")
            )),
            None => DRY_RUN.warning(
                Code::Unproven,
                format!(
                    "it proves nothing: the registration selects no namespace{}",
                    given.map(|name| format!(" named {name}")).unwrap_or_default()
                ),
                "label a namespace so that the registration's namespaceSelector matches it",
            ),
        });
        if let (Some((name, probe, Answer::Marked(_) | Answer::Warned)), true) = (answers.first(), has_view) {
            self.view_state = self.probe_view(&probe.pool, name)?;
        }
        match (answers.first(), config) {
            (Some((name, probe, Answer::Marked(_) | Answer::PatchRefused { .. })), Some(config)) => {
                self.try_other_pools(probe, name, hook, config)
            }
            _ => Ok(()),
        }
    }

    /// Each pool adds other rules, and a policy may refuse those of only one.
    fn try_other_pools(
        &mut self,
        probe: &Probe,
        namespace: &str,
        hook: &MutatingWebhook,
        config: &Config,
    ) -> Result<(), Error> {
        let others = config.snapshot.pools().filter(|(name, pool)| *name != probe.pool && pool.admits(namespace));
        for pool in BTreeSet::from_iter(others.map(|(name, _)| name)).into_iter().take(POOLS_TRIED) {
            if let Err(answer @ Answer::PatchRefused { .. }) = self.create_flagged(pool, namespace)? {
                self.checks.push(probe.judge(&answer, namespace, hook, Some(config)));
            }
        }
        Ok(())
    }

    fn probe_view(&self, pool: &str, namespace: &str) -> Result<Option<ViewState>, Error> {
        let state = |has_claim| -> Result<_, Error> {
            let reply = self.send(&probe::view_pod(pool, has_claim), namespace)?;
            Ok(reply.ok().and_then(|reply| probe::view_state(&reply.object, &reply.warnings)))
        };
        let with_claim = state(true)?;
        if with_claim == Some(ViewState::Current) {
            return Ok(with_claim);
        }
        Ok(match (with_claim, state(false)?) {
            (Some(ViewState::Blind(why)), Some(ViewState::Current)) => Some(ViewState::BlindToVolumes(why)),
            (_, blind @ Some(ViewState::Blind(_))) => blind,
            _ => with_claim,
        })
    }

    fn ask(&self, probe: &Probe, namespace: &str) -> Result<Answer, Error> {
        let reply = match self.create_flagged(&probe.pool, namespace)? {
            Ok(reply) => reply,
            Err(refusal) => return Ok(refusal),
        };
        if let Some(answer) = Answer::of(&reply.object, &reply.warnings) {
            return Ok(answer);
        }
        let is_ours = |warning: &String| warning.contains(MARK) && warning.contains(keys::ENABLED);
        Ok(match self.create(&probe.pool, MARK, namespace)? {
            Ok(reply) if reply.warnings.iter().any(is_ours) => Answer::Warned,
            Ok(_) => Answer::Silence,
            Err(refusal) => refusal,
        })
    }

    /// After a refusal, the same pod with the flag off tells our patch from the cluster's policy.
    fn create_flagged(&self, pool: &str, namespace: &str) -> Result<Result<Reply, Answer>, Error> {
        Ok(match self.create(pool, "true", namespace)? {
            // The third try keeps a passing fault, such as a timeout, from being blamed on the patch.
            Err(Answer::Refused(_)) if self.create(pool, "false", namespace)?.is_ok() => {
                self.create(pool, "true", namespace)?.map_err(|answer| match answer {
                    Answer::Refused(cause) => Answer::PatchRefused { pool: pool.into(), cause },
                    other => other,
                })
            }
            other => other,
        })
    }

    fn create(&self, pool: &str, flag: &str, namespace: &str) -> Result<Result<Reply, Answer>, Error> {
        self.send(&probe::pod(pool, flag), namespace)
    }

    pub(super) fn send(&self, pod: &Value, namespace: &str) -> Result<Result<Reply, Answer>, Error> {
        let path = cluster::path("/api/v1", Some(namespace), "pods?dryRun=All");
        Ok(match self.connection.send("POST", &path, Some(pod)) {
            Err(cluster::Error::Refused(status)) if status.message.contains(WEBHOOK) => {
                Err(Answer::CallFailed(status.message))
            }
            Err(cluster::Error::Refused(status)) => Err(Answer::Refused(status.message)),
            Err(error @ cluster::Error::Timeout) => Err(Answer::Refused(error.to_string())),
            other => Ok(other?),
        })
    }
}
