//! Plain JSON for generated types, through serde.
//!
//! Records and enums keep serde's derives, so that users' attributes apply. Each field whose plain JSON is not what
//! serde would give goes through a [`Form`], which asks the code of dynamic values how to spell a scalar and which
//! branch of a union is meant.

mod buffer;
mod format;
mod forms;
mod unions;

use std::fmt::Display;
use std::marker::PhantomData;

use serde::{Deserializer, Serializer};

pub use self::format::{reads_derived_form, writes_derived_form};
pub use self::forms::{ByteArray, Converted, Derived, Form, Items, Nullable, Scalar, Values};
pub use self::unions::read_union;
use crate::schema::{Kind, Schema, Type};

/// A generated type, with its schema built once.
pub trait Generated {
    /// The schema.
    fn cached_schema() -> &'static Schema;
}

/// Where a value is: its type, and the field that errors name.
#[derive(Clone, Copy)]
pub struct Place {
    ty: Type<'static>,
    field: Option<&'static str>,
}

impl Place {
    /// The place of an array's items or a map's values.
    fn inside(self) -> Self {
        match self.ty.kind() {
            Kind::Array(ty) | Kind::Map(ty) => Self { ty, ..self },
            _ => self,
        }
    }

    fn explain(self, cause: impl Display) -> String {
        self.field.map_or_else(|| cause.to_string(), |field| format!("{field}: {cause}"))
    }
}

/// What `serialize_with` and `deserialize_with` name for the field or branch `N` of `G`, or for the contents of a newtype.
pub struct With<G, const N: usize, F>(PhantomData<(G, F)>);

impl<G: Generated, const N: usize, F> With<G, N, F> {
    fn place() -> Place {
        let root = G::cached_schema().root();
        let field = root.as_record().and_then(|record| record.field(N));
        let branch = root.as_union().and_then(|union| union.branch(N));
        let ty = field.map(|field| field.ty()).or(branch).unwrap_or(root);
        Place { ty, field: field.map(|field| field.name()) }
    }

    /// Writes the value.
    pub fn serialize<T, S: Serializer>(value: &T, out: S) -> Result<S::Ok, S::Error>
    where
        F: Form<T>,
    {
        F::write(value, out, Self::place())
    }

    /// Writes the value of a branch, with a tag if it would otherwise be read as another.
    pub fn serialize_branch<T, S: Serializer>(value: &T, out: S) -> Result<S::Ok, S::Error>
    where
        F: Form<T>,
    {
        unions::write_branch::<F, T, S>(value, out, Self::place(), G::cached_schema().root())
    }

    /// Reads the value.
    pub fn deserialize<'de, T, D: Deserializer<'de>>(input: D) -> Result<T, D::Error>
    where
        F: Form<T>,
    {
        F::read(input, Self::place())
    }
}
