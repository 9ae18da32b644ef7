//! Choosing the branch of a union for a value, which does not say which one it is.

use super::Value;
use super::annotated::needs_its_name;
use super::fit::{Dialect, Fitter};
use super::misfit::{ambiguous, no_branch, untagged};
use crate::binary::DataError;
use crate::schema::{Kind, Logical, Name, Type, Union};

/// The branch that `value` was read from, if it has the variant of one.
pub(super) fn exact_branch<'s>(value: &Value, union: Union<'s>) -> Option<(usize, Type<'s>)> {
    // A value read with this very schema is found without comparing names.
    if let Some(own) = value.schema()
        && let Some(found) = union.branches().enumerate().find(|(_, branch)| branch.is(own.root()))
    {
        return Some(found);
    }
    let found = union.branches().enumerate().find(|&(_, branch)| {
        has_variant_of(value, branch)
            && (value.schema().is_some() || !needs_its_name(branch, union))
    });
    // A map may stand for a record or hold a tag, unless nothing but the map could be meant.
    found.filter(|&(_, branch)| {
        !matches!(value, Value::Map(_))
            || union.branches().all(|other| other.as_record().is_none())
                && tagged(value, union, false).is_none()
            || Fitter::new(Dialect::Rust).seems_to_fit(value, branch)
    })
}

/// Whether reading `ty` can give this variant and, for a named type, this name.
pub(super) fn has_variant_of(value: &Value, ty: Type<'_>) -> bool {
    match (value, ty.kind(), ty.logical()) {
        (Value::Record(_), Kind::Record(_), _)
        | (Value::Enum(_), Kind::Enum(_), _)
        | (Value::Fixed(_), Kind::Fixed(_), _) => {
            value.schema().is_some_and(|own| own.root().is(ty) || own.root().name() == ty.name())
        }
        (Value::String(_), Kind::String, Some(_)) => value.is_upper_case_uuid(),
        (_, _, Some(logical)) => value.is_logical(logical),
        (Value::Null, Kind::Null, _)
        | (Value::Boolean(_), Kind::Boolean, _)
        | (Value::Int(_), Kind::Int, _)
        | (Value::Long(_), Kind::Long, _)
        | (Value::Float(_), Kind::Float, _)
        | (Value::Double(_), Kind::Double, _)
        | (Value::Bytes(_), Kind::Bytes, _)
        | (Value::String(_), Kind::String, _)
        | (Value::Array(_), Kind::Array(_), _)
        | (Value::Map(_), Kind::Map(_), _) => true,
        _ => false,
    }
}

/// The branch and contents of `{"branch": contents}`, by full name or else by a unique short one.
fn tagged<'s, 'v>(
    value: &'v Value,
    union: Union<'s>,
    any_case: bool,
) -> Option<(Type<'s>, &'v Value)> {
    let (tag, contents) = value.as_map().filter(|entries| entries.len() == 1)?.iter().next()?;
    let branch = union.branches().find(|branch| branch.label() == tag).or_else(|| {
        only(union.branches().filter(|&branch| {
            if any_case {
                is_variant_for(tag, branch)
            } else {
                branch.name().map(Name::short) == Some(tag)
            }
        }))
    });
    Some((branch?, contents))
}

/// Whether `variant` is how Rust would spell the short name, keyword or logical type of `branch`.
pub(super) fn is_variant_for(variant: &str, branch: Type<'_>) -> bool {
    let short = branch.name().map_or(branch.keyword(), Name::short);
    is_same_word(variant, short)
        || branch.logical().is_some_and(|logical| is_same_word(variant, logical.name()))
}

