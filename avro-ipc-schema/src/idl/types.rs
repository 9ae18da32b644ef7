//! The IDL's types: declarations of named ones, their fields, and uses of any.

use super::{Annotations, Namespace, Parser};
use crate::builder::Body;
use crate::error::{Fault, Span};
use crate::json::{Object, Outline};
use crate::model::Shape;
use crate::parse::{aliases, order, size, too_deep};
use crate::{DEFAULT_MAX_DEPTH, FieldDef, Json, Logical, NamedDef, TypeId};

/// A type as it was written.
#[derive(Clone, Copy)]
pub(super) struct Written {
    pub(super) id: TypeId,
    /// The `T` of `T?`, whose place in the union depends on the field's default.
    optional: Option<TypeId>,
}

impl Written {
    pub(super) fn is_optional(self) -> bool {
        self.optional.is_some()
    }

    /// Whether it is the name of a type, with or without a `?`.
    pub(super) fn is_reference(self) -> bool {
        self.optional.unwrap_or(self.id).is_late_reference()
    }
}

impl Parser<'_, '_, '_> {
    /// Reads a record, error, enum or fixed, if one comes next.
    pub(super) fn named_type(
        &mut self,
        head: &mut Annotations<'_>,
        space: Namespace<'_>,
    ) -> Result<bool, Fault> {
        let keyword = self.peek_word()?;
        if !matches!(keyword, "record" | "error" | "enum" | "fixed") {
            return Ok(false);
        }
        self.scanner.advance(keyword.len());
        let (name, at) = self.declared_name(head, space)?;
        let id = self.session.builder.declare(name.clone(), at);
        let body = match keyword {
            "enum" => self.enum_body()?,
            "fixed" => {
                self.scanner.expect(b'(')?;
                let size = self.whole_number()?;
                self.scanner.expect(b')')?;
                self.scanner.expect(b';')?;
                Body::Fixed(size)
            }
            _ => Body::Record {
                fields: self.fields(name.shared_namespace())?,
                is_error: keyword == "error",
            },
        };
        let aliases = aliases(head.take("aliases").as_ref().map(Outline::root))?;
        let definition = NamedDef { body, doc: head.doc.take(), aliases, props: head.props()? };
        self.session.builder.define(id, definition).map(|()| true)
    }

    fn whole_number(&mut self) -> Result<usize, Fault> {
        size(self.scanner.value(1)?.root())
    }

    fn enum_body(&mut self) -> Result<Body, Fault> {
        let mut symbols = Vec::new();
        self.scanner.expect(b'{')?;
        let mut is_done = self.scanner.eat(b'}')?;
        while !is_done {
            // A symbol may have documentation and annotations, but a schema has no place for them.
            self.annotations()?;
            symbols.push(self.identifier("a symbol")?);
            is_done = self.scanner.list_ends(b'}')?;
        }
        let mut default = None;
        if self.scanner.eat(b'=')? {
            default = Some(self.identifier("a symbol")?.0);
            self.scanner.expect(b';')?;
        }
        Ok(Body::Enum { symbols, default })
    }

    fn fields(&mut self, space: Namespace<'_>) -> Result<Vec<FieldDef>, Fault> {
        let mut fields = Vec::new();
        self.scanner.expect(b'{')?;
        while !self.scanner.eat(b'}')? {
            let doc = self.doc()?;
            let ty = self.full_type(space, 1)?;
            fields.push(self.variable(ty, doc.clone())?);
            while self.scanner.eat(b',')? {
                fields.push(self.variable(ty, doc.clone())?);
            }
            self.scanner.expect(b';')?;
        }
        Ok(fields)
    }

    /// Reads what follows the type of a field or parameter. Its own comment overrides `doc`.
    pub(super) fn variable(&mut self, ty: Written, doc: Option<String>) -> Result<FieldDef, Fault> {
        let mut head = self.annotations()?;
        let (name, at) = self.identifier("a field name")?;
        let FieldDef(mut field) = FieldDef::new(name, ty.id);
        field.at = at;
        field.doc = head.doc.take().or(doc);
        field.order = head
            .take("order")
            .map(|written| order(written.root()))
            .transpose()?
            .unwrap_or_default();
        field.aliases = aliases(head.take("aliases").as_ref().map(Outline::root))?;
        field.props = Some(Box::new(head.props()?)).filter(|props| !props.is_empty());
        if self.scanner.eat(b'=')? {
            let default =
                self.scanner.value(DEFAULT_MAX_DEPTH)?.root().to_json(DEFAULT_MAX_DEPTH)?;
            if let Some(inner) = ty.optional.filter(|_| default != Json::Null) {
                field.ty = self.session.builder.add(Shape::Union([inner, TypeId::NULL].into()), at);
            }
            field.default = Some(Box::new(default));
        }
        Ok(FieldDef(field))
    }

    /// Reads a type with its annotations. It lies within `depth` records, arrays and maps.
    pub(super) fn full_type(
        &mut self,
        space: Namespace<'_>,
        depth: usize,
    ) -> Result<Written, Fault> {
        self.annotated_type(space, depth, false)
    }

    fn annotated_type(
        &mut self,
        space: Namespace<'_>,
        depth: usize,
        is_branch: bool,
    ) -> Result<Written, Fault> {
        let at = self.scanner.start()?;
        let props = self.annotations_alone()?.props()?;
        let keyword = self.peek_word()?;
        let plain = match keyword {
            "union" if is_branch => return Err(at.fault("a union cannot hold another union")),
            "union" => self.union(space, depth)?,
            "array" | "map" if depth >= DEFAULT_MAX_DEPTH => {
                return Err(too_deep(at, DEFAULT_MAX_DEPTH));
            }
            "array" | "map" => {
                self.scanner.advance(keyword.len());
                self.scanner.expect(b'<')?;
                let inner = self.full_type(space, depth + 1)?.id;
                self.scanner.expect(b'>')?;
                let shape = if keyword == "map" { Shape::Map(inner) } else { Shape::Array(inner) };
                self.session.builder.add(shape, at)
            }
            _ => self.simple_type(space)?,
        };
        self.finish_type(plain, props, at)
    }

    fn finish_type(&mut self, plain: TypeId, props: Object, at: Span) -> Result<Written, Fault> {
        let id = self.session.builder.annotate(plain, props, at)?;
        if !self.scanner.eat(b'?')? {
            return Ok(Written { id, optional: None });
        }
        let nullable = self.session.builder.add(Shape::Union([TypeId::NULL, id].into()), at);
        Ok(Written { id: nullable, optional: Some(id) })
    }

    fn union(&mut self, space: Namespace<'_>, depth: usize) -> Result<TypeId, Fault> {
        let at = self.scanner.here();
        self.eat_keyword("union")?;
        self.scanner.expect(b'{')?;
        let mut branches = Vec::new();
        loop {
            branches.push(self.annotated_type(space, depth, true)?.id);
            if self.scanner.list_ends(b'}')? {
                return Ok(self.session.builder.add(Shape::Union(branches.into()), at));
            }
        }
    }

    /// Reads a primitive, a logical type's keyword, or a reference.
    fn simple_type(&mut self, space: Namespace<'_>) -> Result<TypeId, Fault> {
        let keyword = self.peek_word()?;
        let (name, at) = self.identifier("a type")?;
        let (base, logical) = match keyword {
            "date" => (TypeId::INT, Logical::Date),
            "time_ms" => (TypeId::INT, Logical::TimeMillis),
            "timestamp_ms" => (TypeId::LONG, Logical::TimestampMillis),
            "local_timestamp_ms" => (TypeId::LONG, Logical::LocalTimestampMillis),
            "uuid" => (TypeId::STRING, Logical::Uuid),
            "decimal" if self.scanner.eat(b'(')? => (TypeId::BYTES, self.decimal(at)?),
            _ => {
                let reference = || self.session.builder.late_reference(&name, space, at);
                return TypeId::primitive(keyword).map_or_else(reference, Ok);
            }
        };
        self.session.builder.annotate(base, logical.props(), at)
    }

    fn decimal(&mut self, at: Span) -> Result<Logical, Fault> {
        let precision = self.whole_number()?;
        let scale = if self.scanner.eat(b',')? { self.whole_number()? } else { 0 };
        self.scanner.expect(b')')?;
        if precision == 0 || scale > precision || i32::try_from(precision).is_err() {
            return Err(at.fault("a decimal's precision must be positive, and at least its scale"));
        }
        Ok(Logical::Decimal { precision: precision as u32, scale: scale as u32 })
    }
}
