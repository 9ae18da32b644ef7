//! The JSON form of types and fields.
//!
//! The reader keeps its own stack of unfinished types, so no text can overflow the thread's.

use std::borrow::Cow;

use super::Reader;
use crate::builder::{Body, Owner, qualify};
use crate::error::{Fault, Span, quote};
use crate::json::{Located, Members, Object, Value};
use crate::model::{self, Shape};
use crate::{FieldDef, Name, NamedDef, Order, TypeId};

pub(super) type Namespace<'a> = Option<&'a model::Namespace>;

/// A type whose inner types are still being read.
struct Unfinished<'a> {
    json: Located<'a>,
    /// The namespace and the depth of the inner types.
    space: Option<model::Namespace>,
    depth: usize,
    parts: Parts<'a>,
}

enum Parts<'a> {
    Union { rest: Members<'a>, branches: Vec<TypeId> },
    Collection { shape: fn(TypeId) -> Shape, written: Located<'a>, inner: Option<TypeId> },
    Record { id: TypeId, rest: Members<'a>, fields: Vec<FieldDef> },
}

impl<'a> Parts<'a> {
    /// The first inner type that has not been read.
    fn next_type(&self) -> Result<Option<Located<'a>>, Fault> {
        match self {
            Parts::Union { rest, .. } => match rest.clone().next() {
                Some(branch) if branch.is_array() => {
                    Err(branch.at.fault("a union cannot hold another union"))
                }
                branch => Ok(branch),
            },
            Parts::Collection { written, inner, .. } => Ok(inner.is_none().then_some(*written)),
            Parts::Record { rest, .. } => rest.clone().next().map(type_of_field).transpose(),
        }
    }
}

impl Reader<'_> {
    /// Reads a type with all that is inside it.
    pub(super) fn ty(&mut self, json: Located<'_>, space: Namespace<'_>) -> Result<TypeId, Fault> {
        let mut open = Vec::with_capacity(1);
        let mut finished = self.start(json, space, 0, &mut open)?;
        while let Some(mut outer) = open.pop() {
            if let Some(inner) = finished {
                self.add_part(&mut outer.parts, inner)?;
            }
            finished = match outer.parts.next_type()? {
                Some(inner) => {
                    let (space, depth) = (outer.space.clone(), outer.depth);
                    open.push(outer);
                    self.start(inner, space.as_ref(), depth, &mut open)?
                }
                None => Some(self.finish(outer)?),
            };
        }
        Ok(finished.expect("the outermost type is finished last"))
    }

    /// Reads a type that lies within `depth` records, arrays and maps. One that holds others is put on `open` instead.
    fn start<'a>(
        &mut self,
        json: Located<'a>,
        space: Namespace<'_>,
        depth: usize,
        open: &mut Vec<Unfinished<'a>>,
    ) -> Result<Option<TypeId>, Fault> {
        let mut postpone = |space: Namespace<'_>, depth, parts| {
            open.push(Unfinished { json, space: space.cloned(), depth, parts });
            Ok(None)
        };
        let written = match json.value() {
            Value::String(name) => return self.by_name(&name, space, json.at).map(Some),
            Value::Array => {
                let rest = json.items("a union")?;
                let branches = Vec::with_capacity(rest.clone().count());
                return postpone(space, depth, Parts::Union { rest, branches });
            }
            Value::Object => json.required("type", "a type")?,
            Value::Null => {
                return Err(json.at.fault("the null type is written in quotes: \"null\""));
            }
            _ => {
                return Err(json
                    .at
                    .fault("a type must be a name, an object, or an array of types"));
            }
        };
        let (key, what, shape): (_, _, fn(TypeId) -> Shape) =
            match &*written.text("\"type\" within a type")? {
                "record" | "error" | "array" | "map" if depth >= self.max_depth => {
                    return Err(too_deep(json.at, self.max_depth));
                }
                keyword @ ("record" | "error" | "enum" | "fixed") => {
                    let (name, at) = self.name(json, "name", "a named type", space)?;
                    let id = self.builder.declare(name.clone(), at);
                    if let "enum" | "fixed" = keyword {
                        return self.define(id, json, Vec::new()).map(Some);
                    }
                    let rest = json.required("fields", "a record")?.items("\"fields\"")?;
                    let fields = room_for_fields(&rest);
                    return postpone(
                        name.shared_namespace(),
                        depth + 1,
                        Parts::Record { id, rest, fields },
                    );
                }
                "array" => ("items", "an array", Shape::Array),
                "map" => ("values", "a map", Shape::Map),
                name => match TypeId::primitive(name) {
                    Some(primitive) => return self.annotate(primitive, json).map(Some),
                    None => return self.builder.reference(name, space, written.at).map(Some),
                },
            };
        let written = json.required(key, what)?;
        postpone(space, depth + 1, Parts::Collection { shape, written, inner: None })
    }

    /// Takes the type that [`Parts::next_type`] asked for.
    fn add_part(&mut self, parts: &mut Parts<'_>, ty: TypeId) -> Result<(), Fault> {
        match parts {
            Parts::Union { rest, branches } => branches.extend(rest.next().map(|_| ty)),
            Parts::Collection { inner, .. } => *inner = Some(ty),
            Parts::Record { rest, fields, .. } => {
                fields.extend(rest.next().map(|json| self.field(json, ty)).transpose()?);
            }
        }
        Ok(())
    }

    fn finish(&mut self, Unfinished { json, parts, .. }: Unfinished<'_>) -> Result<TypeId, Fault> {
        match parts {
            Parts::Union { branches, .. } => {
                Ok(self.builder.add(Shape::Union(branches.into()), json.at))
            }
            Parts::Collection { shape, inner, .. } => {
                let plain = self.builder.add(shape(inner.expect("no inner type is left")), json.at);
                self.annotate(plain, json)
            }
            Parts::Record { id, fields, .. } => self.define(id, json, fields),
        }
    }

    fn by_name(&mut self, name: &str, space: Namespace<'_>, at: Span) -> Result<TypeId, Fault> {
        TypeId::primitive(name).map_or_else(|| self.builder.reference(name, space, at), Ok)
    }

    fn annotate(&mut self, plain: TypeId, json: Located<'_>) -> Result<TypeId, Fault> {
        self.builder.annotate(plain, self.props(json, Owner::Type)?, json.at)
    }

    pub(super) fn parameters(
        &mut self,
        written: Members<'_>,
        space: Namespace<'_>,
    ) -> Result<Vec<FieldDef>, Fault> {
        let mut parameters = room_for_fields(&written);
        for json in written {
            let ty = self.ty(type_of_field(json)?, space)?;
            parameters.push(self.field(json, ty)?);
        }
        Ok(parameters)
    }

    fn field(&mut self, json: Located<'_>, ty: TypeId) -> Result<FieldDef, Fault> {
        let name = json.required("name", "a field")?;
        let FieldDef(mut field) = FieldDef::new(name.text("a name")?, ty);
        field.at = name.at;
        field.doc = self.doc(json);
        if let Some(default) = json.get("default") {
            field.default = Some(Box::new(default.to_json(self.max_depth)?));
        }
        field.order = json.optional("order").map(order).transpose()?.unwrap_or_default();
        field.aliases = aliases(json.optional("aliases"))?;
        let props = self.props(json, Owner::Field)?;
        if props.contains_key("logicalType")
            && json.get("type").is_some_and(|ty| ty.text("").is_ok())
        {
            let cause = "\"logicalType\" has no effect on a field; it belongs inside its \"type\"";
            self.builder.warn(name.at.fault(cause));
        }
        field.props = (!props.is_empty()).then(|| Box::new(props));
        Ok(FieldDef(field))
    }

    fn define(
        &mut self,
        id: TypeId,
        json: Located<'_>,
        fields: Vec<FieldDef>,
    ) -> Result<TypeId, Fault> {
        let keyword = json.required("type", "a type")?.text("\"type\"")?;
        let (body, owner) = match &*keyword {
            "enum" => (enumeration(json)?, Owner::Enum),
            "fixed" => (Body::Fixed(size(json.required("size", "a fixed")?)?), Owner::Type),
            _ => (Body::Record { fields, is_error: keyword == "error" }, Owner::Type),
        };
        let (doc, aliases) = (self.doc(json), aliases(json.optional("aliases"))?);
        let definition = NamedDef { body, doc, aliases, props: self.props(json, owner)? };
        self.builder.define(id, definition).map(|()| id)
    }

    /// The name under `key`, in the object's own namespace if it has one.
    pub(super) fn name(
        &mut self,
        json: Located<'_>,
        key: &str,
        what: &str,
        space: Namespace<'_>,
    ) -> Result<(Name, Span), Fault> {
        let name = json.required(key, what)?;
        let own = json.optional("namespace").map(|own| own.text("a namespace")).transpose()?;
        let own = own.map(|own| model::Namespace::new(&own));
        let space = own.as_ref().map_or(space, Option::as_ref);
        Ok((qualify(&name.text("a name")?, space, name.at)?, name.at))
    }

    pub(super) fn doc(&mut self, json: Located<'_>) -> Option<String> {
        let doc = json.optional("doc")?.text("\"doc\"");
        doc.map_err(|fault| self.builder.warn(fault)).ok().map(Cow::into_owned)
    }

    pub(super) fn props(&self, json: Located<'_>, owner: Owner) -> Result<Object, Fault> {
        let written = json.entries().filter(|(key, _)| !owner.reserves(key));
        let mut props = Object::with_capacity(written.clone().count());
        for (key, value) in written {
            props.insert(key.into_owned(), value.to_json(self.max_depth)?);
        }
        Ok(props)
    }
}

