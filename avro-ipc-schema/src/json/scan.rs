//! The tokens that JSON and Avro IDL share: blanks, comments, strings and numbers.

use std::borrow::Cow;

use super::{Value, non_finite};
use crate::error::{Fault, Span, quote};

/// Which literals are allowed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Json,
    /// JSON's, without numbers too large for a double. In a schema those mean infinity, as in Java.
    Data,
    /// JSON's, and also Java's: `0x10`, `7L`, `1.5f`, `"\'\0"`.
    Idl,
}

/// A `/** */` comment in the IDL.
pub(crate) struct DocComment<'a> {
    pub(crate) at: Span,
    pub(crate) inside: &'a str,
    /// The place of the token that follows it.
    pub(crate) before: Span,
}

/// A cursor in a source text.
pub(crate) struct Scanner<'a> {
    text: &'a str,
    offset: usize,
    source: u32,
    dialect: Dialect,
    /// The comments that have been passed and not yet taken.
    pub(crate) doc_comments: Vec<DocComment<'a>>,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(text: &'a str, source: u32, dialect: Dialect) -> Self {
        let offset = text.len() - text.trim_start_matches('\u{feff}').len();
        Self { text, offset, source, dialect, doc_comments: Vec::new() }
    }

    /// Another cursor in the same text.
    pub(super) fn starting_at(&self, offset: usize) -> Self {
        Self { offset, doc_comments: Vec::new(), ..*self }
    }

    pub(crate) fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    pub(crate) fn here(&self) -> Span {
        Span { source: self.source, offset: u32::try_from(self.offset).unwrap_or(u32::MAX) }
    }

    pub(crate) fn advance(&mut self, bytes: usize) -> &'a str {
        let taken = &self.rest()[..bytes];
        self.offset += bytes;
        taken
    }

    /// Passes blanks and comments, and returns the first byte of the next token.
    pub(crate) fn peek(&mut self) -> Result<Option<u8>, Fault> {
        loop {
            match self.rest().as_bytes() {
                [b' ' | b'\t' | b'\n' | b'\r' | 0x0c, ..] => self.offset += 1,
                [b'/', b'/', ..] => {
                    self.offset += self.rest().find(['\n', '\r']).unwrap_or(self.rest().len());
                }
                [b'/', b'*', ..] => self.block_comment()?,
                rest => {
                    let here = self.here();
                    if let Some(doc @ DocComment { before: Span::NOWHERE, .. }) =
                        self.doc_comments.last_mut()
                    {
                        doc.before = here;
                    }
                    return Ok(rest.first().copied());
                }
            }
        }
    }

    fn block_comment(&mut self) -> Result<(), Fault> {
        let at = self.here();
        let Some((inside, _)) = self.rest()[2..].split_once("*/") else {
            return Err(at.fault("this comment is never closed"));
        };
        self.offset += inside.len() + 4;
        if let (Dialect::Idl, Some(doc)) = (self.dialect, inside.strip_prefix('*')) {
            self.doc_comments.push(DocComment { at, inside: doc, before: Span::NOWHERE });
        }
        Ok(())
    }

    /// The place of the next token.
    pub(crate) fn start(&mut self) -> Result<Span, Fault> {
        self.peek()?;
        Ok(self.here())
    }

    pub(crate) fn eat(&mut self, punctuation: u8) -> Result<bool, Fault> {
        let found = self.peek()? == Some(punctuation);
        self.offset += usize::from(found);
        Ok(found)
    }

    pub(crate) fn expect(&mut self, punctuation: u8) -> Result<(), Fault> {
        if self.eat(punctuation)? {
            return Ok(());
        }
        Err(self.expected(&format!("`{}`", char::from(punctuation))))
    }

    pub(crate) fn expect_end(&mut self) -> Result<(), Fault> {
        self.peek()?.map_or(Ok(()), |_| Err(self.expected("the end of the text")))
    }

    pub(crate) fn expected(&self, what: &str) -> Fault {
        let found = match (self.bare_word(), self.rest().chars().next()) {
            (_, None) => "the end of the text".to_owned(),
            ("", Some(other)) => quote(other.encode_utf8(&mut [0; 4])),
            (word, _) => quote(word),
        };
        self.here().fault(format!("expected {what}, found {found}"))
    }

    fn bare_word(&self) -> &'a str {
        let rest = self.rest();
        let ends_word = |c: char| !c.is_alphanumeric() && !matches!(c, '_' | '.' | '+' | '-');
        &rest[..rest.find(ends_word).unwrap_or(rest.len())]
    }

    /// A string, number, boolean or null.
    pub(super) fn scalar(&mut self) -> Result<Value<'a>, Fault> {
        if self.peek()? == Some(b'"') {
            return self.string().map(Value::String);
        }
        let word = self.bare_word();
        let value = match word {
            "null" => Some(Value::Null),
            "true" | "false" => Some(Value::Bool(word == "true")),
            _ if self.dialect == Dialect::Idl => json_number(word).or_else(|| java_number(word)),
            _ => json_number(word),
        };
        let value = value.ok_or_else(|| self.expected("a JSON value"))?;
        if self.dialect == Dialect::Data
            && matches!(value, Value::Float(real) if real.is_infinite())
            && non_finite(word).is_none()
        {
            return Err(self.here().fault(format!("{} is out of range for a double", quote(word))));
        }
        self.offset += word.len();
        Ok(value)
    }

    pub(crate) fn string(&mut self) -> Result<Cow<'a, str>, Fault> {
        let start = self.start()?;
        if !self.eat(b'"')? {
            return Err(self.expected("a string in double quotes"));
        }
        let mut unescaped = String::new();
        loop {
            let is_special = |byte| matches!(byte, b'"' | b'\\' | ..b' ');
            let length = self.rest().bytes().position(is_special).unwrap_or(self.rest().len());
            let plain = self.advance(length);
            match self.rest().bytes().next() {
                Some(b'"') => {
                    self.offset += 1;
                    let is_plain = unescaped.is_empty();
                    return Ok(if is_plain { plain.into() } else { (unescaped + plain).into() });
                }
                Some(b'\\') => {
                    let at = self.here();
                    unescaped += plain;
                    unescaped.push(self.escape().ok_or_else(|| at.fault("invalid escape"))?);
                }
                None | Some(b'\n' | b'\r') => {
                    return Err(start.fault("this string is not closed on its line"));
                }
                _ => return Err(self.here().fault("a control character must be escaped")),
            }
        }
    }

    fn escape(&mut self) -> Option<char> {
        let is_idl = self.dialect == Dialect::Idl;
        let escaped = match *self.rest().as_bytes().get(1)? {
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            same @ (b'"' | b'\\' | b'/') => char::from(same),
            b'\'' if is_idl => '\'',
            first @ b'0'..=b'7' if is_idl => {
                self.offset += 1;
                let digits = self.rest().bytes().take(if first < b'4' { 3 } else { 2 });
                let length = digits.take_while(|digit| matches!(digit, b'0'..=b'7')).count();
                return u8::from_str_radix(self.advance(length), 8).ok().map(char::from);
            }
            _ => return char::decode_utf16(std::iter::from_fn(|| self.code_unit())).next()?.ok(),
        };
        self.offset += 2;
        Some(escaped)
    }

    fn code_unit(&mut self) -> Option<u16> {
        let digits = self.rest().strip_prefix("\\u")?.get(..4).filter(|d| !d.starts_with('+'))?;
        let unit = u16::from_str_radix(digits, 16).ok()?;
        self.offset += 6;
        Some(unit)
    }
}

