//! Checks and stores the definitions of records, enums and fixeds.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::{Body, Builder, FieldDef, NamedDef, Owner, qualify};
use crate::error::{Fault, Span, quote};
use crate::model::{EnumNode, Named, Node, RecordNode, Shape, props_or_empty};
use crate::{Json, Name, TypeId};

impl Builder {
    /// Gives a name its id before its body is known, so that the body can refer to it.
    pub(crate) fn declare(&mut self, name: Name, at: Span) -> TypeId {
        let id = self.add(Shape::Null, at);
        self.names.entry(name.clone()).or_insert(id);
        self.nodes[id.index()].named = Some(Box::new(Named { name, doc: None, aliases: vec![] }));
        id
    }

    /// Gives a declared name its body.
    pub(crate) fn define(&mut self, id: TypeId, definition: NamedDef) -> Result<(), Fault> {
        let Node { named, at, .. } = &self.nodes[id.index()];
        let (name, at) = (named.as_ref().expect("the type has been declared").name.clone(), *at);
        self.check_identifier("type name", name.short(), at)?;
        self.check_namespace(&name, at)?;
        // This also makes the full name, so that using the type later allocates nothing.
        if TypeId::primitive(name.full()).is_some() {
            return Err(at.fault(format!("a type cannot be named after the primitive `{name}`")));
        }
        let mut aliases = IndexSet::with_capacity(definition.aliases.len());
        for alias in definition.aliases {
            aliases.insert(qualify(&alias, name.shared_namespace(), at)?);
        }
        let mut aliases = Vec::from_iter(aliases);
        aliases.shrink_to_fit();
        let shape = match definition.body {
            Body::Record { fields, is_error } => self.record(fields, is_error)?,
            Body::Enum { symbols, default } => self.enumeration(symbols, default, at)?,
            Body::Fixed(size) if i32::try_from(size).is_ok() => Shape::Fixed(size as u32),
            Body::Fixed(size) => return Err(at.fault(format!("a fixed cannot hold {size} bytes"))),
        };
        let node = &mut self.nodes[id.index()];
        node.shape = shape;
        node.named = Some(Box::new(Named { name, doc: definition.doc, aliases }));
        self.definitions.push(id);
        self.set_props(id, definition.props)
    }

    pub(super) fn record(
        &self,
        definitions: Vec<FieldDef>,
        is_error: bool,
    ) -> Result<Shape, Fault> {
        let mut positions = HashMap::with_capacity(definitions.len());
        let mut fields = Vec::with_capacity(definitions.len());
        for FieldDef(mut field) in definitions {
            self.check_identifier("field name", &field.name, field.at)?;
            Owner::Field.check(props_or_empty(&field.props), field.at)?;
            if positions.insert(field.name.clone(), fields.len()).is_some() {
                return Err(field.at.fault(format!("two fields are named {}", quote(&field.name))));
            }
            if field.aliases.len() > 1 {
                field.aliases = IndexSet::<_>::from_iter(field.aliases).into_iter().collect();
            }
            // Java reads a number out of a string here, and prints the number.
            if let Some(Node { shape: Shape::Float | Shape::Double, .. }) =
                self.nodes.get(field.ty.index())
                && let Some(default) = field.default.as_deref_mut()
                && let Some(number) = default.as_str().and_then(|text| text.parse::<f64>().ok())
                && number.is_finite()
            {
                *default = Json::Float(number);
            }
            fields.push(field);
        }
        Ok(Shape::Record(Box::new(RecordNode { fields, positions, is_error })))
    }

    fn enumeration(
        &self,
        written: Vec<(String, Span)>,
        default: Option<String>,
        at: Span,
    ) -> Result<Shape, Fault> {
        let mut symbols = IndexSet::with_capacity(written.len());
        for (symbol, at) in written {
            self.check_identifier("symbol", &symbol, at)?;
            if let Some(repeated) = symbols.replace(symbol) {
                return Err(at.fault(format!("the symbol {} is listed twice", quote(&repeated))));
            }
        }
        let position = |default: String| {
            let unknown = || format!("the default {} is not a symbol of the enum", quote(&default));
            symbols.get_index_of(&default).ok_or_else(|| at.fault(unknown()))
        };
        let default = default.map(position).transpose()?;
        Ok(Shape::Enum(Box::new(EnumNode { symbols, default })))
    }
}
