//! Errors and warnings that point at a place in a source text.
//!
//! The text may come from a peer, so whatever is quoted from it is cut short and escaped.

use std::fmt::{self, Display, Write};
use std::path::{Path, PathBuf};

/// The most characters of a name or value that a message quotes.
pub(crate) const QUOTE_LIMIT: usize = 100;
/// How many characters of the source line are shown on each side of the column.
const LINE_CONTEXT: usize = 60;

/// Why a schema, protocol or JSON text was refused.
///
/// It displays as `file:line:column: cause` followed by the source line. The alternate form,
/// `{:#}`, leaves the source line out and so fits on one line of a log.
#[derive(Clone, PartialEq, Eq)]
pub struct ParseError(Box<Details>);

/// Something in an accepted text that was dropped or looks unintended.
pub type Warning = ParseError;

#[derive(Clone, PartialEq, Eq)]
struct Details {
    cause: String,
    file: Option<PathBuf>,
    place: Option<Place>,
}

#[derive(Clone, PartialEq, Eq)]
struct Place {
    line: usize,
    column: usize,
    excerpt: String,
    caret: usize,
}

impl ParseError {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self(Box::new(Details { cause: cause.into(), file: None, place: None }))
    }

    pub(crate) fn in_file(mut self, file: Option<&Path>) -> Self {
        self.0.file = file.map(Path::to_owned);
        self
    }

    /// Points the error at a byte offset of `text`.
    pub(crate) fn at(mut self, text: &str, offset: usize) -> Self {
        let (before, after) = text.split_at_checked(offset).unwrap_or((text, ""));
        let line = before.matches('\n').count() + 1;
        let before = before.rsplit('\n').next().unwrap_or("").trim_start_matches('\u{feff}');
        let after = after.lines().next().unwrap_or("");
        let column = before.chars().count();

        let mut excerpt = String::from(if column > LINE_CONTEXT { "..." } else { "" });
        let hidden = column.saturating_sub(LINE_CONTEXT);
        before.chars().skip(hidden).for_each(|c| push_printable(&mut excerpt, c));
        let caret = excerpt.chars().count();
        excerpt += &clip(after, LINE_CONTEXT);
        self.0.place = Some(Place { line, column: column + 1, excerpt, caret });
        self
    }

    /// What is wrong, without the place.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    /// The file at fault, if the text came from one.
    pub fn file(&self) -> Option<&Path> {
        self.0.file.as_deref()
    }

    /// The line, counted from 1. It is `None` if no text was read.
    pub fn line(&self) -> Option<usize> {
        self.0.place.as_ref().map(|place| place.line)
    }

    /// The column in characters, counted from 1. It is `None` if no text was read.
    pub fn column(&self) -> Option<usize> {
        self.0.place.as_ref().map(|place| place.column)
    }
}

impl Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { cause, file, place } = &*self.0;
        let file = file.as_ref().map(|file| clip(&file.to_string_lossy(), 1024));
        match (file, place) {
            (Some(file), Some(at)) => write!(f, "{file}:{}:{}: ", at.line, at.column)?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, Some(at)) => write!(f, "line {}, column {}: ", at.line, at.column)?,
            (None, None) => {}
        }
        f.write_str(cause)?;
        match place {
            Some(Place { excerpt, caret, .. }) if !f.alternate() && !excerpt.is_empty() => {
                write!(f, "\n  | {excerpt}\n  | {:caret$}^", "")
            }
            _ => Ok(()),
        }
    }
}

// `unwrap` and `main` print with Debug, and should show the readable form.
impl fmt::Debug for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl std::error::Error for ParseError {}

/// A place in one of the texts being parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) source: u32,
    pub(crate) offset: u32,
}

impl Span {
    /// The place of whatever was made by code.
    pub(crate) const NOWHERE: Span = Span { source: u32::MAX, offset: 0 };

    pub(crate) fn fault(self, cause: impl Into<String>) -> Fault {
        Fault { at: self, cause: cause.into() }
    }
}

/// An error whose line and column have not been worked out yet.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub(crate) at: Span,
    pub(crate) cause: String,
}

impl Fault {
    pub(crate) fn locate(self, text: &str) -> ParseError {
        let error = ParseError::new(self.cause);
        if self.at == Span::NOWHERE { error } else { error.at(text, self.at.offset as usize) }
    }
}

/// Untrusted text in backticks, short and safe to print.
pub(crate) fn quote(text: &str) -> String {
    format!("`{}`", clip(text, QUOTE_LIMIT))
}

pub(crate) fn clip(text: &str, limit: usize) -> String {
    let mut out = String::new();
    let mut chars = text.chars();
    chars.by_ref().take(limit).for_each(|c| push_printable(&mut out, c));
    if chars.next().is_some() {
        out += "...";
    }
    out
}

fn push_printable(out: &mut String, c: char) {
    match c {
        '\t' => out.push(' '),
        '"' | '\'' | '\\' => out.push(c),
        _ => write!(out, "{}", c.escape_debug()).expect("a String accepts every write"),
    }
}
