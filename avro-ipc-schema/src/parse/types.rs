//! The JSON form of types and fields.
//!
//! `ty`, `complex`, `named` and `fields` call each other once for each level of nesting, so they
//! leave all other work to functions that are off the stack by then.

use super::Reader;
use crate::builder::{Body, Owner};
use crate::error::{Fault, Span, quote};
use crate::json::{Located, Object, Value};
use crate::model::Shape;
use crate::{FieldDef, Name, NamedDef, Order, TypeId};

type Namespace<'a> = Option<&'a str>;

impl Reader<'_> {
    /// Reads a type that lies within `depth` records, arrays and maps.
    pub(super) fn ty(
        &mut self,
        json: &Located<'_>,
        space: Namespace<'_>,
        depth: usize,
    ) -> Result<TypeId, Fault> {
        match &json.value {
            Value::String(name) => self.by_name(name, space, json.at),
            Value::Object(_) => self.complex(json, space, depth),
            Value::Array(written) => {
                let mut branches = Vec::with_capacity(written.len());
                for branch in written {
                    if let Value::Array(_) = branch.value {
                        return Err(branch.at.fault("a union cannot hold another union"));
                    }
                    branches.push(self.ty(branch, space, depth)?);
                }
                Ok(self.builder.add(Shape::Union(branches.into()), json.at))
            }
            Value::Null => Err(json.at.fault("the null type is written in quotes: \"null\"")),
            _ => Err(json.at.fault("a type must be a name, an object, or an array of types")),
        }
    }

    fn by_name(&mut self, name: &str, space: Namespace<'_>, at: Span) -> Result<TypeId, Fault> {
        TypeId::primitive(name).map_or_else(|| self.builder.reference(name, space, at), Ok)
    }

    fn complex(
        &mut self,
        json: &Located<'_>,
        space: Namespace<'_>,
        depth: usize,
    ) -> Result<TypeId, Fault> {
        let written = json.required("type", "a type")?;
        let keyword = written.text("\"type\" within a type")?;
        let (key, what, shape): (_, _, fn(TypeId) -> Shape) = match keyword {
            "record" | "error" | "array" | "map" if depth >= self.max_depth => {
                return Err(too_deep(json.at, self.max_depth));
            }
            "record" | "error" | "enum" | "fixed" => {
                return self.named(json, keyword, space, depth);
            }
            "array" => ("items", "an array", Shape::Array),
            "map" => ("values", "a map", Shape::Map),
            _ => match TypeId::primitive(keyword) {
                Some(primitive) => return self.annotate(primitive, json),
                None => return self.builder.reference(keyword, space, written.at),
            },
        };
        let inner = self.ty(json.required(key, what)?, space, depth + 1)?;
        let plain = self.builder.add(shape(inner), json.at);
        self.annotate(plain, json)
    }

    fn annotate(&mut self, plain: TypeId, json: &Located<'_>) -> Result<TypeId, Fault> {
        self.builder.annotate(plain, self.props(json, Owner::Type)?, json.at)
    }

    fn named(
        &mut self,
        json: &Located<'_>,
        keyword: &str,
        space: Namespace<'_>,
        depth: usize,
    ) -> Result<TypeId, Fault> {
        let (name, at) = self.name(json, "name", "a named type", space)?;
        let id = self.builder.declare(name.clone(), at);
        let mut fields = Vec::new();
        if let "record" | "error" = keyword {
            let written = json.required("fields", "a record")?.items("\"fields\"")?;
            fields = self.fields(written, name.namespace(), depth + 1)?;
        }
        self.define(id, json, keyword, fields).map(|()| id)
    }

    pub(super) fn fields(
        &mut self,
        written: &[Located<'_>],
        space: Namespace<'_>,
        depth: usize,
    ) -> Result<Vec<FieldDef>, Fault> {
        let mut fields = Vec::with_capacity(written.len());
        for json in written {
            let ty = self.ty(json.required("type", "a field")?, space, depth)?;
            self.push_field(json, ty, &mut fields)?;
        }
        Ok(fields)
    }

    fn push_field(
        &mut self,
        json: &Located<'_>,
        ty: TypeId,
        fields: &mut Vec<FieldDef>,
    ) -> Result<(), Fault> {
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
        fields.push(FieldDef(field));
        Ok(())
    }

    fn define(
        &mut self,
        id: TypeId,
        json: &Located<'_>,
        keyword: &str,
        fields: Vec<FieldDef>,
    ) -> Result<(), Fault> {
        let (body, owner) = match keyword {
            "enum" => (enumeration(json)?, Owner::Enum),
            "fixed" => (Body::Fixed(size(json.required("size", "a fixed")?)?), Owner::Type),
            _ => (Body::Record { fields, is_error: keyword == "error" }, Owner::Type),
        };
        let (doc, aliases) = (self.doc(json), aliases(json.optional("aliases"))?);
        self.builder.define(id, NamedDef { body, doc, aliases, props: self.props(json, owner)? })
    }

    /// The name under `key`, in the object's own namespace if it has one.
    pub(super) fn name(
        &mut self,
        json: &Located<'_>,
        key: &str,
        what: &str,
        space: Namespace<'_>,
    ) -> Result<(Name, Span), Fault> {
        let name = json.required(key, what)?;
        let own = json.optional("namespace").map(|own| own.text("a namespace")).transpose()?;
        Ok((self.builder.qualify(name.text("a name")?, own.or(space), name.at)?, name.at))
    }

    pub(super) fn doc(&mut self, json: &Located<'_>) -> Option<String> {
        let doc = json.optional("doc")?.text("\"doc\"");
        doc.map_err(|fault| self.builder.warn(fault)).ok().map(str::to_owned)
    }

    pub(super) fn props(&self, json: &Located<'_>, owner: Owner) -> Result<Object, Fault> {
        let props = json.entries().iter().filter(|(key, _)| !owner.reserves(key));
        props.map(|(key, value)| Ok((key.to_string(), value.to_json(self.max_depth)?))).collect()
    }
}

