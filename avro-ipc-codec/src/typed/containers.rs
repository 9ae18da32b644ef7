//! [`Avro`] for the Rust types that stand for arrays, maps and nullable unions, and for pointers.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;
use std::sync::Arc;

use avro_ipc_schema::plan::Action;
use avro_ipc_schema::{Builder, Step, TypeId, heap};

use super::{Avro, Map};
use crate::binary::{DataError, Decoder, Encoder, stack, wrong_plan};

/// The step for the items of an array, or `None` if they need none.
#[inline]
pub(crate) fn resolve_array<'p>(
    input: &mut Decoder<'_>,
    step: Step<'p>,
) -> Result<Option<Step<'p>>, DataError> {
    match *input.follow(step)?.action() {
        Action::Same => Ok(None),
        Action::Array { items, .. } => Ok(Some(step.step(items))),
        _ => Err(wrong_plan()),
    }
}

/// The step for the values of a map, or `None` if they need none.
#[inline]
pub(crate) fn resolve_map<'p>(
    input: &mut Decoder<'_>,
    step: Step<'p>,
) -> Result<Option<Step<'p>>, DataError> {
    match *input.follow(step)?.action() {
        Action::Same => Ok(None),
        Action::Map(values) => Ok(Some(step.step(values))),
        _ => Err(wrong_plan()),
    }
}

#[inline]
pub(crate) fn decode_map<V>(
    input: &mut Decoder<'_>,
    read: impl FnMut(&mut Decoder<'_>) -> Result<V, DataError>,
) -> Result<Map<V>, DataError> {
    input.map_by(
        |input, map: &mut Map<V>, count| map.make_room(input, count),
        read,
        |map, key, value| drop(map.insert(key, value)),
    )
}

#[inline]
fn decode_hash_map<V, S: BuildHasher + Default>(
    input: &mut Decoder<'_>,
    read: impl FnMut(&mut Decoder<'_>) -> Result<V, DataError>,
) -> Result<HashMap<String, V, S>, DataError> {
    const SMALLEST_TABLE: usize = 4;
    let map = input
        .map(HashMap::reserve, read, |map, key, value| drop(map.insert(key.to_owned(), value)))?;
    count_spare_entries::<V>(input, map.len(), SMALLEST_TABLE).map(|()| map)
}

#[inline]
fn decode_tree_map<V>(
    input: &mut Decoder<'_>,
    read: impl FnMut(&mut Decoder<'_>) -> Result<V, DataError>,
) -> Result<BTreeMap<String, V>, DataError> {
    let mut len = 0;
    let make_room = |input: &mut Decoder<'_>, _: &mut BTreeMap<String, V>, count| {
        let before = tree_size::<V>(len);
        len += count;
        input.charge(tree_size::<V>(len) - before)
    };
    let map =
        input.map_by(make_room, read, |map, key, value| drop(map.insert(key.to_owned(), value)))?;
    count_spare_entries::<V>(input, map.len(), TREE_NODE_ENTRIES).map(|()| map)
}

/// The entries that a node of a `BTreeMap` has room for.
const TREE_NODE_ENTRIES: usize = 11;

/// The most memory that a `BTreeMap` of `len` entries takes. A node that has been split is about half full.
fn tree_size<V>(len: usize) -> usize {
    const LINKS_PER_NODE: usize = 6 * size_of::<usize>();
    let nodes = match len {
        0 => 0,
        1..=TREE_NODE_ENTRIES => 1,
        _ => 1 + (len - 1) / (TREE_NODE_ENTRIES / 2),
    };
    nodes.saturating_mul(heap::slice::<(String, V)>(TREE_NODE_ENTRIES) + LINKS_PER_NODE)
}

impl<T: Avro> Avro for Vec<T> {
    const ENCODED_AS_ZEROS: Option<Self> = Some(Vec::new());

    fn describe(builder: &mut Builder) -> TypeId {
        let items = T::describe(builder);
        builder.array(items)
    }

    fn label(builder: &mut Builder) -> String {
        format!("{}Array", T::label(builder))
    }

    #[inline]
    fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
        out.array(self, T::encode)
    }

    #[inline]
    fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
        input.array(T::decode)
    }

    fn resolve(input: &mut Decoder<'_>, step: Step<'_>) -> Result<Self, DataError> {
        match resolve_array(input, step)? {
            None => Self::decode(input),
            Some(step) => resolve_items(input, step),
        }
    }
}

/// As an argument, `step` is known not to change, so what each item looks up in it is done once.
#[inline(never)]
fn resolve_items<T: Avro>(input: &mut Decoder<'_>, step: Step<'_>) -> Result<Vec<T>, DataError> {
    input.array(|input| T::resolve(input, step))
}

/// Holds the `least` entries that a map makes room for, when it gets its first, to the limit on expansion.
#[inline]
fn count_spare_entries<V>(
    input: &mut Decoder<'_>,
    len: usize,
    least: usize,
) -> Result<(), DataError> {
    if (1..least).contains(&len) {
        input.count_expansion::<(String, V)>(least - len)
    } else {
        Ok(())
    }
}

macro_rules! map {
    ([$($generics:tt)*] $map:ty, $decode:ident, $zero:expr) => {
        impl<V: Avro, $($generics)*> Avro for $map {
            const ENCODED_AS_ZEROS: Option<Self> = $zero;

            fn describe(builder: &mut Builder) -> TypeId {
                let values = V::describe(builder);
                builder.map(values)
            }

            fn label(builder: &mut Builder) -> String {
                format!("{}Map", V::label(builder))
            }

            #[inline]
            fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
                out.map(self, V::encode)
            }

            #[inline]
            fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
                $decode(input, V::decode)
            }

            fn resolve(input: &mut Decoder<'_>, step: Step<'_>) -> Result<Self, DataError> {
                let step = resolve_map(input, step)?;
                $decode(input, |input| input.read_by(step))
            }
        }
    };
}

