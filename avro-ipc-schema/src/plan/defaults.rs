//! Encodes the JSON defaults of fields.
//!
//! A default for a record takes the fields that it leaves out from their own defaults, so a short
//! text can stand for an endless or enormous value. Depth and work are both bounded.

use super::Mismatch;
use super::planner::describe;
use crate::error::quote;
use crate::{DEFAULT_MAX_DEPTH, Field, Json, Kind, Type};

/// The work allowed to one encoder. A byte costs 1, and a value costs [`VALUE_COST`] more.
const BUDGET: usize = 16 << 20;
const VALUE_COST: usize = 16;

enum Failure {
    DoesNotFit,
    TooDeep,
    TooLarge,
}

pub(crate) struct DefaultEncoder {
    out: Vec<u8>,
    budget: usize,
}

impl Default for DefaultEncoder {
    fn default() -> Self {
        Self::new()
    }
}

impl DefaultEncoder {
    pub(crate) fn new() -> Self {
        Self { out: Vec::new(), budget: BUDGET }
    }

    pub(crate) fn encode(&mut self, field: Field<'_>) -> Result<Vec<u8>, Mismatch> {
        let outcome = field.default().map(|default| self.value(field.ty(), default, 0));
        let bytes = std::mem::take(&mut self.out);
        let (problem, is_limit) = match outcome {
            Some(Ok(())) => return Ok(bytes),
            None => ("is missing".to_owned(), false),
            Some(Err(Failure::DoesNotFit)) => {
                (format!("does not fit its type, {}", describe(field.ty())), false)
            }
            Some(Err(Failure::TooDeep)) => {
                (format!("nests deeper than the limit of {DEFAULT_MAX_DEPTH}"), true)
            }
            Some(Err(Failure::TooLarge)) => ("expands past the limit on defaults".to_owned(), true),
        };
        let cause = format!("the default of field {} {problem}", quote(field.name()));
        Err(Mismatch::of_field(field.name(), cause, is_limit))
    }

    fn value(&mut self, ty: Type<'_>, json: &Json, depth: usize) -> Result<(), Failure> {
        self.spend(VALUE_COST)?;
        match (ty.kind(), json) {
            (Kind::Union(union), _) => {
                let start = self.out.len();
                for (position, branch) in union.branches().enumerate() {
                    self.long(position as i64);
                    match self.value(branch, json, depth) {
                        Err(Failure::DoesNotFit) => self.out.truncate(start),
                        outcome => return outcome,
                    }
                }
                return Err(Failure::DoesNotFit);
            }
            (_, Json::Array(_) | Json::Object(_)) if depth >= DEFAULT_MAX_DEPTH => {
                return Err(Failure::TooDeep);
            }
            (Kind::Record(record), Json::Object(given)) => {
                for field in record.fields() {
                    self.spend(field.name().len())?;
                    let json = given.get(field.name()).or(field.default());
                    self.value(field.ty(), json.ok_or(Failure::DoesNotFit)?, depth + 1)?;
                }
            }
            (Kind::Array(ty), Json::Array(items)) => {
                self.start_blocks(items.len());
                for item in items {
                    self.value(ty, item, depth + 1)?;
                }
                self.long(0);
            }
            (Kind::Map(ty), Json::Object(entries)) => {
                self.start_blocks(entries.len());
                for (key, value) in entries {
                    self.spend(key.len())?;
                    self.sized(key.as_bytes());
                    self.value(ty, value, depth + 1)?;
                }
                self.long(0);
            }
            (kind, _) => {
                if let Json::String(text) | Json::BigInteger(text) = json {
                    self.spend(text.len())?;
                }
                self.scalar(kind, json).ok_or(Failure::DoesNotFit)?;
            }
        }
        Ok(())
    }

    fn scalar(&mut self, kind: Kind<'_>, json: &Json) -> Option<()> {
        match kind {
            Kind::Null if *json == Json::Null => {}
            Kind::Boolean => self.out.push(json.as_bool()?.into()),
            Kind::Int => self.long(i32::try_from(json.as_i64()?).ok()?.into()),
            Kind::Long => self.long(json.as_i64()?),
            Kind::Float => self.out.extend((json.as_f64()? as f32).to_le_bytes()),
            Kind::Double => self.out.extend(json.as_f64()?.to_le_bytes()),
            Kind::Bytes => self.sized(&json.as_bytes()?),
            Kind::String => self.sized(json.as_str()?.as_bytes()),
            Kind::Enum(symbols) => self.long(symbols.position(json.as_str()?)? as i64),
            Kind::Fixed(size) => self.out.extend(json.as_bytes().filter(|b| b.len() == size)?),
            _ => return None,
        }
        Some(())
    }

    fn spend(&mut self, work: usize) -> Result<(), Failure> {
        self.budget = self.budget.checked_sub(work).ok_or(Failure::TooLarge)?;
        Ok(())
    }

    fn start_blocks(&mut self, count: usize) {
        if count > 0 {
            self.long(count as i64);
        }
    }

    fn sized(&mut self, bytes: &[u8]) {
        self.long(bytes.len() as i64);
        self.out.extend(bytes);
    }

    fn long(&mut self, value: i64) {
        let mut rest = ((value << 1) ^ (value >> 63)) as u64;
        while rest >= 0x80 {
            self.out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.out.push(rest as u8);
    }
}
