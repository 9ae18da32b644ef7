//! The names of the codecs, and which of them are built in.

use std::fmt;
use std::str::FromStr;

use crate::error::excerpt;
use crate::{Error, ErrorKind};

/// How blocks are compressed. Each but `Null` needs the cargo feature of its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Codec {
    /// No compression.
    #[default]
    Null,
    /// Deflate, which every Avro library reads.
    Deflate,
    /// Snappy, with a checksum.
    Snappy,
    /// Zstandard.
    Zstandard,
    /// bzip2.
    Bzip2,
    /// xz.
    Xz,
}

impl Codec {
    /// Every codec of the specification.
    pub const ALL: [Codec; 6] =
        [Self::Null, Self::Deflate, Self::Snappy, Self::Zstandard, Self::Bzip2, Self::Xz];

    /// The name in a file's header.
    pub fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Deflate => "deflate",
            Self::Snappy => "snappy",
            Self::Zstandard => "zstandard",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
        }
    }

    /// Whether the codec's feature is on.
    pub fn is_available(self) -> bool {
        match self {
            Self::Null => true,
            Self::Deflate => cfg!(feature = "deflate"),
            Self::Snappy => cfg!(feature = "snappy"),
            Self::Zstandard => cfg!(feature = "zstandard"),
            Self::Bzip2 => cfg!(feature = "bzip2"),
            Self::Xz => cfg!(feature = "xz"),
        }
    }

    pub(super) fn unavailable(self) -> Error {
        let cause = format!("the {self} codec needs the `{self}` feature of avro-ipc-data");
        Error::new(ErrorKind::UnsupportedCodec, cause)
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Codec {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.into_iter().find(|codec| codec.name() == name).ok_or_else(|| {
            let (name, known) =
                (excerpt(name.as_bytes(), 40), Self::ALL.map(Self::name).join(", "));
            Error::new(
                ErrorKind::UnsupportedCodec,
                format!("the codec `{name}` is none of {known}"),
            )
        })
    }
}
