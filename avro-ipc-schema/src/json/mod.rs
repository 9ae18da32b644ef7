//! The JSON value of defaults and properties, with its reader and printer.
//!
//! The reader keeps key order and exact integers. It accepts what people and other Avro libraries
//! write: a byte-order mark, comments, and bare `NaN` and `Infinity`.

mod print;
mod read;
mod scan;

pub(crate) use print::Quoted;
pub(crate) use read::{Located, Members, Outline, Value};
pub(crate) use scan::{Dialect, Scanner};

use crate::{DEFAULT_MAX_DEPTH, ParseError};

/// A JSON object in source order. A repeated key keeps its first place and its last value.
pub type Object = indexmap::IndexMap<String, Json>;

/// A JSON value.
///
/// It displays as Java's Avro prints it, without whitespace; `{:#}` indents it. Numbers that are
/// not finite print as the strings `"NaN"`, `"Infinity"` and `"-Infinity"`.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Json {
    /// `null`.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number without point or exponent.
    Integer(i64),
    /// The digits of an integer that does not fit 64 bits.
    BigInteger(String),
    /// A number with a point or exponent, or one that is not finite.
    Float(f64),
    /// A string.
    String(String),
    /// An array.
    Array(Vec<Json>),
    /// An object.
    Object(Object),
}

impl Json {
    /// An object of these entries, in order.
    pub fn object<'k>(entries: impl IntoIterator<Item = (&'k str, Json)>) -> Json {
        Json::Object(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }
    /// Reads one value, which may nest [`DEFAULT_MAX_DEPTH`] deep. Nothing may follow it. A number
    /// such as `1e400`, which no double is near, is an error.
    pub fn parse(text: &str) -> Result<Json, ParseError> {
        Self::parse_with_depth(text, DEFAULT_MAX_DEPTH)
    }

    /// Like [`parse`](Self::parse), with another limit on nested arrays and objects.
    pub fn parse_with_depth(text: &str, max_depth: usize) -> Result<Json, ParseError> {
        let mut scanner = Scanner::new(text, 0, Dialect::Data);
        let json = scanner.value(max_depth).and_then(|value| {
            scanner.expect_end()?;
            value.root().to_json(max_depth)
        });
        json.map_err(|fault| fault.locate(text))
    }

    /// The value under `key`, if this is an object that has it.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.as_object()?.get(key)
    }

    /// The value of a boolean.
    pub fn as_bool(&self) -> Option<bool> {
        if let Json::Bool(value) = self { Some(*value) } else { None }
    }

    /// The value of an integer that fits 64 bits.
    pub fn as_i64(&self) -> Option<i64> {
        if let Json::Integer(value) = self { Some(*value) } else { None }
    }

    /// The nearest double to any number in its range, or to the strings that stand for non-finite ones.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Json::Integer(value) => Some(*value as f64),
            Json::BigInteger(digits) => digits.parse().ok().filter(|real: &f64| real.is_finite()),
            Json::Float(value) => Some(*value),
            Json::String(text) => non_finite(text),
            _ => None,
        }
    }

    /// The text of a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Json::String(text) = self { Some(text) } else { None }
    }

    /// The bytes that a string stands for in Avro: one for each character, up to U+00FF.
    pub fn as_bytes(&self) -> Option<Vec<u8>> {
        self.as_str()?.chars().map(|c| u8::try_from(c).ok()).collect()
    }

    /// The string that stands for `bytes` in Avro: one character for each.
    pub fn from_bytes(bytes: &[u8]) -> Json {
        Json::String(bytes.iter().copied().map(char::from).collect())
    }

    /// The items of an array.
    pub fn as_array(&self) -> Option<&[Json]> {
        if let Json::Array(items) = self { Some(items) } else { None }
    }

    /// The entries of an object.
    pub fn as_object(&self) -> Option<&Object> {
        if let Json::Object(entries) = self { Some(entries) } else { None }
    }
}

fn non_finite(word: &str) -> Option<f64> {
    match word {
        "NaN" => Some(f64::NAN),
        "Infinity" => Some(f64::INFINITY),
        "-Infinity" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

macro_rules! json_from {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Json {
            fn from(value: $from) -> Json {
                Json::$variant(value.into())
            }
        }
    )*};
}

json_from!(bool => Bool, i32 => Integer, u32 => Integer, i64 => Integer, f64 => Float);
json_from!(&str => String, String => String, Vec<Json> => Array, Object => Object);
