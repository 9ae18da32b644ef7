//! Continues an existing file, once it is known to be whole and of the same schema.

use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use avro_ipc_codec::Avro;
use avro_ipc_codec::schema::Schema;
use avro_ipc_codec::value::Value;

use super::lock::Lock;
use super::{LockedFile, Reader, WriteOptions, Writer};
use crate::binding::{Encoding, interchangeable};
use crate::{Error, ErrorKind};

/// Storage that a [`Writer`] can continue: a [`File`], a [`LockedFile`], a [`Cursor`], or your own.
pub trait Appendable: Read + Write + Seek {
    /// The file that the writer must lock, or `None` if no other writer can reach the storage.
    fn file_to_lock(&self) -> Option<&File>;
}

macro_rules! appendable {
    ($([$($generics:tt)*] $ty:ty: $this:pat => $file:expr,)+) => {$(
        impl<$($generics)*> Appendable for $ty where Self: Read + Write + Seek {
            fn file_to_lock(&self) -> Option<&File> {
                let $this = self;
                $file
            }
        }
    )+};
}

appendable! {
    [] File: file => Some(file),
    [] &File: file => Some(file),
    [] Arc<File>: file => Some(file),
    [] LockedFile: _ => None,
    [B] Cursor<B>: _ => None,
    [F: Appendable + ?Sized] &mut F: inner => F::file_to_lock(inner),
    [F: Appendable + ?Sized] Box<F>: inner => F::file_to_lock(inner),
}

impl<F: Appendable, T: Avro> Writer<F, T> {
    /// Continues `file`, which is open for reading and writing, with its own codec and the default
    /// limits. The file is locked until the writer is finished or dropped, and a second writer fails
    /// with [`ErrorKind::Locked`].
    ///
    /// It fails, and leaves the file as it was, if the file has another schema than `T`, if the
    /// frame of any block is damaged, or if the last block cannot be read. Schemas that differ only
    /// in documentation, defaults, aliases or properties count as the same.
    pub fn append(file: F) -> Result<Self, Error> {
        append(file, Encoding::typed())
    }
}

impl<F: Appendable> Writer<F, Value> {
    /// Like [`append`](Self::append), for values of `schema`.
    pub fn append_dynamic(file: F, schema: &Schema) -> Result<Self, Error> {
        append(file, Encoding::dynamic(schema))
    }
}

fn append<F: Appendable, T>(mut file: F, encoding: Encoding<T>) -> Result<Writer<F, T>, Error> {
    let lock = file.file_to_lock().map(|file| Lock::new(file.try_clone()?)).transpose()?;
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
    let options = WriteOptions::new().codec(header.codec);
    let mut writer = Writer::start(file, &[], encoding, header.marker, &options)?;
    writer.lock = lock;
    Ok(writer)
}
