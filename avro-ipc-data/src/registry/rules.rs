//! The rules of a data contract, which Confluent's clients run on each message and this one cannot.

use avro_ipc_codec::schema::Json;

use super::{Error, ErrorKind};
use crate::error::excerpt;

/// Refuses a schema whose messages hold other values than their writers gave, such as ciphertext.
pub(super) fn refuse_transforms(id: u32, answer: &Json) -> Result<(), Error> {
    let phases = answer.get("ruleSet").and_then(Json::as_object).into_iter().flatten();
    for (phase, rules) in phases {
        for rule in rules.as_array().unwrap_or_default() {
            let text = |key| rule.get(key).and_then(Json::as_str);
            // A rule without a kind is a transform.
            let only_checks = text("kind") == Some("CONDITION") && phase != "encodingRules";
            if only_checks || rule.get("disabled") == Some(&Json::Bool(true)) {
                continue;
            }
            let [name, ty] =
                ["name", "type"].map(|key| excerpt(text(key).unwrap_or("?").as_bytes(), 80));
            let cause = format!(
                "the schema with the id {id} has the {ty} rule \"{name}\", which changes its messages \
                 and which this client cannot run (ClientBuilder::ignore_rules)"
            );
            return Err(Error::new(ErrorKind::UnsupportedRule, cause));
        }
    }
    Ok(())
}
