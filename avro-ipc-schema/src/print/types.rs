//! Prints types. A chain of references can nest without bound, so the printer keeps its own stack.

use std::collections::HashSet;
use std::fmt::{Display, Write};

use crate::json::{Object, Quoted};
use crate::{Field, Kind, Name, Order, Record, Type, TypeId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    /// Each named type is defined where it is first used.
    Java,
    /// Named types are defined only at the top, and referred to by full name.
    Flat,
    /// The specification's Parsing Canonical Form.
    Canonical,
}

type Namespace<'a> = Option<&'a str>;

/// What is left to print.
enum Task<'a> {
    Type(Type<'a>, Namespace<'a>),
    Field(Field<'a>, Namespace<'a>),
    EndField(Field<'a>),
    EndType(Type<'a>),
    Text(&'static str),
}

pub(super) struct Printer<'a> {
    pub(super) out: String,
    pub(super) style: Style,
    /// The full names that need no definition.
    pub(super) known: HashSet<&'a str>,
    pub(super) deepest: usize,
    depth: usize,
    tasks: Vec<Task<'a>>,
}

impl<'a> Printer<'a> {
    pub(super) fn new(style: Style) -> Self {
        let (out, known, tasks) = Default::default();
        Self { out, style, known, deepest: 0, depth: 0, tasks }
    }

    pub(super) fn ty(&mut self, ty: Type<'a>, space: Namespace<'a>) {
        self.start_type(ty, space);
        self.run();
    }

    pub(super) fn definition(&mut self, ty: Type<'a>, space: Namespace<'a>) {
        self.start_definition(ty, space);
        self.run();
    }

    pub(super) fn parameters(&mut self, parameters: Record<'a>, space: Namespace<'a>) {
        self.start_fields(parameters, space);
        self.run();
    }

    fn run(&mut self) {
        while let Some(task) = self.tasks.pop() {
            match task {
                Task::Type(ty, space) => {
                    self.separate();
                    self.start_type(ty, space);
                }
                Task::Field(field, space) => {
                    self.separate();
                    self.open("name", field.name());
                    self.key("type");
                    self.tasks.extend([Task::EndField(field), Task::Type(field.ty(), space)]);
                }
                Task::EndField(field) => self.end_field(field),
                Task::EndType(ty) => self.end_type(ty),
                Task::Text(text) => self.out += text,
            }
        }
    }

    fn start_type(&mut self, ty: Type<'a>, space: Namespace<'a>) {
        match (ty.kind(), ty.name()) {
            (_, Some(name)) if self.known.contains(name.full()) => self.reference(name, space),
            (Kind::Record(parameters), None) => self.start_fields(parameters, space),
            (Kind::Union(union), _) => {
                self.start_list(union.branches().map(|branch| Task::Type(branch, space)));
            }
            (Kind::Array(_) | Kind::Map(_), _) | (_, Some(_)) => self.start_definition(ty, space),
            _ if self.style == Style::Canonical || ty.props().is_empty() => {
                self.write(Quoted(ty.keyword()));
            }
            _ => self.start_definition(ty, space),
        }
    }

    fn reference(&mut self, name: &Name, space: Namespace<'a>) {
        let short = name.short();
        let is_keyword = TypeId::primitive(short).is_some()
            || matches!(short, "record" | "enum" | "array" | "map" | "union" | "fixed");
        if name.namespace() == space && self.style == Style::Java && !is_keyword {
            self.write(Quoted(short));
        } else if name.namespace().is_none()
            && space.is_some_and(|space| self.known.contains(&*format!("{space}.{short}")))
        {
            // The bare name would be read back as the other type.
            self.write(Quoted(&format!(".{short}")));
        } else {
            self.write(Quoted(name.full()));
        }
    }

    fn start_definition(&mut self, ty: Type<'a>, space: Namespace<'a>) {
        self.known.extend(ty.name().map(Name::full));
        let inner_space = if self.style == Style::Canonical {
            self.out += "{";
            self.optional_text("name", ty.name().map(Name::full));
            self.entry(
                "type",
                Quoted(if ty.as_record().is_some() { "record" } else { ty.keyword() }),
            );
            None
        } else {
            self.open("type", ty.keyword());
            let inner_space = ty.name().map_or(space, Name::namespace);
            self.optional_text("name", ty.name().map(Name::short));
            self.optional_text(
                "namespace",
                (inner_space != space).then(|| inner_space.unwrap_or("")),
            );
            self.optional_text("doc", ty.doc());
            inner_space
        };

        self.depth += 1;
        self.tasks.push(Task::EndType(ty));
        match ty.kind() {
            Kind::Record(record) => {
                self.start_nested("fields");
                self.start_fields(record, inner_space);
            }
            Kind::Array(inner) | Kind::Map(inner) => {
                self.start_nested(if let Kind::Array(_) = ty.kind() { "items" } else { "values" });
                self.tasks.push(Task::Type(inner, space));
            }
            Kind::Enum(symbols) => {
                self.strings("symbols", symbols.symbols());
                let default = symbols.default().filter(|_| self.style != Style::Canonical);
                self.optional_text("default", default.and_then(|at| symbols.symbol(at)));
            }
            Kind::Fixed(size) => self.entry("size", size),
            _ => {}
        }
    }

    fn start_nested(&mut self, key: &str) {
        self.deepest = self.deepest.max(self.depth);
        self.key(key);
    }

    fn end_type(&mut self, ty: Type<'a>) {
        self.depth -= 1;
        if self.style != Style::Canonical {
            self.props(ty.props());
            let space = ty.name().and_then(Name::namespace);
            let aliases = ty.aliases().iter().map(|alias| match alias.namespace() {
                same if same == space => alias.short().to_owned(),
                Some(_) => alias.full().to_owned(),
                None => format!(".{alias}"),
            });
            if aliases.len() > 0 {
                self.strings("aliases", aliases);
            }
        }
        self.out += "}";
    }

    fn start_fields(&mut self, record: Record<'a>, space: Namespace<'a>) {
        self.start_list(record.fields().map(|field| Task::Field(field, space)));
    }

    fn start_list(&mut self, members: impl DoubleEndedIterator<Item = Task<'a>>) {
        self.out += "[";
        self.tasks.push(Task::Text("]"));
        self.tasks.extend(members.rev());
    }

    fn end_field(&mut self, field: Field<'a>) {
        if self.style != Style::Canonical {
            self.optional_text("doc", field.doc());
            if let Some(default) = field.default() {
                self.entry("default", default);
            }
            // Java refuses an order on a parameter, where it means nothing.
            if field.order() != Order::Ascending && self.depth > 0 {
                self.entry("order", Quoted(field.order().keyword()));
            }
            if !field.aliases().is_empty() {
                self.strings("aliases", field.aliases().iter());
            }
            self.props(field.props());
        }
        self.out += "}";
    }

    fn write(&mut self, value: impl Display) {
        write!(self.out, "{value}").expect("a String accepts every write");
    }

    /// Writes a comma, unless this is the first thing in its array, object or entry.
    pub(super) fn separate(&mut self) {
        if !self.out.ends_with(['[', '{', ':']) {
            self.out += ",";
        }
    }

    /// Starts an object with its first entry.
    pub(super) fn open(&mut self, key: &str, text: &str) {
        self.out += "{";
        self.entry(key, Quoted(text));
    }

    pub(super) fn key(&mut self, key: &str) {
        self.separate();
        self.write(Quoted(key));
        self.out += ":";
    }

    fn entry(&mut self, key: &str, value: impl Display) {
        self.key(key);
        self.write(value);
    }

    pub(super) fn optional_text(&mut self, key: &str, text: Option<&str>) {
        if let Some(text) = text {
            self.entry(key, Quoted(text));
        }
    }

    pub(super) fn props(&mut self, props: &Object) {
        for (key, value) in props {
            self.entry(key, value);
        }
    }

    fn strings(&mut self, key: &str, strings: impl Iterator<Item = impl AsRef<str>>) {
        self.entry(key, "[");
        for string in strings {
            self.separate();
            self.write(Quoted(string.as_ref()));
        }
        self.out += "]";
    }
}
