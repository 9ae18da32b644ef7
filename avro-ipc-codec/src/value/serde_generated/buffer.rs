//! A piece of a serde document, held in memory. The branch of a union can only be chosen by looking at the whole value.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserialize, IntoDeserializer, VariantAccess, Visitor};
use serde::{Serialize, Serializer, forward_to_deserialize_any};

use crate::logical::BigDecimal;
use crate::schema::Json;
use crate::typed::Map;
use crate::value::Value;
use crate::value::json::from_json;

/// With its feature `arbitrary_precision`, serde_json gives a number as a map with this one key.
const NUMBER_AS_TEXT: &str = "$serde_json::private::Number";

/// A value that no schema has been applied to. An integer too large for a `Long` is a `Decimal`.
pub(super) struct Buffer(pub(super) Value);

impl<'de> Deserialize<'de> for Buffer {
    fn deserialize<D: de::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(AnyVisitor).map(Self)
    }
}

struct AnyVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $source:ty,)+) => {$(
        fn $method<E>(self, value: $source) -> Result<Value, E> {
            Ok(value.into())
        }
    )+};
}

impl<'de> Visitor<'de> for AnyVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value of the schema's type")
    }

    visit_scalars! {
        visit_bool: bool,
        visit_i64: i64,
        visit_f64: f64,
        visit_str: &str,
        visit_string: String,
        visit_bytes: &[u8],
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Value, E> {
        self.visit_i128(value.into())
    }

    fn visit_i128<E>(self, value: i128) -> Result<Value, E> {
        Ok(i64::try_from(value).map_or_else(|_| BigDecimal::new(value, 0).into(), Value::Long))
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_some<D: de::Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        input.deserialize_any(self)
    }

    fn visit_newtype_struct<D: de::Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        input.deserialize_any(self)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Buffer(item)) = access.next_element()? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut entries = Map::new();
        while let Some((key, Buffer(value))) = access.next_entry::<String, _>()? {
            if let (NUMBER_AS_TEXT, Value::String(digits)) = (key.as_str(), &value) {
                let number = Json::parse(digits).map_err(de::Error::custom)?;
                return from_json(&number).map_err(de::Error::custom);
            }
            entries.insert(key, value);
        }
        Ok(Value::Map(entries))
    }

    /// YAML gives a value with a `!Tag` in this way.
    fn visit_enum<A: de::EnumAccess<'de>>(self, access: A) -> Result<Value, A::Error> {
        let (tag, variant) = access.variant::<String>()?;
        variant.newtype_variant().map(|Buffer(contents)| Value::object([(tag, contents)]))
    }
}

/// Writes what a buffer holds.
pub(super) struct Contents<'a>(pub(super) &'a Value);

impl Serialize for Contents<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Boolean(value) => out.serialize_bool(*value),
            Value::Int(value) => out.serialize_i32(*value),
            Value::Long(value) => out.serialize_i64(*value),
            Value::Float(value) => out.serialize_f32(*value),
            Value::Double(value) => out.serialize_f64(*value),
            Value::Decimal(number) => number.unscaled().serialize(out),
            Value::Bytes(bytes) => out.serialize_bytes(bytes),
            Value::String(text) => out.serialize_str(text),
            Value::Array(items) => out.collect_seq(items.iter().map(Contents)),
            Value::Map(entries) => {
                out.collect_map(entries.iter().map(|(key, value)| (key, Contents(value))))
            }
            _ => out.serialize_none(),
        }
    }
}

/// Reads what a buffer holds, with the errors `E` of the format that it came from.
pub struct Replay<'a, E>(&'a Value, PhantomData<E>);

impl<'a, E: de::Error> Replay<'a, E> {
    pub(super) fn new(value: &'a Value) -> Self {
        Self(value, PhantomData)
    }

    fn entries<'de>(
        entries: &'a Map<Value>,
    ) -> MapDeserializer<'de, impl Iterator<Item = (&'a str, Self)>, E> {
        MapDeserializer::new(entries.iter().map(|(key, value)| (key.as_str(), Self::new(value))))
    }
}

impl<E: de::Error> IntoDeserializer<'_, E> for Replay<'_, E> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de, E: de::Error> de::Deserializer<'de> for Replay<'_, E> {
    type Error = E;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        match self.0 {
            Value::Boolean(value) => visitor.visit_bool(*value),
            Value::Long(value) => visitor.visit_i64(*value),
            Value::Double(value) => visitor.visit_f64(*value),
            Value::Decimal(number) => match number.unscaled() {
                Some(integer) => visitor.visit_i128(integer),
                None => visitor.visit_string(number.to_string()),
            },
            Value::Bytes(bytes) => visitor.visit_bytes(bytes),
            Value::String(text) => visitor.visit_str(text),
            Value::Array(items) => {
                SeqDeserializer::new(items.iter().map(Self::new)).deserialize_any(visitor)
            }
            Value::Map(entries) => Self::entries(entries).deserialize_any(visitor),
            _ => visitor.visit_unit(),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, E> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, E> {
        match self.0 {
            Value::String(name) => visitor.visit_enum(name.as_str().into_deserializer()),
            Value::Map(entries) if entries.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Self::entries(entries)))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct seq
        tuple tuple_struct map struct identifier ignored_any
    }
}
