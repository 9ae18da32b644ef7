//! Values of named types. Each shares its schema, so it needs no names of its own.

use std::fmt;
use std::ops::Index;

use super::Value;
use crate::schema::{self, Schema};

/// The values of a record's fields, in the schema's order. [`Value::fit`] makes one.
///
/// Two records are equal if their full names, their fields' names and their values are.
#[derive(Clone)]
pub struct Record {
    pub(super) schema: Schema,
    pub(super) values: Box<[Value]>,
}

impl Record {
    /// The record's type.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The full name of the record's type; `record` for a message's parameters, which have none.
    pub fn name(&self) -> &str {
        self.schema.root().label()
    }

    /// The field called `name`.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.values.get(self.definition().position(name)?)
    }

    /// Like [`get`](Self::get), for changing the value. It is checked when it is written.
    pub fn get_mut(&mut self, name: &str) -> Option<&mut Value> {
        let position = self.definition().position(name)?;
        self.values.get_mut(position)
    }

    /// The fields' names and values.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> + Clone {
        self.definition().fields().map(schema::Field::name).zip(&self.values)
    }

    /// The fields' values.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// Takes the fields' values.
    pub fn into_values(self) -> Vec<Value> {
        self.values.into()
    }

    pub(super) fn definition(&self) -> schema::Record<'_> {
        self.schema.root().as_record().expect("a Record is only made for a record's type")
    }

    /// Whether the values line up with the fields of `ty`.
    pub(super) fn has_fields_of(&self, ty: schema::Type<'_>) -> bool {
        let own = || self.definition().fields().map(schema::Field::name);
        self.schema.root().is(ty)
            || ty.as_record().is_some_and(|other| own().eq(other.fields().map(schema::Field::name)))
    }
}

/// Panics if the record has no such field.
impl Index<&str> for Record {
    type Output = Value;

    #[track_caller]
    fn index(&self, name: &str) -> &Value {
        let Some(value) = self.get(name) else { panic!("{} has no field {name:?}", self.name()) };
        value
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
            && self.has_fields_of(other.schema.root())
            && self.values == other.values
    }
}

/// Shows the full name and then the fields as plain JSON, which suits a declared error.
impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name(), Value::Record(self.clone()))
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut record = f.debug_struct(self.name());
        for (name, value) in self.fields() {
            record.field(name, value);
        }
        record.finish()
    }
}

/// One symbol of an enum. Two are equal if their types' full names and their texts are.
#[derive(Clone)]
pub struct Symbol {
    pub(super) schema: Schema,
    pub(super) position: usize,
}

impl Symbol {
    /// The enum's type.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The symbol's place among those of its enum, from 0.
    pub fn position(&self) -> usize {
        self.position
    }

    /// The symbol's text.
    pub fn as_str(&self) -> &str {
        let symbol = self.schema.root().as_enum().and_then(|symbols| symbols.symbol(self.position));
        symbol.expect("a Symbol is only made for a position in its enum")
    }
}

impl PartialEq for Symbol {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str() && self.schema.root().label() == other.schema.root().label()
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema.root().label(), self.as_str())
    }
}

/// The bytes of a fixed. Two are equal if their types' full names and their bytes are.
#[derive(Clone)]
pub struct Fixed {
    pub(super) schema: Schema,
    pub(super) bytes: Box<[u8]>,
}

impl Fixed {
    /// The fixed's type.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The contents.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl PartialEq for Fixed {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes && self.schema.root().label() == other.schema.root().label()
    }
}

impl fmt::Debug for Fixed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({:02x?})", self.schema.root().label(), self.bytes)
    }
}
