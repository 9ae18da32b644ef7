//! Fitting a loose value to a type that holds no others.

use super::fit::{Dialect, Fitter};
use super::misfit::{unexpected, unknown_symbol};
use super::{Value, read};
use crate::binary::DataError;
use crate::logical::BigDecimal;
use crate::schema::{Json, Kind, Logical, Type};

/// A decimal of up to this many digits survives being a double.
const DIGITS_IN_DOUBLE: u32 = 15;
/// From here on, a double may be the rounding of another integer.
const FIRST_INEXACT_INTEGER: f64 = (1u64 << 53) as f64;

impl Fitter {
    pub(super) fn scalar(self, value: &Value, ty: Type<'_>) -> Result<Value, DataError> {
        let fitted = match ty.logical() {
            Some(logical) => self.logical(value, ty, logical)?,
            None => self.underlying(value, ty)?,
        };
        fitted.ok_or_else(|| unexpected(value, ty))
    }

    /// `None` if the value is of the wrong sort altogether.
    fn underlying(self, value: &Value, ty: Type<'_>) -> Result<Option<Value>, DataError> {
        Ok(match (ty.kind(), value) {
            (Kind::Null, Value::Null) | (Kind::Boolean, Value::Boolean(_)) => Some(value.clone()),
            (Kind::Int, _) => integer(value).and_then(|n| n.try_into().ok()).map(Value::Int),
            (Kind::Long, _) => integer(value).map(Value::Long),
            (Kind::Float, _) => float(value).map(Value::Float),
            (Kind::Double, _) => double(value).map(Value::Double),
            (Kind::String, Value::Uuid(id)) => Some(id.to_string().into()),
            (Kind::String, _) => self.text(value).map(Value::from),
            (Kind::Enum(symbols), _) => {
                let Some(text) = self.text(value) else { return Ok(None) };
                let position = symbols.position(text);
                Some(read::symbol(ty, position.ok_or_else(|| unknown_symbol(text, ty, symbols))?))
            }
            (Kind::Bytes, Value::Bytes(_)) if ty.logical().is_none() => Some(value.clone()),
            (Kind::Bytes | Kind::Fixed(_), _) => {
                self.contents(value)?.map(|bytes| Value::from_contents(&bytes, ty)).transpose()?
            }
            _ => None,
        })
    }

    fn logical(
        self,
        value: &Value,
        ty: Type<'_>,
        logical: Logical,
    ) -> Result<Option<Value>, DataError> {
        let is_binary = matches!(ty.kind(), Kind::Bytes | Kind::Fixed(_));
        let has_text_form = self.dialect != Dialect::AvroJson || matches!(ty.kind(), Kind::String);
        let fitted = match value {
            _ if value.is_logical(logical) => Some(value.clone()),
            _ if matches!(ty.kind(), Kind::String) && value.is_upper_case_uuid() => {
                Some(value.clone())
            }
            Value::String(text) if has_text_form => {
                Some(Value::from_logical_text(logical, text).map_err(DataError::invalid)?)
            }
            // Taking another unit's count, or another scale's digits, would change the meaning.
            _ if value.as_count().is_some() => None,
            Value::Fixed(fixed) if fixed.schema.root().logical().is_some() => {
                return self.logical(
                    &Value::from_contents(&fixed.bytes, fixed.schema.root())?,
                    ty,
                    logical,
                );
            }
            Value::Int(_) | Value::Long(_) | Value::Float(_) | Value::Double(_) if is_binary => {
                decimal(value, logical)?.map(Value::Decimal)
            }
            _ if is_binary => self.underlying(value, ty)?,
            _ => integer(value).and_then(|count| Value::from_count(logical, count)),
        };
        Ok(match (fitted, logical) {
            (Some(Value::Decimal(number)), Logical::Decimal { precision, scale }) => {
                Some(number.rescale(precision, scale).map_err(DataError::invalid)?.into())
            }
            (fitted, _) => fitted,
        })
    }

    /// The text of a string or symbol. serde's unit variants arrive as `{name: null}`.
    pub(super) fn text(self, value: &Value) -> Option<&str> {
        match value {
            Value::Map(entries) if self.dialect == Dialect::Serde && entries.len() == 1 => {
                entries.iter().find(|(_, inner)| inner.is_null()).map(|(name, _)| name.as_str())
            }
            _ => value.as_str(),
        }
    }

    fn contents(self, value: &Value) -> Result<Option<Vec<u8>>, DataError> {
        let is_json = matches!(self.dialect, Dialect::PlainJson | Dialect::AvroJson);
        match value {
            Value::String(text) if text.is_ascii() => Ok(Some(text.as_bytes().into())),
            Value::String(text) if is_json => {
                let cause =
                    "in JSON each character stands for one byte, so none can be above U+00FF";
                Json::from(text.as_str())
                    .as_bytes()
                    .map(Some)
                    .ok_or_else(|| DataError::invalid(cause))
            }
            Value::String(_) => {
                Err(DataError::invalid("expected bytes, found text that is not ASCII"))
            }
            Value::Array(items) => {
                Ok(items.iter().map(|item| integer(item)?.try_into().ok()).collect())
            }
            _ => Ok(value.as_bytes().map(Vec::from)),
        }
    }
}

fn integer(value: &Value) -> Option<i64> {
    match value.as_f64() {
        Some(real) => {
            (real.fract() == 0.0 && real.abs() < FIRST_INEXACT_INTEGER).then_some(real as i64)
        }
        None => value.as_i64(),
    }
}

fn double(value: &Value) -> Option<f64> {
    match value {
        Value::Int(integer) => Some((*integer).into()),
        Value::Long(integer) => Some(*integer as f64),
        Value::Decimal(number) => {
            number.to_string().parse().ok().filter(|real: &f64| real.is_finite())
        }
        Value::String(text) if text.len() <= "-Infinity".len() => {
            Json::from(text.as_str()).as_f64()
        }
        _ => value.as_f64(),
    }
}

pub(super) fn float(value: &Value) -> Option<f32> {
    match value {
        Value::Float(real) => Some(*real),
        Value::Long(integer) => Some(*integer as f32),
        _ => double(value)
            .filter(|&real| (real as f32).is_finite() == real.is_finite())
            .map(|real| real as f32),
    }
}

fn decimal(value: &Value, logical: Logical) -> Result<Option<BigDecimal>, DataError> {
    let text = match (value, logical) {
        (_, Logical::Uuid | Logical::Duration) => return Ok(None),
        (Value::Float(real), _) => real.to_string(),
        (Value::Double(real), _) => real.to_string(),
        _ => return Ok(value.as_i64().map(BigDecimal::from)),
    };
    let number: BigDecimal = text.parse().map_err(DataError::invalid)?;
    let digits = match logical {
        Logical::Decimal { precision, scale } => {
            number.rescale(precision, scale).map_err(DataError::invalid)?.precision()
        }
        _ => number.precision(),
    };
    if digits > DIGITS_IN_DOUBLE {
        let cause =
            "a floating-point number may have lost digits of this decimal: give it as a string";
        return Err(DataError::invalid(cause));
    }
    Ok(Some(number))
}
