//! What the registry stores, and its JSON.

use std::fmt;

use avro_ipc_codec::schema::compatibility::Mode;
use avro_ipc_codec::schema::{Json, Schema};

use super::Error;

/// The text of a schema, and where the types that it uses but does not define are registered.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    /// The schema's JSON.
    pub text: String,
    /// The schemas that it refers to.
    pub references: Vec<Reference>,
}

/// A named type that is registered under a subject of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    /// The type's full name.
    pub name: String,
    /// The subject that has its definition.
    pub subject: String,
    /// The version within that subject.
    pub version: u32,
}

/// One version of a subject.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Registered {
    /// The id that messages carry.
    pub id: u32,
    /// The version within the subject, counted from 1.
    pub version: u32,
    /// The schema, with the types that it refers to.
    pub schema: Schema,
}

/// Which version of a subject is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Version {
    /// The newest.
    Latest,
    /// This one.
    Number(u32),
}

/// The registry's judgement of a schema.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// Whether the subject's compatibility setting allows it beside the version that was named.
    pub is_compatible: bool,
    /// Why not, if the registry says.
    pub messages: Vec<String>,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latest => f.write_str("latest"),
            Self::Number(number) => write!(f, "{number}"),
        }
    }
}

impl From<&Schema> for Definition {
    fn from(schema: &Schema) -> Self {
        Self { text: schema.to_string(), references: Vec::new() }
    }
}

impl Definition {
    pub(super) fn to_json(&self) -> Json {
        let references = self.references.iter().map(|Reference { name, subject, version }| {
            let (name, subject) = (name.as_str().into(), subject.as_str().into());
            Json::object([("name", name), ("subject", subject), ("version", (*version).into())])
        });
        Json::object([
            ("schema", self.text.as_str().into()),
            ("references", Json::Array(references.collect())),
        ])
    }

    pub(super) fn from_json(json: &Json) -> Result<Self, Error> {
        if let Some(other) = json.get("schemaType").and_then(Json::as_str).filter(|t| *t != "AVRO")
        {
            let other = crate::error::excerpt(other.as_bytes(), 20);
            return Err(Error::bad_answer(format_args!("holds a {other} schema, not an Avro one")));
        }
        let references = json.get("references").and_then(Json::as_array).unwrap_or_default();
        let references = references.iter().map(|json| {
            let (name, subject) = (field(json, "name", text)?, field(json, "subject", text)?);
            Ok(Reference { name, subject, version: field(json, "version", number)? })
        });
        Ok(Self {
            text: field(json, "schema", text)?,
            references: references.collect::<Result<_, Error>>()?,
        })
    }

    pub(super) fn size(&self) -> usize {
        let references = self.references.iter();
        let sizes = references.map(|to| size_of::<Reference>() + to.name.len() + to.subject.len());
        self.text.len() + sizes.sum::<usize>()
    }
}

/// The registry's names of the compatibility settings.
pub(super) const LEVELS: [(&str, Option<Mode>); 7] = [
    ("NONE", None),
    ("BACKWARD", Some(Mode::Backward)),
    ("FORWARD", Some(Mode::Forward)),
    ("FULL", Some(Mode::Full)),
    ("BACKWARD_TRANSITIVE", Some(Mode::BackwardTransitive)),
    ("FORWARD_TRANSITIVE", Some(Mode::ForwardTransitive)),
    ("FULL_TRANSITIVE", Some(Mode::FullTransitive)),
];

pub(super) fn field<T>(
    json: &Json,
    key: &str,
    convert: fn(&Json) -> Option<T>,
) -> Result<T, Error> {
    let value = json.get(key).and_then(convert);
    value.ok_or_else(|| Error::bad_answer(format_args!("has no valid \"{key}\"")))
}

pub(super) fn list<T>(json: &Json, convert: fn(&Json) -> Option<T>) -> Result<Vec<T>, Error> {
    let items = json.as_array().and_then(|items| items.iter().map(convert).collect());
    items.ok_or_else(|| Error::bad_answer("is not the list that was asked for"))
}

pub(super) fn text(json: &Json) -> Option<String> {
    json.as_str().map(str::to_owned)
}

pub(super) fn number(json: &Json) -> Option<u32> {
    json.as_i64()?.try_into().ok()
}
