//! Which names are valid, and which attributes are not properties.

use super::Builder;
use crate::Name;
use crate::error::{Fault, Span, quote};
use crate::json::Object;
use crate::model::Namespace;

/// A namespace is written once, but each type in it holds its whole name. This limit keeps that copy within
/// [`Protocol::MAX_EXPANSION`](crate::Protocol::MAX_EXPANSION) times the shortest definition.
const MAX_NAME: usize = 1024;

/// Something that can have properties.
#[derive(Clone, Copy)]
pub(crate) enum Owner {
    Type,
    Enum,
    Field,
    Message,
    Protocol,
}

impl Owner {
    pub(crate) fn reserves(self, key: &str) -> bool {
        let reserved: &[&str] = match self {
            Owner::Type => &[
                "type",
                "name",
                "namespace",
                "doc",
                "aliases",
                "fields",
                "symbols",
                "items",
                "values",
                "size",
            ],
            Owner::Enum => return key == "default" || Owner::Type.reserves(key),
            Owner::Field => &["name", "type", "doc", "default", "order", "aliases"],
            Owner::Message => &["doc", "request", "response", "errors", "one-way"],
            Owner::Protocol => &["protocol", "namespace", "doc", "types", "messages", "errors"],
        };
        reserved.contains(&key)
    }

    pub(super) fn check(self, props: &Object, at: Span) -> Result<(), Fault> {
        match props.keys().find(|key| self.reserves(key)) {
            Some(key) => Err(at.fault(format!("`{key}` is reserved, and cannot be a property"))),
            None => Ok(()),
        }
    }
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_numeric())
        && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// Checks the name of a protocol or message, on which Avro sets no rules.
pub(super) fn check_free_name(what: &str, name: &str, at: Span) -> Result<(), Fault> {
    if name.is_empty() || name.contains(char::is_control) {
        let rule = "it must not be empty or hold control characters";
        return Err(at.fault(format!("{} is not a valid {what} name: {rule}", quote(name))));
    }
    Ok(())
}

impl Builder {
    pub(super) fn check_identifier(&self, what: &str, name: &str, at: Span) -> Result<(), Fault> {
        if is_identifier(name) || !self.checks_names {
            return Ok(());
        }
        let rule = "use letters, digits and `_`, and do not start with a digit";
        Err(at.fault(format!("{} is not a valid {what}: {rule}", quote(name))))
    }

    pub(super) fn check_namespace(&mut self, name: &Name, at: Span) -> Result<(), Fault> {
        let Some(namespace) = name.namespace() else { return Ok(()) };
        if !self.checks_names || namespace.split('.').all(is_identifier) {
            return Ok(());
        }
        let cause = format!("{} is not a valid namespace", quote(namespace));
        // Avro 1.8 for Java does not check namespaces, so real peers send invalid ones.
        let is_tolerable = |part: &str| {
            !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "_-$".contains(c))
        };
        if !namespace.split('.').all(is_tolerable) {
            return Err(at.fault(cause));
        }
        self.warn(at.fault(cause + ", and most Avro libraries refuse it"));
        Ok(())
    }
}

/// Makes a full name, within the limit on its size.
pub(crate) fn qualify(name: &str, namespace: Option<&Namespace>, at: Span) -> Result<Name, Fault> {
    let name = Name::new(name, namespace);
    if name.full_len() > MAX_NAME {
        return Err(at.fault(format!("a full name is longer than the limit of {MAX_NAME} bytes")));
    }
    Ok(name)
}
