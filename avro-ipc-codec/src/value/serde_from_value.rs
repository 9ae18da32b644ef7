//! Values as serde types.

use std::fmt::Display;

use serde::de::value::{BorrowedStrDeserializer, SeqDeserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer as _, Visitor};
use serde::forward_to_deserialize_any;

use super::Value;
use super::branch::is_same_word;

use super::scalar::float;
use crate::binary::DataError;
use crate::quote::{quote, suggest};

impl Value {
    /// Converts the value to a serde type, by the rules of [`from_serde`](Self::from_serde).
    /// A date or time also converts to its integer.
    ///
    /// # Errors
    /// If the value does not fit `T`. The error has the path of the part at fault.
    pub fn to_serde<'de, T: Deserialize<'de>>(&'de self) -> Result<T, DataError> {
        T::deserialize(Deserializer(self))
    }

    /// What a Rust enum may call its variant for this value's type, the most exact name first.
    fn variant_names(&self) -> [&str; 2] {
        if let Some(name) = self.schema().and_then(|schema| schema.root().name()) {
            return [name.full(), name.short()];
        }
        match self {
            Self::Null => ["null"; 2],
            Self::Boolean(_) => ["boolean", "bool"],
            Self::Int(_) => ["int"; 2],
            Self::Long(_) => ["long"; 2],
            Self::Float(_) => ["float"; 2],
            Self::Double(_) => ["double"; 2],
            Self::Bytes(_) => ["bytes"; 2],
            Self::String(_) if self.is_upper_case_uuid() => ["string", "uuid"],
            Self::String(_) => ["string"; 2],
            Self::Array(_) => ["array"; 2],
            Self::Map(_) => ["map"; 2],
            Self::Decimal(_) => ["decimal", "big-decimal"],
            Self::Uuid(_) => ["uuid", "string"],
            Self::Duration(_) => ["duration"; 2],
            Self::Date(_) => ["date", "int"],
            Self::TimeMillis(_) => ["time-millis", "int"],
            _ => self.as_count().map_or(["record"; 2], |(logical, _)| [logical.name(), "long"]),
        }
    }
}

impl de::Error for DataError {
    fn custom<T: Display>(cause: T) -> Self {
        Self::invalid(cause)
    }
}

#[derive(Clone, Copy)]
struct Deserializer<'de>(&'de Value);

macro_rules! forward {
    ($target:ident: $($method:ident($($unused:ty),*))+) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value, DataError> {
            self.$target(visitor)
        }
    )+};
}

