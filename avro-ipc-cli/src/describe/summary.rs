//! The readable form of protocols and schemas.

use anstyle::Style;
use avro_ipc::schema::{Field, Kind, Logical, Message, Protocol, Schema, Type};

use crate::console::{Console, harmless};
use crate::failure::CliResult;

pub(super) struct Summary<'a> {
    console: &'a Console,
    /// Types in this namespace are referred to by their short names.
    namespace: Option<&'a str>,
}

impl<'a> Summary<'a> {
    pub(super) fn new(console: &'a Console, namespace: Option<&'a str>) -> Self {
        Self { console, namespace }
    }

    pub(super) fn protocol(&self, protocol: &Protocol) -> CliResult {
        self.styled(0, Style::new().bold(), &format!("protocol {}", protocol.full_name()))?;
        self.doc(1, protocol.doc())?;
        if !protocol.messages().is_empty() {
            self.heading("Messages")?;
        }
        protocol.messages().iter().try_for_each(|message| self.message(message))?;
        self.types(protocol.types())
    }

    pub(super) fn schema(&self, schema: &Schema) -> CliResult {
        self.styled(0, Style::new().bold(), &format!("schema {}", self.reference(schema.root())))?;
        self.types(schema.root().named_types().into_iter())
    }

    pub(super) fn types<'s>(
        &self,
        mut types: impl ExactSizeIterator<Item = Type<'s>>,
    ) -> CliResult {
        if types.len() > 0 {
            self.heading("Types")?;
        }
        types.try_for_each(|ty| self.definition(ty))
    }

    fn message(&self, message: &Message) -> CliResult {
        let parameters = join(message.parameters().fields().map(|field| self.field(field)), ", ");
        let mut line = format!("{}({parameters})", message.name());
        if message.is_one_way() {
            line += " one-way";
        } else {
            line += &format!(" -> {}", self.reference(message.response().root()));
        }
        if message.declared_errors().len() > 0 {
            line += &format!(
                " throws {}",
                join(message.declared_errors().map(|ty| self.reference(ty)), ", ")
            );
        }
        if message.is_idempotent() {
            line += " (idempotent)";
        }
        self.indented(1, &line)?;
        self.doc(2, message.doc())?;
        message.parameters().fields().try_for_each(|field| {
            self.doc(2, field.doc().map(|doc| format!("{}: {doc}", field.name())).as_deref())
        })
    }

    fn definition(&self, ty: Type<'_>) -> CliResult {
        let details = match ty.kind() {
            Kind::Enum(symbols) => {
                let default = symbols.default().and_then(|position| symbols.symbol(position));
                let default = default.map(|symbol| format!(" = {symbol}")).unwrap_or_default();
                format!(" {{ {} }}{default}", join(symbols.symbols().map(str::to_owned), ", "))
            }
            Kind::Fixed(size) => format!(
                "({size}){}",
                logical(ty).map(|name| format!(": {name}")).unwrap_or_default()
            ),
            _ => String::new(),
        };
        self.indented(1, &format!("{} {}{details}", ty.keyword(), self.reference(ty)))?;
        self.doc(2, ty.doc())?;
        for field in ty.as_record().into_iter().flat_map(|record| record.fields()) {
            self.indented(2, &self.field(field))?;
            self.doc(3, field.doc())?;
        }
        Ok(())
    }

    fn field(&self, field: Field<'_>) -> String {
        let default = field.default().map(|default| format!(" = {default}")).unwrap_or_default();
        format!("{}: {}{default}", field.name(), self.reference(field.ty()))
    }

    fn reference(&self, ty: Type<'_>) -> String {
        match (ty.name(), ty.kind()) {
            (Some(name), _) if name.namespace() == self.namespace => name.short().to_owned(),
            (Some(name), _) => name.full().to_owned(),
            (None, Kind::Array(items)) => format!("array<{}>", self.reference(items)),
            (None, Kind::Map(values)) => format!("map<{}>", self.reference(values)),
            (None, Kind::Union(union)) => {
                join(union.branches().map(|branch| self.reference(branch)), " | ")
            }
            (None, _) => logical(ty).unwrap_or_else(|| ty.keyword().to_owned()),
        }
    }

    fn doc(&self, level: usize, doc: Option<&str>) -> CliResult {
        doc.unwrap_or_default().trim().lines().try_for_each(|line| {
            self.styled(
                level,
                Style::new().dimmed(),
                format!("// {}", line.replace('\t', " ")).trim_end(),
            )
        })
    }

    pub(super) fn heading(&self, title: &str) -> CliResult {
        self.console.line("")?;
        self.styled(0, Style::new().bold(), title)
    }

    pub(super) fn indented(&self, level: usize, text: &str) -> CliResult {
        self.styled(level, Style::new(), text)
    }

    fn styled(&self, level: usize, style: Style, text: &str) -> CliResult {
        let (style, text) = (self.console.out.style(style), harmless(text).replace('\n', "\\n"));
        self.console.line(format_args!("{}{style}{text}{style:#}", "  ".repeat(level)))
    }
}

fn logical(ty: Type<'_>) -> Option<String> {
    ty.logical().map(|logical| match logical {
        Logical::Decimal { precision, scale } => format!("decimal({precision}, {scale})"),
        other => other.name().to_owned(),
    })
}

fn join(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.collect::<Vec<_>>().join(separator)
}
