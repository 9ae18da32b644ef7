//! Which records a writer must read back, to know that a reader's limits let them through.
//!
//! Those limits bound the values that a record decodes to, in proportion to its bytes. Under most
//! schemas every value or two take a byte, and no record comes near them.

use std::collections::HashMap;

use avro_ipc_codec::binary::DecodeLimits;
use avro_ipc_codec::schema::{Kind, Schema, Type};

/// The values for each byte that a reader takes from a record of any size.
const SAFE_VALUES_PER_BYTE: usize = 2;
/// The values that a reader takes from a record, however few bytes it has.
const SAFE_VALUES: usize = 1 << 14;
/// A `fixed` is held in place, so it counts as one more value for each so many bytes.
const BYTES_PER_VALUE: usize = 32;

/// The size from which a record of `schema` may pass `limits`.
pub(crate) fn read_back_from(schema: &Schema, limits: &DecodeLimits) -> usize {
    if limits.max_expansion < DecodeLimits::default().max_expansion {
        return 0;
    }
    let mut survey = Survey::default();
    for ty in schema.root().named_types() {
        if let Some(record) = ty.as_record() {
            let fields = record.fields().map(|field| survey.extent(field.ty()));
            let extent = fields.fold(Extent { values: 1, bytes: 0 }, Extent::and);
            survey.records.insert(ty.label(), extent);
        }
    }
    let outermost = survey.extent(schema.root()).values;
    match SAFE_VALUES.min(limits.max_empty_items).checked_sub(outermost) {
        None => 0,
        Some(_) if survey.values_per_byte <= SAFE_VALUES_PER_BYTE => usize::MAX,
        Some(spare) => spare / survey.values_per_byte,
    }
}

/// The most values and the fewest bytes of a type, without the items of its arrays and maps.
#[derive(Clone, Copy)]
struct Extent {
    values: usize,
    bytes: usize,
}

impl Extent {
    const SCALAR: Self = Self { values: 1, bytes: 1 };

    fn and(self, other: Self) -> Self {
        Self {
            values: self.values.saturating_add(other.values),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }
}

#[derive(Default)]
struct Survey<'a> {
    /// Each record comes after those that it uses, so one that is missing contains itself.
    records: HashMap<&'a str, Extent>,
    /// That of the densest item of any array or map; `usize::MAX` if there is no bound.
    values_per_byte: usize,
}

impl Survey<'_> {
    fn extent(&mut self, ty: Type<'_>) -> Extent {
        match ty.kind() {
            Kind::Null => Extent { values: 1, bytes: 0 },
            Kind::Fixed(size) => Extent { values: 1 + size / BYTES_PER_VALUE, bytes: size },
            Kind::Record(_) => match self.records.get(ty.label()) {
                Some(extent) => *extent,
                None => self.repeated(Extent { values: 1, bytes: 0 }),
            },
            Kind::Array(items) => {
                let item = self.extent(items);
                self.repeated(item)
            }
            Kind::Map(values) => {
                let entry = self.extent(values).and(Extent::SCALAR);
                self.repeated(entry)
            }
            Kind::Union(union) => {
                let values = union.branches().map(|branch| self.extent(branch).values).max();
                Extent { values: values.unwrap_or(1), bytes: 1 }
            }
            _ => Extent::SCALAR,
        }
    }

    /// Notes an item that may come any number of times, and returns the extent of what holds it.
    fn repeated(&mut self, Extent { values, bytes }: Extent) -> Extent {
        let values_per_byte = if bytes == 0 { usize::MAX } else { values.div_ceil(bytes) };
        self.values_per_byte = self.values_per_byte.max(values_per_byte);
        Extent::SCALAR
    }
}

#[cfg(test)]
mod tests {
    use avro_ipc_codec::schema::Loader;

    use super::*;

    #[test]
    fn only_records_that_can_hold_many_values_in_few_bytes_are_read_back() {
        for (ty, expected) in [
            ("Point", usize::MAX),
            ("array<Point>", usize::MAX),
            ("map<array<string?>>", usize::MAX),
            ("array<Point?>", (SAFE_VALUES - 1) / 4),
            ("map<array<Key?>>", (SAFE_VALUES - 1) / 11),
            ("array<null>", 0),
            ("Chain", 0),
        ] {
            let idl = format!(
                "schema {ty}; record Point {{ int x; int y; int z; }} fixed Key(320);
                 record Chain {{ Chain? next; }}"
            );
            let schema = Loader::new().parse_idl(&idl).unwrap().into_schema().unwrap();
            assert_eq!(read_back_from(&schema, &DecodeLimits::default()), expected, "{ty}");
            let tight = DecodeLimits { max_expansion: 16, ..DecodeLimits::default() };
            assert_eq!(read_back_from(&schema, &tight), 0);
        }
    }
}
