//! Tests of the public interface. Those that need a codec run for each one whose feature is on.

mod container;
mod corpus;
mod counting;
mod damage;
mod limits;
mod locking;
mod message;
#[cfg(feature = "registry")]
mod registry;
mod writing;

use avro_ipc::schema::Schema;
use avro_ipc_data::Error;
use avro_ipc_data::container::{Codec, Reader, WriteOptions};

/// Parses JSON that is written with single quotes.
fn schema(text: &str) -> Schema {
    Schema::parse(&text.replace('\'', "\"")).unwrap()
}

fn codecs() -> impl Iterator<Item = Codec> {
    Codec::ALL.into_iter().filter(|codec| codec.is_available())
}

fn words(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("word {n:04}")).collect()
}

/// A file with ten of the `words` in each block.
fn file_of(words: &[String], codec: Codec) -> Vec<u8> {
    let options = WriteOptions::new().codec(codec).level(1).block_bytes(100);
    let mut writer = options.typed(Vec::new()).unwrap();
    words.iter().for_each(|word| writer.write(word).unwrap());
    writer.finish().unwrap()
}

/// The offsets at which the header and each block end.
fn block_ends(file: &[u8]) -> Vec<usize> {
    (16..=file.len()).filter(|&end| file[..end].ends_with(&file[file.len() - 16..])).collect()
}

/// The records of a file, and the error that ended them.
fn read(file: &[u8]) -> (Vec<String>, Option<Error>) {
    let mut results: Vec<_> = match Reader::new(file) {
        Ok(reader) => reader.records().collect(),
        Err(error) => vec![Err(error)],
    };
    let error = results.pop_if(|last| last.is_err()).map(Result::unwrap_err);
    (results.into_iter().map(Result::unwrap).collect(), error)
}

#[track_caller]
fn assert_says(message: impl ToString, expected: &str) {
    let message = message.to_string();
    assert!(message.contains(expected), "{expected:?} is not in: {message}");
}
