//! What the arena stores. Types refer to each other by index, so cycles and long chains are free.

use std::collections::{HashMap, HashSet};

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

    pub(crate) fn primitive(keyword: &str) -> Option<TypeId> {
        (0..).zip(&PRIMITIVES).find(|(_, shape)| shape.keyword() == keyword).map(|(id, _)| Self(id))
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// The first types of every arena.
pub(crate) static PRIMITIVES: [Shape; 8] = [
    Shape::Null,
    Shape::Boolean,
    Shape::Int,
    Shape::Long,
    Shape::Float,
    Shape::Double,
    Shape::Bytes,
    Shape::String,
];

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

impl Order {
    pub(crate) fn keyword(self) -> &'static str {
        match self {
            Order::Ascending => "ascending",
            Order::Descending => "descending",
            Order::Ignore => "ignore",
        }
    }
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

impl Node {
    pub(crate) fn label(&self) -> &str {
        self.named.as_ref().map_or(self.shape.keyword(), |named| named.name.full())
    }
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

impl Shape {
    pub(crate) fn keyword(&self) -> &'static str {
        match self {
            Shape::Null => "null",
            Shape::Boolean => "boolean",
            Shape::Int => "int",
            Shape::Long => "long",
            Shape::Float => "float",
            Shape::Double => "double",
            Shape::Bytes => "bytes",
            Shape::String => "string",
            Shape::Array(_) => "array",
            Shape::Map(_) => "map",
            Shape::Union(_) => "union",
            Shape::Record(record) if record.is_error => "error",
            Shape::Record(_) => "record",
            Shape::Enum(_) => "enum",
            Shape::Fixed(_) => "fixed",
        }
    }

    /// The type directly inside this one at `position`.
    pub(crate) fn child(&self, position: usize) -> Option<TypeId> {
        match self {
            Shape::Array(inner) | Shape::Map(inner) => (position == 0).then_some(*inner),
            Shape::Union(branches) => branches.get(position).copied(),
            Shape::Record(record) => record.fields.get(position).map(|field| field.ty),
            _ => None,
        }
    }

    pub(crate) fn children(&self) -> impl Iterator<Item = TypeId> {
        (0..).map_while(|position| self.child(position))
    }

    pub(crate) fn replace_children(&mut self, replace: impl Fn(TypeId) -> TypeId) {
        let update = |id: &mut TypeId| *id = replace(*id);
        match self {
            Shape::Array(inner) | Shape::Map(inner) => update(inner),
            Shape::Union(branches) => branches.iter_mut().for_each(update),
            Shape::Record(record) => record.fields.iter_mut().map(|f| &mut f.ty).for_each(update),
            _ => {}
        }
    }
}

/// Visits each type that `roots` reach once, after all its children that are not also its parents.
pub(crate) fn visit_children_first(
    nodes: &[Node],
    roots: impl IntoIterator<Item = TypeId>,
    mut visit: impl FnMut(TypeId),
) {
    let mut seen = HashSet::new();
    let mut path = Vec::new();
    for root in roots {
        if seen.insert(root) {
            path.push((root, 0));
        }
        while let Some((id, position)) = path.pop() {
            let Some(child) = nodes[id.index()].shape.child(position) else {
                visit(id);
                continue;
            };
            path.push((id, position + 1));
            if seen.insert(child) {
                path.push((child, 0));
            }
        }
    }
}

/// Most types and fields have no properties, and so store none.
pub(crate) fn props_or_empty(props: &Option<Box<Object>>) -> &Object {
    static EMPTY: std::sync::LazyLock<Object> = std::sync::LazyLock::new(Object::new);
    props.as_deref().unwrap_or(&EMPTY)
}
