//! Building the schemas of derived types and the protocols of traits.

use std::any::type_name;
use std::cell::Cell;
use std::thread::LocalKey;

use avro_ipc_schema::{
    Builder, FieldDef, Json, Kind, NamedDef, Protocol, ProtocolDef, Type, TypeId,
};

use super::{Codec, Result};
use crate::binary::{DecodeLimits, Decoder, write_whole, wrong_plan};
use crate::typed::decode_map;

/// Defines the named type of `T`.
pub fn named<T>(
    builder: &mut Builder,
    name: &str,
    define: impl FnOnce(&mut Builder) -> NamedDef,
) -> TypeId {
    builder.named(name, type_name::<T>(), define)
}

/// The name of a type, which for an instance of a generic one is like `PageOfUser`.
pub fn generic_name(name: &str, arguments: &[String]) -> String {
    if arguments.is_empty() {
        name.to_owned()
    } else {
        format!("{name}Of{}", arguments.join("And"))
    }
}

/// Adds a field to a list. It is a real call, so that describing a wide record compiles quickly.
#[inline(never)]
pub fn add_field(
    fields: &mut Vec<FieldDef>,
    name: &str,
    ty: TypeId,
    details: fn(FieldDef) -> FieldDef,
) {
    fields.push(details(FieldDef::new(name, ty)));
}

/// Finishes the protocol of a trait.
pub fn finish_protocol(builder: Builder, protocol: ProtocolDef, rust_name: &str) -> Protocol {
    builder
        .finish_protocol(protocol)
        .unwrap_or_else(|error| panic!("`{rust_name}` is no valid Avro protocol: {error}"))
}

/// Runs `run` with a flag of this thread set, and clears it again even after a panic.
pub(super) fn while_set<T>(flag: &'static LocalKey<Cell<bool>>, run: impl FnOnce() -> T) -> T {
    struct Clear(&'static LocalKey<Cell<bool>>);
    impl Drop for Clear {
        fn drop(&mut self) {
            self.0.set(false);
        }
    }
    flag.set(true);
    let _clear = Clear(flag);
    run()
}

/// Gives `field` a default that was written as a Rust value.
///
/// Turning the value into JSON needs the finished schema of its type, which may contain this very field. That schema
/// is therefore built apart, with no defaults.
pub fn default_json<C: Codec>(
    field: FieldDef,
    name: &str,
    value: impl FnOnce() -> C::Value,
) -> FieldDef {
    thread_local! {
        static OMIT_DEFAULTS: Cell<bool> = const { Cell::new(false) };
    }
    if OMIT_DEFAULTS.get() {
        return field;
    }
    let json = while_set(&OMIT_DEFAULTS, || to_json::<C>(&value()));
    field.default(
        json.unwrap_or_else(|error| panic!("the default of `{name}` has no Avro form: {error}")),
    )
}

fn to_json<C: Codec>(value: &C::Value) -> Result<Json> {
    let encoded = write_whole(|out| C::encode(value, out))?;
    // `None` is by far the commonest default, and needs no schema, however many types it would hold.
    if encoded == [0] && C::STARTS_WITH_NULL {
        return Ok(Json::Null);
    }
    let mut builder = Builder::new();
    let root = C::describe(&mut builder);
    let schema = builder.finish(root).map_err(crate::DataError::invalid)?;
    let json =
        read_json(&mut Decoder::from_slice(&encoded, DecodeLimits::default()), schema.root())?;

    // A default does not name its branch of a union: it is taken as the first that it fits.
    let mut builder = Builder::new();
    let field = FieldDef::new("value", C::describe(&mut builder)).default(json.clone());
    let holder = builder.named("avro_ipc.DefaultHolder", "", |_| NamedDef::record([field]));
    let holder = builder.finish(holder).map_err(crate::DataError::invalid)?;
    let field = holder.root().as_record().and_then(|record| record.field(0));
    if field.and_then(|field| field.encoded_default().ok()) != Some(encoded) {
        return Err(crate::DataError::invalid(format_args!(
            "{json} would be read as an earlier branch of its union"
        )));
    }
    Ok(json)
}

/// Reads a value in the form that defaults have: Avro's JSON encoding with no tags on unions.
fn read_json(input: &mut Decoder<'_>, ty: Type<'_>) -> Result<Json> {
    Ok(match ty.kind() {
        Kind::Null => Json::Null,
        Kind::Boolean => Json::Bool(input.boolean()?),
        Kind::Int | Kind::Long => Json::Integer(input.long()?),
        Kind::Float => Json::Float(input.float()?.into()),
        Kind::Double => Json::Float(input.double()?),
        Kind::Bytes => Json::from_bytes(input.byte_slice()?),
        Kind::Fixed(size) => Json::from_bytes(input.fixed(size)?),
        Kind::String => Json::String(input.str()?.to_owned()),
        Kind::Array(items) => Json::Array(input.array(|input| read_json(input, items))?),
        Kind::Map(values) => {
            Json::Object(decode_map(input, |input| read_json(input, values))?.into_iter().collect())
        }
        Kind::Enum(symbols) => {
            let symbol = symbols.symbol(input.symbol(symbols.symbols().len())?);
            Json::String(symbol.ok_or_else(wrong_plan)?.to_owned())
        }
        Kind::Union(union) => {
            let branch = union.branch(input.branch(union.branches().len())?);
            read_json(input, branch.ok_or_else(wrong_plan)?)?
        }
        Kind::Record(record) => {
            let fields = record
                .fields()
                .map(|field| Ok((field.name().to_owned(), read_json(input, field.ty())?)));
            Json::Object(fields.collect::<Result<_>>()?)
        }
    })
}
