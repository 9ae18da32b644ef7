//! `#[service]`.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{
    Error, FnArg, ItemTrait, Pat, PatType, ReceiverKind, Result, ReturnType, Signature, TraitItem,
    TraitItemFn, Type, parse_quote,
};

use super::attributes::{Attributes, Case, is_avro};
use super::fields::{self, Distinct};
use super::{conditions, syntax};
use crate::description::{Message, Origin, Record, Returns, Service, Ty};
use crate::names::{self, Scope};
use crate::{docs, emit};

pub(super) fn expand(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let mut item: ItemTrait = syn::parse2(item).map_err(|error| {
        Error::new(error.span(), format!("`#[service]` goes on a trait: {error}"))
    })?;
    if let Some(parameter) = item.generics.params.first() {
        return Err(Error::new_spanned(
            parameter,
            "a service has one protocol; remove the generic parameters",
        ));
    }
    let keys = ["crate", "namespace", "numbered_parameters", "rename", "rename_all"];
    let attributes = Attributes::parse(&item.attrs, "a service", &keys)?.and_arguments(
        arguments.clone(),
        "a service",
        &keys,
    )?;
    let runtime = attributes.runtime("avro_ipc");
    if let Some(copies) = conditions::split(&item, &quote!(#[#runtime::service(#arguments)]))? {
        return Ok(copies);
    }
    let name = item.ident.unraw();
    let mut service = Service {
        naming: attributes.naming(&item.ident, None, attributes.namespace.as_deref())?,
        origin: Origin::Described,
        visibility: item.vis.clone(),
        handlers: item.ident.clone(),
        client: format_ident!("{name}Client"),
        server: format_ident!("{name}Server"),
        dynamic: dynamic_name(&name, &item),
        messages: messages(&name, &mut item.items, attributes.rename_all)?,
    };
    if attributes.has("numbered_parameters") {
        service.messages.iter_mut().for_each(|message| fields::number(&mut message.parameters));
    }
    item.attrs.retain(|attribute| !is_avro(attribute));
    item.colon_token.get_or_insert_default();
    for bound in emit::handler_bounds() {
        item.supertraits.push(syn::parse2(bound)?);
    }
    let (structs, impls) =
        (emit::service_structs(&service, &runtime), emit::service_impls(&service));
    let impls = emit::scoped(&runtime, &impls);
    Ok(quote!(#item #structs #impls))
}

/// `DynFoo`, unless the trait uses a type of that name.
fn dynamic_name(name: &Ident, item: &ItemTrait) -> Ident {
    let wanted = format_ident!("Dyn{name}");
    if syntax::mentions(item.to_token_stream(), &wanted) {
        format_ident!("{wanted}Service")
    } else {
        wanted
    }
}

/// Lowers the messages, and rewrites their methods to return futures that are `Send`.
fn messages(handlers: &Ident, items: &mut [TraitItem], case: Option<Case>) -> Result<Vec<Message>> {
    let (mut messages, mut distinct) = (Vec::new(), Distinct::default());
    let mut client_methods = Scope::reserving(&names::CLIENT_METHODS);
    for item in items {
        match item {
            TraitItem::Fn(method) if method.sig.asyncness.is_some() => {
                let client_method = client_methods.claim(&method.sig.ident.unraw().to_string());
                let message = message(handlers, method, client_method, case)?;
                distinct.name(&message.naming.name, &message.method)?;
                messages.push(message);
                desugar(method);
            }
            TraitItem::Fn(helper) if helper.default.is_some() => {}
            TraitItem::Fn(method) => {
                return Err(Error::new_spanned(
                    method.sig.fn_token,
                    "a message is an `async fn`; add `async`",
                ));
            }
            other => {
                return Err(Error::new_spanned(
                    other,
                    "a service has only methods; move this out of the trait",
                ));
            }
        }
    }
    Ok(messages)
}

fn message(
    handlers: &Ident,
    method: &TraitItemFn,
    client_method: Ident,
    case: Option<Case>,
) -> Result<Message> {
    let TraitItemFn { attrs, sig, .. } = method;
    if let Some(parameter) = sig.generics.params.first() {
        return Err(Error::new_spanned(
            parameter,
            "a message has one schema; remove the generic parameters",
        ));
    }
    let attributes = Attributes::parse(attrs, "a message", &["idempotent", "one_way", "rename"])?;
    let naming = attributes.naming(&sig.ident, case, None)?;
    let deprecated = attrs.iter().filter(|attribute| attribute.path().is_ident("deprecated"));
    // The user's doc comment stays on the trait, where its links resolve and its examples run once.
    let docs = docs::markdown(&format!("Calls [`{handlers}::{}`].", sig.ident.unraw()));
    let (takes_context, parameters) = parameters(sig, case)?;
    Ok(Message {
        naming,
        method: sig.ident.clone(),
        client_method,
        docs: quote!(#docs #(#deprecated)*),
        takes_context,
        parameters,
        returns: returns(&sig.output, attributes.has("one_way"))?,
        idempotent: attributes.has("idempotent"),
    })
}

/// Whether the method takes a context, and its other parameters.
fn parameters(sig: &Signature, case: Option<Case>) -> Result<(bool, Record)> {
    match sig.inputs.first() {
        Some(FnArg::Receiver(receiver))
            if matches!(receiver.kind, ReceiverKind::Reference(_, _, None)) => {}
        first => {
            let at = first.map_or_else(|| sig.ident.to_token_stream(), ToTokens::to_token_stream);
            return Err(Error::new_spanned(
                at,
                "handlers run concurrently; make `&self` the first parameter",
            ));
        }
    }
    let typed = sig
        .inputs
        .iter()
        .filter_map(|input| if let FnArg::Typed(typed) = input { Some(typed) } else { None });
    let mut typed = typed.peekable();
    let takes_context = typed.next_if(|first| is_context(&first.ty)).is_some();
    let (mut record, mut distinct) = (Record::default(), Distinct::default());
    for PatType { attrs, pat, ty, .. } in typed {
        if is_context(ty) {
            return Err(Error::new_spanned(ty, "put the context first, right after `&self`"));
        }
        let Pat::Ident(name) = &**pat else {
            return Err(Error::new_spanned(
                pat,
                "the parameters of a message have names; write `name: Type`",
            ));
        };
        let attributes =
            Attributes::parse(attrs, "a parameter", &["alias", "default", "logical", "rename"])?;
        record.fields.push(fields::field(&name.ident, ty, &attributes, case, &mut distinct)?);
    }
    Ok((takes_context, record))
}

fn is_context(ty: &Type) -> bool {
    matches!(syntax::bare(ty), Type::Reference(reference) if syntax::is_named(&reference.elem, "Context"))
}

fn returns(output: &ReturnType, one_way: bool) -> Result<Returns> {
    let ty = match output {
        ReturnType::Type(_, ty) if !syntax::is_unit(ty) => ty,
        _ => return Ok(if one_way { Returns::Nothing } else { Returns::Value(Ty::unit()) }),
    };
    if one_way {
        return Err(Error::new_spanned(
            ty,
            "a one-way message has no reply; remove the return type or `one_way`",
        ));
    }
    let (name, arguments) = syntax::name_and_arguments(ty).unwrap_or_default();
    match (name.as_str(), &arguments[..]) {
        ("Result", [response, error]) => Ok(Returns::Result {
            response: syntax::lower(response),
            error: error.to_token_stream(),
            declared: emit::declared_error(error),
        }),
        ("Result", [_]) => Err(Error::new_spanned(
            ty,
            "the protocol needs the error type; write `Result<T, E>` in full",
        )),
        _ => Ok(Returns::Value(syntax::lower(ty))),
    }
}

fn desugar(method: &mut TraitItemFn) {
    method.attrs.retain(|attribute| !is_avro(attribute));
    for input in &mut method.sig.inputs {
        if let FnArg::Typed(typed) = input {
            typed
                .attrs
                .retain(|attribute| !is_avro(attribute) && !attribute.path().is_ident("doc"));
        }
    }
    let future = emit::handler_future(&match &method.sig.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, ty) => ty.to_token_stream(),
    });
    method.sig.asyncness = None;
    method.sig.output = parse_quote!(-> #future);
    if let Some(body) = &mut method.default {
        *body = parse_quote!({ async move #body });
    }
}
