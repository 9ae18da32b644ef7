//! Arrays, maps, nullable unions and pointers.
//!
//! Each container is encoded by one [`Codec`], which is generic over the codec of its items. [`Avro`] for `Vec`, the
//! maps and `Option` forwards to it.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;
use std::marker::PhantomData;
use std::sync::Arc;

use avro_ipc_schema::plan::Action;
use avro_ipc_schema::{Builder, Step, TypeId, heap};

use super::codec::Codec;
use super::{Avro, Map};
use crate::binary::{DataError, Decoder, Encoder, stack, wrong_plan};

/// The step for the items of an array, or `None` if they need none.
#[inline]
fn resolve_array<'p>(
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
fn resolve_map<'p>(input: &mut Decoder<'_>, step: Step<'p>) -> Result<Option<Step<'p>>, DataError> {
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
    let map = input
        .map(HashMap::reserve, read, |map, key, value| drop(map.insert(key.to_owned(), value)))?;
    input.count_expansion::<(String, V)>(spare_entries(map.len(), SMALLEST_TABLE)).map(|()| map)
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
    input.count_expansion::<(String, V)>(spare_entries(map.len(), TREE_NODE_ENTRIES)).map(|()| map)
}

/// The entries that the smallest table of a `HashMap` has room for.
const SMALLEST_TABLE: usize = 4;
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

/// The items of [`Avro`] that forward to a codec whose value is `Self`.
macro_rules! forward_to {
    ($codec:ty) => {
        const ENCODED_AS_ZEROS: Option<Self> = <$codec>::ENCODED_AS_ZEROS;

        fn describe(builder: &mut Builder) -> TypeId {
            <$codec>::describe(builder)
        }

        #[inline]
        fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
            <$codec>::encode(self, out)
        }

        #[inline]
        fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
            <$codec>::read(input, None)
        }

        fn resolve(input: &mut Decoder<'_>, step: Step<'_>) -> Result<Self, DataError> {
            <$codec>::read(input, Some(step))
        }
    };
}

/// An array of `C`.
pub struct ArrayOf<C>(PhantomData<C>);

impl<C: Codec> Codec for ArrayOf<C> {
    type Value = Vec<C::Value>;

    const ENCODED_AS_ZEROS: Option<Self::Value> = Some(Vec::new());

    fn describe(builder: &mut Builder) -> TypeId {
        let items = C::describe(builder);
        builder.array(items)
    }

    #[inline]
    fn encode(items: &Self::Value, out: &mut Encoder) -> Result<(), DataError> {
        out.count_expansion::<C::Value>(items.len());
        out.counted_array(items, C::encode)
    }

    #[inline]
    fn read(input: &mut Decoder<'_>, step: Option<Step<'_>>) -> Result<Self::Value, DataError> {
        match step.map_or(Ok(None), |step| resolve_array(input, step))? {
            None => input.array(|input| C::read(input, None)),
            Some(step) => resolve_items::<C>(input, step),
        }
    }
}

/// This is a real call so that the optimiser knows that `step` cannot change, and reads it once for all the items.
#[inline(never)]
fn resolve_items<C: Codec>(
    input: &mut Decoder<'_>,
    step: Step<'_>,
) -> Result<Vec<C::Value>, DataError> {
    input.array(|input| C::read(input, Some(step)))
}

impl<T: Avro> Avro for Vec<T> {
    forward_to!(ArrayOf<T>);

    fn label(builder: &mut Builder) -> String {
        format!("{}Array", T::label(builder))
    }
}

/// The unused entries of a small map, which allocates room for `least` of them at once.
#[inline]
fn spare_entries(len: usize, least: usize) -> usize {
    if len == 0 { 0 } else { least.saturating_sub(len) }
}

/// Defines the codec of a map type, and forwards the type's [`Avro`] to it.
macro_rules! map {
    ($visibility:vis $codec:ident, $map:ident<$($key:ty)?; $($hasher:ident)?>, $decode:ident, $least:expr, $zero:expr) => {
        /// A map of `C`.
        $visibility struct $codec<C, $($hasher)?>(PhantomData<(C, $($hasher)?)>);

        impl<C: Codec, $($hasher: BuildHasher + Default)?> Codec for $codec<C, $($hasher)?> {
            type Value = $map<$($key,)? C::Value, $($hasher)?>;

            const ENCODED_AS_ZEROS: Option<Self::Value> = $zero;

            fn describe(builder: &mut Builder) -> TypeId {
                let values = C::describe(builder);
                builder.map(values)
            }

            #[inline]
            fn encode(map: &Self::Value, out: &mut Encoder) -> Result<(), DataError> {
                let room = map.len() + spare_entries(map.len(), $least);
                out.count_expansion::<(String, C::Value)>(room);
                out.counted_map(map, C::encode)
            }

            #[inline]
            fn read(
                input: &mut Decoder<'_>,
                step: Option<Step<'_>>,
            ) -> Result<Self::Value, DataError> {
                match step.map_or(Ok(None), |step| resolve_map(input, step))? {
                    None => $decode(input, |input| C::read(input, None)),
                    step => $decode(input, |input| C::read(input, step)),
                }
            }
        }

        impl<V: Avro, $($hasher: BuildHasher + Default)?> Avro for $map<$($key,)? V, $($hasher)?> {
            forward_to!($codec<V, $($hasher)?>);

            fn label(builder: &mut Builder) -> String {
                format!("{}Map", V::label(builder))
            }
        }
    };
}

