//! `zonespread explain`

mod draw;
mod targets;
mod this_pod;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::input::partial::{Published, Reader};
use super::input::view::{self, ModeArgs};
use super::input::{ClusterArgs, ConfigArgs, Scope, files, inventory, reach};
use super::output::{self, Page};
use super::report::words;
use super::{Error, Exit};
use crate::analysis::explain::{self, Explanation, Setting};
use crate::analysis::report::{Facts, Install, Unseen, sick_zones};
use crate::config::Namespace;
use crate::manifest::objects::{NoKind, Object, Refusal, into_text};
use crate::manifest::workload::{self, PodTemplate};
use crate::model::labels::keys;

const HOW_TO_PASS_A_POD: &str = "Pass one of its pods: `zonespread explain pod/NAME`, or a Pod manifest with -f.";
/// Kubernetes' own API groups that often stand beside a workload. Add-ons use `k8s.io` too, as Spark's operator does.
const PODLESS_GROUPS: [&str; 6] =
    ["rbac.authorization", "networking", "storage", "scheduling", "admissionregistration", "apiextensions"];

/// Show what the webhook would do to a workload's pods, and why
///
/// Takes Pods, Jobs, CronJobs, Deployments and the like, Lists and AdmissionReviews, and makes the pod that the
/// controller would. Of Spark's, Argo's, Ray's, JobSet's, Kubeflow's and Volcano's kinds it makes one for each role.
/// It exits with 1 if it finds a mistake, such as the flag on a Job and not on its pod template.
///
/// For a pod that exists, it starts with that pod: what zonespread gave it, why it waits, when its pin is lifted, and
/// what to do. That needs only the right to get the pod. The steps for a new pod come after.
#[derive(clap::Args)]
#[command(mut_arg("namespace", |arg| arg.help("The namespace of objects that name none [default: the context's]")))]
#[command(after_long_help = "Examples:
  zonespread explain pod/nightly-x7k2p -n etl
  zonespread explain job/nightly -n etl
  zonespread explain -f job.yaml --config config/
  zonespread explain cronjobs -A")]
pub struct Args {
    /// Objects in the cluster: KIND/NAME, KIND NAME, or all of a KIND
    #[arg(value_name = "OBJECT", required_unless_present = "filename", conflicts_with = "filename")]
    objects: Vec<String>,
    /// A file or folder of manifests, or - for standard input (repeatable)
    #[arg(long, short, value_name = "PATH")]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    install: ModeArgs,
    /// The output's format
    #[arg(long, short, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// The steps, and the change as a diff
    #[default]
    Text,
    /// The steps, the patch and the pod
    Json,
    /// The resulting pod, one for each role
    Yaml,
    /// The JSON Patch
    Patch,
}

#[derive(Debug, thiserror::Error)]
#[error("it is in the namespace {own}, but -n says {asked}")]
struct OtherNamespace {
    own: String,
    asked: String,
}

/// The objects that were given, sorted by what can be done with them.
#[derive(Default)]
struct Manifests {
    workloads: Vec<(String, Value, Vec<PodTemplate>)>,
    namespaces: HashMap<String, Value>,
    /// Objects that may well make pods, as kind and name.
    opaque: Vec<String>,
    other_kinds: BTreeSet<String>,
}

