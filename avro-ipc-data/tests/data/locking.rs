//! A file has one writer at a time.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::thread;

use avro_ipc_data::container::{Appendable, LockedFile, Reader, Writer};
use avro_ipc_data::{Error, ErrorKind};
use tempfile::NamedTempFile;

fn empty_file() -> NamedTempFile {
    Writer::<_, i32>::new(NamedTempFile::new().unwrap()).unwrap().finish().unwrap()
}

fn open(path: &Path) -> File {
    File::options().read(true).write(true).open(path).unwrap()
}

fn append(file: impl Appendable, numbers: impl IntoIterator<Item = i32>) -> Result<(), Error> {
    let mut writer = Writer::append(file)?;
    numbers.into_iter().try_for_each(|number| writer.write(&number))?;
    writer.finish().map(drop)
}

fn numbers(path: &Path) -> Vec<i32> {
    Reader::open(path).unwrap().records().map(Result::unwrap).collect()
}

#[track_caller]
fn assert_locked(path: &Path) {
    let before = fs::read(path).unwrap();
    let (shared, mut borrowed) = (open(path), open(path));
    for outcome in [
        append(open(path), [9]),
        append(&shared, [9]),
        append(&mut borrowed, [9]),
        append(Box::new(open(path)), [9]),
        append(Arc::new(open(path)), [9]),
        LockedFile::open(path).map(drop),
        LockedFile::create(path).map(drop),
    ] {
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Locked);
    }
    assert_eq!(fs::read(path).unwrap(), before);
}

#[test]
fn an_appending_writer_has_the_file_until_it_finishes() {
    let file = empty_file();
    let mut first = Writer::append(file.as_file()).unwrap();
    first.write(&1).unwrap();
    assert_eq!(append(file.as_file(), [9]).unwrap_err().kind(), ErrorKind::Locked);
    assert_locked(file.path());
    assert!(open(file.path()).try_lock().is_err());
    first.finish().unwrap();
    append(open(file.path()), [2]).unwrap();
    assert_eq!(numbers(file.path()), [1, 2]);
}

#[test]
fn a_refused_or_dropped_writer_frees_the_file() {
    let file = empty_file();
    let error = Writer::<_, String>::append(file.as_file()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incompatible);
    Writer::append(file.as_file()).unwrap().write(&1).unwrap();
    append(LockedFile::open(file.path()).unwrap(), [2]).unwrap();
    assert_eq!(numbers(file.path()), [1, 2]);
}

#[test]
fn a_created_file_is_emptied_and_locked() {
    let file = empty_file();
    append(file.as_file(), 0..100).unwrap();
    let mut writer = Writer::new(LockedFile::create(file.path()).unwrap()).unwrap();
    writer.write(&1).unwrap();
    assert_locked(file.path());
    writer.finish().unwrap();
    append(open(file.path()), [2]).unwrap();
    assert_eq!(numbers(file.path()), [1, 2]);
}

#[test]
fn every_append_that_succeeds_in_a_race_is_in_the_file() {
    let file = empty_file();
    let attempt = |&batch: &i32| match append(open(file.path()), [batch; 500]) {
        Err(error) if error.kind() == ErrorKind::Locked => false,
        outcome => outcome.map(|()| true).unwrap(),
    };
    let written: Vec<i32> = thread::scope(|scope| {
        let threads = [0, 100, 200, 300]
            .map(|first| scope.spawn(move || Vec::from_iter((first..first + 100).filter(attempt))));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let mut found = numbers(file.path());
    found.sort_unstable();
    assert!(!written.is_empty());
    assert!(found.into_iter().eq(written.into_iter().flat_map(|batch| [batch; 500])));
}
