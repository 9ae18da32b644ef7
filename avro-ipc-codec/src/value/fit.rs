//! Fitting a loose value to a type: the one place where Rust values, JSON and serde data are
//! checked against a schema.

use super::misfit::{missing_field, unexpected, unknown_field};
use super::{Value, read};
use crate::binary::{DataError, DataErrorKind, DecodeLimits, Decoder};
use crate::schema::{self, DEFAULT_MAX_DEPTH, Field, Kind, Schema, Type, Union};
use crate::typed::Map;

impl Value {
    /// The same value as it would be read back from `schema`.
    ///
    /// | Type | Also accepts |
    /// |---|---|
    /// | record | A `Map`, or a `Record` of another schema. Fields match by name, and missing ones take their defaults. |
    /// | enum | A `String`. |
    /// | `int`, `long` | Any number that it holds exactly. |
    /// | `float`, `double` | Any number within its range, rounded to the nearest. |
    /// | `bytes`, fixed | Either of them, an array of numbers up to 255, or ASCII text. |
    /// | logical | Its text form, or a value of the underlying type. For a decimal, any number that needs no rounding. |
    /// | union | A value that only one branch takes best, or a `Map` of one entry whose key names the branch. |
    ///
    /// # Errors
    /// If the value does not fit. The error has the path of the part at fault.
    pub fn fit(&self, schema: &Schema) -> Result<Self, DataError> {
        Fitter::new(Dialect::Rust).fit(self, schema.root())
    }
}

/// Where a loose value comes from, which decides what its strings and maps may mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Rust,
    Serde,
    PlainJson,
    AvroJson,
}

#[derive(Clone, Copy)]
pub(super) struct Fitter {
    pub(super) dialect: Dialect,
    depth_left: usize,
    /// A trial looks only one level down, so that trying branches cannot take exponential time.
    is_trial: bool,
}

impl Fitter {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self { dialect, depth_left: DEFAULT_MAX_DEPTH, is_trial: false }
    }

    /// Whether `value` fits as far as its own items or fields show.
    pub(super) fn seems_to_fit(self, value: &Value, ty: Type<'_>) -> bool {
        let depth_left = if self.is_trial { 0 } else { 1 };
        Self { depth_left, is_trial: true, ..self }.fit(value, ty).is_ok()
    }

    pub(super) fn fit(self, value: &Value, ty: Type<'_>) -> Result<Value, DataError> {
        match (value, ty.kind()) {
            (_, Kind::Union(union)) => self.union(value, union),
            (Value::Array(_), Kind::Array(_))
            | (Value::Map(_), Kind::Map(_))
            | (Value::Map(_) | Value::Record(_), Kind::Record(_))
                if self.depth_left == 0 =>
            {
                if self.is_trial {
                    Ok(Value::Null)
                } else {
                    Err(too_deep())
                }
            }
            // What serde gives for a unit variant, which may stand for a record without fields.
            (Value::Null, Kind::Record(definition))
                if self.dialect == Dialect::Serde && definition.fields().len() == 0 =>
            {
                Ok(read::record(ty, Vec::new()))
            }
            (Value::Array(items), Kind::Array(ty)) => {
                map_items(items, |item| self.inside().fit(item, ty))
            }
            (Value::Map(entries), Kind::Map(ty)) => {
                map_entries(entries.iter(), |entry| self.inside().fit(entry, ty))
            }
            (Value::Map(_) | Value::Record(_), Kind::Record(definition)) => {
                self.inside().record(value, ty, definition)
            }
            _ => self.scalar(value, ty),
        }
    }

    fn inside(self) -> Self {
        Self { depth_left: self.depth_left - 1, ..self }
    }

    fn union(self, value: &Value, union: Union<'_>) -> Result<Value, DataError> {
        if self.is_trial {
            let takes = |branch| self.fit(value, branch).is_ok();
            let fits = self.tag(value, union).is_some() || union.branches().any(takes);
            return if fits { Ok(Value::Null) } else { Err(DataError::invalid("")) };
        }
        let (branch, value) = self.choose(value, union)?;
        let mut fitted = self.fit(value, branch)?;
        read::keep_name(&mut fitted, branch, union)?;
        Ok(fitted)
    }

    fn record(
        self,
        value: &Value,
        ty: Type<'_>,
        definition: schema::Record<'_>,
    ) -> Result<Value, DataError> {
        check_names(value, ty, definition)?;
        let mut values = Vec::with_capacity(definition.fields().len());
        for field in definition.fields() {
            let fitted = match value.get(field.name()) {
                Some(given) => self.fit(given, field.ty()),
                None => self.default(field),
            };
            values.push(fitted.map_err(|error| error.in_field(field.name()))?);
        }
        Ok(read::record(ty, values))
    }

    fn default(self, field: Field<'_>) -> Result<Value, DataError> {
        if self.is_trial && field.default().is_some() {
            return Ok(Value::Null);
        }
        let encoded = encoded_default(field)?;
        read::read_value(&mut Decoder::from_slice(&encoded, DecodeLimits::default()), field.ty())
    }
}

pub(super) fn map_items<T>(
    items: &[T],
    convert: impl Fn(&T) -> Result<Value, DataError>,
) -> Result<Value, DataError> {
    let mut converted = Vec::with_capacity(items.len());
    for item in items {
        converted.push(convert(item).map_err(|error| error.at_index(converted.len()))?);
    }
    Ok(Value::Array(converted))
}

pub(super) fn map_entries<'a, T: 'a>(
    entries: impl ExactSizeIterator<Item = (&'a String, &'a T)>,
    convert: impl Fn(&T) -> Result<Value, DataError>,
) -> Result<Value, DataError> {
    let mut converted = Map::with_capacity(entries.len());
    for (key, value) in entries {
        converted.insert(key, convert(value).map_err(|error| error.at_key(key))?);
    }
    Ok(Value::Map(converted))
}

pub(super) fn encoded_default(field: Field<'_>) -> Result<Vec<u8>, DataError> {
    field.default().ok_or_else(|| missing_field(field))?;
    field.encoded_default().map_err(DataError::invalid)
}

/// Refuses a field that the record lacks: dropping it would hide a misspelling.
pub(super) fn check_names(
    value: &Value,
    ty: Type<'_>,
    definition: schema::Record<'_>,
) -> Result<(), DataError> {
    let is_unknown = |name: &&str| definition.position(name).is_none();
    let unknown = match value {
        Value::Map(entries) => entries.keys().map(String::as_str).find(is_unknown),
        Value::Record(record) => record.fields().map(|(name, _)| name).find(is_unknown),
        _ => return Err(unexpected(value, ty)),
    };
    unknown.map_or(Ok(()), |name| Err(unknown_field(name, ty, definition)))
}

#[cold]
pub(super) fn too_deep() -> DataError {
    let cause = format!("the value nests deeper than the limit of {DEFAULT_MAX_DEPTH}");
    DataError::new(DataErrorKind::Limit, cause)
}
