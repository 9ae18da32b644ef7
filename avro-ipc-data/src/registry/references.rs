//! Makes a schema whole with those that it refers to, as Confluent's Java client does.

use std::collections::HashSet;

use avro_ipc_codec::schema::{Document, Json, Loader, Schema};

use super::http::{Http, MAX_ANSWER_BYTES};
use super::{Definition, Error, Reference};

/// How many schemas one may refer to, directly or not.
const MAX_REFERENCES: usize = 1000;
/// Roughly how much more memory a parsed schema takes than its text.
const PARSED_BYTES_PER_BYTE: usize = 8;

#[derive(Clone)]
pub(super) struct Parsed {
    pub(super) schema: Schema,
    pub(super) bytes: usize,
}

/// The schema in the registry's `answer` about `subject`, which is empty if an id alone was asked for.
///
/// References are not cached: a subject that is deleted for good gives its version numbers again.
pub(super) async fn parse_with_references(
    http: &Http,
    id: u32,
    subject: &str,
    answer: &Json,
) -> Result<Parsed, Error> {
    let root = qualified_definition(subject, answer)?;
    let (mut texts, mut bytes, mut names) = (Vec::new(), root.size(), HashSet::new());
    let mut pending: Vec<_> = root.references.into_iter().rev().collect();
    // Of two versions of one name, the writer took the first that a depth-first walk meets.
    while let Some(Reference { name, subject, version }) = pending.pop() {
        if !names.insert(name) {
            continue;
        }
        let mut url = http.url(["subjects", &subject, "versions", &version.to_string()])?;
        // Old messages still need a referenced schema after it has been soft-deleted.
        url.query_pairs_mut().append_pair("deleted", "true");
        let definition = qualified_definition(&subject, &http.get(url).await?)?;
        bytes += definition.size();
        texts.push(definition.text);
        pending.extend(definition.references.into_iter().rev());
        if texts.len() > MAX_REFERENCES || bytes > MAX_ANSWER_BYTES {
            let limits = format!("{MAX_REFERENCES} schemas or {MAX_ANSWER_BYTES} bytes");
            return Err(Error::bad_answer(format_args!("refers to more than {limits}")));
        }
    }

    let document = Loader::new().parse_all_stored(texts.iter().chain([&root.text]).map(|t| &**t));
    let schema = document.and_then(Document::into_schema).map_err(|error| {
        Error::bad_answer(format_args!("for the id {id} is no valid schema: {error:#}"))
            .caused_by(error)
    })?;
    Ok(Parsed { schema, bytes: bytes * PARSED_BYTES_PER_BYTE })
}

/// A reference that names no context means that of the schema which holds it.
fn qualified_definition(asked_for: &str, answer: &Json) -> Result<Definition, Error> {
    // For a subject that is not in the default context, the registry searches the others.
    let subject = answer.get("subject").and_then(Json::as_str).unwrap_or(asked_for);
    let mut definition = Definition::from_json(answer)?;
    if let Some(context) = context_of(subject) {
        let growth = context.len().saturating_mul(definition.references.len());
        if growth > MAX_ANSWER_BYTES {
            return Err(Error::too_large());
        }
        for Reference { subject, .. } in &mut definition.references {
            if context_of(subject).is_none() {
                *subject = format!(":.{context}:{subject}");
            }
        }
    }
    Ok(definition)
}

/// The context of a subject that is written `:.CONTEXT:NAME`.
pub(super) fn context_of(subject: &str) -> Option<&str> {
    subject.strip_prefix(":.")?.split_once(':').map(|(context, _)| context)
}