fn type_of_field(json: Located<'_>) -> Result<Located<'_>, Fault> {
    json.required("type", "a field")
}

/// Only objects can be fields, and room for anything shorter would be out of proportion to its text.
fn room_for_fields(written: &Members<'_>) -> Vec<FieldDef> {
    Vec::with_capacity(written.clone().filter(|json| json.is_object()).count())
}

fn enumeration(json: Located<'_>) -> Result<Body, Fault> {
    let symbols = json.required("symbols", "an enum")?.items("\"symbols\"")?;
    let default = json.optional("default").map(|symbol| symbol.text("an enum's default"));
    Ok(Body::Enum {
        symbols: symbols
            .read_each(|symbol| Ok((symbol.text("a symbol")?.into_owned(), symbol.at)))?,
        default: default.transpose()?.map(Cow::into_owned),
    })
}

pub(crate) fn size(json: Located<'_>) -> Result<usize, Fault> {
    let size = match json.value() {
        Value::Integer(size) => usize::try_from(size).ok(),
        Value::String(digits) => digits.parse().ok(),
        _ => None,
    };
    size.ok_or_else(|| json.at.fault("expected a whole number that is not negative"))
}

pub(crate) fn aliases(json: Option<Located<'_>>) -> Result<Vec<String>, Fault> {
    let Some(json) = json else { return Ok(Vec::new()) };
    json.items("\"aliases\"")?.read_each(|alias| alias.text("an alias").map(Cow::into_owned))
}

pub(crate) fn order(json: Located<'_>) -> Result<Order, Fault> {
    let text = json.text("\"order\"")?;
    let orders = [Order::Ascending, Order::Descending, Order::Ignore];
    orders.into_iter().find(|order| order.keyword().eq_ignore_ascii_case(&text)).ok_or_else(|| {
        json.at.fault(format!("the order {} is not ascending, descending or ignore", quote(&text)))
    })
}

pub(crate) fn too_deep(at: Span, max_depth: usize) -> Fault {
    at.fault(format!("nesting is deeper than the limit of {max_depth}"))
}
