//! Protocols and their messages.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::{Arena, Name, Record, Schema, Type, TypeId};
use crate::json::Object;
use crate::{DEFAULT_MAX_DEPTH, Loader, ParseError};

/// An Avro protocol: named types and messages. Cloning it costs one reference count.
///
/// It displays as its [`text`](Self::text), and two protocols are equal if their texts are.
#[derive(Clone)]
pub struct Protocol(pub(crate) Arc<ProtocolParts>);

pub(crate) struct ProtocolParts {
    pub(crate) name: Name,
    pub(crate) doc: Option<String>,
    pub(crate) props: Object,
    pub(crate) arena: Arc<Arena>,
    pub(crate) types: Vec<TypeId>,
    pub(crate) messages: Vec<Message>,
    pub(crate) positions: HashMap<String, usize>,
    pub(crate) text: OnceLock<Box<str>>,
    pub(crate) md5: OnceLock<[u8; 16]>,
}

impl Protocol {
    /// The most memory that parsing takes for each byte of text, at its peak, beyond 64 KiB.
    pub const MAX_EXPANSION: usize = 48;

    /// Parses the JSON text of a protocol.
    pub fn parse(text: &str) -> Result<Protocol, ParseError> {
        Self::parse_with_depth(text, DEFAULT_MAX_DEPTH)
    }

    /// Like [`parse`](Self::parse), with another limit on how deeply types nest.
    pub fn parse_with_depth(text: &str, max_depth: usize) -> Result<Protocol, ParseError> {
        crate::parse::protocol(text, max_depth)
    }

    /// Parses what [`text`](Self::text) once returned, and keeps it as the protocol's text.
    ///
    /// Printing a parsed text can reorder its types. This way the MD5 stays the same. The messages
    /// named in `idempotent` become so without the property, which would change the text.
    #[doc(hidden)]
    pub fn parse_verbatim(text: &str, idempotent: &[&str]) -> Result<Protocol, ParseError> {
        let mut protocol = Self::parse(text)?;
        let parts = Arc::get_mut(&mut protocol.0).expect("a new protocol is not shared");
        parts.text.get_or_init(|| text.into());
        for message in &mut parts.messages {
            message.idempotent |= idempotent.contains(&message.name.as_str());
        }
        Ok(protocol)
    }

    /// Reads an `.avpr` or `.avdl` file.
    pub fn load(path: impl AsRef<Path>) -> Result<Protocol, ParseError> {
        Loader::new().load(path)?.into_protocol()
    }

    /// The JSON text that the handshake sends, as Java 1.12.1 prints it.
    pub fn text(&self) -> &str {
        self.0.text.get_or_init(|| crate::print::protocol(self).into())
    }

    /// The MD5 of [`text`](Self::text).
    pub fn md5(&self) -> [u8; 16] {
        *self.0.md5.get_or_init(|| crate::md5(self.text().as_bytes()))
    }

    /// The name without its namespace.
    pub fn name(&self) -> &str {
        self.0.name.short()
    }

    /// The namespace, if there is one.
    pub fn namespace(&self) -> Option<&str> {
        self.0.name.namespace()
    }

    /// The name with its namespace.
    pub fn full_name(&self) -> &str {
        self.0.name.full()
    }

    /// The protocol's documentation.
    pub fn doc(&self) -> Option<&str> {
        self.0.doc.as_deref()
    }

    /// The attributes that Avro does not reserve, in source order.
    pub fn props(&self) -> &Object {
        &self.0.props
    }

    /// Every named type, used or not, in the order in which their definitions end.
    pub fn types(&self) -> impl ExactSizeIterator<Item = Type<'_>> + Clone {
        self.0.types.iter().map(|&id| Type { arena: &self.0.arena, id })
    }

    /// The named type with this full name, found by a linear search.
    pub fn find_type(&self, full_name: &str) -> Option<Type<'_>> {
        self.types().find(|ty| ty.label() == full_name)
    }

    /// The messages, in source order.
    #[inline]
    pub fn messages(&self) -> &[Message] {
        &self.0.messages
    }

    /// The position in [`messages`](Self::messages) of the one called `name`.
    #[inline]
    pub fn message_index(&self, name: &str) -> Option<usize> {
        // Every call looks its message up, and comparing a few names is faster than hashing one.
        if self.0.messages.len() <= 12 {
            self.0.messages.iter().position(|message| message.name == name)
        } else {
            self.0.positions.get(name).copied()
        }
    }

    /// The message called `name`.
    pub fn message(&self, name: &str) -> Option<&Message> {
        self.message_index(name).map(|index| &self.0.messages[index])
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

impl fmt::Debug for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Protocol").field(&self.0.name).finish()
    }
}

impl PartialEq for Protocol {
    fn eq(&self, other: &Protocol) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.text() == other.text()
    }
}

impl Eq for Protocol {}

/// One message of a protocol.
#[derive(Clone, Debug)]
pub struct Message {
    pub(crate) name: String,
    pub(crate) doc: Option<String>,
    pub(crate) props: Object,
    pub(crate) request: Schema,
    pub(crate) response: Schema,
    pub(crate) errors: Schema,
    pub(crate) one_way: bool,
    pub(crate) idempotent: bool,
}

impl Message {
    /// The message's name.
    #[inline]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The message's documentation.
    pub fn doc(&self) -> Option<&str> {
        self.doc.as_deref()
    }

    /// The attributes that Avro does not reserve, in source order.
    pub fn props(&self) -> &Object {
        &self.props
    }

    /// The parameters, as a record without a name.
    #[inline]
    pub fn request(&self) -> &Schema {
        &self.request
    }

    /// The record at the root of [`request`](Self::request).
    pub fn parameters(&self) -> Record<'_> {
        self.request.root().as_record().expect("a request is built as a record")
    }

    /// The type of the response; `null` for a one-way message.
    #[inline]
    pub fn response(&self) -> &Schema {
        &self.response
    }

    /// The union of errors as it is on the wire: `string`, then the declared ones.
    #[inline]
    pub fn errors(&self) -> &Schema {
        &self.errors
    }

    /// The declared errors. The first is branch 1 of [`errors`](Self::errors).
    pub fn declared_errors(&self) -> impl ExactSizeIterator<Item = Type<'_>> + Clone {
        self.errors.root().as_union().expect("errors are built as a union").branches().skip(1)
    }

    /// Whether the message gets no reply.
    #[inline]
    pub fn is_one_way(&self) -> bool {
        self.one_way
    }

    /// Whether the message may be retried: it has the property `"idempotent": true`, or its
    /// protocol's property `idempotent` or the generator's option of that name lists it.
    #[inline]
    pub fn is_idempotent(&self) -> bool {
        self.idempotent
    }
}
