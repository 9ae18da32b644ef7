//! Writing and reading the fields of a struct, of a variant, or of a message's parameters.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};

use super::tokens::{codec, number, slots};
use crate::description::{Field, Record};

/// The most fields that a record can have and still be inlined into its callers.
const MAX_INLINED_RECORD: usize = 8;
/// The most fields that are inlined into their record.
const MAX_INLINED_FIELDS: usize = 16;

pub(super) fn is_small(record: &Record) -> bool {
    record.fields.len() <= MAX_INLINED_RECORD
}

fn inlines_fields(record: &Record) -> bool {
    record.fields.len() <= MAX_INLINED_FIELDS
}

fn field_method(record: &Record, field: &Field, method: &str) -> TokenStream {
    if inlines_fields(record) {
        return codec(&field.ty, method);
    }
    let (method, codec) = (format_ident!("{method}"), field.ty.codec());
    quote!(__avro::out_of_line::#method::<#codec>)
}

/// Statements that write the record to `out`, given a reference to each field.
pub(super) fn encode(
    record: &Record,
    values: impl IntoIterator<Item = impl ToTokens>,
) -> TokenStream {
    let fields = record.fields.iter().zip(values).map(|(field, value)| {
        let (encode, name) = (field_method(record, field, "encode_field"), &field.naming.name);
        quote!(#encode(#value, out, #name)?;)
    });
    let count = number(record.fields.len());
    quote! {
        out.enter_record(#count)?;
        #(#fields)*
        out.leave();
        __avro::Ok(())
    }
}

/// Statements that read the record straight from `input`. `path` is the struct or variant; without one, a tuple.
pub(super) fn decode(record: &Record, path: Option<&TokenStream>) -> TokenStream {
    let values = record.fields.iter().map(|field| {
        let (decode, name) = (field_method(record, field, "decode_field"), &field.naming.name);
        quote!(#decode(input, #name)?)
    });
    let value = construct(record, path, values);
    quote! {
        input.enter()?;
        let value = #value;
        input.leave();
        __avro::Ok(value)
    }
}

/// Statements that read the record by `step`, into one slot for each field.
pub(super) fn resolve(record: &Record, path: Option<&TokenStream>) -> TokenStream {
    let slots = slots(record.fields.len());
    let (mut unchanged_arms, mut arms, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for (position, (field, slot)) in record.fields.iter().zip(&slots).enumerate() {
        let (position, name) = (number(position), &field.naming.name);
        let [decode, resolve, or_default] = ["decode_field", "resolve_field", "field_or_default"]
            .map(|method| field_method(record, field, method));
        // A field that is read out of line gains nothing from an arm of its own for the unchanged case.
        if inlines_fields(record) {
            unchanged_arms.push(quote!(#position => #slot = __avro::Some(#decode(input, #name)?),));
        }
        arms.push(
            quote!(__avro::Some(#position) => #resolve(input, &fields, turn, &mut #slot, #name)?,),
        );
        values.push(quote!(#or_default(input, &fields, &mut #slot, #position, #name)?));
    }
    let count = number(slots.len());
    let zeros = record.fields.iter().map(|field| codec(&field.ty, "ENCODED_AS_ZEROS"));
    let value = construct(record, path, values);
    quote! {
        let fields = __avro::Fields::start::<#count>(input, step)?;
        #(let mut #slots = #zeros;)*
        for (turn, &slot) in ::std::iter::Iterator::enumerate(fields.turns.iter()) {
            match slot {
                #(#unchanged_arms)*
                _ => match fields.slot(input, turn)? {
                    #(#arms)*
                    _ => {}
                },
            }
        }
        let value = #value;
        input.leave();
        __avro::Ok(value)
    }
}

/// An expression that reads the record by `step`, an `Option`.
pub(super) fn read(record: &Record, path: Option<&TokenStream>, step: &TokenStream) -> TokenStream {
    let (decode, resolve) = (decode(record, path), resolve(record, path));
    quote! {
        match #step {
            __avro::None => { #decode }
            __avro::Some(step) => { #resolve }
        }
    }
}

fn construct(
    record: &Record,
    path: Option<&TokenStream>,
    values: impl IntoIterator<Item = impl ToTokens>,
) -> TokenStream {
    let values = values.into_iter();
    let Some(path) = path else { return quote!((#(#values,)*)) };
    let (members, skipped) = (record.fields.iter().map(|field| &field.member), &record.skipped);
    quote!(#path { #(#members: #values,)* #(#skipped: __avro::Default::default(),)* })
}
