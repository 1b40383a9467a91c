//! Self-managed TLS: carries out [`Policy::next_step`] on the Secret and the registrations.
//!
//! There is no leader. Every write names the resourceVersion that it was decided on, and the loser of a race reads again.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tracing::{info, warn};

use super::list::Collection;
use super::watch::Watch;
use super::{Backoff, Error, call};
use crate::live::Live;
use crate::pki::Issued;
use crate::pki::rotation::{Policy, State, Step};

/// More steps in a row than any rotation takes mean that someone else keeps undoing them.
const MAX_STEPS_IN_A_ROW: usize = 8;

struct Reconciler {
    /// The name of the Service and of both registrations.
    name: String,
    secret_name: String,
    secrets: Api<Secret>,
    /// Mutating, then validating.
    registrations: [Api<DynamicObject>; 2],
    policy: Policy,
    live: Arc<Live>,
}

pub async fn maintain(client: Client, namespace: String, name: String, policy: Policy, live: Arc<Live>) {
    let kinds = [
        ApiResource::erase::<MutatingWebhookConfiguration>(&()),
        ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
    ];
    let reconciler = Reconciler {
        secret_name: format!("{name}-tls"),
        name,
        secrets: Api::namespaced(client.clone(), &namespace),
        registrations: kinds.map(|kind| Api::all_with(client.clone(), &kind)),
        policy,
        live,
    };
    let (changed, [mutating, validating]) = (Notify::new(), &reconciler.registrations);
    tokio::join!(
        reconciler.run(&changed),
        reconciler.wake_on(&client, "secret", reconciler.secrets.resource_url(), &reconciler.secret_name, &changed),
        reconciler.wake_on(
            &client,
            "mutatingwebhookconfiguration",
            mutating.resource_url(),
            &reconciler.name,
            &changed
        ),
        reconciler.wake_on(
            &client,
            "validatingwebhookconfiguration",
            validating.resource_url(),
            &reconciler.name,
            &changed
        ),
    );
}

impl Reconciler {
    async fn wake_on(&self, client: &Client, watch: &'static str, path: &str, name: &str, changed: &Notify) {
        // RBAC that is scoped by name allows a list or a watch only with this selector.
        let of = Collection::new(path, ListParams::default().fields(&format!("metadata.name={name}")));
        Watch { name: watch, client: client.clone(), of, live: &self.live }
            .follow(drop::<IgnoredAny>, |_| changed.notify_one())
            .await;
    }

    async fn run(&self, changed: &Notify) {
        let period = (self.policy.overlap.unsigned_abs() / 10).min(Duration::from_secs(60));
        let (mut backoff, mut in_a_row) = (Backoff::new(), 0);
        loop {
            match self.step().await {
                Ok(false) => {
                    (backoff, in_a_row) = (Backoff::new(), 0);
                    let _ = tokio::time::timeout(period, changed.notified()).await;
                }
                Err(error) if error.code() != Some(409) => {
                    self.live.certificate_errors.fetch_add(1, Ordering::Relaxed);
                    warn!(%error, "cannot maintain the certificate");
                    backoff.wait_after(&error).await;
                }
                Ok(true) | Err(_) if in_a_row >= MAX_STEPS_IN_A_ROW => backoff.wait().await,
                Ok(true) | Err(_) => in_a_row += 1,
            }
        }
    }

