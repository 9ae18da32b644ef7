//! Bounds the work of planning.
//!
//! Two versions of a schema pair each type with one other, or a few. A hostile writer can pair
//! each of its types with each of the reader's. So every type earns credit once, in proportion to
//! its size, and every pair is charged for both of its types.

use std::collections::HashMap;

use crate::{Kind, Type, TypeId};

/// The credit that any pair of schemas starts with.
const ALLOWANCE: usize = 250_000;
/// How many partners a type can have on average, once the allowance is spent.
const PARTNERS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Side {
    Writer,
    Reader,
}

#[derive(Default)]
pub(super) struct Budget {
    weights: HashMap<(Side, TypeId), usize>,
    earned: usize,
    spent: usize,
}

impl Budget {
    pub(super) fn charge(&mut self, side: Side, ty: Type<'_>) {
        self.spent += *self.weights.entry((side, ty.id())).or_insert_with(|| {
            let weight = weight(ty);
            self.earned += PARTNERS * weight;
            weight
        });
    }

    pub(super) fn is_spent(&self) -> bool {
        self.spent > ALLOWANCE + self.earned
    }
}

/// The names that pairing `ty` has to look at, with long ones counting for more.
fn weight(ty: Type<'_>) -> usize {
    let of_len = |len: usize| 1 + len / 64;
    let of_name = |name: &str| of_len(name.len());
    let of_type = |ty: Type<'_>| {
        of_name(ty.label())
            + ty.aliases().iter().map(|alias| of_len(alias.full_len())).sum::<usize>()
    };
    match ty.kind() {
        Kind::Record(record) => {
            let aliases = record.fields().flat_map(|field| field.aliases()).map(String::as_str);
            let names = record.fields().map(|field| field.name()).chain(aliases);
            of_type(ty) + names.map(of_name).sum::<usize>()
        }
        Kind::Enum(symbols) => of_type(ty) + symbols.symbols().map(of_name).sum::<usize>(),
        Kind::Union(union) => 1 + union.branches().len(),
        _ => of_type(ty),
    }
}
