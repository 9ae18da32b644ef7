//! Serde types as values. They become loose values first, and the schema then gives them types.

use std::fmt::Display;

use serde::ser::{self, Serialize};

use super::Value;
use super::fit::{Dialect, Fitter, too_deep};
use crate::binary::DataError;
use crate::logical::BigDecimal;
use crate::schema::{DEFAULT_MAX_DEPTH, Schema};
use crate::typed::Map;

impl Value {
    /// Converts a serde type to a value of `schema`.
    ///
    /// Fields and symbols match by their serde names. An enum's variant picks the branch of a union
    /// whose short name or keyword it spells, in any case. Logical types take their text form.
    ///
    /// # Errors
    /// If the value does not fit `schema`. The error has the path of the part at fault.
    pub fn from_serde<T: Serialize + ?Sized>(
        value: &T,
        schema: &Schema,
    ) -> Result<Self, DataError> {
        let loose = value.serialize(Serializer::<false> { depth_left: DEFAULT_MAX_DEPTH })?;
        Fitter::new(Dialect::Serde).fit(&loose, schema.root())
    }
}

impl ser::Error for DataError {
    fn custom<T: Display>(cause: T) -> Self {
        Self::invalid(cause)
    }
}

type Converted = Result<Value, DataError>;

/// What `value` would write to JSON, with no schema applied.
pub(super) fn to_buffer<T: Serialize>(value: &T) -> Converted {
    value.serialize(Serializer::<true> { depth_left: DEFAULT_MAX_DEPTH })
}

/// With `JSON`, unit structs and variants take the forms that they have in JSON.
#[derive(Clone, Copy)]
pub(super) struct Serializer<const JSON: bool> {
    depth_left: usize,
}

impl<const JSON: bool> Serializer<JSON> {
    fn compound<T: Default>(
        self,
        variant: Option<&'static str>,
    ) -> Result<Compound<T, JSON>, DataError> {
        let inner = Self { depth_left: self.depth_left.checked_sub(1).ok_or_else(too_deep)? };
        Ok(Compound { inner, variant, parts: T::default(), key: String::new() })
    }
}

macro_rules! scalars {
    ($($method:ident: $source:ty => $target:ty,)+) => {$(
        fn $method(self, value: $source) -> Converted {
            Ok(<$target>::from(value).into())
        }
    )+};
}

impl<const JSON: bool> ser::Serializer for Serializer<JSON> {
    type Ok = Value;
    type Error = DataError;
    type SerializeSeq = Compound<Vec<Value>, JSON>;
    type SerializeTuple = Compound<Vec<Value>, JSON>;
    type SerializeTupleStruct = Compound<Vec<Value>, JSON>;
    type SerializeTupleVariant = Compound<Vec<Value>, JSON>;
    type SerializeMap = Compound<Map<Value>, JSON>;
    type SerializeStruct = Compound<Map<Value>, JSON>;
    type SerializeStructVariant = Compound<Map<Value>, JSON>;

    scalars! {
        serialize_bool: bool => bool,
        serialize_i8: i8 => i32,
        serialize_i16: i16 => i32,
        serialize_i32: i32 => i32,
        serialize_i64: i64 => i64,
        serialize_u8: u8 => i32,
        serialize_u16: u16 => i32,
        serialize_u32: u32 => i64,
        serialize_f32: f32 => f32,
        serialize_f64: f64 => f64,
        serialize_char: char => String,
        serialize_str: &str => String,
        serialize_bytes: &[u8] => Vec<u8>,
    }

    fn serialize_u64(self, value: u64) -> Converted {
        self.serialize_i128(value.into())
    }

    fn serialize_i128(self, value: i128) -> Converted {
        Ok(i64::try_from(value).map_or_else(|_| BigDecimal::new(value, 0).into(), Value::Long))
    }

    fn serialize_none(self) -> Converted {
        Ok(Value::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Converted {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Converted {
        Ok(Value::Null)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Converted {
        Ok(if JSON { Value::Null } else { Value::Map(Map::new()) })
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Converted {
        Ok(if JSON { variant.into() } else { Value::object([(variant, Value::Null)]) })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Converted {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Converted {
        Ok(Value::object([(variant, value.serialize(self)?)]))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self::SerializeSeq, DataError> {
        self.compound(None)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self::SerializeSeq, DataError> {
        self.compound(None)
    }

    fn serialize_tuple_struct(
        self,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeSeq, DataError> {
        self.compound(None)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self::SerializeSeq, DataError> {
        self.compound(Some(variant))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self::SerializeMap, DataError> {
        self.compound(None)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self::SerializeMap, DataError> {
        self.compound(None)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self::SerializeMap, DataError> {
        self.compound(Some(variant))
    }
}

/// An array or map in the making.
pub(super) struct Compound<T, const JSON: bool> {
    inner: Serializer<JSON>,
    variant: Option<&'static str>,
    parts: T,
    /// The key of a map's next value.
    key: String,
}

impl<T: Into<Value>, const JSON: bool> Compound<T, JSON> {
    fn finish(self) -> Value {
        match self.variant {
            Some(variant) => Value::object([(variant, self.parts.into())]),
            None => self.parts.into(),
        }
    }
}

macro_rules! arrays {
    ($($trait:ident::$method:ident),+) => {$(
        impl<const JSON: bool> ser::$trait for Compound<Vec<Value>, JSON> {
            type Ok = Value;
            type Error = DataError;

            fn $method<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<(), DataError> {
                let item = item.serialize(self.inner).map_err(|error| error.at_index(self.parts.len()))?;
                self.parts.push(item);
                Ok(())
            }

            fn end(self) -> Converted {
                Ok(self.finish())
            }
        }
    )+};
}

arrays!(SerializeSeq::serialize_element, SerializeTuple::serialize_element);
arrays!(SerializeTupleStruct::serialize_field, SerializeTupleVariant::serialize_field);

macro_rules! structs {
    ($($trait:ident),+) => {$(
        impl<const JSON: bool> ser::$trait for Compound<Map<Value>, JSON> {
            type Ok = Value;
            type Error = DataError;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), DataError> {
                self.parts.insert(name, value.serialize(self.inner).map_err(|error| error.in_field(name))?);
                Ok(())
            }

            fn end(self) -> Converted {
                Ok(self.finish())
            }
        }
    )+};
}

structs!(SerializeStruct, SerializeStructVariant);

impl<const JSON: bool> ser::SerializeMap for Compound<Map<Value>, JSON> {
    type Ok = Value;
    type Error = DataError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), DataError> {
        let key = key.serialize(self.inner)?;
        let text = Fitter::new(Dialect::Serde).text(&key);
        self.key =
            text.ok_or_else(|| DataError::invalid("a map's keys must be strings"))?.to_owned();
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), DataError> {
        let value = value.serialize(self.inner).map_err(|error| error.at_key(&self.key))?;
        self.parts.insert(std::mem::take(&mut self.key), value);
        Ok(())
    }

    fn end(self) -> Converted {
        Ok(self.finish())
    }
}
