//! Makes one pod for each role of an operator's kind, by its [description](super::kinds).

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::controller::{Pods, job_pod, owned_pod, text, whole_number};
use super::error::Error;
use super::kinds::{self, Factor, RoleRule};
use super::path::Found;
use super::spark;
use crate::manifest::objects::into_text;
use crate::model::json::MAX_ENTRIES;
use crate::model::labels::syntax::is_dns_name;

/// One part of an operator's object, such as a driver or a group of workers.
#[derive(Clone, Debug)]
pub struct Role {
    pub name: String,
    /// Where its pods' labels and annotations are written.
    pub metadata_path: String,
    /// The metadata of its Job, which its pods do not inherit.
    pub job_metadata: Value,
    /// The operator would name the run, so its name here is a stand-in.
    pub has_made_up_run: bool,
    /// Fields that change the real pods in a way that is not worked out here.
    pub unread: Vec<String>,
}

impl Role {
    pub fn caveat(&self) -> Option<String> {
        let fields = Some(self.unread.join(", ")).filter(|fields| !fields.is_empty())?;
        Some(format!("The real pods may differ, since this is not taken into account: {fields}."))
    }
}

pub struct Owner<'a> {
    pub object: &'a Value,
    pub name: &'a str,
    pub namespace: &'a str,
    pub uid: &'a str,
}

pub fn roles(kind: &str, group: Option<&str>, owner: &Owner<'_>) -> Result<Vec<(Pods, Role)>, Error> {
    let (operator, spec) = kinds::find(kind, group)?;
    let root = Found::root(owner.object);
    let spec = root.select(spec)?.pop().ok_or(Error::NoRoles)?;
    let is_generated = text(&owner.object["metadata"]["name"]).is_none();
    let run_name = operator.run_name.as_deref().unwrap_or(if is_generated { "{name}{id}" } else { "{name}" });
    let id = owner.uid.get(owner.uid.len().saturating_sub(5)..).unwrap_or_default();
    let name = run_name.replace("{id}", id).replace("{name}", owner.name);

    // It ends up in the pods' labels, and so decides the run's home.
    if !is_dns_name(&name) {
        return Err(root.child("metadata").child("name").must_be("lower-case letters, digits, '-' and '.'"));
    }

    let mut roles = Vec::new();
    for rule in &operator.roles {
        let entries = if rule.always { vec![spec.child(&rule.each)] } else { spec.select(&rule.each)? };
        if entries.len() > MAX_ENTRIES {
            return Err(spec.must_be("smaller: it has too many roles"));
        }
        let (mut with_pods, mut inherited) = (Vec::new(), Vec::new());
        for entry in entries {
            let role = role_name(rule, &entry)?;
            let scope = Scope { rule, owner, root: &root, spec: &spec, entry, role, name: &name, id };
            if rule.needs.is_empty() || !scope.all(&rule.needs)?.is_empty() {
                with_pods.push(scope);
            } else {
                inherited.extend(scope.paths(&rule.unread_of_others)?);
            }
        }
        for scope in with_pods {
            let pods = scope.pods(text(&owner.object["apiVersion"]).unwrap_or(&operator.group), kind)?;
            let role = Role {
                metadata_path: scope.metadata_path(),
                job_metadata: rule
                    .job
                    .as_ref()
                    .map_or(Value::Null, |(job, _)| scope.entry.value[job]["metadata"].clone()),
                has_made_up_run: name != owner.name || rule.labels.values().any(|value| value.contains("{id}")),
                unread: scope.paths(&rule.unread)?.into_iter().chain(inherited.iter().take(8).cloned()).collect(),
                name: scope.role,
            };
            roles.push((pods, role));
        }
    }
    if roles.is_empty() { Err(Error::NoRoles) } else { Ok(roles) }
}

fn role_name(rule: &RoleRule, entry: &Found<'_>) -> Result<String, Error> {
    let given = rule.name_from.as_ref().map(|path| entry.select(path)).transpose()?.and_then(|mut found| found.pop());
    let given = given.map(|found| into_text(found.value.into_owned()));
    Ok(given.or_else(|| rule.name.clone()).unwrap_or_else(|| entry.key.to_lowercase()))
}