fn all_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn json_number(word: &str) -> Option<Value<'_>> {
    if let Some(value) = non_finite(word) {
        return Some(Value::Float(value));
    }
    let unsigned = word.strip_prefix('-').unwrap_or(word);
    let mantissa = unsigned.split(['e', 'E']).next()?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    if !all_digits(whole) || !all_digits(fraction) || (whole.starts_with('0') && whole != "0") {
        None
    } else if whole.len() == unsigned.len() {
        Some(word.parse().map_or(Value::BigInteger(word), Value::Integer))
    } else {
        word.parse().ok().map(Value::Float)
    }
}

fn java_number(word: &str) -> Option<Value<'static>> {
    let unsigned = word.strip_prefix(['-', '+']).unwrap_or(word);
    let sign: i8 = if word.starts_with('-') { -1 } else { 1 };
    let float = |value: f64| Value::Float(value * f64::from(sign));
    let integer = |digits: &str, radix| {
        let digits = digits.strip_suffix(['l', 'L']).unwrap_or(digits);
        let magnitude =
            u64::from_str_radix(digits, radix).ok().filter(|_| !digits.contains('+'))?;
        i64::try_from(i128::from(magnitude) * i128::from(sign)).ok().map(Value::Integer)
    };
    let without_suffix = |text| str::strip_suffix(text, ['f', 'F', 'd', 'D']).unwrap_or(text);

    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        non_finite(unsigned).map(float)
    } else if let Some(hex) = unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X")) {
        let Some((mantissa, exponent)) = hex.split_once(['p', 'P']) else {
            return integer(hex, 16);
        };
        hex_float(mantissa, without_suffix(exponent).parse().ok()?).map(float)
    } else if unsigned.contains(['.', 'e', 'E', 'f', 'F', 'd', 'D']) {
        without_suffix(unsigned).parse().ok().map(float)
    } else {
        integer(unsigned, if unsigned.starts_with('0') { 8 } else { 10 })
    }
}

fn hex_float(mantissa: &str, exponent: i16) -> Option<f64> {
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = u128::from_str_radix(&[whole, fraction].concat(), 16).ok()?;
    let exponent = i32::from(exponent) - 4 * i32::from(u8::try_from(fraction.len()).ok()?);
    // The power of two is applied in two halves, since it may overflow although the product does not.
    Some(digits as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}
