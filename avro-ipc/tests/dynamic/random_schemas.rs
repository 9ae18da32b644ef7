//! Seeded random schemas and random changes to them, as JSON text.
//!
//! This file needs only `fastrand`, so that other crates' tests can include it by path. Every schema
//! is valid for Java too, and has a finite value.

use std::collections::HashSet;

use fastrand::Rng;

/// Two versions of one schema. They may or may not resolve, in either direction.
#[derive(Debug)]
pub(crate) struct Evolution {
    pub(crate) old: String,
    pub(crate) new: String,
    /// What was done to `old`, such as `"drop field"`. It can be empty.
    pub(crate) changes: Vec<&'static str>,
}

/// A random schema and up to four random changes to it.
pub(crate) fn evolution(seed: u64) -> Evolution {
    let mut model = Model {
        rng: Rng::with_seed(seed),
        definitions: Vec::new(),
        open: Vec::new(),
        next_name: 0,
    };
    let mut root = if seed.is_multiple_of(4) { model.ty(3) } else { model.record(3) };
    let old = model.print(&root, &mut HashSet::new());
    let changes = (0..model.rng.usize(1..=4)).filter_map(|_| model.change(&mut root)).collect();
    Evolution { old, new: model.print(&root, &mut HashSet::new()), changes }
}

const PRIMITIVES: [&str; 8] =
    ["null", "boolean", "int", "long", "float", "double", "bytes", "string"];