/// One role, with all that its paths and text can refer to.
struct Scope<'a, 'v> {
    rule: &'static RoleRule,
    owner: &'a Owner<'a>,
    root: &'a Found<'v>,
    spec: &'a Found<'v>,
    entry: Found<'v>,
    role: String,
    name: &'a str,
    id: &'a str,
}

impl<'v> Scope<'_, 'v> {
    fn fill(&self, text: &str) -> String {
        let Owner { namespace, uid, .. } = *self.owner;
        [("{id}", self.id), ("{uid}", uid), ("{namespace}", namespace), ("{role}", &self.role), ("{name}", self.name)]
            .iter()
            .fold(text.into(), |text, (word, value)| text.replace(word, value))
    }

    fn start<'p>(&self, path: &'p str) -> (&Found<'v>, &'p str) {
        match path.split_at_checked(1) {
            Some(("$", rest)) => (self.spec, rest),
            Some(("^", rest)) => (self.root, rest),
            _ => (&self.entry, path),
        }
    }

    fn all(&self, paths: &[String]) -> Result<Vec<Found<'v>>, Error> {
        let select = |path: &String| {
            let (start, rest) = self.start(path);
            start.select(&self.fill(rest))
        };
        let found = paths.iter().map(select).collect::<Result<Vec<_>, _>>()?;
        Ok(found.into_iter().flatten().filter(|found| !found.value.is_null()).collect())
    }

    fn first(&self, paths: &[String]) -> Result<Option<Found<'v>>, Error> {
        Ok(self.all(paths)?.into_iter().find(|found| !found.is_empty()))
    }

    fn paths(&self, paths: &[String]) -> Result<Vec<String>, Error> {
        Ok(self.all(paths)?.into_iter().filter(|found| !found.is_empty()).map(|found| found.path).collect())
    }

    fn metadata_path(&self) -> String {
        let path = match (&self.rule.flag_at, &self.rule.job, &self.rule.template) {
            (Some(path), ..) => path.clone(),
            (_, Some((job, _)), _) => format!("{job}/spec/template/metadata"),
            (.., template) => format!("{}/metadata", template.as_deref().unwrap_or_default()),
        };
        let (start, rest) = self.start(&path);
        rest.split('/').filter(|part| !part.is_empty()).fold(start.path.clone(), |path, part| format!("{path}.{part}"))
    }

    fn pods(&self, api_version: &str, kind: &str) -> Result<Pods, Error> {
        let (mut pod, per_job) = self.template(api_version, kind).map_err(|error| match error {
            Error::Missing(_) => Error::NoTemplate(self.entry.path.clone()),
            other => other,
        })?;
        if let Some(rule) = &self.rule.spark {
            spark::add_container(&mut pod, &self.role, &self.entry, rule, |paths| self.first(paths))?;
        }
        self.copy_fields(&mut pod)?;
        self.add_volumes(&mut pod)?;
        for (part, added) in [("labels", &self.rule.labels), ("annotations", &self.rule.annotations)] {
            let added = Value::from_iter(added.iter().map(|(key, value)| (key, self.fill(value))));
            if !matches!(pod["metadata"][part], Value::Null | Value::Object(_)) {
                return Err(Error::NotMaps);
            }
            json_patch::merge(&mut pod["metadata"][part], &added);
        }
        let count = self.rule.count.iter().map(|factor| self.factor(factor)).collect::<Result<Vec<_>, _>>()?;
        Ok((pod, count.into_iter().fold(per_job, u64::saturating_mul)))
    }

    fn template(&self, api_version: &str, kind: &str) -> Result<Pods, Error> {
        let name = format!("{}-{}", self.name, self.role);
        if let Some((job, defaults)) = &self.rule.job {
            let mut spec = defaults.clone();
            json_patch::merge(&mut spec, &self.entry.value[job]["spec"]);
            return job_pod(&spec, &format!("{name}-0"), self.owner.uid);
        }
        let given = self.first(self.rule.template.as_slice())?.map(|found| found.value.into_owned());
        let is_optional = self.rule.always || self.rule.template.is_none();
        let mut template = if is_optional { json!({"spec": {}}) } else { json!({}) };
        given.iter().for_each(|given| json_patch::merge(&mut template, given));
        let (api_version, kind) = self.rule.owner.as_ref().map_or((api_version, kind), |(api, kind)| (api, kind));
        let mut pod = owned_pod(&template, api_version, kind, self.name, self.owner.uid)?;
        pod["metadata"]["generateName"] = format!("{name}-").into();
        Ok((pod, 1))
    }

    fn copy_fields(&self, pod: &mut Value) -> Result<(), Error> {
        for (target, sources) in &self.rule.first {
            if let Some(found) = self.first(sources)? {
                *field(pod, target) = found.value.into_owned();
            }
        }
        for (target, sources) in &self.rule.merge {
            for found in self.all(sources)? {
                if !found.value.is_object() {
                    return Err(found.must_be("a map"));
                }
                json_patch::merge(field(pod, target), &found.value);
            }
        }
        for (target, sources) in &self.rule.append {
            for found in self.all(sources)? {
                append(pod, target, items(&found)?)?;
            }
        }
        Ok(())
    }

    fn add_volumes(&self, pod: &mut Value) -> Result<(), Error> {
        let containers = ["containers", "initContainers"].iter().filter_map(|part| pod["spec"][part].as_array());
        let mounts = containers.flatten().chain([&self.entry.value["containerSet"]]);
        let mounts = mounts.filter_map(|container| container["volumeMounts"].as_array()).flatten();
        let mut unserved = BTreeSet::from_iter(mounts.map(|mount| into_text(mount["name"].clone())));
        let mut volumes = Vec::new();
        for found in self.all(&self.rule.volumes)? {
            volumes.extend(
                items(&found)?.into_iter().filter(|volume| unserved.remove(&into_text(volume["name"].clone()))),
            );
        }
        for (index, found) in self.all(&self.rule.claims)?.iter().enumerate() {
            let name = match found.value.as_str() {
                Some(name) if !unserved.remove(name) => continue,
                name => name.map_or_else(|| format!("claim-{index}"), Into::into),
            };
            let claim =
                text(&found.value["volumeClaimName"]).map_or_else(|| format!("{}-{name}", self.name), Into::into);
            volumes.push(json!({"name": name, "persistentVolumeClaim": {"claimName": claim}}));
        }
        append(pod, "spec/volumes", volumes)
    }

    fn factor(&self, factor: &Factor) -> Result<u64, Error> {
        let number = |paths| self.first(paths)?.map(|found| whole_number(&found.value, &found.path)).transpose();
        let (least, most) = (number(factor.at_least.as_slice())?, number(factor.at_most.as_slice())?);
        Ok(number(&factor.from)?.unwrap_or(factor.default).min(most.unwrap_or(u64::MAX)).max(least.unwrap_or(0)))
    }
}

/// `target` is a field of the pod's `metadata` or `spec`, which are both maps by now.
fn field<'p>(pod: &'p mut Value, target: &str) -> &'p mut Value {
    target.split('/').fold(pod, |parent, key| &mut parent[key])
}

fn items(found: &Found<'_>) -> Result<Vec<Value>, Error> {
    match &*found.value {
        Value::Array(items) => Ok(items.clone()),
        item @ Value::Object(_) => Ok(vec![item.clone()]),
        _ => Err(found.must_be("a list or a map")),
    }
}

fn append(pod: &mut Value, target: &str, items: Vec<Value>) -> Result<(), Error> {
    if items.is_empty() {
        return Ok(());
    }
    match field(pod, target) {
        Value::Array(list) => list.extend(items),
        absent @ Value::Null => *absent = items.into(),
        _ => return Err(Error::Shape { path: target.replace('/', "."), expected: "a list" }),
    }
    Ok(())
}
