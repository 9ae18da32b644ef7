//! The fields of a struct or variant, and the parameters of a method.

use std::collections::HashSet;

use proc_macro2::Ident;
use quote::ToTokens;
use syn::{Error, Fields, Member, Result, Type};

use super::attributes::{Attributes, Case};
use super::syntax;
use crate::description::{Field, Record};

pub(super) fn record(fields: &Fields, case: Option<Case>, is_error: bool) -> Result<Record> {
    let mut record = Record { is_error, ..Record::default() };
    let mut names = Distinct::default();
    for field in fields {
        let Some(ident) = &field.ident else {
            return Err(Error::new_spanned(
                fields,
                "the fields of an Avro record have names; write `{ name: Type }`",
            ));
        };
        let attributes = Attributes::parse(
            &field.attrs,
            "a field",
            &["alias", "default", "logical", "rename", "skip"],
        )?;
        if attributes.has("skip") {
            if let Some(value) = attributes.default_value() {
                let advice = "a skipped field is read as its type's `Default`; remove this value";
                return Err(Error::new_spanned(value, advice));
            }
            record.skipped.push(Member::Named(ident.clone()));
        } else {
            record.fields.push(self::field(ident, &field.ty, &attributes, case, &mut names)?);
        }
    }
    Ok(record)
}

pub(super) fn field(
    ident: &Ident,
    ty: &Type,
    attributes: &Attributes,
    case: Option<Case>,
    names: &mut Distinct,
) -> Result<Field> {
    if let Type::Reference(_) = syntax::bare(ty) {
        return Err(Error::new_spanned(
            ty,
            "a decoded value is owned; use a type such as `String` or `Vec<T>`",
        ));
    }
    let naming = attributes.naming(ident, case, None)?;
    names.name(&naming.name, ident)?;
    let mut ty = attributes.lower(ty);
    // Several Avro libraries take a union's default only from its first branch.
    if attributes.default_is_some() {
        ty.put_null_last();
    }
    Ok(Field {
        naming,
        member: Member::Named(ident.clone()),
        ty,
        default: attributes.field_default(),
    })
}

/// Calls the fields `arg0`, `arg1` and so on, as Java's reflection does. Their names become aliases.
pub(super) fn number(record: &mut Record) {
    let names: Vec<String> = (0..record.fields.len()).map(|n| format!("arg{n}")).collect();
    for (field, name) in record.fields.iter_mut().zip(&names) {
        let own = std::mem::replace(&mut field.naming.name, name.clone());
        field.naming.aliases.extend(Some(own).filter(|own| !names.contains(own)));
    }
}

/// Refuses siblings that Avro could not tell apart.
#[derive(Default)]
pub(super) struct Distinct(HashSet<String>);

impl Distinct {
    pub(super) fn name(&mut self, name: &str, at: &Ident) -> Result<()> {
        self.require(name, at, || {
            format!(
                "the Avro name `{name}` is used twice; change one with `#[avro(rename = \"...\")]`"
            )
        })
    }

    pub(super) fn require(
        &mut self,
        key: &str,
        at: impl ToTokens,
        message: impl FnOnce() -> String,
    ) -> Result<()> {
        if self.0.insert(key.to_owned()) { Ok(()) } else { Err(Error::new_spanned(at, message())) }
    }
}
