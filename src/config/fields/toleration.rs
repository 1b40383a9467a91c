//! The entries of `tolerations`, held to the API server's rules for a pod.

use serde_json::json;

use crate::config::format::{
    DOMAIN, Format, NAME, checked_record, choice, integer, label_key, label_value, pattern, table, word,
};
use crate::manifest::diagnostic::Diagnostic;
use crate::model::taint::{Effect, Toleration};

table! {
    struct Entry {
        /// The taint's key. Without one, Exists tolerates every taint.
        "key" => key: String = label_key().with_schema(pattern(&format!("(({DOMAIN}/)?{NAME})?"))).or_empty();
        // `Gt` and `Lt` are behind a feature gate. Where that is off, the API server would refuse every patched pod.
        /// Default: Equal.
        "operator" => operator: &'static str = word(&["Equal", "Exists"]).or_empty();
        /// The taint's value, for Equal.
        "value" => value: String = label_value().or_empty();
        /// Default: all.
        "effect" => effect: &'static str = choice::<Effect>().map(<&str>::from).or_empty();
        /// How long the pod stays on a node that gets the taint. Only with NoExecute.
        "tolerationSeconds" => seconds: Option<i64> =
            integer(i64::MIN..=i64::MAX).with_schema(json!({"type": "integer"})).map(Some).or_empty();
    }
}

pub fn toleration() -> Format<Toleration<'static>> {
    checked_record(|reader, fields, Entry { key, operator, value, effect, seconds }| {
        let given = |name| fields.get(name).filter(|node| node.text() != Some(""));
        if let Some(node) = given("tolerationSeconds").filter(|_| fields.is_sound("effect") && effect != "NoExecute") {
            reader.fail::<()>(node, "tolerationSeconds needs the effect NoExecute", "set it, or remove the seconds");
        }
        match (operator, given("key"), given("value")) {
            ("Exists", _, Some(value)) => reader.fail(value, "Exists takes no value", "remove it, or use Equal"),
            ("" | "Equal", None, _) if fields.is_sound("operator") => {
                let fault = Diagnostic::new(fields.at, "this toleration has no key");
                reader.note(fault.help("add one, or `operator: Exists`"));
                None
            }
            _ => Some(Toleration {
                key: key.into(),
                operator: operator.into(),
                value: value.into(),
                effect: effect.into(),
                toleration_seconds: seconds,
            }),
        }
    })
}
