//! The ways in which Apache's Ruby, JavaScript and C# libraries depart from Java's.
//!
//! Each library has a module that states its differences. A server recognises them by itself, and
//! so does a client of C#. Any other client has to choose its [`Dialect`] before its first byte.

pub(crate) mod avro_js;
mod csharp;
pub(crate) mod ruby;

use super::framing::{Format, Matching};

/// The library whose server a client calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// Any library that is not named here.
    #[default]
    Standard,
    /// Apache Avro for Ruby.
    Ruby,
    /// avro-js, which is Apache Avro for JavaScript. Over HTTP it is standard.
    AvroJs,
}

impl Dialect {
    /// The dialect that `?peer=` in a URL calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "ruby" => Some(Self::Ruby),
            "avro-js" => Some(Self::AvroJs),
            _ => None,
        }
    }

    /// Whether each message needs a handshake and a socket of its own. Ruby leaves the server's loop
    /// to its user, and the usual loops agree only on how to answer a connection's first message.
    #[inline]
    pub fn has_one_message_per_connection(self) -> bool {
        self == Self::Ruby
    }

    /// The format of a connection that opened in `format`, once its handshake is done. That took
    /// this many `answers`, and the last of them had this `serial`.
    pub fn settle(self, format: Format, answers: u32, serial: u32) -> Format {
        let matching = match self {
            Self::AvroJs => Matching::ById,
            _ if csharp::counts_its_answers(answers, serial) => Matching::ByCount(serial),
            _ => format.matching,
        };
        Format { matching, ..format }
    }
}

/// What one answer needs so that its client's library can read it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Quirk {
    #[default]
    None,
    /// avro-js finds the call by this value in the metadata.
    Id(avro_js::Id),
    /// Ruby numbers the errors of this message its own way.
    Errors(ruby::Errors),
}

impl Quirk {
    /// The entry to add to the answer's metadata.
    #[inline]
    pub(crate) fn entry(&self) -> Option<(&[u8], &[u8])> {
        match self {
            Self::Id(id) => Some(id.entry()),
            _ => None,
        }
    }

    /// The number by which the client knows this `branch` of the union of errors.
    pub(crate) fn error_branch(self, branch: i64) -> i64 {
        match self {
            Self::Errors(errors) => errors.branch_for_ruby(branch),
            _ => branch,
        }
    }
}
