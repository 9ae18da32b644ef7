//! Continues an existing file, once it is known to be whole and of the same schema.

use std::io::{Read, Seek, SeekFrom, Write};

use avro_ipc::Avro;
use avro_ipc::dynamic::Value;
use avro_ipc::schema::Schema;

use super::{Reader, WriteOptions, Writer};
use crate::binding::{Encoding, interchangeable};
use crate::{Error, ErrorKind};

impl<F: Read + Write + Seek, T: Avro> Writer<F, T> {
    /// Continues `file`, which is open for reading and writing, with its own codec and the default
    /// limits.
    ///
    /// It fails, and leaves the file as it was, if the file has another schema than `T`, if the
    /// frame of any block is damaged, or if the last block cannot be read. Schemas that differ only
    /// in documentation, defaults, aliases or properties count as the same.
    pub fn append(file: F) -> Result<Self, Error> {
        append(file, Encoding::typed())
    }
}

impl<F: Read + Write + Seek> Writer<F, Value> {
    /// Like [`append`](Self::append), for values of `schema`.
    pub fn append_dynamic(file: F, schema: &Schema) -> Result<Self, Error> {
        append(file, Encoding::dynamic(schema))
    }
}

fn append<F: Read + Write + Seek, T>(
    mut file: F,
    encoding: Encoding<T>,
) -> Result<Writer<F, T>, Error> {
    file.rewind()?;
    let mut reader = Reader::new(file)?;
    if !interchangeable(&encoding.schema, reader.schema()) {
        let cause = "cannot append: the file was written with another schema";
        return Err(Error::new(ErrorKind::Incompatible, cause));
    }
    reader.blocks.seek_last()?;
    let mut last_block = reader.values();
    last_block.try_for_each(|record| record.map(drop))?;

    let header = last_block.blocks.header;
    let mut file = last_block.blocks.input.into_inner();
    file.seek(SeekFrom::End(0))?;
    Writer::start(file, &[], encoding, header.marker, &WriteOptions::new().codec(header.codec))
}
