//! Made-up values for any schema, for mocks and property tests.

use std::collections::{HashMap, VecDeque};

use fastrand::Rng;

use super::fit::too_deep;
use super::{Value, read};
use crate::binary::{DataError, DataErrorKind};
use crate::logical::{BigDecimal, Duration, Uuid};
use crate::schema::{DEFAULT_MAX_DEPTH, Kind, Logical, Schema, Type, TypeId, Union};

/// Past this depth, or this many values, a sample takes the shortest way to its end.
const FREE_DEPTH: usize = 6;
const FREE_VALUES: usize = 200;
/// A schema can force a sample of exponential size. Each byte of a fixed counts as a value.
const MAX_VALUES: usize = 1 << 21;

const WORDS: [&str; 8] = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heath"];
const ODD_TEXTS: [&str; 8] =
    ["", "null", "NaN", "map", "\"\\/\n\0\u{1b}\u{7f}", "é", "日本語", "🦀\u{2028}"];
const ODD_REALS: [f64; 8] = [0.0, -0.0, 1.0, 0.1, 1e30, 5e-324, f64::INFINITY, f64::NEG_INFINITY];

/// Makes valid values of any schema. The same seed gives the same values.
///
/// Samples are small, also for recursive schemas, and hold no NaN, so each equals its copy.
#[derive(Clone, Debug)]
pub struct Sampler {
    rng: Rng,
    edge_cases: bool,
}

impl Sampler {
    /// A sampler of everyday values: small numbers, words, recent dates, few nulls.
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), edge_cases: false }
    }

    /// Draws from each type's whole range instead, and favours its ends, empty collections and
    /// awkward text.
    #[must_use]
    pub fn with_edge_cases(self) -> Self {
        Self { edge_cases: true, ..self }
    }

    /// The next value.
    ///
    /// # Errors
    /// If the schema has no finite value, or even its smallest is too deep or too large.
    pub fn sample(&mut self, schema: &Schema) -> Result<Value, DataError> {
        let heights = heights(schema.root());
        if !heights.contains_key(&schema.root().id()) {
            let cause =
                "the schema has no value: a record contains itself, or an enum or union is empty";
            return Err(DataError::invalid(cause));
        }
        Sample { sampler: self, heights, count: 0 }.value(schema.root(), 0)
    }

    fn scalar(&mut self, ty: Type<'_>) -> Result<Value, DataError> {
        if let Some(logical) = ty.logical() {
            return self.logical(logical);
        }
        Ok(match ty.kind() {
            Kind::Boolean => Value::Boolean(self.rng.bool()),
            Kind::Int => Value::Int(self.integer(32) as i32),
            Kind::Long => Value::Long(self.integer(64)),
            Kind::Float => Value::Float(self.real() as f32),
            Kind::Double => Value::Double(self.real()),
            Kind::String => Value::String(self.text()),
            Kind::Bytes => {
                let length = self.length() * 4;
                self.bytes(length).into()
            }
            Kind::Fixed(size) => Value::fixed(&self.bytes(size), ty),
            Kind::Enum(symbols) => read::symbol(ty, self.rng.usize(..symbols.symbols().len())),
            _ => Value::Null,
        })
    }

    fn logical(&mut self, logical: Logical) -> Result<Value, DataError> {
        let recent_second = self.rng.i64(1_600_000_000..1_800_000_000);
        let count = match logical {
            Logical::Decimal { precision, scale } => return self.decimal(precision, scale),
            Logical::BigDecimal => {
                let scale = self.rng.u32(..=4);
                return self.decimal(50, scale);
            }
            Logical::Uuid => {
                let version_4 =
                    self.rng.u128(..) & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62;
                return Ok(Uuid(version_4.to_be_bytes()).into());
            }
            Logical::Duration => {
                let [months, days, millis] = [(); 3].map(|()| self.integer(32) as u32);
                return Ok(Duration { months, days, millis }.into());
            }
            Logical::TimeMillis => self.rng.i64(0..86_400_000),
            Logical::TimeMicros => self.rng.i64(0..86_400_000_000),
            Logical::Date if self.edge_cases => self.integer(32),
            _ if self.edge_cases => self.integer(64),
            Logical::Date => recent_second / 86_400,
            Logical::TimestampMillis | Logical::LocalTimestampMillis => recent_second * 1_000,
            Logical::TimestampMicros | Logical::LocalTimestampMicros => recent_second * 1_000_000,
            Logical::TimestampNanos | Logical::LocalTimestampNanos => recent_second * 1_000_000_000,
            _ => {
                return Err(DataError::invalid(format_args!(
                    "a {} has no samples",
                    logical.name()
                )));
            }
        };
        Ok(Value::from_count(logical, count).unwrap_or_default())
    }

    fn decimal(&mut self, precision: u32, scale: u32) -> Result<Value, DataError> {
        let most = precision.min(if self.edge_cases { 100 } else { scale.min(20) + 3 });
        let length = if self.edge_cases { self.rng.u32(1..=most) } else { most };
        let digits: String = (0..length).map(|_| self.rng.digit(10)).collect();
        let sign = if self.edge_cases && self.rng.bool() { "-" } else { "" };
        format!("{sign}{digits}E-{scale}")
            .parse::<BigDecimal>()
            .map(Value::Decimal)
            .map_err(DataError::invalid)
    }

    fn integer(&mut self, bits: u32) -> i64 {
        if !self.edge_cases {
            return self.rng.i64(1..1000);
        }
        let widest = [i64::MIN, i64::MAX, self.rng.i64(..), self.rng.i64(..)][self.rng.usize(..4)];
        let width = if self.rng.bool() { bits } else { self.rng.u32(1..=bits) };
        widest >> (64 - width)
    }

    fn real(&mut self) -> f64 {
        match self.rng.u8(..3) {
            0 if self.edge_cases => ODD_REALS[self.rng.usize(..ODD_REALS.len())],
            1 if self.edge_cases => Some(f64::from_bits(self.rng.u64(..)))
                .filter(|real| !real.is_nan())
                .unwrap_or(f64::MAX),
            _ => f64::from(self.rng.u32(4..4000)) / 4.0,
        }
    }

    fn text(&mut self) -> String {
        let texts = if self.edge_cases && self.rng.bool() { ODD_TEXTS } else { WORDS };
        texts[self.rng.usize(..texts.len())].to_owned()
    }

    fn bytes(&mut self, length: usize) -> Vec<u8> {
        let range = if self.edge_cases { 0..=u8::MAX } else { b'a'..=b'z' };
        (0..length).map(|_| self.rng.u8(range.clone())).collect()
    }

    fn length(&mut self) -> usize {
        self.rng.usize(if self.edge_cases { 0..=3 } else { 1..=2 })
    }
}

