//! The errors for values that do not fit. Whatever they quote is cut short and escaped.

use super::Value;
use crate::binary::DataError;
use crate::quote::{QUOTED_CHARS, list, quote, suggest};
use crate::schema::{Enum, Field, Record, Type, Union};

fn describe_type(ty: Type<'_>) -> String {
    match (ty.logical(), ty.name()) {
        (Some(logical), _) => logical.name().to_owned(),
        (None, Some(name)) => format!("{} {name}", ty.keyword()),
        (None, None) if ty.as_record().is_some() => "an object of parameters".to_owned(),
        (None, None) => ty.keyword().to_owned(),
    }
}

fn describe_value(value: &Value) -> String {
    match value {
        Value::String(text) => format!("the string {}", quote(text)),
        Value::Bytes(bytes) => format!("{} bytes", bytes.len()),
        Value::Array(_) => "an array".to_owned(),
        Value::Map(_) => "an object".to_owned(),
        Value::Decimal(number) => format!("the number {:.QUOTED_CHARS$}", number.to_string()),
        _ => match (value.schema(), value.as_count()) {
            (Some(schema), _) => describe_type(schema.root()),
            (_, Some((logical, _))) => format!("the {} {value}", logical.name()),
            _ => value.to_string(),
        },
    }
}

#[cold]
pub(super) fn unexpected(value: &Value, ty: Type<'_>) -> DataError {
    DataError::invalid(format_args!(
        "expected {}, found {}",
        describe_type(ty),
        describe_value(value)
    ))
}

#[cold]
pub(super) fn missing_field(field: Field<'_>) -> DataError {
    DataError::invalid(format_args!(
        "missing, and it has no default: expected {}",
        match field.ty().as_union() {
            Some(union) => format!("one of {}", labels(union)),
            None => describe_type(field.ty()),
        }
    ))
}

#[cold]
pub(super) fn unknown_field(name: &str, ty: Type<'_>, definition: Record<'_>) -> DataError {
    let hint = suggest(name, definition.fields().map(Field::name));
    DataError::invalid(match ty.name() {
        Some(record) => format!("{record} has no field {}; {hint}", quote(name)),
        None => format!("the message has no parameter {}; {hint}", quote(name)),
    })
}

#[cold]
pub(super) fn unknown_symbol(text: &str, ty: Type<'_>, symbols: Enum<'_>) -> DataError {
    let hint = suggest(text, symbols.symbols());
    DataError::invalid(format_args!("{} has no symbol {}; {hint}", ty.label(), quote(text)))
}

fn labels(union: Union<'_>) -> String {
    list(union.branches().map(Type::label))
}

#[cold]
pub(super) fn no_branch(value: &Value, union: Union<'_>) -> DataError {
    let advice = match value {
        Value::Map(_) => r#"; write {"BRANCH": value} to see what a branch lacks"#,
        _ => "",
    };
    let (found, branches) = (describe_value(value), labels(union));
    DataError::invalid(format_args!(
        "{found} fits none of the union's branches: {branches}{advice}"
    ))
}

#[cold]
pub(super) fn ambiguous<'s>(value: &Value, branches: impl Iterator<Item = Type<'s>>) -> DataError {
    let (found, branches) = (describe_value(value), list(branches.map(Type::label)));
    DataError::invalid(format_args!(
        r#"{found} fits several of the union's branches: {branches}; write {{"BRANCH": value}} to choose"#
    ))
}

#[cold]
pub(super) fn untagged(value: &Value, union: Union<'_>) -> DataError {
    let (found, branches) = (describe_value(value), labels(union));
    DataError::invalid(format_args!(
        r#"expected {{"BRANCH": value}} with one of the branches {branches}, found {found}"#
    ))
}
