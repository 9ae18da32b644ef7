//! `#[cfg]` and `#[cfg_attr]` inside a service.
//!
//! An attribute macro gets its item before conditions are decided, and cannot decide them itself. So it hands the
//! compiler two copies of the trait, one for each answer, and runs again on the copy that is kept.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Attribute, FnArg, ItemTrait, Meta, Result, Token, TraitItem, parse_quote};

/// The two copies of `item`, each under `service`, if a method or a parameter has a condition.
pub(super) fn split(item: &ItemTrait, service: &TokenStream) -> Result<Option<TokenStream>> {
    let methods = item.items.iter().filter_map(|item| match item {
        TraitItem::Fn(method) => Some(method),
        _ => None,
    });
    let mut attributes = methods.flat_map(|method| {
        let parameters = method.sig.inputs.iter().flat_map(|input| match input {
            FnArg::Typed(typed) => &typed.attrs[..],
            FnArg::Receiver(_) => &[],
        });
        method.attrs.iter().chain(parameters)
    });
    let Some((condition, _)) = attributes.find_map(parts) else { return Ok(None) };
    let (with, without) = (decided(item, &condition, true)?, decided(item, &condition, false)?);
    Ok(Some(quote! {
        #[cfg(#condition)] #service #with
        #[cfg(not(#condition))] #service #without
    }))
}

/// The condition of a `cfg` or `cfg_attr`, and what follows its comma.
fn parts(attribute: &Attribute) -> Option<(TokenStream, TokenStream)> {
    let list = attribute.meta.require_list().ok()?;
    let mut tokens = list.tokens.clone().into_iter();
    let is_comma = |token: &TokenTree| matches!(token, TokenTree::Punct(it) if it.as_char() == ',');
    let condition = tokens.by_ref().take_while(|token| !is_comma(token)).collect();
    let is_conditional = list.path.is_ident("cfg") || list.path.is_ident("cfg_attr");
    is_conditional.then(|| (condition, tokens.collect()))
}

/// `item` as it is where `condition` holds, or where it does not.
fn decided(item: &ItemTrait, condition: &TokenStream, holds: bool) -> Result<ItemTrait> {
    let (mut item, condition) = (item.clone(), condition.to_string());
    for mut member in std::mem::take(&mut item.items) {
        if let TraitItem::Fn(method) = &mut member {
            if !apply(&mut method.attrs, &condition, holds)? {
                continue;
            }
            for mut input in std::mem::take(&mut method.sig.inputs) {
                let is_kept = match &mut input {
                    FnArg::Typed(typed) => apply(&mut typed.attrs, &condition, holds)?,
                    FnArg::Receiver(_) => true,
                };
                method.sig.inputs.extend(is_kept.then_some(input));
            }
        }
        item.items.push(member);
    }
    Ok(item)
}

/// Replaces the attributes that depend on `condition`, and returns whether their owner stays.
fn apply(attributes: &mut Vec<Attribute>, condition: &str, holds: bool) -> Result<bool> {
    for attribute in std::mem::take(attributes) {
        match parts(&attribute).filter(|(own, _)| own.to_string() == condition) {
            None => attributes.push(attribute),
            Some((_, added)) if holds => {
                let added = Punctuated::<Meta, Token![,]>::parse_terminated.parse2(added)?;
                attributes.extend(added.iter().map(|meta| -> Attribute { parse_quote!(#[#meta]) }));
            }
            Some(_) if attribute.path().is_ident("cfg") => return Ok(false),
            Some(_) => {}
        }
    }
    Ok(true)
}
