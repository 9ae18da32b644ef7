//! Adds up the memory that the model holds.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::{
    Arena, EnumNode, FieldNode, Message, Name, Named, Node, Protocol, ProtocolParts, RecordNode,
    Schema, Shape, TypeId,
};
use crate::heap;
use crate::json::{Json, Object};

impl Protocol {
    /// The bytes of memory that the protocol holds, with its text if that has been printed.
    ///
    /// This walks the whole protocol, so keep the result.
    pub fn heap_size(&self) -> usize {
        let ProtocolParts { name, doc, props, arena, types, messages, positions, text, md5: _ } =
            &*self.0;
        heap::arc(size_of::<ProtocolParts>())
            + name.heap_size()
            + name.shared_namespace().map_or(0, HeapSize::heap_size)
            + doc.heap_size()
            + props.heap_size()
            + arena.heap_size()
            + heap::slice::<TypeId>(types.capacity())
            + messages.heap_size()
            + positions.heap_size()
            + text.get().map_or(0, |text| heap::block(text.len()))
    }
}

impl Schema {
    /// The bytes of memory that the schema keeps alive. For a part of a protocol, that is all of its types.
    ///
    /// This walks all those types, so keep the result.
    pub fn heap_size(&self) -> usize {
        self.arena.heap_size()
    }
}

/// The memory that a value owns outside of itself.
pub(super) trait HeapSize {
    fn heap_size(&self) -> usize;
}

impl HeapSize for String {
    fn heap_size(&self) -> usize {
        heap::block(self.capacity())
    }
}

impl<T: HeapSize> HeapSize for Option<T> {
    fn heap_size(&self) -> usize {
        self.as_ref().map_or(0, T::heap_size)
    }
}

impl<T: HeapSize> HeapSize for Box<T> {
    fn heap_size(&self) -> usize {
        heap::block(size_of::<T>()) + T::heap_size(self)
    }
}

impl<T: HeapSize> HeapSize for Vec<T> {
    fn heap_size(&self) -> usize {
        heap::slice::<T>(self.capacity()) + self.iter().map(T::heap_size).sum::<usize>()
    }
}

impl HeapSize for HashMap<String, usize> {
    fn heap_size(&self) -> usize {
        heap::hash_table::<(String, usize)>(self.capacity())
            + self.keys().map(String::heap_size).sum::<usize>()
    }
}

/// An `IndexMap` is a vector of entries, each with its hash, and a table of their positions.
fn index_map<Entry>(capacity: usize) -> usize {
    heap::slice::<(usize, Entry)>(capacity) + heap::hash_table::<usize>(capacity)
}

impl HeapSize for IndexSet<String> {
    fn heap_size(&self) -> usize {
        index_map::<String>(self.capacity()) + self.iter().map(String::heap_size).sum::<usize>()
    }
}

impl HeapSize for Object {
    fn heap_size(&self) -> usize {
        let entries = self.iter().map(|(key, value)| key.heap_size() + value.heap_size());
        index_map::<(String, Json)>(self.capacity()) + entries.sum::<usize>()
    }
}

impl HeapSize for Json {
    fn heap_size(&self) -> usize {
        match self {
            Json::Null | Json::Bool(_) | Json::Integer(_) | Json::Float(_) => 0,
            Json::BigInteger(text) | Json::String(text) => text.heap_size(),
            Json::Array(items) => items.heap_size(),
            Json::Object(entries) => entries.heap_size(),
        }
    }
}

impl HeapSize for Arena {
    fn heap_size(&self) -> usize {
        let named = self.nodes.iter().filter_map(|node| node.named.as_deref());
        let names = named.flat_map(|named| named.aliases.iter().chain([&named.name]));
        let mut seen = HashSet::new();
        let namespaces = names.filter_map(Name::shared_namespace);
        let distinct = namespaces.filter(|namespace| seen.insert(namespace.address()));
        heap::arc(size_of::<Self>())
            + self.nodes.heap_size()
            + distinct.map(HeapSize::heap_size).sum::<usize>()
    }
}

impl HeapSize for Node {
    fn heap_size(&self) -> usize {
        let shape = match &self.shape {
            Shape::Union(branches) => heap::slice::<TypeId>(branches.len()),
            Shape::Record(record) => record.heap_size(),
            Shape::Enum(symbols) => symbols.heap_size(),
            _ => 0,
        };
        shape + self.named.heap_size() + self.props.heap_size()
    }
}

macro_rules! sum_of_fields {
    ($($ty:ty: $($field:ident),+;)+) => {$(
        impl HeapSize for $ty {
            fn heap_size(&self) -> usize {
                0 $(+ self.$field.heap_size())+
            }
        }
    )+};
}

sum_of_fields! {
    Named: name, doc, aliases;
    RecordNode: fields, positions;
    EnumNode: symbols;
    FieldNode: name, doc, default, aliases, props;
    Message: name, doc, props;
}
