//! Borrowed views of records, fields, enums and unions.

use std::fmt;
use std::sync::Arc;

use super::node::props_or_empty;
use super::{Arena, EnumNode, FieldNode, Order, RecordNode, Type, TypeId};
use crate::json::{Json, Object};
use crate::plan::{DefaultEncoder, Mismatch};

/// The fields of a record, of an error, or of a message's parameters.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(super) arena: &'a Arc<Arena>,
    pub(super) node: &'a RecordNode,
}

impl<'a> Record<'a> {
    /// The fields, in the order in which they are encoded.
    #[inline]
    pub fn fields(
        self,
    ) -> impl ExactSizeIterator<Item = Field<'a>> + DoubleEndedIterator + Clone + use<'a> {
        self.node.fields.iter().map(move |node| Field { arena: self.arena, node })
    }

    /// The field at `position`.
    #[inline]
    pub fn field(self, position: usize) -> Option<Field<'a>> {
        self.node.fields.get(position).map(|node| Field { arena: self.arena, node })
    }

    /// The position of the field called `name`, in constant time.
    pub fn position(self, name: &str) -> Option<usize> {
        self.node.positions.get(name).copied()
    }

    /// Whether it was declared as an `error`.
    pub fn is_error(self) -> bool {
        self.node.is_error
    }
}

/// A field of a record, or a parameter of a message.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    arena: &'a Arc<Arena>,
    pub(crate) node: &'a FieldNode,
}

impl<'a> Field<'a> {
    /// The field's name.
    #[inline]
    pub fn name(self) -> &'a str {
        &self.node.name
    }

    /// The field's type.
    #[inline]
    pub fn ty(self) -> Type<'a> {
        Type { arena: self.arena, id: self.node.ty }
    }

    /// The field's documentation.
    pub fn doc(self) -> Option<&'a str> {
        self.node.doc.as_deref()
    }

    /// The default, as it was written.
    pub fn default(self) -> Option<&'a Json> {
        self.node.default.as_deref()
    }

    /// The default in Avro's binary encoding; for a union, as the first branch that it fits.
    ///
    /// The error says why there is none: the field has no default, or one that does not fit its
    /// type, or one that expands past the limits.
    #[doc(hidden)]
    pub fn encoded_default(self) -> Result<Vec<u8>, Mismatch> {
        DefaultEncoder::new().encode(self)
    }

    /// How the field takes part in sorting.
    pub fn order(self) -> Order {
        self.node.order
    }

    /// The field's other names.
    pub fn aliases(self) -> &'a [String] {
        &self.node.aliases
    }

    /// The attributes that Avro does not reserve, in source order.
    pub fn props(self) -> &'a Object {
        props_or_empty(&self.node.props)
    }
}

/// The symbols of an enum.
#[derive(Clone, Copy)]
pub struct Enum<'a> {
    pub(super) node: &'a EnumNode,
}

impl<'a> Enum<'a> {
    /// The symbols, in order.
    #[inline]
    pub fn symbols(self) -> impl ExactSizeIterator<Item = &'a str> + Clone + use<'a> {
        self.node.symbols.iter().map(String::as_str)
    }

    /// The symbol at `position`.
    #[inline]
    pub fn symbol(self, position: usize) -> Option<&'a str> {
        self.node.symbols.get_index(position).map(String::as_str)
    }

    /// The position of `symbol`, in constant time.
    pub fn position(self, symbol: &str) -> Option<usize> {
        self.node.symbols.get_index_of(symbol)
    }

    /// The position of the symbol that stands in for those that only a writer knows.
    pub fn default(self) -> Option<usize> {
        self.node.default
    }
}

/// The branches of a union.
#[derive(Clone, Copy)]
pub struct Union<'a> {
    pub(super) arena: &'a Arc<Arena>,
    pub(super) branches: &'a [TypeId],
}

impl<'a> Union<'a> {
    /// The branches, in order.
    #[inline]
    pub fn branches(
        self,
    ) -> impl ExactSizeIterator<Item = Type<'a>> + DoubleEndedIterator + Clone + use<'a> {
        self.branches.iter().map(move |&id| Type { arena: self.arena, id })
    }

    /// The branch at `position`.
    #[inline]
    pub fn branch(self, position: usize) -> Option<Type<'a>> {
        self.branches.get(position).map(|&id| Type { arena: self.arena, id })
    }
}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.fields()).finish()
    }
}

impl fmt::Debug for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:?}", self.name(), self.ty())
    }
}

impl fmt::Debug for Enum<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.symbols()).finish()
    }
}

impl fmt::Debug for Union<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.branches()).finish()
    }
}
