//! Enums that stand for unions: those of data, and those of a message's errors.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::tokens::{Methods, codec, header, number, slots, support};
use super::{describe, record};
use crate::description::{Body, Branch, Origin, Payload, TypeDef};

/// The bodies of the items by which `Option` treats a type as a list of branches.
pub(super) struct BranchItems {
    pub(super) count: TokenStream,
    pub(super) null_index: TokenStream,
    pub(super) label: TokenStream,
    pub(super) encode: TokenStream,
    pub(super) read: TokenStream,
}

pub(super) fn branch_items(
    BranchItems { count, null_index, label, encode, read }: &BranchItems,
) -> TokenStream {
    quote! {
        const BRANCHES: __avro::Option<usize> = #count;
        const NULL_INDEX: __avro::Option<usize> = #null_index;
        fn label(builder: &mut __avro::Builder) -> __avro::String { #label }
        #[inline]
        fn encode_branch(&self, out: &mut __avro::Encoder, first: usize) -> __avro::Result { #encode }
        #[inline]
        fn read_branch(
            input: &mut __avro::Decoder<'_>,
            index: usize,
            step: __avro::Option<__avro::Step<'_>>,
        ) -> __avro::Result<Self> { #read }
    }
}

pub(super) fn methods(def: &TypeDef, branches: &[Branch]) -> Methods {
    let (count, types) = (number(branches.len()), describe_all(def, branches));
    let encode_arms = branches.iter().enumerate().map(|(index, branch)| {
        let index = number(index);
        let (pattern, encode) = encode_branch(branch, &quote!(first + #index));
        quote!(#pattern => #encode,)
    });
    let null_index =
        branches.iter().position(|branch| matches!(branch.payload, Payload::Null)).map(number);
    let checks = check_payloads(def, branches, |rust| {
        let (support, advice) =
            (support(), "a union cannot hold another: give this variant named fields");
        quote_spanned!(rust.span()=> const { ::std::assert!(<#rust as #support::Avro>::BRANCHES.is_none(), #advice) };)
    });
    let items = BranchItems {
        count: quote!(__avro::Some(#count)),
        null_index: null_index
            .map_or_else(|| quote!(__avro::None), |index| quote!(__avro::Some(#index))),
        label: describe::name(&def.naming.name, &def.generics),
        encode: quote!(#checks match *self { #(#encode_arms)* }),
        read: read_branches(branches, 0),
    };
    Methods {
        describe: quote! {
            let branches = #types;
            builder.union(branches)
        },
        encode: quote!(<Self as __avro::Avro>::encode_branch(self, out, 0)),
        decode: quote! {
            let index = input.branch(#count)?;
            <Self as __avro::Avro>::read_branch(input, index, __avro::None)
        },
        resolve: quote! {
            let (index, step) = input.resolve_branch(step, #count)?;
            <Self as __avro::Avro>::read_branch(input, index, step)
        },
        more: branch_items(&items),
    }
}

/// Implements `Throws`. On the wire, branch 0 is the text of a system error.
pub(super) fn throws(def: &TypeDef, declared: &[Branch], system: Option<&Ident>) -> TokenStream {
    let header = header(def, &quote!(__avro::Throws));
    let (count, types) = (number(declared.len() + 1), describe_all(def, declared));
    let write_arms = declared.iter().zip(1..).map(|(branch, index)| {
        let index = number(index);
        let (pattern, encode) = encode_branch(branch, &quote!(#index));
        quote!(#pattern => #encode,)
    });
    let catches = system.map(|system| catches(def, declared, system));
    let (system, read) = (Vec::from_iter(system), read_branches(declared, 1));
    let checks = check_payloads(def, declared, |rust| {
        let support = support();
        quote_spanned!(rust.span()=> <#rust as #support::ErrorRecord>::CHECK;)
    });
    quote! {
        #header {
            type Declared = Self;
            fn describe(builder: &mut __avro::Builder) -> __avro::Vec<__avro::TypeId> {
                #checks
                __avro::From::from(#types)
            }
            #[inline]
            fn into_declared(self) -> __avro::Result<Self, __avro::SystemError> {
                match self {
                    #(Self::#system(error) => __avro::Err(error),)*
                    declared => __avro::Ok(declared),
                }
            }
            fn write(declared: &Self, out: &mut __avro::Encoder) -> __avro::Result {
                match *declared {
                    #(#write_arms)*
                    #(Self::#system(_) => __avro::Err(__avro::wrong_plan()),)*
                }
            }
            fn read(input: &mut __avro::Decoder<'_>, step: __avro::Option<__avro::Step<'_>>) -> __avro::Result<Self> {
                let (index, step) = input.branch_by(step, #count)?;
                #read
            }
        }
        #catches
    }
}

/// Implements `Catches`, by which the enum takes over the errors of other messages.
fn catches(def: &TypeDef, declared: &[Branch], system: &Ident) -> TokenStream {
    let header = header(def, &quote!(__avro::Catches));
    let records: Vec<_> = declared
        .iter()
        .filter_map(|branch| match &branch.payload {
            Payload::Value(ty) => Some(&ty.rust),
            _ => None,
        })
        .collect();
    let others = match def.origin {
        Origin::Embedded(_) => quote!(.or_else(|| __recognize_call(error))),
        Origin::Described => quote! {
            #(.or_else(|| __avro::Find::<#records>::call(error)))*
            .or_else(|| __avro::Find::<Self>::call(error))
            .or_else(|| __avro::Find::<Self>::errors(error))
        },
    };
    quote! {
        #header {
            #[inline]
            fn system(error: __avro::SystemError) -> Self { Self::#system(error) }
            #[inline]
            fn recognize(error: &(dyn ::std::error::Error + 'static)) -> __avro::Option<__avro::Thrown>
            where
                Self: 'static,
            {
                use __avro::NeverFound as _;
                __avro::None #(.or_else(|| __avro::Find::<#records>::record(error)))* #others
            }
        }
    }
}

/// The function by which generated enums of errors find each other's in a `CallError`.
pub(crate) fn recognize_call(types: &[TypeDef]) -> Option<TokenStream> {
    let enums = types.iter().filter(|def| matches!(def.body, Body::Errors { .. }));
    let enums: Vec<_> = enums.map(|def| &def.ident).collect();
    (!enums.is_empty()).then(|| {
        quote! {
            #[inline]
            fn __recognize_call(error: &(dyn ::std::error::Error + 'static)) -> __avro::Option<__avro::Thrown> {
                #(if let found @ __avro::Some(_) = __avro::Find::<#enums>::call(error) { return found; })*
                __avro::None
            }
        }
    })
}

/// Compile-time checks on the types that variants hold. A protocol file has passed them when it was parsed.
fn check_payloads(
    def: &TypeDef,
    branches: &[Branch],
    check: impl Fn(&TokenStream) -> TokenStream,
) -> TokenStream {
    let checks = branches.iter().filter_map(|branch| match (&def.origin, &branch.payload) {
        (Origin::Described, Payload::Value(ty)) => Some(check(&ty.rust)),
        _ => None,
    });
    checks.collect()
}

/// An array of the branches' `TypeId`s.
fn describe_all(def: &TypeDef, branches: &[Branch]) -> TokenStream {
    let types = branches.iter().map(|branch| match &branch.payload {
        Payload::Null => quote!(__avro::TypeId::NULL),
        Payload::Value(ty) => {
            let describe = codec(ty, "describe");
            quote!(#describe(builder))
        }
        Payload::Record(record) => {
            let named = describe::named(&branch.naming, &def.generics, &describe::record(record));
            quote!({ #named })
        }
    });
    quote!([#(#types),*])
}

/// A pattern for the variant, and an expression that writes `index` and what the pattern bound.
fn encode_branch(
    Branch { ident, payload, .. }: &Branch,
    index: &TokenStream,
) -> (TokenStream, TokenStream) {
    match payload {
        Payload::Null => {
            (quote!(Self::#ident), quote!(<() as __avro::Codec>::encode_at(#index, &(), out)))
        }
        Payload::Value(ty) => {
            let encode = codec(ty, "encode_at");
            (quote!(Self::#ident(ref value)), quote!(#encode(#index, value, out)))
        }
        Payload::Record(record) => {
            let (members, slots) =
                (record.fields.iter().map(|field| &field.member), slots(record.fields.len()));
            let encode = record::encode(record, &slots);
            (
                quote!(Self::#ident { #(#members: ref #slots,)* .. }),
                quote!({ out.count(#index); #encode }),
            )
        }
    }
}

/// An expression that reads the branch at `index` by `step`. The first of `branches` has the index `first`.
fn read_branches(branches: &[Branch], first: usize) -> TokenStream {
    let arms = branches.iter().zip(first..).map(|(Branch { ident, payload, .. }, index)| {
        let read = match payload {
            Payload::Null => quote!(input.read_by(step).map(|()| Self::#ident)),
            Payload::Value(ty) => {
                let read = codec(ty, "read");
                quote!(#read(input, step).map(Self::#ident))
            }
            Payload::Record(record) => {
                record::read(record, Some(&quote!(Self::#ident)), &quote!(step))
            }
        };
        let index = number(index);
        quote!(#index => #read,)
    });
    quote! {
        match index {
            #(#arms)*
            _ => __avro::Err(__avro::wrong_plan()),
        }
    }
}