pub fn run(args: &Args) -> Result<Exit, Error> {
    let mut reader = Reader::default();
    let mut config = reader.config(&args.config, &args.cluster)?;
    let is_live = args.config.paths.is_empty() || args.filename.is_empty();
    let connection = is_live.then(|| args.cluster.connect()).transpose()?;
    let fallback = args.scope.namespace.as_deref().or(connection.map(|connection| &*connection.namespace));

    let mut manifests = Manifests::default();
    let mut sink = |object: Object<'_>| manifests.add(object, fallback.unwrap_or("default"), args.scope.in_files());
    match connection.filter(|_| args.filename.is_empty()) {
        Some(connection) => targets::fetch(connection, &args.objects, &args.scope, &mut sink)?,
        None => files::objects(&args.filename, &mut sink)?,
    }
    manifests.account_for_the_rest()?;
    let stored = manifests.pods().filter(|(kind, _, template)| explain::is_stored(kind, template));
    let stored = Vec::from_iter(stored.map(|(.., template)| template.pod.clone()));
    let is_about_new_pods =
        stored.len() < manifests.pods().count() || matches!(args.output, Format::Yaml | Format::Patch);
    if let (Some(refusal), true) = (&reader.config_refusal, is_about_new_pods) {
        return Err(Error::Usage(format!(
            "{refusal}\nFor a pod that exists, `zonespread explain pod/NAME` needs no config."
        )));
    }

    let names = BTreeSet::from_iter(manifests.pods().map(|(.., template)| template.namespace.clone()));
    for (connection, name) in connection.iter().flat_map(|connection| names.iter().map(move |name| (connection, name)))
    {
        if !manifests.namespaces.contains_key(name) && !config.namespaces.contains_key(name) {
            let object = reader.allowed(Unseen::Namespaces, targets::namespace(connection, name))?.flatten();
            manifests.namespaces.extend(object.map(|object| (name.to_string(), object)));
        }
    }
    for (name, object) in &manifests.namespaces {
        let text = |part: &str, key: &str| object["metadata"][part][key].as_str();
        let namespace = Namespace::from_metadata(|key| text("labels", key), |key| text("annotations", key));
        config.namespaces.insert(name.clone(), namespace);
    }

    let unreached = reach::unreached(connection)?;
    let now = Timestamp::now();
    let asks_about_pods = is_live && !stored.is_empty();
    let guess = || if asks_about_pods { Install::guess(&config, stored.iter().cloned()) } else { Install::default() };
    let install = args.install.resolve(&args.cluster, is_live, &mut reader, guess)?;
    // Why a pod waits depends on the nodes, even if the webhook does not look at them.
    let needs_view = install.has_view || asks_about_pods && stored.iter().any(|pod| pod.node().is_none());
    let mut view = needs_view.then(|| view::from_cluster(&args.cluster, &config, &mut reader, now)).transpose()?;
    let has_pin = asks_about_pods && stored.iter().any(|pod| pod.label(keys::PIN).is_some());
    let Published { history, ledger, .. } =
        if has_pin || needs_view { reader.published(&args.cluster, now)? } else { Published::default() };
    if let Some(view) = &mut view {
        view.set_ledger(ledger.clone().unwrap_or_default());
        view.sick_zones = sick_zones(view, &history, &config.snapshot, now);
    }
    // After the ledger, so that a fence which is seen has outlived its lift.
    let fences =
        if has_pin { reader.allowed(Unseen::OtherPods, inventory::fences(args.cluster.connect()?))? } else { None };
    let (view, ledger, fences) = (view.as_ref(), ledger.as_deref(), fences.as_ref());
    let facts = Facts { config: &config, view, install, ledger, fences, unseen: &reader.unseen, now };
    let setting = Setting { facts, namespaces: &manifests.namespaces, unreached: &unreached };
    let explained = manifests.pods().map(|(kind, object, template)| {
        let failed = |cause: explain::Error| Error::Input { origin: kind.into(), cause: cause.to_string() };
        explain::explain(kind, object, template, &setting).map_err(failed)
    });
    let mut explained = explained.collect::<Result<Vec<_>, _>>()?;
    explain::note_partly_flagged_gangs(&mut explained);
    show(args.output, &explained, &facts)?;
    Ok(Exit::of(explained.iter().any(|explanation| !explanation.slips.is_empty())))
}

impl Manifests {
    fn pods(&self) -> impl Iterator<Item = (&str, &Value, &PodTemplate)> {
        self.workloads.iter().flat_map(|(kind, object, pods)| pods.iter().map(move |pod| (&**kind, object, pod)))
    }

