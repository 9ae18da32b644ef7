//! What can be told about a Rust type from how it is written.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{GenericArgument, PathArguments, Type};

use crate::description::{Passing, Ty};

const BY_VALUE: &str = "bool i8 i16 i32 i64 u16 u32 u64 usize f32 f64 Bytes";
const CONTAINERS: [&str; 7] = ["Arc", "BTreeMap", "Box", "HashMap", "Map", "Option", "Vec"];

/// `ty` without the parentheses, visible or not, that macros put around it.
pub(super) fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

/// The last name of a path type, and its type arguments.
pub(super) fn name_and_arguments(ty: &Type) -> Option<(String, Vec<&Type>)> {
    let Type::Path(path) = bare(ty) else { return None };
    let last = path.path.segments.last()?;
    let mut arguments = Vec::new();
    if let PathArguments::AngleBracketed(list) = &last.arguments {
        arguments.extend(list.args.iter().filter_map(|argument| match argument {
            GenericArgument::Type(ty) => Some(ty),
            _ => None,
        }));
    }
    Some((last.ident.to_string(), arguments))
}

pub(super) fn is_named(ty: &Type, name: &str) -> bool {
    name_and_arguments(ty).is_some_and(|(last, _)| last == name)
}

pub(super) fn is_unit(ty: &Type) -> bool {
    matches!(bare(ty), Type::Tuple(tuple) if tuple.elems.is_empty())
}

/// Whether `ty` is the type `own`, or holds it with no record in between.
pub(super) fn holds_directly(ty: &Type, own: &Ident) -> bool {
    let is_alone = matches!(bare(ty), Type::Path(path) if path.path.segments.len() == 1);
    name_and_arguments(ty).is_some_and(|(name, arguments)| {
        is_alone && (name == "Self" || *own == name)
            || CONTAINERS.contains(&name.as_str())
                && arguments.iter().any(|ty| holds_directly(ty, own))
    })
}

pub(super) fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == *name,
        TokenTree::Group(group) => mentions(group.stream(), name),
        _ => false,
    })
}

pub(super) fn lower(ty: &Type) -> Ty {
    let (name, arguments) = name_and_arguments(ty).unwrap_or_default();
    let passing = match (name.as_str(), &arguments[..]) {
        ("String", []) => Passing::Str,
        ("Vec", [item]) if is_named(item, "u8") => Passing::ByteSlice,
        ("Vec", [item]) => Passing::Slice(Box::new(lower(item))),
        ("Option", [inner]) => {
            Passing::Optional { inner: Box::new(lower(inner)), null_last: false }
        }
        (name, []) if is_unit(ty) || BY_VALUE.split(' ').any(|scalar| scalar == name) => {
            Passing::ByValue
        }
        _ => Passing::Borrowed,
    };
    Ty::new(ty.to_token_stream(), passing)
}