    /// Takes one step, and says whether there was one to take.
    async fn step(&self) -> Result<bool, Error> {
        // Registrations are read first. A bundle worked out from an outdated Secret then meets a conflict.
        let mut registered = Vec::new();
        for api in &self.registrations {
            registered.extend(call(api.get_opt(&self.name)).await?.map(|object| (api, object)));
        }
        let secret = call(self.secrets.get_opt(&self.secret_name)).await?;
        let data = secret.as_ref().and_then(|secret| secret.data.as_ref());
        let state = State::from_data(|key| Some(String::from_utf8_lossy(&data?.get(key)?.0).into()));
        let bundles: Vec<_> = registered.iter().flat_map(|(_, object)| webhooks(object)).map(ca_bundle).collect();

        let now = Timestamp::now();
        let own = self.live.certificate();
        if let Some(serving) = state.as_ref().and_then(|state| self.policy.adopt(state, &bundles, own.as_deref(), now))
        {
            self.live.set_certificate(serving);
        }
        // With the registrations gone we are being uninstalled, and a new Secret would be left behind.
        if registered.is_empty() && secret.is_none() && own.is_some() {
            return Ok(false);
        }
        let fresh = || Issued::new(std::slice::from_ref(&self.policy.name), now, self.policy.lifetime);
        let state = match self.policy.next_step(state.as_ref(), &bundles, now) {
            Step::Wait => return Ok(false),
            Step::Publish(bundle) => {
                for (api, object) in &registered {
                    self.publish(api, object, &bundle).await?;
                }
                return Ok(true);
            }
            Step::Replace { old_ca } => {
                if secret.is_some() {
                    warn!(
                        secret = self.secret_name,
                        "its certificate is damaged, expired or for another name, so it is replaced"
                    );
                }
                State::of(fresh()?, old_ca)
            }
            Step::Repair { state, damaged } => {
                self.live.certificate_errors.fetch_add(1, Ordering::Relaxed);
                warn!(
                    secret = self.secret_name,
                    keys = damaged.join(", "),
                    "these keys are damaged, so they are removed"
                );
                state
            }
            Step::Stage(state) => State { next: Some(fresh()?), ..state },
            Step::Store(state) => state,
        };
        self.store(secret, &state, registered.first().and_then(|(_, object)| owner(object))).await?;
        Ok(true)
    }

    async fn publish(&self, api: &Api<DynamicObject>, object: &DynamicObject, bundle: &str) -> Result<(), Error> {
        if webhooks(object).all(|webhook| ca_bundle(webhook) == bundle) {
            return Ok(());
        }
        // A strategic merge touches `caBundle` alone, and leaves the other fields to Helm or to whoever owns them.
        let config = json!({"caBundle": BASE64_STANDARD.encode(bundle)});
        let entries: Vec<_> =
            webhooks(object).map(|webhook| json!({"name": webhook["name"], "clientConfig": config})).collect();
        let patch = json!({"metadata": {"resourceVersion": object.metadata.resource_version}, "webhooks": entries});
        let params = PatchParams { field_manager: Some("zonespread".into()), ..PatchParams::default() };
        call(api.patch(&self.name, &params, &Patch::Strategic(patch))).await?;
        info!(kind = object.types.as_ref().map(|types| &types.kind), "caBundle written");
        Ok(())
    }

    async fn store(&self, existing: Option<Secret>, state: &State, owner: Option<OwnerReference>) -> Result<(), Error> {
        let data = Some(state.to_data().into_iter().map(|(key, text)| (key.into(), ByteString(text.into()))).collect());
        let params = PostParams { field_manager: Some("zonespread".into()), dry_run: false };
        if let Some(existing) = existing {
            call(self.secrets.replace(&self.secret_name, &params, &Secret { data, ..existing })).await?;
        } else {
            let metadata = ObjectMeta {
                name: Some(self.secret_name.clone()),
                labels: Some([("app.kubernetes.io/managed-by".into(), "zonespread".into())].into()),
                owner_references: owner.map(|owner| vec![owner]),
                ..ObjectMeta::default()
            };
            let secret = Secret { metadata, data, type_: Some("kubernetes.io/tls".into()), ..Secret::default() };
            call(self.secrets.create(&params, &secret)).await?;
        }
        info!(has_next = state.next.is_some(), has_old_ca = state.old_ca.is_some(), "certificate Secret written");
        Ok(())
    }
}

fn webhooks(registration: &DynamicObject) -> impl Iterator<Item = &Value> {
    registration.data["webhooks"].as_array().into_iter().flatten()
}

fn ca_bundle(webhook: &Value) -> String {
    let encoded = webhook["clientConfig"]["caBundle"].as_str().unwrap_or_default();
    String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap_or_default()).unwrap_or_default()
}

/// The registration owns the Secret, so that uninstalling takes the key with it.
fn owner(registration: &DynamicObject) -> Option<OwnerReference> {
    let types = registration.types.clone()?;
    Some(OwnerReference {
        api_version: types.api_version,
        kind: types.kind,
        name: registration.metadata.name.clone()?,
        uid: registration.metadata.uid.clone()?,
        ..OwnerReference::default()
    })
}
