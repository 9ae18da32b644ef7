//! Descriptions of fields, named types, messages and protocols, to hand to a [`Builder`].
//!
//! [`Builder`]: crate::Builder

use crate::error::Span;
use crate::json::{Json, Object};
use crate::model::{FieldNode, Logical, Order, TypeId};

/// A field of a record, or a parameter of a message.
#[derive(Clone, Debug)]
#[must_use]
pub struct FieldDef(pub(crate) FieldNode);

impl FieldDef {
    /// A field without a default.
    pub fn new(name: impl Into<String>, ty: TypeId) -> Self {
        Self(FieldNode {
            name: name.into(),
            ty,
            doc: None,
            default: None,
            order: Order::Ascending,
            aliases: Vec::new(),
            props: None,
            at: Span::NOWHERE,
        })
    }

    /// Sets the documentation.
    pub fn doc(mut self, doc: impl Into<String>) -> Self {
        self.0.doc = Some(doc.into());
        self
    }

    /// Sets the value that a reader takes when the writer lacks the field.
    pub fn default(mut self, value: impl Into<Json>) -> Self {
        self.0.default = Some(Box::new(value.into()));
        self
    }

    /// Sets how the field takes part in sorting.
    pub fn order(mut self, order: Order) -> Self {
        self.0.order = order;
        self
    }

    /// Adds a name under which a writer may know the field.
    pub fn alias(mut self, alias: impl Into<String>) -> Self {
        self.0.aliases.push(alias.into());
        self
    }

    /// Adds a property.
    pub fn prop(mut self, key: impl Into<String>, value: impl Into<Json>) -> Self {
        self.0.props.get_or_insert_default().insert(key.into(), value.into());
        self
    }
}

/// The body of a record, error, enum or fixed.
#[derive(Clone, Debug)]
#[must_use]
pub struct NamedDef {
    pub(crate) body: Body,
    pub(crate) doc: Option<String>,
    pub(crate) aliases: Vec<String>,
    pub(crate) props: Object,
}

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Record { fields: Vec<FieldDef>, is_error: bool },
    Enum { symbols: Vec<(String, Span)>, default: Option<String> },
    Fixed(usize),
}

impl NamedDef {
    pub(crate) fn new(body: Body) -> Self {
        Self { body, doc: None, aliases: Vec::new(), props: Object::new() }
    }

    /// A record.
    pub fn record(fields: impl IntoIterator<Item = FieldDef>) -> Self {
        Self::new(Body::Record { fields: fields.into_iter().collect(), is_error: false })
    }

    /// A record that messages can declare as an error.
    pub fn error(fields: impl IntoIterator<Item = FieldDef>) -> Self {
        Self::new(Body::Record { fields: fields.into_iter().collect(), is_error: true })
    }

    /// An enum. A reader takes `default` for the symbols that it does not know.
    pub fn enumeration<'a>(
        symbols: impl IntoIterator<Item = &'a str>,
        default: Option<&str>,
    ) -> Self {
        let symbols = symbols.into_iter().map(|symbol| (symbol.into(), Span::NOWHERE)).collect();
        Self::new(Body::Enum { symbols, default: default.map(str::to_owned) })
    }

    /// A fixed of `size` bytes.
    pub fn fixed(size: usize) -> Self {
        Self::new(Body::Fixed(size))
    }

    /// Sets the documentation.
    pub fn doc(mut self, doc: impl Into<String>) -> Self {
        self.doc = Some(doc.into());
        self
    }

    /// Adds a name under which a writer may know the type: full, or in the type's namespace.
    pub fn alias(mut self, alias: impl Into<String>) -> Self {
        self.aliases.push(alias.into());
        self
    }

    /// Adds a property.
    pub fn prop(mut self, key: impl Into<String>, value: impl Into<Json>) -> Self {
        self.props.insert(key.into(), value.into());
        self
    }

    /// Adds the properties of a logical type.
    pub fn logical(mut self, logical: Logical) -> Self {
        self.props.extend(logical.props());
        self
    }
}

/// A message of a protocol.
#[derive(Clone, Debug)]
#[must_use]
pub struct MessageDef {
    pub(crate) name: String,
    pub(crate) doc: Option<String>,
    pub(crate) props: Object,
    pub(crate) parameters: Vec<FieldDef>,
    pub(crate) response: TypeId,
    pub(crate) errors: Vec<TypeId>,
    pub(crate) one_way: bool,
    pub(crate) at: Span,
}

impl MessageDef {
    /// A two-way message that declares no errors.
    pub fn new(
        name: impl Into<String>,
        parameters: impl IntoIterator<Item = FieldDef>,
        response: TypeId,
    ) -> Self {
        Self {
            name: name.into(),
            doc: None,
            props: Object::new(),
            parameters: parameters.into_iter().collect(),
            response,
            errors: Vec::new(),
            one_way: false,
            at: Span::NOWHERE,
        }
    }

    /// Declares an error, or each branch of a union of errors.
    pub fn error(mut self, error: TypeId) -> Self {
        self.errors.push(error);
        self
    }

    /// Makes the message one-way. Its response must be `null`, and it can declare no errors.
    pub fn one_way(mut self) -> Self {
        self.one_way = true;
        self
    }

    /// Marks the message as safe to retry.
    pub fn idempotent(self) -> Self {
        self.prop(super::IDEMPOTENT, true)
    }

    /// Sets the documentation.
    pub fn doc(mut self, doc: impl Into<String>) -> Self {
        self.doc = Some(doc.into());
        self
    }

    /// Adds a property.
    pub fn prop(mut self, key: impl Into<String>, value: impl Into<Json>) -> Self {
        self.props.insert(key.into(), value.into());
        self
    }
}

/// A protocol's name and messages. Its types are all the named types of the builder.
#[derive(Clone, Debug)]
#[must_use]
pub struct ProtocolDef {
    pub(crate) full_name: String,
    pub(crate) doc: Option<String>,
    pub(crate) props: Object,
    pub(crate) messages: Vec<MessageDef>,
    pub(crate) at: Span,
}

impl ProtocolDef {
    /// A protocol without messages.
    pub fn new(full_name: impl Into<String>) -> Self {
        Self {
            full_name: full_name.into(),
            doc: None,
            props: Object::new(),
            messages: Vec::new(),
            at: Span::NOWHERE,
        }
    }

    /// Adds a message.
    pub fn message(mut self, message: MessageDef) -> Self {
        self.messages.push(message);
        self
    }

    /// Sets the documentation.
    pub fn doc(mut self, doc: impl Into<String>) -> Self {
        self.doc = Some(doc.into());
        self
    }

    /// Adds a property.
    pub fn prop(mut self, key: impl Into<String>, value: impl Into<Json>) -> Self {
        self.props.insert(key.into(), value.into());
        self
    }
}
