//! Chooses the branch of a reader's union that takes a writer's type: by name, never by shape.

use std::collections::{HashMap, HashSet};
use std::mem::{Discriminant, discriminant};

use super::budget::{Budget, Side};
use crate::model::Shape;
use crate::{Kind, Name, Type, TypeId};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key<'a> {
    Unnamed(&'static str),
    FullName(Discriminant<Shape>, &'a Name),
    Alias(Discriminant<Shape>, &'a Name),
    ShortName(Discriminant<Shape>, &'a str),
}

/// An index of the reader's unions, so that matching two wide ones takes linear time.
#[derive(Default)]
pub(super) struct Branches<'a> {
    indexed: HashSet<TypeId>,
    positions: HashMap<(TypeId, Key<'a>), u32>,
}

impl<'a> Branches<'a> {
    /// The position and type of the branch for `writer`. A reader that is no union counts as a
    /// union of one.
    pub(super) fn choose(
        &mut self,
        writer: Type<'a>,
        reader: Type<'a>,
        budget: &mut Budget,
    ) -> Option<(u32, Type<'a>)> {
        let branch_at = |position: u32| match reader.as_union() {
            Some(union) => union.branch(position as usize),
            None => (position == 0).then_some(reader),
        };
        if self.indexed.insert(reader.id()) {
            for (position, branch) in (0..).map_while(|at| Some((at, branch_at(at)?))) {
                budget.charge(Side::Reader, branch);
                self.index(reader.id(), position, branch);
            }
        }

        let find = |key| self.positions.get(&(reader.id(), key)).copied();
        let shape = discriminant(&writer.node().shape);
        let position = match writer.name() {
            Some(name) => find(Key::FullName(shape, name))
                .or_else(|| find(Key::Alias(shape, name)))
                .or_else(|| find(Key::ShortName(shape, name.short()))),
            None => find(Key::Unnamed(writer.keyword())).or_else(|| {
                promotions(writer).iter().filter_map(|wider| find(Key::Unnamed(wider))).min()
            }),
        }?;
        Some((position, branch_at(position)?))
    }

    fn index(&mut self, union: TypeId, position: u32, branch: Type<'a>) {
        let mut add = |key| _ = self.positions.entry((union, key)).or_insert(position);
        let Some(name) = branch.name() else { return add(Key::Unnamed(branch.keyword())) };
        let shape = discriminant(&branch.node().shape);
        add(Key::FullName(shape, name));
        add(Key::ShortName(shape, name.short()));
        branch.aliases().iter().for_each(|alias| add(Key::Alias(shape, alias)));
    }
}

/// The other primitives that can take a value of `writer`.
pub(super) fn promotions(writer: Type<'_>) -> &'static [&'static str] {
    match writer.kind() {
        Kind::Int => &["long", "float", "double"],
        Kind::Long => &["float", "double"],
        Kind::Float => &["double"],
        Kind::String => &["bytes"],
        Kind::Bytes => &["string"],
        _ => &[],
    }
}
