//! The trait that ties a Rust type to a schema and an encoding.

use avro_ipc_schema::plan::Action;
use avro_ipc_schema::{Builder, Plan, Schema, Step, TypeId};

use crate::binary::{
    DataError, Decoder, Encoder, first_step, read_whole, stack, write_whole, wrong_plan,
};

/// A Rust type with an Avro schema. Derive it, or generate the type from a schema.
///
/// An implementation by hand must write and read exactly the schema that it describes. The simplest way is to
/// convert to and from another `Avro` type, and forward `describe`, `encode`, `decode` and `resolve` to it. A
/// hand-written union can go inside an `Option` only if it also provides [`BRANCHES`](Self::BRANCHES) and the items
/// after it; describing any other there panics.
///
/// ```
/// use std::net::IpAddr;
///
/// use avro_ipc_codec::binary::{Decoder, Encoder};
/// use avro_ipc_codec::schema::{Builder, Step, TypeId};
/// use avro_ipc_codec::{Avro, DataError, typed};
///
/// #[derive(Debug, PartialEq)]
/// struct Host(IpAddr);
///
/// fn parse(text: String) -> Result<Host, DataError> {
///     text.parse().map(Host).map_err(DataError::malformed)
/// }
///
/// impl Avro for Host {
///     fn describe(builder: &mut Builder) -> TypeId {
///         String::describe(builder)
///     }
///
///     fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
///         self.0.to_string().encode(out)
///     }
///
///     fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
///         parse(String::decode(input)?)
///     }
///
///     fn resolve(input: &mut Decoder<'_>, step: Step<'_>) -> Result<Self, DataError> {
///         parse(String::resolve(input, step)?)
///     }
/// }
///
/// assert_eq!(typed::from_slice(b"\x06::1"), parse("::1".into()));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no Avro schema",
    note = "add `#[derive(Avro)]` to the type, or use one of the types that `avro_ipc::Avro` lists"
)]
pub trait Avro: Sized {
    /// Adds the type's schema to `builder`.
    fn describe(builder: &mut Builder) -> TypeId;

    /// Builds the type's schema. Keep the result if you need it often.
    ///
    /// # Panics
    /// If the description is no valid schema, as when two Rust types have one Avro name.
    fn schema() -> Schema {
        let mut builder = Builder::new();
        let root = Self::describe(&mut builder);
        let name = std::any::type_name::<Self>();
        builder
            .finish(root)
            .unwrap_or_else(|error| panic!("`{name}` has no valid Avro schema: {error}"))
    }

    /// Writes the value.
    ///
    /// # Errors
    /// If the value nests too deep or does not fit its schema.
    fn encode(&self, out: &mut Encoder) -> Result<(), DataError>;

    /// Reads a value that was written with this type's schema.
    ///
    /// # Errors
    /// If the input is malformed or exceeds a limit.
    fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError>;

    /// Reads a value that was written with another schema, by a step of a [`Plan`] whose reader is this type.
    ///
    /// The provided method suits types that no other type is promoted to: `int`, `long`, `bytes`, `string`, `fixed`.
    ///
    /// # Errors
    /// As [`decode`](Self::decode), and if the written value has no counterpart in this type.
    fn resolve(input: &mut Decoder<'_>, step: Step<'_>) -> Result<Self, DataError> {
        match input.follow(step)?.action() {
            Action::Same => Self::decode(input),
            _ => Err(wrong_plan()),
        }
    }

    /// The value that is encoded as nothing but zeros. Resolution starts a field at this value, so such a default
    /// need not be decoded.
    #[doc(hidden)]
    const ENCODED_AS_ZEROS: Option<Self> = None;

    /// How many branches the type has, if it is a union.
    ///
    /// Unions cannot nest, so an `Option` of a union is one union: null, followed by these branches.
    const BRANCHES: Option<usize> = None;

    /// Which branch is null, if one is. Such a type cannot go inside an `Option`.
    const NULL_INDEX: Option<usize> = None;

    /// What the type contributes to the name of a generic type that holds it.
    #[doc(hidden)]
    fn label(builder: &mut Builder) -> String {
        let ty = Self::describe(builder);
        let mut label = builder.label(ty).rsplit('.').next().unwrap_or_default().to_owned();
        label.get_mut(..1).map(str::make_ascii_uppercase);
        label
    }

    /// Writes the value as part of a larger union, in which the type's own branches start at the index `first`.
    #[inline]
    fn encode_branch(&self, out: &mut Encoder, first: usize) -> Result<(), DataError> {
        out.count(first);
        self.encode(out)
    }

    /// Reads the value after its union index, which counts from the type's own first branch. There is a step if the
    /// writer's schema differs.
    #[inline]
    fn read_branch(
        input: &mut Decoder<'_>,
        _index: usize,
        step: Option<Step<'_>>,
    ) -> Result<Self, DataError> {
        input.read_by(step)
    }
}

impl Decoder<'_> {
    /// Reads a `T`. Pass the plan from the writer's schema to `T`'s, or `None` if they are the same.
    #[inline]
    pub fn read<T: Avro>(&mut self, plan: Option<&Plan>) -> Result<T, DataError> {
        self.read_by(first_step(plan))
    }

    /// Reads a `T` by one step of a plan, or as its own schema if there is none.
    #[inline]
    pub fn read_by<T: Avro>(&mut self, step: Option<Step<'_>>) -> Result<T, DataError> {
        if const { stack::is_large::<T>() } && stack::is_short_for::<T>() {
            return stack::grow::<T, _>(|| self.read_by(step));
        }
        match step {
            None => T::decode(self),
            Some(step) => T::resolve(self, step),
        }
    }
}

/// Encodes one value, with nothing around it.
///
/// # Errors
/// If the value nests too deep or does not fit its schema.
pub fn to_vec<T: Avro>(value: &T) -> Result<Vec<u8>, DataError> {
    write_whole(|out| value.encode(out))
}

/// Decodes one value that was written with `T`'s schema, within the default limits.
///
/// # Errors
/// If `bytes` is not exactly one value, or exceeds a limit.
pub fn from_slice<T: Avro>(bytes: &[u8]) -> Result<T, DataError> {
    read_whole(bytes, |input| input.read_by(None))
}
