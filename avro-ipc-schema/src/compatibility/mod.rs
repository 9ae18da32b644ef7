//! Reports whether a new version of a schema or protocol works with the earlier ones.
//!
//! The report reads the same plans as the decoder, so the two cannot disagree.
//!
//! ```
//! use avro_ipc_schema::Schema;
//! use avro_ipc_schema::compatibility::{self, Mode};
//!
//! let (old, new) = ([Schema::parse(r#""int""#)?], Schema::parse(r#""long""#)?);
//! assert!(compatibility::check_schemas(&new, &old, Mode::Backward).is_compatible());
//! let report = compatibility::check_schemas(&new, &old, Mode::Full);
//! assert_eq!(report.breaks()[0].cause(), "the writer's long cannot be read as int");
//! # Ok::<(), avro_ipc_schema::ParseError>(())
//! ```

mod walk;

use std::fmt;

use crate::error::{QUOTE_LIMIT, clip};
use crate::{Protocol, Schema};

/// Which versions must work together, by the names that schema registries use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// [`Direction::Backward`], against the latest earlier version.
    Backward,
    /// [`Direction::Forward`], against the latest earlier version.
    Forward,
    /// Both directions, against the latest earlier version.
    Full,
    /// [`Direction::Backward`], against every earlier version.
    BackwardTransitive,
    /// [`Direction::Forward`], against every earlier version.
    ForwardTransitive,
    /// Both directions, against every earlier version.
    FullTransitive,
}

/// Which side has the new version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// A new reader reads old data; a new server answers an old client.
    Backward,
    /// An old reader reads new data; an old server answers a new client.
    Forward,
}

/// One thing that would fail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Break {
    version: usize,
    direction: Direction,
    path: String,
    cause: String,
}

impl Break {
    /// The position, among the earlier versions, of the one that it fails with.
    pub fn version(&self) -> usize {
        self.version
    }

    /// The direction in which it fails.
    pub fn direction(&self) -> Direction {
        self.direction
    }

    /// Where it fails, by the reader's field names: `items[].price`, with `[]` for the contents of
    /// an array or map. In a protocol it starts with the message, as in `get.response.name`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Why it fails.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

impl fmt::Display for Break {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.direction == Direction::Backward {
            "backward: "
        } else {
            "forward: "
        })?;
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.cause)
    }
}

/// The outcome of a check. It displays as one break a line, or as `compatible`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Report {
    breaks: Vec<Break>,
}

impl Report {
    /// Whether nothing breaks.
    pub fn is_compatible(&self) -> bool {
        self.breaks.is_empty()
    }

    /// Every break. One inside a record or enum that a schema uses in several places is listed
    /// once, with its shortest path.
    pub fn breaks(&self) -> &[Break] {
        &self.breaks
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, others)) = self.breaks.split_first() else {
            return f.write_str("compatible");
        };
        write!(f, "{first}")?;
        others.iter().try_for_each(|other| write!(f, "\n{other}"))
    }
}

/// Checks `new` against the `earlier` versions of a schema, which are given oldest first.
pub fn check_schemas(new: &Schema, earlier: &[Schema], mode: Mode) -> Report {
    check(new, earlier, mode, |writer, reader| walk::breaks(writer, reader, ""))
}

/// Checks `new` against the `earlier` versions of a protocol, which are given oldest first.
///
/// Each of the client's messages must exist on the server and agree on being one-way. The server
/// must be able to read its request, and the client its response and every error. An error that
/// only the server declares is a break too, although it still reaches the client as undeclared.
pub fn check_protocols(new: &Protocol, earlier: &[Protocol], mode: Mode) -> Report {
    check(new, earlier, mode, call_breaks)
}

/// `breaks` takes the side that sends first, which is the writer or the client, and then the other.
fn check<T>(new: &T, earlier: &[T], mode: Mode, breaks: fn(&T, &T) -> Vec<walk::Found>) -> Report {
    let directions: &[Direction] = match mode {
        Mode::Backward | Mode::BackwardTransitive => &[Direction::Backward],
        Mode::Forward | Mode::ForwardTransitive => &[Direction::Forward],
        Mode::Full | Mode::FullTransitive => &[Direction::Backward, Direction::Forward],
    };
    let only_latest = matches!(mode, Mode::Backward | Mode::Forward | Mode::Full);
    let first = if only_latest { earlier.len().saturating_sub(1) } else { 0 };

    let mut report = Report { breaks: Vec::new() };
    for (version, old) in earlier.iter().enumerate().skip(first) {
        for &direction in directions {
            let found = match direction {
                Direction::Backward => breaks(old, new),
                Direction::Forward => breaks(new, old),
            };
            let label = |(path, cause)| Break { version, direction, path, cause };
            report.breaks.extend(found.into_iter().map(label));
        }
    }
    report
}

fn call_breaks(client: &Protocol, server: &Protocol) -> Vec<walk::Found> {
    let mut found = Vec::new();
    for sent in client.messages() {
        let name = clip(sent.name(), QUOTE_LIMIT);
        let Some(served) = server.message(sent.name()) else {
            found.push((name, "the server has no such message".to_owned()));
            continue;
        };
        if sent.is_one_way() != served.is_one_way() {
            found.push((name.clone(), "the message is one-way on one side only".to_owned()));
        }
        for (part, writer, reader) in [
            ("request", sent.request(), served.request()),
            ("response", served.response(), sent.response()),
            ("errors", served.errors(), sent.errors()),
        ] {
            found.extend(walk::breaks(writer, reader, &format!("{name}.{part}")));
        }
    }
    found
}
