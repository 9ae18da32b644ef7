//! The JSON form of protocols and messages.

use indexmap::IndexMap;

use super::Reader;
use crate::builder::Owner;
use crate::error::Fault;
use crate::json::{Located, Value};
use crate::{MessageDef, ProtocolDef, TypeId};

impl Reader<'_> {
    pub(super) fn protocol(&mut self, json: &Located<'_>) -> Result<ProtocolDef, Fault> {
        let (name, at) = self.name(json, "protocol", "a protocol", None)?;
        self.list(json.optional("types"), "\"types\"", name.namespace())?;

        let mut messages = Vec::new();
        if let Some(written) = json.optional("messages") {
            // Some files write no messages as `[]`.
            if !matches!(&written.value, Value::Object(_))
                && !written.items("").is_ok_and(<[_]>::is_empty)
            {
                return Err(written.at.fault("\"messages\" must be an object, keyed by name"));
            }
            let mut by_name = IndexMap::new();
            for (key, message) in written.entries() {
                if let Some(lost) = by_name.insert(key, message) {
                    self.builder.warn(lost.at.fault("a later message of this name replaces it"));
                }
            }
            for (key, message) in by_name {
                messages.push(self.message(key, message, name.namespace())?);
            }
        }
        let (doc, props) = (self.doc(json), self.props(json, Owner::Protocol)?);
        Ok(ProtocolDef { full_name: name.to_string(), doc, props, messages, at })
    }

    fn message(
        &mut self,
        name: &str,
        json: &Located<'_>,
        space: Option<&str>,
    ) -> Result<MessageDef, Fault> {
        let request = json.required("request", "a message")?.items("\"request\"")?;
        let parameters = self.fields(request, space, 0)?;
        let one_way = match json.optional("one-way") {
            None => false,
            Some(Located { value: Value::Bool(one_way), .. }) => *one_way,
            Some(other) => return Err(other.at.fault("\"one-way\" must be true or false")),
        };
        let response = match json.required("response", "a message") {
            Err(_) if one_way => TypeId::NULL,
            response => self.ty(response?, space, 0)?,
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
        json: Option<&Located<'_>>,
        what: &str,
        space: Option<&str>,
    ) -> Result<Vec<TypeId>, Fault> {
        let types = json.map_or(Ok(&[][..]), |json| json.items(what))?;
        types.iter().map(|ty| self.ty(ty, space, 0)).collect()
    }
}