fn enumeration(json: &Located<'_>) -> Result<Body, Fault> {
    let symbols = json.required("symbols", "an enum")?.items("\"symbols\"")?.iter();
    let symbols = symbols.map(|symbol| Ok((symbol.text("a symbol")?.to_owned(), symbol.at)));
    let default = json.optional("default").map(|symbol| symbol.text("an enum's default"));
    Ok(Body::Enum {
        symbols: symbols.collect::<Result<_, Fault>>()?,
        default: default.transpose()?.map(str::to_owned),
    })
}

pub(crate) fn size(json: &Located<'_>) -> Result<usize, Fault> {
    let size = match &json.value {
        Value::Integer(size) => usize::try_from(*size).ok(),
        Value::String(digits) => digits.parse().ok(),
        _ => None,
    };
    size.ok_or_else(|| json.at.fault("expected a whole number that is not negative"))
}

pub(crate) fn aliases(json: Option<&Located<'_>>) -> Result<Vec<String>, Fault> {
    let aliases = json.map_or(Ok(&[][..]), |json| json.items("\"aliases\""))?;
    aliases.iter().map(|alias| alias.text("an alias").map(str::to_owned)).collect()
}

pub(crate) fn order(json: &Located<'_>) -> Result<Order, Fault> {
    let text = json.text("\"order\"")?;
    let orders = [Order::Ascending, Order::Descending, Order::Ignore];
    orders.into_iter().find(|order| order.keyword().eq_ignore_ascii_case(text)).ok_or_else(|| {
        json.at.fault(format!("the order {} is not ascending, descending or ignore", quote(text)))
    })
}

pub(crate) fn too_deep(at: Span, max_depth: usize) -> Fault {
    at.fault(format!("nesting is deeper than the limit of {max_depth}"))
}
