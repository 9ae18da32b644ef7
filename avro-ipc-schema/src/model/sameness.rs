//! Whether two definitions of one name say the same. Documentation and aliases never count.

use super::{Field, Kind, Type};

impl Type<'_> {
    /// Whether one text may hold both definitions, as Java has it: the properties, orders and
    /// defaults must be written alike.
    pub(crate) fn is_written_like(self, other: Type<'_>) -> bool {
        // NaN is not equal to itself, so defaults are also compared as text.
        let printed = |field: Field<'_>| field.default().map(ToString::to_string);
        let same_field = |a: Field<'_>, b: Field<'_>| {
            (a.order(), a.props()) == (b.order(), b.props())
                && (a.default() == b.default() || printed(a) == printed(b))
        };
        same_definition(self, other, |a, b| a.props() == b.props(), same_field)
    }

    /// Whether one Rust type can serve for both definitions. Properties that change no value, such
    /// as `avro.java.string`, may differ.
    #[doc(hidden)]
    pub fn has_same_values(self, other: Type<'_>) -> bool {
        let same_field =
            |a: Field<'_>, b: Field<'_>| a.encoded_default().ok() == b.encoded_default().ok();
        same_definition(self, other, |a, b| a.logical() == b.logical(), same_field)
    }
}

/// Compares the structure, and leaves the details of types and fields to the two functions. Named
/// types inside are compared by name alone, since their definitions have a turn of their own.
fn same_definition(
    first: Type<'_>,
    second: Type<'_>,
    same_type: impl Fn(Type<'_>, Type<'_>) -> bool,
    same_field: impl Fn(Field<'_>, Field<'_>) -> bool,
) -> bool {
    let mut pending = vec![(first, second)];
    while let Some((a, b)) = pending.pop() {
        let same_shape = match (a.kind(), b.kind()) {
            (Kind::Fixed(a), Kind::Fixed(b)) => a == b,
            (Kind::Union(a), Kind::Union(b)) => a.branches().len() == b.branches().len(),
            (Kind::Enum(a), Kind::Enum(b)) => {
                a.default() == b.default() && a.symbols().eq(b.symbols())
            }
            (Kind::Record(a), Kind::Record(b)) => {
                a.fields().map(Field::name).eq(b.fields().map(Field::name))
                    && a.fields().zip(b.fields()).all(|(a, b)| same_field(a, b))
            }
            _ => true,
        };
        if !same_shape || a.keyword() != b.keyword() || !same_type(a, b) {
            return false;
        }
        for (a, b) in a.children().zip(b.children()) {
            if a.name() != b.name() {
                return false;
            }
            if a.name().is_none() && !a.is(b) {
                pending.push((a, b));
            }
        }
    }
    true
}
