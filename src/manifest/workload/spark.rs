//! Spark's container, whose requests are worked out from settings and not written down.

use serde_json::{Value, json};

use super::error::Error;
use super::kinds::SparkRule;
use super::path::Found;
use crate::manifest::objects::into_text;

const MIN_OVERHEAD_MIB: u64 = 384;

/// Spark takes the template's first container for its own, and overwrites its CPU and memory.
pub fn add_container<'v>(
    pod: &mut Value,
    role: &str,
    entry: &Found<'v>,
    rule: &SparkRule,
    first: impl Fn(&[String]) -> Result<Option<Found<'v>>, Error>,
) -> Result<(), Error> {
    let memory = first(&rule.memory)?.map_or(Ok(1024), |found| mebibytes(&found))?;
    let is_jvm = first(&rule.language)?.map_or(Ok(true), |found| is_jvm(&found))?;
    let factor = match first(&rule.overhead_factor)? {
        Some(found) => {
            let factor = text(&found).parse::<f64>().ok().filter(|factor| (0.0..=100.0).contains(factor));
            factor.ok_or_else(|| found.must_be("a number such as 0.1"))?
        }
        None if is_jvm => 0.1,
        None => 0.4,
    };
    let by_factor = ((memory as f64 * factor) as u64).max(MIN_OVERHEAD_MIB);
    let memory = format!("{}Mi", memory + first(&rule.overhead)?.map_or(Ok(by_factor), |found| mebibytes(&found))?);
    let cpu = first(&rule.cores)?.map_or("1".into(), |found| text(&found));

    let mut resources = json!({"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}});
    let gpu = &entry.value["gpu"];
    if let Some(name) = gpu["name"].as_str().filter(|_| !gpu["quantity"].is_null()) {
        resources["limits"][name] = gpu["quantity"].clone();
    } else if let Some(found) = first(&[format!("$/sparkConf/spark.{role}.resource.gpu.*")])?
        && let Some(vendor) = found.value["vendor"].as_str()
    {
        resources["limits"][format!("{vendor}/gpu")] = found.value["amount"].clone();
    }
    let mut own = json!({"name": format!("spark-kubernetes-{role}"), "resources": resources});
    if let Some(mounts) = entry.select("volumeMounts")?.pop() {
        own["volumeMounts"] = mounts.value.into_owned();
    }
    match pod["spec"]["containers"].get_mut(0) {
        Some(container) => json_patch::merge(container, &own),
        None => pod["spec"]["containers"] = json!([own]),
    }
    Ok(())
}

/// The operator takes only these four types, so another is a slip and not a language.
fn is_jvm(language: &Found<'_>) -> Result<bool, Error> {
    match (language.key.as_str(), language.value.as_str()) {
        ("type", Some("Java" | "Scala")) => Ok(true),
        ("type", Some("Python" | "R")) => Ok(false),
        ("type", _) => Err(language.must_be("Java, Scala, Python or R")),
        _ => Ok(false),
    }
}

fn text(found: &Found<'_>) -> String {
    into_text(found.value.clone().into_owned())
}

/// A size as the JVM writes it: `512m` is 512 MiB, and so is `512`.
fn mebibytes(found: &Found<'_>) -> Result<u64, Error> {
    let text = text(found).trim().to_lowercase();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = text.strip_suffix(unit).and_then(|number| number.parse::<u32>().ok()).map(u64::from);
    let size = number.and_then(|number| match unit {
        "b" => Some(number >> 20),
        "k" | "kb" => Some(number >> 10),
        "" | "m" | "mb" => Some(number),
        "g" | "gb" => Some(number << 10),
        "t" | "tb" => Some(number << 20),
        _ => None,
    });
    size.ok_or_else(|| found.must_be("a size as Spark writes it, such as 512m or 4g"))
}
