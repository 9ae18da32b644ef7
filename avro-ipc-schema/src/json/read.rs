//! Reads JSON into a tree that remembers where each value was, for the errors of later stages.

use std::borrow::Cow;

use super::{Json, Object, Scanner};
use crate::error::{Fault, Span};

/// A value and the place where it starts.
pub(crate) struct Located<'a> {
    pub(crate) at: Span,
    pub(crate) value: Value<'a>,
}

pub(crate) enum Value<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    BigInteger(&'a str),
    Float(f64),
    String(Cow<'a, str>),
    Array(Vec<Located<'a>>),
    /// The entries as written, repeated keys included.
    Object(Vec<(Cow<'a, str>, Located<'a>)>),
}

impl<'a> Scanner<'a> {
    pub(crate) fn value(&mut self, max_depth: usize) -> Result<Located<'a>, Fault> {
        self.value_within(max_depth, |at| too_deep(at, max_depth))
    }

    /// Reads one value. It keeps its own stack, so no input can overflow the thread's.
    pub(crate) fn value_within(
        &mut self,
        max_depth: usize,
        refuse: impl Fn(Span) -> Fault,
    ) -> Result<Located<'a>, Fault> {
        // Each unfinished array or object, with the key of the member that is being read.
        let mut open: Vec<(Located<'a>, Cow<'a, str>)> = Vec::new();
        loop {
            let at = self.start()?;
            let value = if self.eat(b'[')? {
                Value::Array(Vec::new())
            } else if self.eat(b'{')? {
                Value::Object(Vec::new())
            } else {
                self.scalar()?
            };
            let mut current = Located { at, value };
            if current.closer().is_some() && open.len() >= max_depth {
                return Err(refuse(at));
            }
            let mut is_complete = current.closer().map_or(Ok(true), |closer| self.eat(closer))?;
            while is_complete {
                let Some((mut parent, key)) = open.pop() else { return Ok(current) };
                is_complete = if let Value::Object(entries) = &mut parent.value {
                    entries.push((key, current));
                    self.list_ends(b'}')?
                } else {
                    if let Value::Array(items) = &mut parent.value {
                        items.push(current);
                    }
                    self.list_ends(b']')?
                };
                current = parent;
            }
            let mut key = Cow::Borrowed("");
            if let Value::Object(_) = current.value {
                key = self.string()?;
                self.expect(b':')?;
            }
            open.push((current, key));
        }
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

impl<'a> Located<'a> {
    fn closer(&self) -> Option<u8> {
        match self.value {
            Value::Array(_) => Some(b']'),
            Value::Object(_) => Some(b'}'),
            _ => None,
        }
    }

    /// The entries of an object; none for any other value.
    pub(crate) fn entries(&self) -> &[(Cow<'a, str>, Located<'a>)] {
        if let Value::Object(entries) = &self.value { entries } else { &[] }
    }

    /// The last value under `key`.
    pub(crate) fn get(&self, key: &str) -> Option<&Located<'a>> {
        self.entries().iter().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// Like [`get`](Self::get), but `null` counts as absent.
    pub(crate) fn optional(&self, key: &str) -> Option<&Located<'a>> {
        self.get(key).filter(|found| !matches!(found.value, Value::Null))
    }

    /// The value under `key`. Errors call this object `what`.
    pub(crate) fn required(&self, key: &str, what: &str) -> Result<&Located<'a>, Fault> {
        self.get(key).ok_or_else(|| match self.value {
            Value::Object(_) => self.at.fault(format!("{what} needs \"{key}\"")),
            _ => self.at.fault(format!("{what} must be a JSON object")),
        })
    }

    pub(crate) fn text(&self, what: &str) -> Result<&str, Fault> {
        match &self.value {
            Value::String(text) => Ok(text),
            _ => Err(self.at.fault(format!("{what} must be a string"))),
        }
    }

    pub(crate) fn items(&self, what: &str) -> Result<&[Located<'a>], Fault> {
        match &self.value {
            Value::Array(items) => Ok(items),
            _ => Err(self.at.fault(format!("{what} must be an array"))),
        }
    }

    pub(crate) fn to_json(&self, max_depth: usize) -> Result<Json, Fault> {
        self.convert(max_depth).map_err(|at| too_deep(at, max_depth))
    }

    fn convert(&self, depth_left: usize) -> Result<Json, Span> {
        Ok(match &self.value {
            Value::Null => Json::Null,
            Value::Bool(value) => Json::Bool(*value),
            Value::Integer(value) => Json::Integer(*value),
            Value::BigInteger(digits) => Json::BigInteger((*digits).to_owned()),
            Value::Float(value) => Json::Float(*value),
            Value::String(text) => Json::String(text.to_string()),
            _ if depth_left == 0 => return Err(self.at),
            Value::Array(items) => {
                let mut array = Vec::with_capacity(items.len());
                for item in items {
                    array.push(item.convert(depth_left - 1)?);
                }
                Json::Array(array)
            }
            Value::Object(entries) => {
                let mut object = Object::with_capacity(entries.len());
                for (key, value) in entries {
                    object.insert(key.to_string(), value.convert(depth_left - 1)?);
                }
                Json::Object(object)
            }
        })
    }
}
