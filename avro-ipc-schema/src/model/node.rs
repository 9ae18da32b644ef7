//! What the arena stores. Types refer to each other by index, so cycles and long chains are free.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::{Logical, Name};
use crate::error::Span;
use crate::json::{Json, Object};

/// A type's place in a [`Builder`](crate::Builder), or among the types of one schema or protocol.
///
/// The constants are the plain primitives, and are valid everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TypeId(pub(crate) u32);

impl TypeId {
    /// `null`.
    pub const NULL: TypeId = TypeId(0);
    /// `boolean`.
    pub const BOOLEAN: TypeId = TypeId(1);
    /// `int`.
    pub const INT: TypeId = TypeId(2);
    /// `long`.
    pub const LONG: TypeId = TypeId(3);
    /// `float`.
    pub const FLOAT: TypeId = TypeId(4);
    /// `double`.
    pub const DOUBLE: TypeId = TypeId(5);
    /// `bytes`.
    pub const BYTES: TypeId = TypeId(6);
    /// `string`.
    pub const STRING: TypeId = TypeId(7);

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// How a field takes part in the sort order of its record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// Smaller values come first.
    #[default]
    Ascending,
    /// Larger values come first.
    Descending,
    /// The field is not compared.
    Ignore,
}

pub(crate) struct Arena {
    pub(crate) nodes: Vec<Node>,
}

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) shape: Shape,
    pub(crate) named: Option<Box<Named>>,
    pub(crate) props: Option<Box<Object>>,
    pub(crate) logical: Option<Logical>,
    /// The size of every value, if they all have the same.
    pub(crate) fixed_size: Option<u32>,
    pub(crate) at: Span,
}

#[derive(Clone)]
pub(crate) enum Shape {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Array(TypeId),
    Map(TypeId),
    Union(Box<[TypeId]>),
    Record(Box<RecordNode>),
    Enum(Box<EnumNode>),
    Fixed(u32),
}

#[derive(Clone)]
pub(crate) struct Named {
    pub(crate) name: Name,
    pub(crate) doc: Option<String>,
    pub(crate) aliases: Vec<Name>,
}

#[derive(Clone)]
pub(crate) struct RecordNode {
    pub(crate) fields: Vec<FieldNode>,
    pub(crate) positions: HashMap<String, usize>,
    pub(crate) is_error: bool,
}

#[derive(Clone)]
pub(crate) struct EnumNode {
    pub(crate) symbols: IndexSet<String>,
    pub(crate) default: Option<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct FieldNode {
    pub(crate) name: String,
    pub(crate) ty: TypeId,
    pub(crate) doc: Option<String>,
    pub(crate) default: Option<Box<Json>>,
    pub(crate) order: Order,
    pub(crate) aliases: Vec<String>,
    pub(crate) props: Option<Box<Object>>,
    pub(crate) at: Span,
}

/// Most types and fields have no properties, and so store none.
pub(crate) fn props_or_empty(props: &Option<Box<Object>>) -> &Object {
    static EMPTY: std::sync::LazyLock<Object> = std::sync::LazyLock::new(Object::new);
    props.as_deref().unwrap_or(&EMPTY)
}
