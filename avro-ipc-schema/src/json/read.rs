//! Checks a JSON text and notes where each value starts, for the errors of later stages.
//!
//! A tree of values would take twenty times the size of a dense text. The outline takes at most four, and a value is
//! read from the text again when it is asked for.

use std::borrow::Cow;

use super::{Json, Object, Scanner};
use crate::error::{Fault, Span};

/// A valid JSON value, as the places of all the values and keys in it.
pub(crate) struct Outline<'a> {
    scanner: Scanner<'a>,
    /// In the order of the text, so the members of an array or object follow its own token.
    tokens: Vec<Token>,
}

#[derive(Clone, Copy)]
struct Token {
    offset: u32,
    /// The index of the first token after this value and its members.
    end: u32,
}

/// A value and the place where it starts.
#[derive(Clone, Copy)]
pub(crate) struct Located<'a> {
    pub(crate) at: Span,
    outline: &'a Outline<'a>,
    index: u32,
}

pub(crate) enum Value<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    BigInteger(&'a str),
    Float(f64),
    String(Cow<'a, str>),
    Array,
    Object,
}

impl<'a> Scanner<'a> {
    pub(crate) fn value(&mut self, max_depth: usize) -> Result<Outline<'a>, Fault> {
        self.value_within(max_depth, |at| too_deep(at, max_depth))
    }

    /// Reads one value. It keeps its own stack, so no input can overflow the thread's.
    pub(crate) fn value_within(
        &mut self,
        max_depth: usize,
        refuse: impl Fn(Span) -> Fault,
    ) -> Result<Outline<'a>, Fault> {
        let mut tokens = Vec::new();
        // The token of each unfinished array or object, with the bracket that closes it.
        let mut open: Vec<(usize, u8)> = Vec::new();
        loop {
            if let Some((_, b'}')) = open.last() {
                self.note_token(&mut tokens)?;
                self.string()?;
                self.expect(b':')?;
            }
            let at = self.note_token(&mut tokens)?;
            if let Some(closer) = self.open_list()? {
                if open.len() >= max_depth {
                    return Err(refuse(at));
                }
                if !self.eat(closer)? {
                    open.push((tokens.len() - 1, closer));
                    continue;
                }
            } else {
                self.scalar()?;
            }
            while let Some(&(parent, closer)) = open.last()
                && self.list_ends(closer)?
            {
                tokens[parent].end = tokens.len() as u32;
                open.pop();
            }
            if open.is_empty() {
                tokens.shrink_to_fit();
                return Ok(Outline { scanner: self.starting_at(0), tokens });
            }
        }
    }

    fn note_token(&mut self, tokens: &mut Vec<Token>) -> Result<Span, Fault> {
        let at = self.start()?;
        if at.offset == u32::MAX {
            return Err(at.fault("a JSON text is limited to 4 GiB"));
        }
        tokens.push(Token { offset: at.offset, end: tokens.len() as u32 + 1 });
        Ok(at)
    }

    /// Reads an opening bracket if one comes next, and returns the one that will close it.
    fn open_list(&mut self) -> Result<Option<u8>, Fault> {
        Ok(if self.eat(b'[')? { Some(b']') } else { self.eat(b'{')?.then_some(b'}') })
    }

    /// Reads what follows a member of a list: a comma, or the `closer`.
    pub(crate) fn list_ends(&mut self, closer: u8) -> Result<bool, Fault> {
        let at = self.start()?;
        if self.eat(closer)? {
            Ok(true)
        } else if !self.eat(b',')? {
            Err(self.expected(&format!("`,` or `{}`", char::from(closer))))
        } else if self.peek()? == Some(closer) {
            Err(at.fault("a trailing comma is not allowed"))
        } else {
            Ok(false)
        }
    }
}

fn too_deep(at: Span, max_depth: usize) -> Fault {
    at.fault(format!("JSON nesting is deeper than the limit of {max_depth}"))
}

impl Outline<'_> {
    pub(crate) fn root(&self) -> Located<'_> {
        self.locate(0)
    }

    fn locate(&self, index: u32) -> Located<'_> {
        let at = Span { offset: self.tokens[index as usize].offset, ..self.scanner.here() };
        Located { at, outline: self, index }
    }
}

/// The items of an array, or the keys and values of an object by turns.
#[derive(Clone)]
pub(crate) struct Members<'a> {
    outline: &'a Outline<'a>,
    next: u32,
    end: u32,
}

impl<'a> Iterator for Members<'a> {
    type Item = Located<'a>;

    fn next(&mut self) -> Option<Located<'a>> {
        let member = (self.next < self.end).then(|| self.outline.locate(self.next))?;
        self.next = member.end();
        Some(member)
    }
}

impl<'a> Members<'a> {
    /// Reads each member, into a vector that has no spare room.
    pub(crate) fn read_each<T>(
        self,
        mut read: impl FnMut(Located<'a>) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Fault> {
        let mut all = Vec::with_capacity(self.clone().count());
        for member in self {
            all.push(read(member)?);
        }
        Ok(all)
    }
}

impl<'a> Located<'a> {
    fn end(self) -> u32 {
        self.outline.tokens[self.index as usize].end
    }