pub(super) fn is_same_word(one: &str, other: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = char> {
        word.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    letters(one).eq(letters(other))
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

impl Fitter {
    pub(super) fn tag<'s, 'v>(
        self,
        value: &'v Value,
        union: Union<'s>,
    ) -> Option<(Type<'s>, &'v Value)> {
        tagged(value, union, self.dialect == Dialect::Serde)
    }

    /// The branch for `value`, and the value without its tag.
    pub(super) fn choose<'s, 'v>(
        self,
        value: &'v Value,
        union: Union<'s>,
    ) -> Result<(Type<'s>, &'v Value), DataError> {
        let tag = self.tag(value, union);
        if self.dialect == Dialect::AvroJson && !value.is_null() {
            return tag.ok_or_else(|| untagged(value, union));
        }
        let bare = self.choose_untagged(value, union).map(|branch| (branch, value));
        let Some(tag) = tag else { return bare };
        let Ok(bare) = bare else { return Ok(tag) };

        // The map could be a tagged branch or a plain value. A dialect that needs no tags tries it as a value first.
        let others = union.branches().filter(|branch| !matches!(branch.kind(), Kind::Null));
        let needs_no_tag = self.dialect == Dialect::Rust || others.count() == 1;
        let readings = if needs_no_tag { [bare, tag] } else { [tag, bare] };
        let fitting =
            readings.into_iter().find(|&(branch, value)| self.seems_to_fit(value, branch));
        Ok(fitting.unwrap_or(tag))
    }

    fn choose_untagged<'s>(self, value: &Value, union: Union<'s>) -> Result<Type<'s>, DataError> {
        if self.dialect == Dialect::Rust
            && let Some((_, branch)) = exact_branch(value, union)
        {
            return Ok(branch);
        }
        let ranked =
            union.branches().filter_map(|branch| Some((self.rank(value, branch)?, branch)));
        // A lone candidate is not tried here, so that fitting it reports what exactly is wrong.
        if let Some((_, branch)) = only(ranked.clone()) {
            return Ok(branch);
        }
        let fitting: Vec<_> =
            ranked.filter(|&(_, branch)| self.seems_to_fit(value, branch)).collect();
        let best =
            fitting.iter().map(|&(rank, _)| rank).min().ok_or_else(|| no_branch(value, union))?;
        let tied = fitting.iter().filter(|&&(rank, _)| rank == best).map(|&(_, branch)| branch);
        only(tied.clone()).ok_or_else(|| ambiguous(value, tied))
    }

    /// How natural `branch` is for this sort of value: lower is better, and `None` is impossible.
    fn rank(self, value: &Value, branch: Type<'_>) -> Option<u8> {
        if let Some(own) = value.schema() {
            return rank_by_name(own.root(), branch);
        }
        let is_decimal =
            matches!(branch.logical(), Some(Logical::Decimal { .. } | Logical::BigDecimal));
        Some(match (value, branch.kind()) {
            (Value::Int(_) | Value::Long(_), Kind::Int | Kind::Long)
                if branch.logical().is_some() =>
            {
                4
            }
            (Value::Long(_), Kind::Int) if self.dialect == Dialect::PlainJson => 0,
            (Value::Map(entries), Kind::Record(record)) => {
                u8::from(entries.len() < record.fields().len())
            }
            (Value::Map(_), Kind::Map(_)) => 2,
            _ if has_variant_of(value, branch) => 1,
            (Value::Int(_) | Value::Long(_), Kind::Int | Kind::Long) => 2,
            (Value::Int(_) | Value::Long(_) | Value::Float(_) | Value::Double(_), kind) => {
                match kind {
                    Kind::Double => 5,
                    Kind::Float => 6,
                    Kind::Int => 8,
                    Kind::Long => 9,
                    _ if is_decimal => 7,
                    _ => return None,
                }
            }
            (Value::String(_), _) if branch.logical().is_some() => 2,
            (Value::String(_), Kind::Enum(_) | Kind::Double) => 2,
            (Value::String(_), Kind::Float) => 3,
            (
                Value::String(_) | Value::Bytes(_) | Value::Array(_),
                Kind::Bytes | Kind::Fixed(_),
            ) => 4,
            (Value::Map(_), Kind::Enum(_)) if self.text(value).is_some() => 3,
            (Value::Map(_), Kind::String) if self.text(value).is_some() => 4,
            (Value::Uuid(_), Kind::String) | (Value::Decimal(_), Kind::Double) => 2,
            (Value::Decimal(_), Kind::Float) => 3,
            (_, Kind::Int | Kind::Long)
                if value.as_count().is_some() && branch.logical().is_none() =>
            {
                2
            }
            _ => return None,
        })
    }
}

/// A value of a named type goes by its name, as in resolution, and never by its shape.
fn rank_by_name(own: Type<'_>, branch: Type<'_>) -> Option<u8> {
    let (own, name) = (own.name()?, branch.name()?);
    let matches = [name == own, branch.aliases().contains(own), name.short() == own.short()];
    matches.iter().position(|&is_match| is_match).map(|rank| rank as u8)
}
