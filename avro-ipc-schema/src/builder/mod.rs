//! Makes schemas and protocols from code. The parsers use it too, so one set of rules checks both.

mod definitions;

pub use definitions::{FieldDef, MessageDef, NamedDef, ProtocolDef};

use crate::{Logical, ParseError, Protocol, Schema, Type, TypeId};

/// Collects types, and checks them when it is finished.
#[derive(Default)]
pub struct Builder {}

impl Builder {
    /// A builder that holds only the primitives: [`TypeId::INT`] and the like.
    pub fn new() -> Self { unimplemented!() }
    /// An array of `items`.
    pub fn array(&mut self, items: TypeId) -> TypeId { unimplemented!() }
    /// A map from strings to `values`.
    pub fn map(&mut self, values: TypeId) -> TypeId { unimplemented!() }
    /// A union of `branches`.
    pub fn union(&mut self, branches: impl IntoIterator<Item = TypeId>) -> TypeId { unimplemented!() }
    /// The primitive `base` with a logical type. For a fixed, see [`NamedDef::logical`].
    pub fn logical(&mut self, base: TypeId, logical: Logical) -> TypeId { unimplemented!() }
    /// The record, error, enum or fixed called `full_name`.
    ///
    /// `define` runs only the first time that `origin` asks for the name, so it may ask for its own
    /// type again. `origin` tells apart the pieces of code that define types, as
    /// [`std::any::type_name`] does: if two define one name differently, finishing fails.
    pub fn named(&mut self, full_name: &str, origin: &'static str, define: impl FnOnce(&mut Builder) -> NamedDef) -> TypeId { unimplemented!() }
    /// Copies a type of a finished schema or protocol, with all that it uses.
    pub fn import(&mut self, ty: Type<'_>) -> TypeId { unimplemented!() }
    /// The full name of a named type, or else its keyword.
    pub fn label(&self, ty: TypeId) -> &str { unimplemented!() }
    /// The branches of `ty`, if it is a union.
    pub fn branches(&self, ty: TypeId) -> Option<&[TypeId]> { unimplemented!() }
    /// Checks the types, and makes the schema of `root`.
    pub fn finish(self, root: TypeId) -> Result<Schema, ParseError> { unimplemented!() }
    /// Checks the types, and makes a protocol that has all the named ones.
    pub fn finish_protocol(self, protocol: ProtocolDef) -> Result<Protocol, ParseError> { unimplemented!() }
}
