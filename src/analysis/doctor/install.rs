//! The links of the chain from the API server to a decision: registration, endpoints, certificate and config.

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::{
    MatchCondition, MutatingWebhook, MutatingWebhookConfiguration, ServiceReference,
};
use k8s_openapi::api::core::v1::{Namespace, Secret, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;

use super::{Check, Code, Subject, selects, some_of};
use crate::config::{self, ProblemKind, Snapshot};
use crate::model::text::parse_flag;
use crate::pki::{Serving, certificates};

pub const REGISTRATION: Subject<'_> = Subject("registration");
pub const ENDPOINTS: Subject<'_> = Subject("endpoints");
pub const CERTIFICATE: Subject<'_> = Subject("certificate");
pub const CONFIG: Subject<'_> = Subject("config");
const GATES: Subject<'_> = Subject("gates");
const CA_BUNDLE: Subject<'_> = Subject("caBundle");

/// zonespread and cert-manager both renew with a third of the lifetime left, so a sixth means that renewal has failed.
const OVERDUE: i32 = 6;

pub fn unregistered() -> Check {
    let message = "no MutatingWebhookConfiguration holds the webhook, so no pod is sent to it";
    REGISTRATION.error(Code::NotRegistered, message, "install the chart, or check --context and --webhook-namespace")
}

fn covers_pods(hook: &MutatingWebhook) -> bool {
    covers(hook, "CREATE")
}

fn covers(hook: &MutatingWebhook, operation: &str) -> bool {
    let has = |list: &Option<Vec<String>>, wanted: &[&str]| {
        list.iter().flatten().any(|item| item == "*" || wanted.contains(&item.as_str()))
    };
    hook.rules.iter().flatten().any(|rule| {
        has(&rule.operations, &[operation])
            && has(&rule.api_groups, &[""])
            && has(&rule.api_versions, &["v1"])
            && has(&rule.resources, &["pods", "*/*"])
            && rule.scope.as_deref() != Some("Cluster")
    })
}

/// The API server calls registrations in the order of their names. Kueue hashes a pod's scheduling rules to tell its
/// role in a group. If ours are there by then, a replacement pod with another zone matches no role, and stays gated.
pub fn order(own: &str, all: &[MutatingWebhookConfiguration]) -> Option<Check> {
    // Its pod webhook has the name that Kubebuilder gives to any, so only its API group shows that it is Kueue's.
    let is_kueues = |registration: &&MutatingWebhookConfiguration| {
        let hooks = || registration.webhooks.iter().flatten();
        let mut groups = hooks().flat_map(|hook| &hook.rules).flatten().flat_map(|rule| &rule.api_groups).flatten();
        groups.any(|group| group == "kueue.x-k8s.io") && hooks().any(covers_pods)
    };
    let kueue = all.iter().filter(is_kueues).filter_map(|other| other.metadata.name.as_deref()).max()?;
    (own < kueue).then(|| {
        REGISTRATION.warning(
            Code::BeforeKueue,
            format!(
                "{own} sorts before {kueue}, so the API server calls zonespread before Kueue. A pod that replaces one \
                 of a Kueue pod group can then stay gated for ever"
            ),
            format!("install the chart under a release name that sorts after {kueue}"),
        )
    })
}

pub fn registration(name: &str, hook: &MutatingWebhook, namespaces: &[Namespace]) -> Vec<Check> {
    let mut checks = vec![if covers_pods(hook) {
        REGISTRATION.ok(format!("{name}, with failurePolicy {}", hook.failure_policy.as_deref().unwrap_or("Fail")))
    } else {
        let message = format!("the rules of {name} do not cover the creation of pods");
        REGISTRATION.error(Code::WrongRules, message, "apply the chart again")
    }];
    let is_flagged = |namespace: &Namespace| {
        config::Namespace::from(&namespace.metadata).flag.is_some_and(|flag| parse_flag(&flag) == Some(true))
    };
    let missed = namespaces.iter().filter(|namespace| is_flagged(namespace) && !selects(hook, namespace));
    let missed = some_of(missed.filter_map(|namespace| namespace.metadata.name.as_deref()));
    if !missed.is_empty() {
        let message = format!("its namespaceSelector leaves out namespaces that have the flag: {missed}");
        checks.push(REGISTRATION.warning(Code::FlaggedButExcluded, message, "widen the selector, or remove the flag"));
    }
    checks
}

/// With pins, a second webhook must see the update that removes a pod's last scheduling gate, and no other.
pub fn gates(registration: &MutatingWebhookConfiguration) -> Check {
    let hooks = || registration.webhooks.iter().flatten();
    let Some(hook) = hooks().find(|hook| covers(hook, "UPDATE")) else {
        return GATES.warning(
            Code::NoGateWebhook,
            "no webhook is registered for pod updates, so a gated pod gets no zone, and a queue's gangs will be split",
            "apply the chart again",
        );
    };
    let names_gates = |condition: &MatchCondition| condition.expression.contains("oldObject.spec.schedulingGates");
    if !hook.match_conditions.iter().flatten().any(names_gates) {
        let message = format!("{} has no matchCondition on gates, so every update of a pod waits for it", hook.name);
        return GATES.error(Code::WrongRules, message, "apply the chart again");
    }
    if hooks().filter(|other| covers_pods(other)).any(|other| other.client_config != hook.client_config) {
        return GATES.error(
            Code::NoGateWebhook,
            format!(
                "{} has another caBundle or Service than the webhook for new pods, so its calls may fail",
                hook.name
            ),
            "apply the chart again, and make sure that no GitOps tool resets its caBundle",
        );
    }
    GATES.ok("the webhook is registered for the removal of a pod's last gate")
}

pub fn logs(to: &ServiceReference) -> String {
    format!("`kubectl -n {} logs deploy/{}`", to.namespace, to.name)
}

pub fn endpoints(to: &ServiceReference, service: Option<&Service>, slices: &[EndpointSlice]) -> Check {
    let (name, port) = (format!("{}/{}", to.namespace, to.name), to.port.unwrap_or(443));
    let Some(service) = service else {
        return ENDPOINTS.error(Code::NoService, format!("the Service {name} does not exist"), "apply the chart again");
    };
    if !service.spec.iter().flat_map(|spec| &spec.ports).flatten().any(|offered| offered.port == port) {
        let message = format!("the registration calls port {port}, which the Service {name} does not have");
        return ENDPOINTS.error(Code::WrongPort, message, "apply the chart again, so that the two agree");
    }
    let all: Vec<_> = slices.iter().flat_map(|slice| &slice.endpoints).collect();
    // An endpoint that does not say is ready.
    let ready =
        all.iter().filter(|endpoint| endpoint.conditions.as_ref().and_then(|all| all.ready) != Some(false)).count();
    if ready == 0 {
        let help = format!("see `kubectl -n {} get pods` and {}", to.namespace, logs(to));
        return ENDPOINTS.error(Code::NoEndpoints, format!("the Service {name} has no ready endpoint"), help);
    }
    ENDPOINTS.ok(format!("{ready} of {} ready behind the Service {name}", all.len()))
}

/// The certificate in the Secret, where that could be read.
pub fn certificate(
    name: &str,
    secret: Option<&Secret>,
    to: &ServiceReference,
    now: Timestamp,
) -> (Check, Option<Serving>) {
    let Some(secret) = secret else {
        let message = format!("there is no Secret {name}: no replica has made one yet, or they use --tls-cert");
        return (CERTIFICATE.unknown(message), None);
    };
    let entry = |key: &str| secret.data.as_ref().and_then(|data| data.get(key)).map_or(&[][..], |bytes| &bytes.0);
    let renew = format!("see why it is not renewed in {}, or in cert-manager's Certificate", logs(to));
    let serving = match Serving::from_pem(entry("tls.crt"), entry("tls.key")) {
        Ok(serving) => serving,
        Err(cause) => {
            return (CERTIFICATE.error(Code::BadCertificate, format!("in the Secret {name}, {cause}"), renew), None);
        }
    };
    let Serving { not_before, not_after, .. } = serving;
    let check = if now >= not_after {
        CERTIFICATE.error(Code::Expired, format!("the certificate in the Secret {name} expired at {not_after}"), renew)
    } else if now < not_before {
        let message = format!("the certificate in the Secret {name} is not valid before {not_before}");
        CERTIFICATE.error(Code::NotYetValid, message, "check the clocks of the nodes and of this machine")
    } else if now.duration_until(not_after) < not_before.duration_until(not_after) / OVERDUE {
        CERTIFICATE.warning(
            Code::Expiring,
            format!("the certificate in the Secret {name} expires at {not_after}"),
            renew,
        )
    } else {
        CERTIFICATE.ok(format!("valid until {not_after}"))
    };
    (check, Some(serving))
}

pub fn ca_bundle(hook: &MutatingWebhook, to: &ServiceReference, serving: Option<&Serving>, now: Timestamp) -> Check {
    let bundle = hook.client_config.ca_bundle.as_ref().map_or(&[][..], |bytes| &bytes.0);
    let help = format!(
        "a running replica or cert-manager writes it. See {}, and make sure that no GitOps tool resets it",
        logs(to)
    );
    let host = format!("{}.{}.svc", to.name, to.namespace);
    // Trust is judged at a time when the certificate is valid, so that an expiry is not reported twice.
    let is_trusted = |serving: &Serving| {
        serving.is_trusted(bundle, &host, if serving.is_valid_at(now) { now } else { serving.not_before })
    };
    match serving {
        _ if bundle.is_empty() => CA_BUNDLE.error(Code::NoCaBundle, "the registration has no caBundle", help),
        _ if certificates(bundle).is_err() => CA_BUNDLE.error(Code::BadCaBundle, "it holds no PEM certificate", help),
        Some(serving) if is_trusted(serving) => CA_BUNDLE.ok(format!("trusts the certificate for {host}")),
        Some(_) => {
            CA_BUNDLE.error(Code::Untrusted, format!("it does not trust the Secret's certificate for {host}"), help)
        }
        None => CA_BUNDLE.unknown("it is set, but there is no certificate to check it with"),
    }
}

pub fn config(snapshot: &Snapshot, namespace: &str) -> Vec<Check> {
    let problems = snapshot.problems.iter().map(|problem| {
        let name = &problem.source.name;
        match &problem.kind {
            ProblemKind::Rejected { faults, .. } => {
                let faults: Vec<_> = faults.iter().map(|fault| problem.source.describe(fault)).collect();
                let help = format!(
                    "fix it with `kubectl -n {namespace} edit configmap {name}`; until then a replica that saw a good \
                     version keeps that, and a new one does without"
                );
                CONFIG.error(
                    Code::ConfigRejected,
                    format!("the ConfigMap {name} is rejected: {}", faults.join("; ")),
                    help,
                )
            }
            ProblemKind::Shadowed { .. } => CONFIG.warning(
                Code::ConfigShadowed,
                format!("the ConfigMap {name} is {problem}"),
                "merge the two, and delete one",
            ),
        }
    });
    let fine = || CONFIG.ok(format!("revision {}, in the namespace {namespace}", snapshot.revision));
    problems.chain(snapshot.problems.is_empty().then(fine)).collect()
}
