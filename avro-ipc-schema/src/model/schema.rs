//! [`Schema`], which owns a type, and [`Type`], which borrows one.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::node::{props_or_empty, visit_children_first};
use super::{Arena, Enum, Logical, Name, Node, Record, Shape, TypeId, Union};
use crate::json::Object;
use crate::{Builder, DEFAULT_MAX_DEPTH, Loader, ParseError};

/// An Avro schema. Cloning it costs one reference count.
///
/// It displays as the JSON text that Java prints, and two schemas are equal if their texts are.
#[derive(Clone)]
pub struct Schema {
    pub(crate) arena: Arc<Arena>,
    pub(crate) root: TypeId,
}

impl Schema {
    /// Parses the JSON text of a schema.
    pub fn parse(text: &str) -> Result<Schema, ParseError> {
        Self::parse_with_depth(text, DEFAULT_MAX_DEPTH)
    }

    /// Like [`parse`](Self::parse), with another limit on how deeply types nest.
    pub fn parse_with_depth(text: &str, max_depth: usize) -> Result<Schema, ParseError> {
        crate::parse::schema(text, max_depth, Builder::new())
    }

    /// Parses the schema of data that is already stored, as in the header of a container file.
    ///
    /// Some writers do not check names, so here any name is accepted, such as `unit-price`.
    pub fn parse_stored(text: &str, max_depth: usize) -> Result<Schema, ParseError> {
        crate::parse::schema(text, max_depth, Builder::with_any_names())
    }

    /// Reads an `.avsc` file, or an `.avdl` file that declares a `schema`.
    pub fn load(path: impl AsRef<Path>) -> Result<Schema, ParseError> {
        Loader::new().load(path)?.into_schema()
    }

    /// The outermost type.
    #[inline]
    pub fn root(&self) -> Type<'_> {
        Type { arena: &self.arena, id: self.root }
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.root(), f)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Schema) -> bool {
        self.root().is(other.root()) || self.to_string() == other.to_string()
    }
}

impl Eq for Schema {}

/// One type within a schema or protocol. It displays as a schema of its own.
#[derive(Clone, Copy)]
pub struct Type<'a> {
    pub(crate) arena: &'a Arc<Arena>,
    pub(crate) id: TypeId,
}

/// What a [`Type`] is, with its parts.
#[derive(Clone, Copy, Debug)]
pub enum Kind<'a> {
    /// No value.
    Null,
    /// True or false.
    Boolean,
    /// A 32-bit signed integer.
    Int,
    /// A 64-bit signed integer.
    Long,
    /// A 32-bit floating-point number.
    Float,
    /// A 64-bit floating-point number.
    Double,
    /// Any number of bytes.
    Bytes,
    /// Unicode text.
    String,
    /// An array of this type.
    Array(Type<'a>),
    /// A map from strings to this type.
    Map(Type<'a>),
    /// One of several types.
    Union(Union<'a>),
    /// A record, an error, or the parameters of a message.
    Record(Record<'a>),
    /// One of several symbols.
    Enum(Enum<'a>),
    /// This many bytes.
    Fixed(usize),
}

impl<'a> Type<'a> {
    #[inline]
    pub(crate) fn node(self) -> &'a Node {
        &self.arena.nodes[self.id.index()]
    }

    #[inline]
    pub(crate) fn sibling(self, id: TypeId) -> Type<'a> {
        Type { arena: self.arena, id }
    }

    pub(super) fn children(self) -> impl Iterator<Item = Type<'a>> {
        self.node().shape.children().map(move |id| self.sibling(id))
    }

    /// What the type is, with its parts.
    #[inline]
    pub fn kind(self) -> Kind<'a> {
        let arena = self.arena;
        match &self.node().shape {
            Shape::Null => Kind::Null,
            Shape::Boolean => Kind::Boolean,
            Shape::Int => Kind::Int,
            Shape::Long => Kind::Long,
            Shape::Float => Kind::Float,
            Shape::Double => Kind::Double,
            Shape::Bytes => Kind::Bytes,
            Shape::String => Kind::String,
            Shape::Array(items) => Kind::Array(self.sibling(*items)),
            Shape::Map(values) => Kind::Map(self.sibling(*values)),
            Shape::Union(branches) => Kind::Union(Union { arena, branches }),
            Shape::Record(node) => Kind::Record(Record { arena, node }),
            Shape::Enum(node) => Kind::Enum(Enum { node }),
            Shape::Fixed(size) => Kind::Fixed(*size as usize),
        }
    }

    /// The record, if the type is one.
    #[inline]
    pub fn as_record(self) -> Option<Record<'a>> {
        if let Kind::Record(record) = self.kind() { Some(record) } else { None }
    }

    /// The union, if the type is one.
    #[inline]
    pub fn as_union(self) -> Option<Union<'a>> {
        if let Kind::Union(union) = self.kind() { Some(union) } else { None }
    }

    /// The enum, if the type is one.
    #[inline]
    pub fn as_enum(self) -> Option<Enum<'a>> {
        if let Kind::Enum(symbols) = self.kind() { Some(symbols) } else { None }
    }

    /// Tells the types of one schema or protocol apart. A named type has one id for all its uses.
    #[inline]
    pub fn id(self) -> TypeId {
        self.id
    }

    /// Whether both are the very same type of the same schema or protocol.
    #[inline]
    pub fn is(self, other: Type<'_>) -> bool {
        self.id == other.id && Arc::ptr_eq(self.arena, other.arena)
    }

    /// This type as a schema of its own, at the cost of one reference count.
    #[inline]
    pub fn to_schema(self) -> Schema {
        Schema { arena: self.arena.clone(), root: self.id }
    }

    /// The name of a record, enum or fixed. The parameters of a message have none.
    pub fn name(self) -> Option<&'a Name> {
        self.node().named.as_ref().map(|named| &named.name)
    }

    /// The word after `"type":`, such as `int`, `array` or `error`; `union` for a union.
    pub fn keyword(self) -> &'static str {
        self.node().shape.keyword()
    }

    /// The full name, or else the keyword: what tags a union's branch in Avro's JSON encoding.
    pub fn label(self) -> &'a str {
        self.node().label()
    }

    /// The documentation of a named type.
    pub fn doc(self) -> Option<&'a str> {
        self.node().named.as_ref()?.doc.as_deref()
    }

    /// The other names of a named type.
    pub fn aliases(self) -> &'a [Name] {
        self.node().named.as_ref().map_or(&[], |named| &named.aliases)
    }

    /// The attributes that Avro does not reserve, `logicalType` among them, in source order.
    pub fn props(self) -> &'a Object {
        props_or_empty(&self.node().props)
    }

    /// The logical type, if the type declares a known and valid one.
    #[inline]
    pub fn logical(self) -> Option<Logical> {
        self.node().logical
    }

    /// The encoded size of every value, if the type holds only nulls, booleans, floats, doubles
    /// and fixeds.
    #[inline]
    pub fn fixed_size(self) -> Option<usize> {
        self.node().fixed_size.map(|size| size as usize)
    }

    /// Whether values take no bytes. Those of every other type take at least one.
    #[inline]
    pub fn is_zero_width(self) -> bool {
        self.node().fixed_size == Some(0)
    }

    /// The named types that this one is or uses, each once, those that are used first.
    pub fn named_types(self) -> Vec<Type<'a>> {
        let mut named = Vec::new();
        visit_children_first(&self.arena.nodes, [self.id], |id| {
            named.extend(Some(self.sibling(id)).filter(|ty| ty.name().is_some()));
        });
        named
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::print::schema(*self))
    }
}

impl fmt::Debug for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.label())
    }
}