map!([] Map<V>, decode_map, Some(Map::new()));
map!([S: BuildHasher + Default] HashMap<String, V, S>, decode_hash_map, None);
map!([] BTreeMap<String, V>, decode_tree_map, Some(BTreeMap::new()));

/// The union of `null` and `T`, in that order. If `T` is a union, its branches follow the `null`.
impl<T: Avro> Avro for Option<T> {
    const BRANCHES: Option<usize> = Some(option_branches::<T>());
    const NULL_INDEX: Option<usize> = Some(0);
    const ENCODED_AS_ZEROS: Option<Self> = Some(None);

    fn label(builder: &mut Builder) -> String {
        format!("Optional{}", T::label(builder))
    }

    fn describe(builder: &mut Builder) -> TypeId {
        const { option_branches::<T>() };
        let inner = T::describe(builder);
        let others = branches_of::<T>(builder, inner, T::BRANCHES.is_some());
        builder.union([TypeId::NULL].into_iter().chain(others))
    }

    #[inline]
    fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
        self.encode_branch(out, 0)
    }

    #[inline]
    fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
        let index = input.branch(const { option_branches::<T>() })?;
        Self::read_branch(input, index, None)
    }

    fn resolve(input: &mut Decoder<'_>, step: Step<'_>) -> Result<Self, DataError> {
        let (index, step) = input.resolve_branch(step, const { option_branches::<T>() })?;
        Self::read_branch(input, index, step)
    }

    #[inline]
    fn encode_branch(&self, out: &mut Encoder, first: usize) -> Result<(), DataError> {
        const { option_branches::<T>() };
        match self {
            None => ().encode_branch(out, first),
            Some(value) => value.encode_branch(out, first + 1),
        }
    }

    #[inline]
    fn read_branch(
        input: &mut Decoder<'_>,
        index: usize,
        step: Option<Step<'_>>,
    ) -> Result<Self, DataError> {
        match index {
            0 => input.read_by(step).map(|()| None),
            _ => T::read_branch(input, index - 1, step).map(Some),
        }
    }
}

/// What `T`, described as `ty`, adds to a union around it. Only a type that `lists_branches` can be a union itself.
pub(crate) fn branches_of<T>(builder: &Builder, ty: TypeId, lists_branches: bool) -> Vec<TypeId> {
    let Some(branches) = builder.branches(ty) else { return vec![ty] };
    // Any other would write its own index after the option's, which no peer could read.
    assert!(
        lists_branches,
        "`{}` is a union with a hand-written `Avro`, so it cannot be in an `Option`: derive it",
        std::any::type_name::<T>()
    );
    branches.to_vec()
}

const fn option_branches<T: Avro>() -> usize {
    assert!(
        T::NULL_INDEX.is_none(),
        "an Avro union has one null: remove the `Option` around the type that is already nullable"
    );
    match T::BRANCHES {
        Some(count) => count + 1,
        None => 2,
    }
}

#[inline]
fn read_pointee<T, P: From<T>>(
    input: &mut Decoder<'_>,
    allocation: usize,
    read: impl FnOnce(&mut Decoder<'_>) -> Result<T, DataError>,
) -> Result<P, DataError> {
    if stack::is_short_for::<T>() {
        return stack::grow::<T, _>(|| read_pointee(input, allocation, read));
    }
    input.count_expansion::<T>(1)?;
    input.charge(allocation)?;
    read(input).map(P::from)
}

#[inline]
fn write_pointee(
    out: &mut Encoder,
    write: impl FnOnce(&mut Encoder) -> Result<(), DataError>,
) -> Result<(), DataError> {
    if stack::is_short_for::<()>() { stack::grow::<(), _>(|| write(out)) } else { write(out) }
}

macro_rules! pointer {
    ($pointer:ident, $size:path) => {
        impl<T: Avro> Avro for $pointer<T> {
            const BRANCHES: Option<usize> = T::BRANCHES;
            const NULL_INDEX: Option<usize> = T::NULL_INDEX;

            fn label(builder: &mut Builder) -> String {
                T::label(builder)
            }

            fn describe(builder: &mut Builder) -> TypeId {
                T::describe(builder)
            }

            #[inline]
            fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
                write_pointee(out, |out| T::encode(self, out))
            }

            fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
                read_pointee(input, $size(size_of::<T>()), T::decode)
            }

            fn resolve(input: &mut Decoder<'_>, step: Step<'_>) -> Result<Self, DataError> {
                read_pointee(input, $size(size_of::<T>()), |input| T::resolve(input, step))
            }

            #[inline]
            fn encode_branch(&self, out: &mut Encoder, first: usize) -> Result<(), DataError> {
                write_pointee(out, |out| T::encode_branch(self, out, first))
            }

            fn read_branch(
                input: &mut Decoder<'_>,
                index: usize,
                step: Option<Step<'_>>,
            ) -> Result<Self, DataError> {
                read_pointee(input, $size(size_of::<T>()), |input| {
                    T::read_branch(input, index, step)
                })
            }
        }
    };
}

pointer!(Box, heap::block);
pointer!(Arc, heap::arc);
