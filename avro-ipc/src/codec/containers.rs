//! [`Avro`] for the Rust types that stand for arrays, maps and nullable unions, and for pointers.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;
use std::sync::Arc;

use avro_ipc_schema::plan::Action;
use avro_ipc_schema::{Builder, Step, TypeId};

use super::{Avro, DataError, Decoder, Encoder, Map, wrong_plan};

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
    input.map(Map::reserve, read, |map, key, value| drop(map.insert(key, value)))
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

#[inline]
fn count_spare_entries<V>(
    input: &mut Decoder<'_>,
    len: usize,
    least: usize,
) -> Result<(), DataError> {
    if (1..least).contains(&len) { input.count_memory::<(String, V)>(least - len) } else { Ok(()) }
}

/// `$least` is the number of entries that the type makes room for when it gets its first.
macro_rules! map {
    ([$($generics:tt)*] $map:ty, $reserve:expr, $least:literal, $zero:expr) => {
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
                let insert = |map: &mut Self, key: &str, value| drop(map.insert(key.to_owned(), value));
                let map = input.map($reserve, V::decode, insert)?;
                count_spare_entries::<V>(input, map.len(), $least).map(|()| map)
            }

            fn resolve(input: &mut Decoder<'_>, step: Step<'_>) -> Result<Self, DataError> {
                let step = resolve_map(input, step)?;
                let insert = |map: &mut Self, key: &str, value| drop(map.insert(key.to_owned(), value));
                let map = input.map($reserve, |input| input.read_by(step), insert)?;
                count_spare_entries::<V>(input, map.len(), $least).map(|()| map)
            }
        }
    };
}

map!([] Map<V>, Map::reserve, 1, Some(Map::new()));
map!([S: BuildHasher + Default] HashMap<String, V, S>, HashMap::reserve, 4, None);
map!([] BTreeMap<String, V>, |_, _| {}, 11, Some(BTreeMap::new()));

/// The union of `null` and `T`, in that order. If `T` is a union, its branches follow the `null`.
impl<T: Avro> Avro for Option<T> {
    const BRANCHES: Option<usize> = Some(option_branches::<T>());
    const NULL_INDEX: Option<usize> = Some(0);
    const ENCODED_AS_ZEROS: Option<Self> = Some(None);

    fn label(builder: &mut Builder) -> String {
        format!("Optional{}", T::label(builder))
    }

    fn describe(builder: &mut Builder) -> TypeId {
        let inner = T::describe(builder);
        let others = branches_of::<T>(builder, inner, option_branches::<T>() - 1);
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

/// What `T`, described as `ty`, adds to a union around it, which has room for `count` branches.
pub(crate) fn branches_of<T>(builder: &Builder, ty: TypeId, count: usize) -> Vec<TypeId> {
    let branches = builder.branches(ty).map_or_else(|| vec![ty], <[TypeId]>::to_vec);
    // Such a type would write its own index after the option's, which no peer could read.
    assert!(
        branches.len() <= count,
        "`{}` is a union with a hand-written `Avro`, so it cannot be in an `Option`: derive it",
        std::any::type_name::<T>()
    );
    branches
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

macro_rules! pointer {
    ($pointer:ident) => {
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
                T::encode(self, out)
            }

            fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
                input.count_memory::<T>(1)?;
                T::decode(input).map(Self::new)
            }

            fn resolve(input: &mut Decoder<'_>, step: Step<'_>) -> Result<Self, DataError> {
                input.count_memory::<T>(1)?;
                T::resolve(input, step).map(Self::new)
            }

            #[inline]
            fn encode_branch(&self, out: &mut Encoder, first: usize) -> Result<(), DataError> {
                T::encode_branch(self, out, first)
            }

            fn read_branch(
                input: &mut Decoder<'_>,
                index: usize,
                step: Option<Step<'_>>,
            ) -> Result<Self, DataError> {
                input.count_memory::<T>(1)?;
                T::read_branch(input, index, step).map(Self::new)
            }
        }
    };
}

pointer!(Box);
pointer!(Arc);
