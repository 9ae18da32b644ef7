//! The JSON form of protocols and messages.

use indexmap::IndexMap;

use super::Reader;
use super::types::Namespace;
use crate::builder::Owner;
use crate::error::Fault;
use crate::json::{Located, Value};
use crate::{MessageDef, ProtocolDef, TypeId};

impl Reader<'_> {
    pub(super) fn protocol(&mut self, json: Located<'_>) -> Result<ProtocolDef, Fault> {
        let (name, at) = self.name(json, "protocol", "a protocol", None)?;
        self.list(json.optional("types"), "\"types\"", name.shared_namespace())?;

        let mut messages = Vec::new();
        if let Some(written) = json.optional("messages") {
            // Some files write an empty set of messages as `[]` instead of `{}`.
            if !written.is_object() && !written.is_empty_array() {
                return Err(written.at.fault("\"messages\" must be an object, keyed by name"));
            }
            let mut by_name = IndexMap::new();
            for (key, message) in written.entries() {
                if let Some(lost) = by_name.insert(key, message) {
                    self.builder.warn(lost.at.fault("a later message of this name replaces it"));
                }
            }
            messages.reserve_exact(by_name.len());
            for (key, message) in by_name {
                messages.push(self.message(&key, message, name.shared_namespace())?);
            }
        }
        let (doc, props) = (self.doc(json), self.props(json, Owner::Protocol)?);
        Ok(ProtocolDef { full_name: name.to_string(), doc, props, messages, at })
    }

    fn message(
        &mut self,
        name: &str,
        json: Located<'_>,
        space: Namespace<'_>,
    ) -> Result<MessageDef, Fault> {
        let request = json.required("request", "a message")?.items("\"request\"")?;
        let parameters = self.parameters(request, space)?;
        let one_way = match json.optional("one-way").map(|written| (written.value(), written.at)) {
            None => false,
            Some((Value::Bool(one_way), _)) => one_way,
            Some((_, at)) => return Err(at.fault("\"one-way\" must be true or false")),
        };
        let response = match json.required("response", "a message") {
            Err(_) if one_way => TypeId::NULL,
            response => self.ty(response?, space)?,
        };
        Ok(MessageDef {
            name: name.to_owned(),
            doc: self.doc(json),
            props: self.props(json, Owner::Message)?,
            parameters,
            response,
            errors: self.list(json.optional("errors"), "\"errors\"", space)?,
            one_way,
            at: json.at,
        })
    }

    fn list(
        &mut self,
        json: Option<Located<'_>>,
        what: &str,
        space: Namespace<'_>,
    ) -> Result<Vec<TypeId>, Fault> {
        let Some(json) = json else { return Ok(Vec::new()) };
        // An empty union declares no type. Skipping it keeps `[[],[],...]` from costing a node for every 3 bytes.
        let types = json.items(what)?.filter(|ty| !ty.is_empty_array());
        types.map(|ty| self.ty(ty, space)).collect()
    }
}
