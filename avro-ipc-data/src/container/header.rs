//! The start of a file: magic bytes, metadata, and the sync marker.

use std::io::Read;

use avro_ipc_codec::Map;
use avro_ipc_codec::binary::Encoder;
use avro_ipc_codec::schema::Schema;

use super::input::Input;
use super::{Codec, Limits, Marker};
use crate::error::excerpt;
use crate::{Error, ErrorKind};

const MAGIC: &[u8] = b"Obj\x01";
const RESERVED_PREFIX: &str = "avro.";
const SCHEMA_KEY: &str = "avro.schema";
const CODEC_KEY: &str = "avro.codec";

pub(super) struct Header {
    pub(super) schema: Schema,
    pub(super) codec: Codec,
    /// The user's entries.
    pub(super) metadata: Map<Vec<u8>>,
    pub(super) marker: Marker,
}

impl Header {
    pub(super) fn read(input: &mut Input<impl Read>, limits: &Limits) -> Result<Self, Error> {
        let mut magic = Vec::new();
        input.at_most(MAGIC.len() as u64, &mut magic)?;
        if magic != MAGIC {
            let found = format!("starts with `{}`", excerpt(&magic, MAGIC.len()));
            let found = if magic.is_empty() { "is empty" } else { &found };
            return Err(Error::malformed(format_args!("not an Avro container file: it {found}")));
        }

        let (mut metadata, mut schema, mut codec) = (Map::new(), None, Codec::Null);
        while let count @ (..=-1 | 1..) = input.long()? {
            if count < 0 {
                input.size()?;
            }
            for _ in 0..count.unsigned_abs() {
                let (key, value) = (text(sized(input, limits)?)?, sized(input, limits)?);
                match &*key {
                    SCHEMA_KEY => schema = Some(text(value)?),
                    CODEC_KEY => codec = text(value)?.parse()?,
                    _ if key.starts_with(RESERVED_PREFIX) => {}
                    _ => _ = metadata.insert(key, value),
                }
            }
        }
        let schema = schema.ok_or_else(|| Error::malformed("it has no schema"))?;
        let schema = Schema::parse_stored(&schema, limits.record.max_depth)
            .map_err(|error| Error::malformed(format_args!("its schema is invalid: {error:#}")))?;
        Ok(Self { schema, codec, metadata, marker: input.array()? })
    }

    /// It fails if a reader with these `limits` would.
    pub(super) fn to_bytes(&self, limits: &Limits) -> Result<Vec<u8>, Error> {
        if let Some(key) = self.metadata.keys().find(|key| key.starts_with(RESERVED_PREFIX)) {
            let cause = format!("the metadata key {key:?} is reserved: it starts with `avro.`");
            return Err(Error::new(ErrorKind::Invalid, cause));
        }
        let schema = self.schema.to_string();
        let mut entries =
            vec![(SCHEMA_KEY, schema.as_bytes()), (CODEC_KEY, self.codec.name().as_bytes())];
        entries.extend(self.metadata.iter().map(|(key, value)| (&**key, &value[..])));

        let mut out = Encoder::new();
        out.raw(MAGIC);
        out.map(entries, |value, out| {
            out.bytes(value);
            Ok(())
        })?;
        out.raw(&self.marker);
        let bytes = out.into_vec();
        Self::read(&mut Input::new(&bytes[..]), limits).map_err(|e| e.unreadable("the header"))?;
        Ok(bytes)
    }
}

fn sized(input: &mut Input<impl Read>, limits: &Limits) -> Result<Vec<u8>, Error> {
    let (len, limit) = (input.size()?, limits.max_header_bytes);
    if input.offset().saturating_add(len) > limit as u64 {
        let cause =
            format!("it is larger than the limit of {limit} bytes (Limits::max_header_bytes)");
        return Err(Error::new(ErrorKind::Limit, cause));
    }
    let mut bytes = Vec::new();
    input.exactly(len, &mut bytes).map(|()| bytes)
}

fn text(bytes: Vec<u8>) -> Result<String, Error> {
    String::from_utf8(bytes).map_err(|_| Error::malformed("it holds text that is not UTF-8"))
}
