//! Prints JSON as Java's Avro does, since the protocol hash depends on every byte.

use std::fmt::{self, Display, Formatter, Write};

use super::Json;

/// Displays text as a JSON string.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        let mut rest = self.0;
        while let Some(at) = rest.bytes().position(|b| b < b' ' || b == b'"' || b == b'\\') {
            f.write_str(&rest[..at])?;
            match rest.as_bytes()[at] {
                0x08 => f.write_str("\\b"),
                0x0c => f.write_str("\\f"),
                b'\t' => f.write_str("\\t"),
                b'\n' => f.write_str("\\n"),
                b'\r' => f.write_str("\\r"),
                control @ ..b' ' => write!(f, "\\u{control:04X}"),
                other => write!(f, "\\{}", char::from(other)),
            }?;
            rest = &rest[at + 1..];
        }
        f.write_str(rest)?;
        f.write_char('"')
    }
}

impl Display for Json {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_value(f, self, 0)
    }
}

fn write_value(f: &mut Formatter<'_>, value: &Json, level: usize) -> fmt::Result {
    match value {
        Json::Null => f.write_str("null"),
        Json::Bool(value) => write!(f, "{value}"),
        Json::Integer(value) => write!(f, "{value}"),
        Json::BigInteger(digits) => f.write_str(digits),
        Json::Float(value) => write_float(f, *value),
        Json::String(text) => Quoted(text).fmt(f),
        Json::Array(items) => write_members(f, ['[', ']'], items.iter().map(|v| (None, v)), level),
        Json::Object(entries) => {
            write_members(f, ['{', '}'], entries.iter().map(|(k, v)| (Some(&**k), v)), level)
        }
    }
}

fn write_members<'a>(
    f: &mut Formatter<'_>,
    [open, close]: [char; 2],
    members: impl ExactSizeIterator<Item = (Option<&'a str>, &'a Json)>,
    level: usize,
) -> fmt::Result {
    let indented = f.alternate() && members.len() > 0;
    let new_line = |f: &mut Formatter<'_>, level: usize| {
        if indented { write!(f, "\n{}", "  ".repeat(level)) } else { Ok(()) }
    };
    f.write_char(open)?;
    for (position, (key, value)) in members.enumerate() {
        if position > 0 {
            f.write_char(',')?;
        }
        new_line(f, level + 1)?;
        if let Some(key) = key {
            Quoted(key).fmt(f)?;
            f.write_str(if indented { ": " } else { ":" })?;
        }
        write_value(f, value, level + 1)?;
    }
    new_line(f, level)?;
    f.write_char(close)
}

/// The notation of Java's `Double.toString`, with the shortest digits that read back.
fn write_float(f: &mut Formatter<'_>, value: f64) -> fmt::Result {
    if value.is_nan() {
        f.write_str("\"NaN\"")
    } else if value.is_infinite() {
        f.write_str(if value > 0.0 { "\"Infinity\"" } else { "\"-Infinity\"" })
    } else if value == 0.0 || (1e-3..1e7).contains(&value.abs()) {
        write!(f, "{value:?}")
    } else {
        let text = format!("{value:E}");
        f.write_str(&if text.contains('.') { text } else { text.replace('E', ".0E") })
    }
}
