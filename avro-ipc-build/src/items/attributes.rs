//! The keys of `#[avro(...)]` and `#[service(...)]`.

use heck::{ToLowerCamelCase, ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::{
    Attribute, Error, Expr, ExprLit, Lit, LitStr, Meta, Path, Result, Token, Type, parse_quote,
};

use super::syntax;
use crate::description::{Naming, Ty};

pub(super) type Case = fn(&str) -> String;

const CASES: [(&str, Case); 6] = [
    ("camelCase", str::to_lower_camel_case),
    ("PascalCase", str::to_upper_camel_case),
    ("snake_case", str::to_snake_case),
    ("SCREAMING_SNAKE_CASE", str::to_shouty_snake_case),
    ("lowercase", str::to_lowercase),
    ("UPPERCASE", str::to_uppercase),
];

/// What the attributes of one item say.
#[derive(Default)]
pub(super) struct Attributes {
    rename: Option<String>,
    aliases: Vec<String>,
    doc: Vec<String>,
    runtime: Option<Path>,
    /// Every key that was given, with or without a value.
    keys: Vec<String>,
    pub(super) namespace: Option<String>,
    pub(super) rename_all: Option<Case>,
    pub(super) rename_all_fields: Option<Case>,
    /// The expression after `default =`.
    default: Option<Expr>,
    /// The type after `logical =`, without its module.
    logical: Option<TokenStream>,
}

impl Attributes {
    /// Reads doc comments and `#[avro(...)]`. `place` names the item in errors, and `allowed` lists its keys.
    pub(super) fn parse(attributes: &[Attribute], place: &str, allowed: &[&str]) -> Result<Self> {
        let mut this = Self::default();
        for attribute in attributes {
            match &attribute.meta {
                Meta::NameValue(pair) if pair.path.is_ident("doc") => {
                    if let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = &pair.value {
                        let text = text.value();
                        this.doc.push(text.strip_prefix(' ').unwrap_or(&text).to_owned());
                    }
                }
                _ if is_avro(attribute) => {
                    attribute.parse_nested_meta(|meta| this.key(&meta, place, allowed))?
                }
                _ => {}
            }
        }
        Ok(this)
    }

    /// Adds keys that are not inside an `#[avro]`.
    pub(super) fn and_arguments(
        mut self,
        arguments: TokenStream,
        place: &str,
        allowed: &[&str],
    ) -> Result<Self> {
        syn::meta::parser(|meta| self.key(&meta, place, allowed)).parse2(arguments)?;
        Ok(self)
    }

    fn key(&mut self, meta: &ParseNestedMeta<'_>, place: &str, allowed: &[&str]) -> Result<()> {
        let key = meta.path.to_token_stream().to_string();
        if !allowed.contains(&key.as_str()) {
            let keys = if allowed.is_empty() {
                "none".to_owned()
            } else {
                format!("`{}`", allowed.join("`, `"))
            };
            return Err(Error::new_spanned(
                &meta.path,
                format!("{place} has no key `{key}`; it has {keys}"),
            ));
        }
        if key != "alias" && self.has(&key) {
            return Err(Error::new_spanned(
                &meta.path,
                format!("`{key}` is given twice; remove one"),
            ));
        }
        let text = || meta.value()?.parse::<LitStr>();
        match key.as_str() {
            "rename" => self.rename = Some(checked(&text()?, false)?),
            "alias" => self.aliases.push(checked(&text()?, true)?),
            "namespace" => self.namespace = Some(checked(&text()?, true)?),
            "rename_all" => self.rename_all = Some(case(&text()?)?),
            "rename_all_fields" => self.rename_all_fields = Some(case(&text()?)?),
            "logical" => self.logical = Some(logical(meta)?),
            "crate" if meta.input.peek2(LitStr) => self.runtime = Some(text()?.parse()?),
            "crate" => self.runtime = Some(meta.value()?.parse()?),
            "default" if meta.input.peek(Token![=]) => self.default = Some(meta.value()?.parse()?),
            _ if meta.input.peek(Token![=]) => {
                return Err(meta.error(format!("`{key}` takes no value")));
            }
            _ => {}
        }
        self.keys.push(key);
        Ok(())
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.keys.iter().any(|given| given == key)
    }

    pub(super) fn runtime(&self, default: &str) -> Path {
        let default = quote::format_ident!("{default}");
        self.runtime.clone().unwrap_or_else(|| parse_quote!(::#default))
    }

    /// The type of the field that has these attributes.
    pub(super) fn lower(&self, ty: &Type) -> Ty {
        let mut ty = syntax::lower(ty);
        if let Some(logical) = &self.logical {
            ty.set_logical(logical);
        }
        ty
    }

    /// The expression after `default =`, if there is one.
    pub(super) fn default_value(&self) -> Option<&Expr> {
        self.default.as_ref()
    }

    /// Whether the default is written as `Some(...)`.
    pub(super) fn default_is_some(&self) -> bool {
        self.default.as_ref().is_some_and(is_some)
    }

    /// An expression for a field's default.
    pub(super) fn field_default(&self) -> Option<TokenStream> {
        self.has("default").then(|| match &self.default {
            None => quote!(__avro::Default::default()),
            Some(text @ Expr::Lit(ExprLit { lit: Lit::Str(_), .. })) => {
                quote!(__avro::From::from(#text))
            }
            Some(value) => value.to_token_stream(),
        })
    }

    /// The Avro name of `ident`, in `namespace`, with its documentation and aliases.
    pub(super) fn naming(
        &self,
        ident: &Ident,
        case: Option<Case>,
        namespace: Option<&str>,
    ) -> Result<Naming> {
        let rust = ident.unraw().to_string();
        let name = self
            .rename
            .clone()
            .unwrap_or_else(|| case.map_or_else(|| rust.clone(), |case| case(&rust)));
        if !is_name(&name) {
            return Err(Error::new(
                ident.span(),
                format!("{name:?} is no Avro name; add `#[avro(rename = \"...\")]`"),
            ));
        }
        let doc = self.doc.join("\n").trim().to_owned();
        Ok(Naming {
            name: namespace.map_or_else(|| name.clone(), |namespace| format!("{namespace}.{name}")),
            doc: (!doc.is_empty()).then_some(doc),
            aliases: self.aliases.clone(),
        })
    }
}

pub(super) fn is_avro(attribute: &Attribute) -> bool {
    attribute.path().is_ident("avro")
}

/// The name is looked up in `avro_ipc::logical`, so that `Decimal` can mean another crate's type in the user's scope.
fn logical(meta: &ParseNestedMeta<'_>) -> Result<TokenStream> {
    let path = meta.value().and_then(|value| value.parse::<Path>()).map_err(|_| {
        meta.error(
            "name a type of `avro_ipc::logical`, as in `logical = TimestampMillis` or `logical = Decimal<9, 2>`",
        )
    })?;
    Ok(path.segments.last().to_token_stream())
}

fn is_some(value: &Expr) -> bool {
    match value {
        Expr::Group(group) => is_some(&group.expr),
        Expr::Call(call) => matches!(&*call.func, Expr::Path(called)
            if called.path.segments.last().is_some_and(|last| last.ident == "Some")),
        _ => false,
    }
}

fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c == '_' || c.is_ascii_alphabetic())
        && name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric())
}

fn checked(literal: &LitStr, allow_dots: bool) -> Result<String> {
    let text = literal.value();
    if is_name(&text) || allow_dots && text.split('.').all(is_name) {
        return Ok(text);
    }
    let advice =
        "an Avro name has only ASCII letters, digits and `_`, and does not start with a digit";
    Err(Error::new(literal.span(), advice))
}

fn case(literal: &LitStr) -> Result<Case> {
    let known = CASES.iter().find(|(name, _)| *name == literal.value());
    let names = CASES.map(|(name, _)| name).join("\", \"");
    known
        .map(|(_, case)| *case)
        .ok_or_else(|| Error::new(literal.span(), format!("use one of \"{names}\"")))
}