    fn add(&mut self, object: Object<'_>, fallback: &str, only: Option<&str>) -> Result<(), Refusal> {
        let mut value: Value = object.parse()?;
        match (object.kind, explain::pods_of(object.kind, &value, fallback)) {
            ("", _) => return Err(NoKind.into()),
            ("Namespace", _) => {
                let maps = ["/metadata/labels", "/metadata/annotations"];
                for path in maps {
                    let values = value.pointer_mut(path).and_then(Value::as_object_mut).into_iter().flatten();
                    values.for_each(|(_, value)| *value = into_text(value.take()).into());
                }
                self.namespaces.insert(object.name.into(), value);
            }
            (kind, Ok(pods)) => match only.zip(pods.first()).filter(|(only, pod)| *only != pod.namespace) {
                Some((only, pod)) => {
                    return Err(OtherNamespace { own: pod.namespace.clone(), asked: only.into() }.into());
                }
                None => self.workloads.push((kind.into(), value, pods)),
            },
            (kind, Err(explain::Error::Workload(workload::Error::NoRoles))) => {
                self.opaque.push(format!("{kind} {}", object.name));
            }
            (kind, Err(explain::Error::Workload(workload::Error::UnknownKind))) => {
                let group = value["apiVersion"].as_str().and_then(|version| version.split_once('/'));
                let is_built_in = |group: &str| {
                    !group.contains('.')
                        || group.strip_suffix(".k8s.io").is_some_and(|name| PODLESS_GROUPS.contains(&name))
                };
                let is_custom = group.is_some_and(|(group, _)| !is_built_in(group));
                if is_custom || value["spec"]["template"].is_object() {
                    self.opaque.push(format!("{kind} {}", object.name));
                } else {
                    self.other_kinds.insert(kind.into());
                }
            }
            (_, Err(error)) => return Err(error.into()),
        }
        Ok(())
    }

    fn account_for_the_rest(&self) -> Result<(), Error> {
        let opaque = format!("cannot tell which pods {} would make.\n{HOW_TO_PASS_A_POD}", self.opaque.join(", "));
        match (self.workloads.is_empty(), self.opaque.is_empty()) {
            (true, false) => return Err(Error::Usage(opaque)),
            (false, false) => output::warn(&opaque),
            (false, true) => {}
            (true, true) => {
                let kinds = Vec::from_iter(self.other_kinds.iter().map(String::as_str)).join(", ");
                let found = if kinds.is_empty() { kinds } else { format!(", only {kinds}.\n{HOW_TO_PASS_A_POD}") };
                return Err(Error::Usage(format!("found no Pod, Job, CronJob or other workload to explain{found}")));
            }
        }
        Ok(())
    }
}

fn show(format: Format, explained: &[Explanation], facts: &Facts<'_>) -> Result<(), Error> {
    if matches!(format, Format::Yaml | Format::Patch) {
        let slips = explained.iter().flat_map(|one| one.slips.iter().map(move |slip| (one, slip)));
        slips.for_each(|(one, slip)| {
            output::warn(&format!("{} {}: {} ({})", one.kind, one.name, slip.message, slip.help))
        });
        let caveats = explained.iter().filter_map(|one| Some((&one.kind, &one.name, one.unread.as_ref()?)));
        for (kind, name, caveat) in BTreeSet::from_iter(caveats) {
            output::warn(&format!("{kind} {name}: {caveat}"));
        }
        for what in facts.unseen {
            output::warn(&format!("you may not read {what}"));
        }
    }
    match format {
        Format::Json => output::json(&json!({"items": explained, "unseen": facts.unseen})),
        Format::Patch => explained.iter().try_for_each(|explanation| output::json(&explanation.patch)),
        Format::Yaml => {
            let documents = explained.iter().map(|explanation| output::yaml(&explanation.pod));
            output::print(&documents.collect::<Result<Vec<_>, _>>()?.join("---\n"))
        }
        Format::Text => {
            let mut page = Page::default();
            explained.iter().try_for_each(|explanation| draw::explanation(page.gap(), explanation, facts.now))?;
            words::unseen(&mut page, facts.unseen);
            page.print()
        }
    }
}
