//! Other crates' types in the place of logical types.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;
use std::marker::PhantomData;

use super::ConversionError;
use crate::binary::{DataError, Decoder, Encoder};
use crate::schema::{Builder, Step, TypeId};
use crate::typed::codec::Codec;
use crate::typed::containers::{ArrayOf, HashMapOf, MapOf, NullFirst, TreeMapOf};
use crate::typed::{Avro, Map};

/// Another crate's type that converts to and from logical types.
pub trait Foreign: Clone {
    /// What to do with a value that is finer than its logical type.
    const ROUNDING_ADVICE: &'static str = "round it first";
}

/// A conversion between another crate's type and the logical type `L`, with errors that say what to do.
#[diagnostic::on_unimplemented(message = "`{Self}` does not convert to the logical type `{L}`")]
pub trait Convert<L>: Sized {
    /// The value as it is written.
    fn to_logical(&self) -> Result<L, DataError>;

    /// The value that was read.
    fn from_logical(logical: L) -> Result<Self, DataError>;
}

impl<L, T> Convert<L> for T
where
    T: Foreign + TryFrom<L, Error: Into<ConversionError>>,
    L: TryFrom<T, Error: Into<ConversionError>>,
{
    #[inline]
    fn to_logical(&self) -> Result<L, DataError> {
        L::try_from(self.clone()).map_err(|error| {
            let error: ConversionError = error.into();
            let advice = if error.needs_rounding() {
                T::ROUNDING_ADVICE
            } else {
                "send a value that the logical type can hold"
            };
            DataError::invalid(format_args!("{error}; {advice}, or choose another logical type"))
        })
    }

    #[inline]
    fn from_logical(logical: L) -> Result<Self, DataError> {
        T::try_from(logical).map_err(|error| {
            let error: ConversionError = error.into();
            DataError::incompatible(format_args!(
                "{error}; read it as a type of `avro_ipc::logical`, which holds every value"
            ))
        })
    }
}

/// A `T` with the schema and the encoding of the logical type `L`.
pub struct Mapped<L, T>(PhantomData<(L, T)>);

impl<L: Avro, T: Convert<L>> Codec for Mapped<L, T> {
    type Value = T;

    fn describe(builder: &mut Builder) -> TypeId {
        <L as Avro>::describe(builder)
    }

    #[inline]
    fn encode(value: &T, out: &mut Encoder) -> Result<(), DataError> {
        Avro::encode(&value.to_logical()?, out)
    }

    #[inline]
    fn read(input: &mut Decoder<'_>, step: Option<Step<'_>>) -> Result<T, DataError> {
        T::from_logical(input.read_by(step)?)
    }
}

/// Finds the codec of a field with `#[avro(logical = L)]`, through the containers around the converted type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written as the logical type `{L}`",
    note = "`logical` is for the types of uuid, chrono, jiff, rust_decimal and bigdecimal, with the feature of that \
            name, and for an `Option`, a `Vec` or a map of them"
)]
pub trait WithLogical<L> {
    /// The codec.
    type Codec: Codec<Value = Self>;
}

impl<L: Avro, T: Foreign + Convert<L>> WithLogical<L> for T {
    type Codec = Mapped<L, T>;
}

impl<L, T: WithLogical<L>> WithLogical<L> for Option<T> {
    type Codec = NullFirst<T::Codec>;
}

impl<L, T: WithLogical<L>> WithLogical<L> for Vec<T> {
    type Codec = ArrayOf<T::Codec>;
}

impl<L, T: WithLogical<L>> WithLogical<L> for Map<T> {
    type Codec = MapOf<T::Codec>;
}

impl<L, T: WithLogical<L>> WithLogical<L> for BTreeMap<String, T> {
    type Codec = TreeMapOf<T::Codec>;
}

impl<L, T: WithLogical<L>, S: BuildHasher + Default> WithLogical<L> for HashMap<String, T, S> {
    type Codec = HashMapOf<T::Codec, S>;
}

/// Makes another crate's type [`Foreign`], and [`Avro`] with the logical type that it has unless another is chosen.
macro_rules! foreign {
    ($type:ty => $logical:ty $(, $advice:expr)?) => {
        const _: () = {
            use $crate::binary::{DataError, Decoder, Encoder};
            use $crate::logical::mapped::{Convert, Foreign};
            use $crate::schema::{Builder, Step, TypeId};
            use $crate::typed::Avro;

            impl Foreign for $type {
                $(const ROUNDING_ADVICE: &'static str = $advice;)?
            }

            impl Avro for $type {
                fn describe(builder: &mut Builder) -> TypeId {
                    <$logical as Avro>::describe(builder)
                }

                #[inline]
                fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
                    Avro::encode(&Convert::<$logical>::to_logical(self)?, out)
                }

                #[inline]
                fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
                    Self::from_logical(<$logical>::decode(input)?)
                }

                fn resolve(input: &mut Decoder<'_>, step: Step<'_>) -> Result<Self, DataError> {
                    Self::from_logical(<$logical>::resolve(input, step)?)
                }
            }
        };
    };
}
pub(super) use foreign;