const DECIMAL_9_2: &str = r#""decimal","precision":9,"scale":2"#;
const LOGICAL_PRIMITIVES: [(&str, &str); 13] = [
    ("bytes", DECIMAL_9_2),
    ("bytes", r#""decimal","precision":60,"scale":10"#),
    ("bytes", r#""big-decimal""#),
    ("string", r#""uuid""#),
    ("int", r#""date""#),
    ("int", r#""time-millis""#),
    ("long", r#""time-micros""#),
    ("long", r#""timestamp-millis""#),
    ("long", r#""timestamp-micros""#),
    ("long", r#""timestamp-nanos""#),
    ("long", r#""local-timestamp-millis""#),
    ("long", r#""local-timestamp-micros""#),
    ("long", r#""local-timestamp-nanos""#),
];
const FIXEDS: [(usize, Option<&str>); 6] = [
    (0, None),
    (3, None),
    (4, Some(DECIMAL_9_2)),
    (20, Some(r#""decimal","precision":45,"scale":0"#)),
    (16, Some(r#""uuid""#)),
    (12, Some(r#""duration""#)),
];

#[derive(Clone)]
enum Ty {
    Primitive(&'static str, Option<&'static str>),
    Array(Box<Ty>),
    Map(Box<Ty>),
    Union(Vec<Ty>),
    Named(usize),
    /// `["null", record]`, where the record may be one that contains it.
    Link(usize),
}

#[derive(Clone)]
struct Definition {
    name: String,
    alias: Option<String>,
    body: Body,
}

#[derive(Clone)]
enum Body {
    Record(Vec<Field>),
    Enum { symbols: Vec<String>, has_default: bool },
    Fixed(usize, Option<&'static str>),
}

#[derive(Clone)]
struct Field {
    name: String,
    alias: Option<String>,
    ty: Ty,
    has_default: bool,
}

struct Model {
    rng: Rng,
    definitions: Vec<Definition>,
    /// The records being made, which only a link may refer to.
    open: Vec<usize>,
    next_name: usize,
}

impl Model {
    fn name(&mut self, prefix: &str) -> String {
        self.next_name += 1;
        format!("{prefix}{}", self.next_name)
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn define(&mut self, prefix: &str, body: Body) -> usize {
        let namespace = self.pick(&["shop", "shop", "shop.stock"]);
        let name = format!("{namespace}.{}", self.name(prefix));
        self.definitions.push(Definition { name, alias: None, body });
        self.definitions.len() - 1
    }

    fn primitive(&mut self) -> Ty {
        if self.rng.u8(..4) == 0 {
            let (base, logical) = self.pick(&LOGICAL_PRIMITIVES);
            return Ty::Primitive(base, Some(logical));
        }
        Ty::Primitive(self.pick(&PRIMITIVES), None)
    }

    fn ty(&mut self, depth: usize) -> Ty {
        match self.rng.u8(..if depth == 0 { 6 } else { 14 }) {
            3 => {
                let symbols = ["A", "B", "C", "D"][..self.rng.usize(1..=4)]
                    .iter()
                    .map(|&s| s.into())
                    .collect();
                let has_default = self.rng.bool();
                Ty::Named(self.define("E", Body::Enum { symbols, has_default }))
            }
            4 => {
                let (size, logical) = self.pick(&FIXEDS);
                Ty::Named(self.define("X", Body::Fixed(size, logical)))
            }
            5 if !self.definitions.is_empty() => match self.rng.usize(..self.definitions.len()) {
                index if self.open.contains(&index) => Ty::Link(index),
                index => Ty::Named(index),
            },
            6 => Ty::Array(Box::new(self.ty(depth - 1))),
            7 => Ty::Map(Box::new(self.ty(depth - 1))),
            8 | 9 => self.record(depth - 1),
            10 => union(vec![Ty::Primitive("null", None), self.ty(depth - 1)]),
            11..=13 => union((0..self.rng.usize(1..=5)).map(|_| self.ty(depth - 1)).collect()),
            _ => self.primitive(),
        }
    }

    fn record(&mut self, depth: usize) -> Ty {
        let index = self.define("R", Body::Record(Vec::new()));
        self.open.push(index);
        // Records share field names, so that those in a union often have the same shape.
        let count = self.rng.usize(usize::from(index == 0)..=4);
        let fields = ["a", "b", "c", "d"][..count].iter().map(|&name| Field {
            name: name.into(),
            alias: None,
            ty: self.ty(depth),
            has_default: self.rng.bool(),
        });
        self.definitions[index].body = Body::Record(fields.collect());
        self.open.pop();
        Ty::Named(index)
    }

    fn change(&mut self, root: &mut Ty) -> Option<&'static str> {
        let index = self.rng.usize(..=self.definitions.len());
        let Some(mut definition) = self.definitions.get(index).cloned() else {
            return self.change_type(root);
        };
        let change = match &mut definition.body {
            _ if self.rng.u8(..10) == 0 => {
                let old = std::mem::replace(&mut definition.name, self.name("shop.Renamed"));
                definition.alias.get_or_insert(old);
                Some("rename type with alias")
            }
            Body::Record(fields) => self.change_fields(fields),
            Body::Enum { symbols, .. } => Some(self.change_symbols(symbols)),
            Body::Fixed(size, None) => {
                *size += 1;
                Some("resize fixed")
            }
            Body::Fixed(_, logical) => logical.take().map(|_| "drop logical type"),
        };
        self.definitions[index] = definition;
        change
    }

    fn change_symbols(&mut self, symbols: &mut Vec<String>) -> &'static str {
        self.rng.shuffle(symbols);
        match self.rng.u8(..3) {
            0 if symbols.len() > 1 => {
                symbols.pop();
                "drop symbol"
            }
            1 => {
                symbols.push(self.name("S"));
                "add symbol"
            }
            _ => "reorder symbols",
        }
    }

    fn change_fields(&mut self, fields: &mut Vec<Field>) -> Option<&'static str> {
        let at = self.rng.usize(..fields.len().max(1));
        Some(match if fields.is_empty() { 0 } else { self.rng.u8(..8) } {
            0 | 1 => {
                let (name, ty) = (self.name("f"), self.primitive());
                let has_default = self.rng.u8(..4) > 0;
                fields.insert(at, Field { name, alias: None, ty, has_default });
                "add field"
            }
            2 => {
                fields.remove(at);
                "drop field"
            }
            3 => {
                self.rng.shuffle(fields);
                "reorder fields"
            }
            4 => {
                let old = std::mem::replace(&mut fields[at].name, self.name("f"));
                fields[at].alias.get_or_insert(old);
                "rename field with alias"
            }
            _ => return self.change_type(&mut fields[at].ty),
        })
    }

    fn change_type(&mut self, ty: &mut Ty) -> Option<&'static str> {
        let (changed, change) = match (ty.clone(), self.rng.u8(..4)) {
            (Ty::Link(_), _) => return None,
            (Ty::Union(branches), 0) => (self.pick(&branches), "leave union"),
            (Ty::Union(mut branches), choice) => {
                self.rng.shuffle(&mut branches);
                let change = match choice {
                    1 => self.change_type(&mut branches[0])?,
                    2 if branches.len() > 1 => branches.pop().map(|_| "drop branch")?,
                    _ => {
                        branches.push(self.primitive());
                        "add branch"
                    }
                };
                (union(branches), change)
            }
            (old, 0) => (union(vec![self.primitive(), old]), "enter union"),
            (Ty::Primitive(base, Some(_)), 1) => (Ty::Primitive(base, None), "drop logical type"),
            (Ty::Primitive(base, None), 1 | 2) => {
                let wider: &[_] = match base {
                    "int" => &["long", "float", "double"],
                    "long" => &["float", "double"],
                    "float" => &["double"],
                    "string" => &["bytes"],
                    "bytes" => &["string"],
                    _ => return None,
                };
                (Ty::Primitive(self.pick(wider), None), "promote")
            }
            (Ty::Primitive(..), _) => (self.primitive(), "replace type"),
            _ => match ty {
                Ty::Array(inner) | Ty::Map(inner) => return self.change_type(inner),
                _ => return None,
            },
        };
        *ty = changed;
        Some(change)
    }

    fn print(&self, ty: &Ty, defined: &mut HashSet<usize>) -> String {
        match ty {
            Ty::Primitive(base, None) => format!(r#""{base}""#),
            Ty::Primitive(base, Some(logical)) => {
                format!(r#"{{"type":"{base}","logicalType":{logical}}}"#)
            }
            Ty::Array(items) => {
                format!(r#"{{"type":"array","items":{}}}"#, self.print(items, defined))
            }
            Ty::Map(values) => {
                format!(r#"{{"type":"map","values":{}}}"#, self.print(values, defined))
            }
            Ty::Union(branches) => {
                format!("[{}]", join(branches.iter().map(|ty| self.print(ty, defined))))
            }
            Ty::Link(index) => format!(r#"["null",{}]"#, self.print(&Ty::Named(*index), defined)),
            Ty::Named(index) if defined.insert(*index) => {
                self.print_definition(&self.definitions[*index], defined)
            }
            Ty::Named(index) => format!("{:?}", self.definitions[*index].name),
        }
    }

    fn print_definition(&self, definition: &Definition, defined: &mut HashSet<usize>) -> String {
        let body = match &definition.body {
            Body::Record(fields) => {
                let fields = fields.iter().map(|Field { name, alias, ty, has_default }| {
                    let default = attribute("default", has_default.then(|| self.default(ty)));
                    format!(
                        r#"{{"name":"{name}","type":{}{default}{}}}"#,
                        self.print(ty, defined),
                        aliases(alias)
                    )
                });
                format!(r#""record","fields":[{}]"#, join(fields))
            }
            Body::Enum { symbols, has_default } => {
                let default =
                    attribute("default", has_default.then(|| format!("{:?}", symbols[0])));
                format!(r#""enum","symbols":{symbols:?}{default}"#)
            }
            Body::Fixed(size, logical) => {
                format!(
                    r#""fixed","size":{size}{}"#,
                    attribute("logicalType", logical.map(String::from))
                )
            }
        };
        format!(r#"{{"name":"{}","type":{body}{}}}"#, definition.name, aliases(&definition.alias))
    }

    fn default(&self, ty: &Ty) -> String {
        match ty {
            Ty::Primitive("null", _) | Ty::Link(_) => "null".into(),
            Ty::Primitive("boolean", _) => "true".into(),
            Ty::Primitive("int" | "long", _) => "42".into(),
            Ty::Primitive("float" | "double", _) => "1.5".into(),
            Ty::Primitive("string", _) => r#""123e4567-e89b-12d3-a456-426614174000""#.into(),
            Ty::Primitive(_, Some(r#""big-decimal""#)) => r#""\u0002\u00ff\u0002""#.into(),
            Ty::Primitive(..) => r#""\u00ff""#.into(),
            Ty::Array(items) => format!("[{}]", self.default(items)),
            Ty::Map(values) => format!(r#"{{"k":{}}}"#, self.default(values)),
            Ty::Union(branches) => self.default(&branches[0]),
            Ty::Named(index) => match &self.definitions[*index].body {
                Body::Record(fields) => {
                    let entries = fields
                        .iter()
                        .map(|field| format!(r#""{}":{}"#, field.name, self.default(&field.ty)));
                    format!("{{{}}}", join(entries))
                }
                Body::Enum { symbols, .. } => format!("{:?}", symbols[0]),
                Body::Fixed(size, _) => format!(r#""{}""#, r"\u00ff".repeat(*size)),
            },
        }
    }
}

/// The union of those `candidates` that can stand together.
fn union(candidates: Vec<Ty>) -> Ty {
    let flat = candidates.into_iter().flat_map(|ty| match ty {
        Ty::Union(branches) => branches,
        Ty::Link(_) => vec![Ty::Primitive("null", None)],
        other => vec![other],
    });
    let mut seen = HashSet::new();
    let distinct = flat.filter(|ty| {
        seen.insert(match ty {
            Ty::Primitive(base, _) => (*base, 0),
            Ty::Named(index) => ("named", *index),
            Ty::Array(_) => ("array", 0),
            _ => ("map", 0),
        })
    });
    Ty::Union(distinct.collect())
}

fn join(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(",")
}

fn attribute(key: &str, value: Option<String>) -> String {
    value.map_or_else(String::new, |value| format!(r#","{key}":{value}"#))
}

fn aliases(alias: &Option<String>) -> String {
    attribute("aliases", alias.as_ref().map(|alias| format!("[{alias:?}]")))
}