    /// The text from this value on.
    fn source(self) -> &'a [u8] {
        &self.outline.scanner.rest().as_bytes()[self.at.offset as usize..]
    }

    fn members(self) -> Members<'a> {
        Members { outline: self.outline, next: self.index + 1, end: self.end() }
    }

    fn pairs(self) -> impl Iterator<Item = (Located<'a>, Located<'a>)> + Clone {
        let mut members = self.members();
        if !self.is_object() {
            members.next = members.end;
        }
        std::iter::from_fn(move || members.next().zip(members.next()))
    }

    pub(crate) fn is_array(self) -> bool {
        self.source()[0] == b'['
    }

    pub(crate) fn is_object(self) -> bool {
        self.source()[0] == b'{'
    }

    pub(crate) fn is_empty_array(self) -> bool {
        self.is_array() && self.members().next().is_none()
    }

    pub(crate) fn value(self) -> Value<'a> {
        match self.source()[0] {
            b'[' => Value::Array,
            b'{' => Value::Object,
            _ => {
                let mut scanner = self.outline.scanner.starting_at(self.at.offset as usize);
                scanner.scalar().expect("the outline is of a text that has been checked")
            }
        }
    }

    fn key(self) -> Cow<'a, str> {
        self.text("a key").expect("the outline is of a text that has been checked")
    }

    /// The entries of an object as written, repeated keys included; none for any other value.
    pub(crate) fn entries(self) -> impl Iterator<Item = (Cow<'a, str>, Located<'a>)> + Clone {
        self.pairs().map(|(key, value)| (key.key(), value))
    }

    /// The last value under `key`.
    pub(crate) fn get(self, key: &str) -> Option<Located<'a>> {
        self.pairs().filter(|(written, _)| written.is_key(key)).last().map(|(_, value)| value)
    }

    /// Compares the text as it is written, unless that differs first at an escape. `key` is a plain word.
    fn is_key(self, key: &str) -> bool {
        let written = &self.source()[1..];
        let common = key.bytes().zip(written).take_while(|(own, other)| own == *other).count();
        match written[common] {
            b'"' => common == key.len(),
            b'\\' => self.key() == key,
            _ => false,
        }
    }

    /// Like [`get`](Self::get), but `null` counts as absent.
    pub(crate) fn optional(self, key: &str) -> Option<Located<'a>> {
        self.get(key).filter(|found| !found.source().starts_with(b"null"))
    }

    /// The value under `key`. Errors call this object `what`.
    pub(crate) fn required(self, key: &str, what: &str) -> Result<Located<'a>, Fault> {
        self.get(key).ok_or_else(|| match self.value() {
            Value::Object => self.at.fault(format!("{what} needs \"{key}\"")),
            _ => self.at.fault(format!("{what} must be a JSON object")),
        })
    }

    pub(crate) fn text(self, what: &str) -> Result<Cow<'a, str>, Fault> {
        match self.value() {
            Value::String(text) => Ok(text),
            _ => Err(self.at.fault(format!("{what} must be a string"))),
        }
    }

    pub(crate) fn items(self, what: &str) -> Result<Members<'a>, Fault> {
        if self.is_array() {
            Ok(self.members())
        } else {
            Err(self.at.fault(format!("{what} must be an array")))
        }
    }

    pub(crate) fn to_json(self, max_depth: usize) -> Result<Json, Fault> {
        let mut json = Json::Null;
        self.convert(max_depth, &mut json).map_err(|at| too_deep(at, max_depth))?;
        Ok(json)
    }

    /// Fills `slot` in place, which keeps the frames of the recursion small.
    fn convert(self, depth_left: usize, slot: &mut Json) -> Result<(), Span> {
        self.convert_shallowly(slot);
        match slot {
            Json::Array(_) | Json::Object(_) if depth_left == 0 => return Err(self.at),
            Json::Array(items) => {
                for (item, slot) in self.members().zip(items) {
                    item.convert(depth_left - 1, slot)?;
                }
            }
            Json::Object(entries) => {
                for (key, value) in self.pairs() {
                    value.convert(depth_left - 1, slot_for(entries, key))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Converts a scalar, or makes room for the members of an array or object.
    fn convert_shallowly(self, slot: &mut Json) {
        *slot = match self.value() {
            Value::Null => Json::Null,
            Value::Bool(value) => Json::Bool(value),
            Value::Integer(value) => Json::Integer(value),
            Value::BigInteger(digits) => Json::BigInteger(digits.to_owned()),
            Value::Float(value) => Json::Float(value),
            Value::String(text) => Json::String(text.into_owned()),
            Value::Array => Json::Array(vec![Json::Null; self.members().count()]),
            Value::Object => Json::Object(Object::with_capacity(self.pairs().count())),
        };
    }
}

fn slot_for<'o>(entries: &'o mut Object, key: Located<'_>) -> &'o mut Json {
    entries.entry(key.key().into_owned()).or_default()
}
