//! Encodings that a Rust type alone does not determine.
//!
//! `["null", "string"]` and `["string", "null"]` are both `Option<String>`. Generated code therefore reads and writes
//! each field through a [`Codec`]: the type itself where that is enough, or else a marker such as
//! `ArrayOf<NullLast<String>>`.

use avro_ipc_schema::{Builder, Step, TypeId};

use super::fields::Fields;
use super::{Avro, Result};
use crate::binary::{DecodeLimits, Decoder, Encoder, wrong_plan};

/// One way to encode [`Value`](Self::Value).
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no Avro schema",
    note = "add `#[derive(Avro)]` to the type, or use one of the types that `avro_ipc::Avro` lists"
)]
pub trait Codec {
    /// The Rust type of the values.
    type Value;

    /// The branches that it adds to a union around it: one, unless it is a union itself.
    const BRANCH_COUNT: usize = 1;

    /// Whether it is a union that can add its branches to another.
    const LISTS_BRANCHES: bool = false;

    /// Whether it is null, or a union with a null branch.
    const HAS_NULL: bool = false;

    /// Whether it is a union whose first branch is null.
    const STARTS_WITH_NULL: bool = false;

    /// See [`Avro::ENCODED_AS_ZEROS`].
    const ENCODED_AS_ZEROS: Option<Self::Value> = None;

    /// Adds the schema to `builder`.
    fn describe(builder: &mut Builder) -> TypeId;

    /// Writes a value.
    fn encode(value: &Self::Value, out: &mut Encoder) -> Result;

    /// Reads a value, by a step if the writer's schema differs.
    fn read(input: &mut Decoder<'_>, step: Option<Step<'_>>) -> Result<Self::Value>;

    /// Reads a value whose union index has been read. `index` counts from its own first branch.
    #[inline]
    fn read_at(
        _index: usize,
        input: &mut Decoder<'_>,
        step: Option<Step<'_>>,
    ) -> Result<Self::Value> {
        Self::read(input, step)
    }

    /// Writes a union's index and a value. `index` is that of its own first branch.
    #[inline]
    fn encode_at(index: usize, value: &Self::Value, out: &mut Encoder) -> Result {
        out.count(index);
        Self::encode(value, out)
    }

    /// Writes a field.
    #[inline]
    fn encode_field(value: &Self::Value, out: &mut Encoder, name: &str) -> Result {
        Self::encode(value, out).map_err(|error| error.in_field(name))
    }

    /// Reads a field that was written with the same schema.
    #[inline]
    fn decode_field(input: &mut Decoder<'_>, name: &str) -> Result<Self::Value> {
        Self::read(input, None).map_err(|error| error.in_field(name))
    }

    /// Reads a field into its slot.
    #[inline]
    fn resolve_field(
        input: &mut Decoder<'_>,
        fields: &Fields<'_>,
        turn: usize,
        slot: &mut Option<Self::Value>,
        name: &str,
    ) -> Result {
        *slot = Some(fields.read::<Self>(input, turn).map_err(|error| error.in_field(name))?);
        Ok(())
    }

    /// The value in the slot of the field at `position`, or else the field's default.
    #[inline]
    fn field_or_default(
        input: &mut Decoder<'_>,
        fields: &Fields<'_>,
        slot: &mut Option<Self::Value>,
        position: u32,
        name: &str,
    ) -> Result<Self::Value> {
        match slot.take() {
            Some(value) => Ok(value),
            None => fields.default::<Self>(input, position).map_err(|error| error.in_field(name)),
        }
    }

    /// Decodes a default that the generator encoded.
    fn default(encoded: &[u8]) -> Self::Value {
        Self::read(&mut Decoder::from_slice(encoded, DecodeLimits::default()), None).unwrap_or_else(
            |error| panic!("a default is no `{}`: {error}", std::any::type_name::<Self::Value>()),
        )
    }
}

#[diagnostic::do_not_recommend]
impl<T: Avro> Codec for T {
    type Value = T;

    const BRANCH_COUNT: usize = match T::BRANCHES {
        Some(count) => count,
        None => 1,
    };
    const LISTS_BRANCHES: bool = T::BRANCHES.is_some();
    const HAS_NULL: bool = T::NULL_INDEX.is_some();
    const STARTS_WITH_NULL: bool = T::BRANCHES.is_some() && matches!(T::NULL_INDEX, Some(0));
    const ENCODED_AS_ZEROS: Option<T> = <T as Avro>::ENCODED_AS_ZEROS;

    fn describe(builder: &mut Builder) -> TypeId {
        <T as Avro>::describe(builder)
    }

    #[inline]
    fn encode(value: &T, out: &mut Encoder) -> Result {
        <T as Avro>::encode(value, out)
    }

    #[inline]
    fn read(input: &mut Decoder<'_>, step: Option<Step<'_>>) -> Result<T> {
        input.read_by(step)
    }

    #[inline]
    fn read_at(index: usize, input: &mut Decoder<'_>, step: Option<Step<'_>>) -> Result<T> {
        T::read_branch(input, index, step)
    }

    #[inline]
    fn encode_at(index: usize, value: &T, out: &mut Encoder) -> Result {
        value.encode_branch(out, index)
    }
}

/// A `fixed` that is too large to pass through the stack.
pub struct LargeFixed<const N: usize>;

impl<const N: usize> Codec for LargeFixed<N> {
    type Value = Box<[u8; N]>;

    fn describe(builder: &mut Builder) -> TypeId {
        <[u8; N] as Avro>::describe(builder)
    }

    fn encode(bytes: &Self::Value, out: &mut Encoder) -> Result {
        <[u8; N] as Avro>::encode(bytes, out)
    }

    fn read(input: &mut Decoder<'_>, step: Option<Step<'_>>) -> Result<Self::Value> {
        // Reading an empty fixed checks the step, and takes the index if the writer has a union.
        input.read_by::<[u8; 0]>(step)?;
        let bytes = input.fixed(N)?;
        input.count_allocation(N)?;
        bytes.to_vec().try_into().map_err(|_| wrong_plan())
    }
}
