//! What comes before a call's parameters.

use std::time::Duration;

use crate::Metadata;
use crate::codec::{DataError, Decoder};
use crate::proto::reserved;

/// A call's metadata, with the reserved entries taken out, and the name of its message.
pub(crate) struct Head<'a> {
    pub(super) metadata: Metadata,
    pub(super) timeout: Option<Duration>,
    pub(super) takes_notices: bool,
    /// Empty for a ping.
    pub(crate) name: &'a [u8],
}

impl<'a> Head<'a> {
    #[inline]
    pub(crate) fn read(input: &mut Decoder<'a>) -> Result<Self, DataError> {
        let (mut timeout, mut takes_notices) = (None, false);
        let metadata = Metadata::read(input, |key, value| {
            match key {
                reserved::TIMEOUT => timeout = reserved::decimal(value).map(Duration::from_millis),
                reserved::NOTICES => takes_notices = true,
                _ => return false,
            }
            true
        })?;
        Ok(Self { metadata, timeout, takes_notices, name: input.byte_slice()? })
    }

    /// Whether it has an entry that only avro-ipc's clients send.
    #[inline]
    pub(crate) fn is_avro_ipc(&self) -> bool {
        self.timeout.is_some() || self.takes_notices
    }
}