impl<'de> de::Deserializer<'de> for Deserializer<'de> {
    type Error = DataError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DataError> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Boolean(value) => visitor.visit_bool(*value),
            Value::Int(value) => visitor.visit_i32(*value),
            Value::Long(value) => visitor.visit_i64(*value),
            Value::Float(value) => visitor.visit_f32(*value),
            Value::Double(value) => visitor.visit_f64(*value),
            Value::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::Enum(symbol) => visitor.visit_borrowed_str(symbol.as_str()),
            Value::Array(items) => {
                let mut access = Items { items, next: 0 };
                let value = visitor.visit_seq(&mut access)?;
                if access.next < items.len() {
                    return Err(de::Error::invalid_length(items.len(), &"fewer items"));
                }
                Ok(value)
            }
            Value::Map(entries) => {
                let entries = entries.iter().map(|(key, value)| (key.as_str(), value));
                visitor.visit_map(Entries { entries, current: None, locate: DataError::at_key })
            }
            Value::Record(record) => visitor.visit_map(Entries {
                entries: record.fields(),
                current: None,
                locate: DataError::in_field,
            }),
            other => match (other.logical_text(), other.as_i64()) {
                (Some(text), _) => visitor.visit_string(text),
                (None, Some(count)) => visitor.visit_i64(count),
                (None, None) => visitor.visit_borrowed_bytes(other.as_bytes().unwrap_or_default()),
            },
        }
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DataError> {
        match self.0.as_i64() {
            Some(integer) => visitor.visit_i64(integer),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DataError> {
        match self.0 {
            // serde would turn a double that is too large for an `f32` into infinity.
            Value::Double(real) if float(self.0).is_none() => {
                Err(DataError::invalid(format_args!("{real:e} is out of range for an f32")))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DataError> {
        match self.0.as_bytes() {
            Some(bytes) => SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DataError> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, DataError> {
        if self.0.as_record().is_some() {
            visitor.visit_unit()
        } else {
            self.deserialize_any(visitor)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, DataError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, DataError> {
        visitor.visit_unit()
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, DataError> {
        let type_names = self.0.variant_names();
        let for_type = type_names
            .iter()
            .find_map(|name| variants.iter().find(|variant| is_same_word(variant, name)));
        let variant = match (self.0, for_type) {
            (Value::Enum(symbol), _) if variants.contains(&symbol.as_str()) => {
                Variant(symbol.as_str(), &Value::Null)
            }
            (_, Some(variant)) => Variant(variant, self.0),
            // An unknown name goes to the visitor, which applies `#[serde(other)]` or reports the error.
            _ => match self.0.as_str() {
                Some(text) => Variant(text, &Value::Null),
                None => {
                    let hint = suggest(type_names[1], variants.iter().copied());
                    return Err(DataError::invalid(format_args!(
                        "{name} has no variant for {}; {hint}",
                        quote(type_names[0])
                    )));
                }
            },
        };
        visitor.visit_enum(variant)
    }

    forward!(deserialize_i64: deserialize_i32() deserialize_u32() deserialize_u64() deserialize_i128());
    forward!(deserialize_seq: deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize));

    forward_to_deserialize_any! {
        bool i8 i16 u8 u16 u128 f64 char str string bytes byte_buf unit map struct identifier
    }
}

struct Items<'de> {
    items: &'de [Value],
    next: usize,
}

impl<'de> de::SeqAccess<'de> for Items<'de> {
    type Error = DataError;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, DataError> {
        let index = self.next;
        let Some(item) = self.items.get(index) else { return Ok(None) };
        self.next += 1;
        seed.deserialize(Deserializer(item)).map(Some).map_err(|error| error.at_index(index))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len() - self.next)
    }
}

struct Entries<'de, I> {
    entries: I,
    current: Option<(&'de str, &'de Value)>,
    locate: fn(DataError, &str) -> DataError,
}

impl<'de, I: Iterator<Item = (&'de str, &'de Value)>> de::MapAccess<'de> for Entries<'de, I> {
    type Error = DataError;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, DataError> {
        self.current = self.entries.next();
        self.current.map(|(key, _)| seed.deserialize(BorrowedStrDeserializer::new(key))).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, DataError> {
        let (key, value) = self
            .current
            .take()
            .ok_or_else(|| DataError::invalid("a value was asked for before its key"))?;
        seed.deserialize(Deserializer(value)).map_err(|error| (self.locate)(error, key))
    }
}

/// A variant's name and contents.
struct Variant<'de>(&'de str, &'de Value);

impl<'de> de::EnumAccess<'de> for Variant<'de> {
    type Error = DataError;
    type Variant = Deserializer<'de>;

    fn variant_seed<V: DeserializeSeed<'de>>(
        self,
        seed: V,
    ) -> Result<(V::Value, Deserializer<'de>), DataError> {
        Ok((
            seed.deserialize(BorrowedStrDeserializer::<DataError>::new(self.0))?,
            Deserializer(self.1),
        ))
    }
}

impl<'de> de::VariantAccess<'de> for Deserializer<'de> {
    type Error = DataError;

    fn unit_variant(self) -> Result<(), DataError> {
        if self.0.as_record().is_some_and(|record| record.values().is_empty()) {
            Ok(())
        } else {
            <()>::deserialize(self)
        }
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, DataError> {
        seed.deserialize(self)
    }

    forward!(deserialize_seq: tuple_variant(usize));
    forward!(deserialize_any: struct_variant(&'static [&'static str]));
}