map!(pub MapOf, Map<;>, decode_map, 1, Some(Map::new()));
map!(pub HashMapOf, HashMap<String; S>, decode_hash_map, SMALLEST_TABLE, None);
map!(pub TreeMapOf, BTreeMap<String;>, decode_tree_map, TREE_NODE_ENTRIES, Some(BTreeMap::new()));

/// A union of `C` and null, with the null first or `LAST`.
pub struct Nullable<C, const LAST: bool>(PhantomData<C>);
/// `["null", C]`.
pub type NullFirst<C> = Nullable<C, false>;
/// `[C, "null"]`.
pub type NullLast<C> = Nullable<C, true>;

impl<C: Codec, const LAST: bool> Nullable<C, LAST> {
    const NULL: usize = if LAST { C::BRANCH_COUNT } else { 0 };
    const FIRST_OTHER: usize = if LAST { 0 } else { 1 };
}

#[diagnostic::do_not_recommend]
impl<C: Codec, const LAST: bool> Codec for Nullable<C, LAST> {
    type Value = Option<C::Value>;

    const BRANCH_COUNT: usize = {
        assert!(
            !C::HAS_NULL,
            "an Avro union has one null: remove the `Option` around the type that is already nullable"
        );
        C::BRANCH_COUNT + 1
    };
    const HAS_NULL: bool = true;
    const STARTS_WITH_NULL: bool = !LAST;
    const ENCODED_AS_ZEROS: Option<Self::Value> = if LAST { None } else { Some(None) };

    fn describe(builder: &mut Builder) -> TypeId {
        const { Self::BRANCH_COUNT };
        let inner = C::describe(builder);
        let mut branches = branches_of::<C>(builder, inner, C::LISTS_BRANCHES);
        branches.insert(Self::NULL, TypeId::NULL);
        builder.union(branches)
    }

    #[inline]
    fn encode(value: &Self::Value, out: &mut Encoder) -> Result<(), DataError> {
        Self::encode_at(0, value, out)
    }

    #[inline]
    fn encode_at(first: usize, value: &Self::Value, out: &mut Encoder) -> Result<(), DataError> {
        const { Self::BRANCH_COUNT };
        match value {
            None => ().encode_branch(out, first + Self::NULL),
            Some(value) => C::encode_at(first + Self::FIRST_OTHER, value, out),
        }
    }

    #[inline]
    fn read(input: &mut Decoder<'_>, step: Option<Step<'_>>) -> Result<Self::Value, DataError> {
        let (index, step) = input.branch_by(step, Self::BRANCH_COUNT)?;
        Self::read_at(index, input, step)
    }

    #[inline]
    fn read_at(
        index: usize,
        input: &mut Decoder<'_>,
        step: Option<Step<'_>>,
    ) -> Result<Self::Value, DataError> {
        if index == Self::NULL {
            input.read_by(step).map(|()| None)
        } else if index < Self::BRANCH_COUNT {
            C::read_at(index - Self::FIRST_OTHER, input, step).map(Some)
        } else {
            Err(wrong_plan())
        }
    }
}

/// The union of `null` and `T`, in that order. If `T` is a union, its branches follow the `null`.
impl<T: Avro> Avro for Option<T> {
    const BRANCHES: Option<usize> = Some(NullFirst::<T>::BRANCH_COUNT);
    const NULL_INDEX: Option<usize> = Some(0);

    forward_to!(NullFirst<T>);

    fn label(builder: &mut Builder) -> String {
        format!("Optional{}", T::label(builder))
    }

    #[inline]
    fn encode_branch(&self, out: &mut Encoder, first: usize) -> Result<(), DataError> {
        NullFirst::<T>::encode_at(first, self, out)
    }

    #[inline]
    fn read_branch(
        input: &mut Decoder<'_>,
        index: usize,
        step: Option<Step<'_>>,
    ) -> Result<Self, DataError> {
        NullFirst::<T>::read_at(index, input, step)
    }
}

/// The branches that `T`, whose schema is `ty`, adds to the union of an `Option`.
fn branches_of<T>(builder: &Builder, ty: TypeId, lists_branches: bool) -> Vec<TypeId> {
    let Some(branches) = builder.branches(ty) else { return vec![ty] };
    // A union that does not list its branches would write a second index, which no peer could read.
    assert!(
        lists_branches,
        "`{}` is a union with a hand-written `Avro`, so it cannot be in an `Option`: derive it",
        std::any::type_name::<T>()
    );
    branches.to_vec()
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
fn write_pointee<T>(
    out: &mut Encoder,
    write: impl FnOnce(&mut Encoder) -> Result<(), DataError>,
) -> Result<(), DataError> {
    out.count_expansion::<T>(1);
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
                <T as Avro>::describe(builder)
            }

            #[inline]
            fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
                write_pointee::<T>(out, |out| <T as Avro>::encode(self, out))
            }

            fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
                read_pointee(input, $size(size_of::<T>()), T::decode)
            }

            fn resolve(input: &mut Decoder<'_>, step: Step<'_>) -> Result<Self, DataError> {
                read_pointee(input, $size(size_of::<T>()), |input| T::resolve(input, step))
            }

            #[inline]
            fn encode_branch(&self, out: &mut Encoder, first: usize) -> Result<(), DataError> {
                write_pointee::<T>(out, |out| T::encode_branch(self, out, first))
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