/// One value in the making.
struct Sample<'a> {
    sampler: &'a mut Sampler,
    heights: HashMap<TypeId, usize>,
    count: usize,
}

impl Sample<'_> {
    fn value(&mut self, ty: Type<'_>, depth: usize) -> Result<Value, DataError> {
        self.count += if let Kind::Fixed(size) = ty.kind() { size.max(1) } else { 1 };
        if self.count > MAX_VALUES {
            return Err(DataError::new(
                DataErrorKind::Limit,
                "every value of the schema is too large for a sample",
            ));
        }
        let is_free = depth < FREE_DEPTH && self.count < FREE_VALUES;
        match ty.kind() {
            Kind::Record(_) | Kind::Array(_) | Kind::Map(_) if depth >= DEFAULT_MAX_DEPTH => {
                Err(too_deep())
            }
            Kind::Record(record) => {
                let mut values = Vec::new();
                for field in record.fields() {
                    values.push(self.value(field.ty(), depth + 1)?);
                }
                Ok(read::record(ty, values))
            }
            Kind::Array(items) => self.items(items, depth, is_free).map(Value::Array),
            Kind::Map(values) => {
                let values = self.items(values, depth, is_free)?;
                Ok(Value::object(values.into_iter().map(|value| (self.sampler.text(), value))))
            }
            Kind::Union(union) => {
                let Some(branch) = self.branch(union, is_free) else { return Ok(Value::Null) };
                let mut value = self.value(branch, depth)?;
                read::keep_name(&mut value, branch, union)?;
                Ok(value)
            }
            _ => self.sampler.scalar(ty),
        }
    }

    fn items(
        &mut self,
        ty: Type<'_>,
        depth: usize,
        is_free: bool,
    ) -> Result<Vec<Value>, DataError> {
        let length =
            if is_free && self.heights.contains_key(&ty.id()) { self.sampler.length() } else { 0 };
        (0..length).map(|_| self.value(ty, depth + 1)).collect()
    }

    fn branch<'s>(&mut self, union: Union<'s>, is_free: bool) -> Option<Type<'s>> {
        let finite = union.branches().filter(|branch| self.heights.contains_key(&branch.id()));
        let edge_cases = self.sampler.edge_cases;
        let wanted = finite
            .clone()
            .filter(|branch| is_free && (edge_cases || !matches!(branch.kind(), Kind::Null)));
        let chosen = self.sampler.rng.choice(wanted.collect::<Vec<_>>());
        chosen.or_else(|| finite.min_by_key(|branch| self.heights[&branch.id()]))
    }
}

/// For each type under `root` that has a finite value, the height of its shallowest one.
fn heights(root: Type<'_>) -> HashMap<TypeId, usize> {
    // A record has a finite value once all its fields do, and a union once any one branch does.
    let mut waits_for = HashMap::new();
    let mut waited_for_by: HashMap<TypeId, Vec<TypeId>> = HashMap::new();
    let mut ready = VecDeque::new();
    let mut unvisited = vec![root];
    while let Some(ty) = unvisited.pop() {
        if waits_for.contains_key(&ty.id()) {
            continue;
        }
        let (parts, needed) = match ty.kind() {
            Kind::Record(record) => {
                (record.fields().map(|field| field.ty()).collect(), record.fields().len())
            }
            Kind::Union(union) => (union.branches().collect(), 1),
            Kind::Array(part) | Kind::Map(part) => (vec![part], 0),
            Kind::Enum(symbols) => (Vec::new(), usize::from(symbols.symbols().len() == 0)),
            _ => (Vec::new(), 0),
        };
        waits_for.insert(ty.id(), needed);
        if needed == 0 {
            ready.push_back((ty.id(), 0));
        }
        for part in parts {
            waited_for_by.entry(part.id()).or_default().push(ty.id());
            unvisited.push(part);
        }
    }
    let mut heights = HashMap::new();
    while let Some((id, height)) = ready.pop_front() {
        heights.insert(id, height);
        for waiting in waited_for_by.remove(&id).unwrap_or_default() {
            if let Some(needed @ 1..) = waits_for.get_mut(&waiting) {
                *needed -= 1;
                if *needed == 0 {
                    ready.push_back((waiting, height + 1));
                }
            }
        }
    }
    heights
}
