//! Standard output and error. All that is printed passes through here, and text from a peer or a
//! file is made harmless to terminals on its way.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use avro_ipc::schema::Json;

use crate::failure::{CliResult, Failure, Status};
use crate::secrets::Secrets;

/// Where the program prints.
#[derive(Clone)]
pub struct Console {
    pub(crate) out: Stream,
    pub(crate) err: Stream,
    pub(crate) secrets: Secrets,
}

#[derive(Clone)]
pub(crate) struct Stream {
    writer: Arc<Mutex<BufWriter<Box<dyn Write + Send>>>>,
    pub(crate) is_terminal: bool,
    has_colour: bool,
}

impl Stream {
    fn new(writer: impl Write + Send + 'static, is_terminal: bool, colour: ColorChoice) -> Self {
        let writer = Arc::new(Mutex::new(BufWriter::with_capacity(1 << 16, Box::new(writer) as _)));
        Self { writer, is_terminal, has_colour: is_terminal && colour != ColorChoice::Never }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, BufWriter<Box<dyn Write + Send>>> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `style` if this stream shows colour, and otherwise one that prints nothing.
    pub(crate) fn style(&self, style: Style) -> Style {
        if self.has_colour { style } else { Style::new() }
    }
}

impl Console {
    /// The process's own streams, with colour where they are terminals.
    pub fn system() -> Self {
        let (out, err) = (io::stdout(), io::stderr());
        Self {
            out: Stream::new(io::stdout(), out.is_terminal(), AutoStream::choice(&out)),
            err: Stream::new(io::stderr(), err.is_terminal(), AutoStream::choice(&err)),
            secrets: Secrets::default(),
        }
    }

    /// Any two writers, without colour.
    pub fn new(out: impl Write + Send + 'static, err: impl Write + Send + 'static) -> Self {
        Self {
            out: Stream::new(out, false, ColorChoice::Never),
            err: Stream::new(err, false, ColorChoice::Never),
            secrets: Secrets::default(),
        }
    }

    pub(crate) fn write(&self, bytes: &[u8]) -> CliResult {
        self.out.lock().write_all(bytes).map_err(output_failure)
    }

    /// Prints `text` as it is: the caller has made it [`harmless`].
    pub(crate) fn line(&self, text: impl Display) -> CliResult {
        writeln!(self.out.lock(), "{text}").map_err(output_failure)
    }

    pub(crate) fn json(&self, json: &Json, pretty: bool) -> CliResult {
        self.line(harmless(&if pretty { format!("{json:#}") } else { json.to_string() }))
    }

    pub(crate) fn flush(&self) -> CliResult {
        self.out.lock().flush().map_err(output_failure)
    }

    /// Prints a line on standard error.
    pub(crate) fn note(&self, text: impl Display) {
        self.diagnostic(harmless(&text.to_string()));
    }

    pub(crate) fn warn(&self, text: impl Display) {
        self.labelled("warning", AnsiColor::Yellow, &text.to_string());
    }

    pub(crate) fn report(&self, failure: &Failure) {
        if !failure.text.is_empty() {
            self.labelled("error", AnsiColor::Red, &failure.text);
        }
    }

    /// Prints clap's help, version or complaint.
    pub(crate) fn usage(&self, usage: &clap::Error) -> CliResult {
        let stream = if usage.use_stderr() { &self.err } else { &self.out };
        let rendered = usage.render();
        let text =
            if stream.has_colour { rendered.ansi().to_string() } else { rendered.to_string() };
        if !usage.use_stderr() {
            return self.write(text.as_bytes());
        }
        self.diagnostic(text.trim_end());
        Err(Failure::input(""))
    }

    fn labelled(&self, label: &str, colour: AnsiColor, text: &str) {
        let style = self.err.style(colour.on_default().bold());
        self.diagnostic(format_args!("{style}{label}:{style:#} {}", harmless(text)));
    }

    fn diagnostic(&self, text: impl Display) {
        let text = self.secrets.hide(&text.to_string());
        // If standard error is closed, there is nowhere to say so.
        let mut err = self.err.lock();
        let _ = writeln!(err, "{text}").and_then(|()| err.flush());
    }
}

impl fmt::Debug for Console {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Console").finish_non_exhaustive()
    }
}

pub(crate) fn output_failure(error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::new(Status::OutputClosed, ""),
        _ => Failure::input(error).about("cannot write the output"),
    }
}

/// Writes the characters that drive a terminal or reorder its text as `\uXXXX`, keeping line feeds.
/// JSON keeps its meaning.
pub(crate) fn harmless(text: &str) -> Cow<'_, str> {
    let is_harmful = |c: char| {
        c.is_control() && c != '\n'
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_harmful) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_harmful(c) { escaped += &format!("\\u{:04X}", u32::from(c)) } else { escaped.push(c) }
    }
    escaped.into()
}

/// Metadata as a JSON object. Values that are not UTF-8 get one character a byte.
pub(crate) fn metadata_json<'m>(entries: impl IntoIterator<Item = (&'m str, &'m [u8])>) -> Json {
    let text = |bytes| str::from_utf8(bytes).map_or_else(|_| Json::from_bytes(bytes), Json::from);
    Json::object(entries.into_iter().map(|(key, value)| (key, text(value))))
}
