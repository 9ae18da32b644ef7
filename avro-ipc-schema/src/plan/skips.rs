//! Compiles how to pass over the writer's types that the reader drops.

use std::collections::HashMap;

use super::{Skip, SkipId};
use crate::{Kind, Type, TypeId};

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

    fn id_of<'a>(&mut self, ty: Type<'a>, pending: &mut Vec<(SkipId, Type<'a>)>) -> SkipId {
        *self.ids.entry(ty.id()).or_insert_with(|| {
            let id = SkipId(self.table.len() as u32);
            self.table.push(Skip::Fixed(0));
            pending.push((id, ty));
            id
        })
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
            Kind::Record(record) => {
                let types = record.fields().map(|field| field.ty());
                Skip::Sequence(types.filter(|ty| !ty.is_zero_width()).map(id_of).collect())
            }
            _ => Skip::Varint,
        }
    }
}
