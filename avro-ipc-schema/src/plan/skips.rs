//! Compiles how to pass over the writer's types that the reader drops.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::{Skip, SkipId};
use crate::{Kind, Record, Type, TypeId};

/// Each type is compiled once, so this work is linear and needs no budget.
#[derive(Default)]
pub(super) struct Skips {
    pub(super) table: Vec<Skip>,
    ids: HashMap<TypeId, SkipId>,
}

impl Skips {
    pub(super) fn of(&mut self, ty: Type<'_>) -> SkipId {
        let mut pending = Vec::new();
        let root = self.id_of(ty, &mut pending);
        while let Some((id, ty)) = pending.pop() {
            self.table[id.0 as usize] = self.compile(ty, &mut pending);
        }
        root
    }

    /// A record that only wraps another value shares that value's skip. Otherwise one byte of input could cost a step
    /// for each level of nesting.
    fn id_of<'a>(&mut self, mut ty: Type<'a>, pending: &mut Vec<(SkipId, Type<'a>)>) -> SkipId {
        let new = SkipId(self.table.len() as u32);
        let mut wrappers = Vec::new();
        let id = loop {
            match self.ids.entry(ty.id()) {
                Entry::Occupied(known) => break *known.get(),
                Entry::Vacant(unknown) => unknown.insert(new),
            };
            let Some(inner) = only_part(ty) else { break new };
            wrappers.push(ty.id());
            ty = inner;
        };
        self.ids.extend(wrappers.into_iter().map(|wrapper| (wrapper, id)));
        if id == new {
            self.table.push(Skip::Fixed(0));
            pending.push((id, ty));
        }
        id
    }

    fn compile<'a>(&mut self, ty: Type<'a>, pending: &mut Vec<(SkipId, Type<'a>)>) -> Skip {
        if let Some(size) = ty.fixed_size() {
            return Skip::Fixed(size);
        }
        let mut id_of = |ty| self.id_of(ty, pending);
        match ty.kind() {
            Kind::Bytes | Kind::String => Skip::Sized,
            Kind::Array(items) => Skip::Array(id_of(items)),
            Kind::Map(values) => Skip::Map(id_of(values)),
            Kind::Union(union) => Skip::Union(union.branches().map(id_of).collect()),
            Kind::Record(record) => Skip::Sequence(parts(record).map(id_of).collect()),
            _ => Skip::Varint,
        }
    }
}

/// The types of the fields that take any bytes.
fn parts(record: Record<'_>) -> impl Iterator<Item = Type<'_>> {
    record.fields().map(|field| field.ty()).filter(|ty| !ty.is_zero_width())
}

fn only_part(ty: Type<'_>) -> Option<Type<'_>> {
    let mut parts = parts(ty.as_record()?);
    parts.next().filter(|_| parts.next().is_none())
}
