//! The records of `protocols/shapes.avdl` for serde and prost, and their samples.

use std::collections::HashMap;

use anyhow::{Result, bail};
use benchmark_harness::sample::{self, noise};
use benchmark_harness::{Operation, Rounds, Shape, System};
use bytes::Bytes;
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::codecs::{Data, avro_rounds, prost_rounds, to_avro};

/// Hands a macro the names of the wide record's longs, strings, doubles and booleans, and those of
/// the union's branches.
#[macro_export]
macro_rules! with_shape_names {
    ($define:ident) => {
        $define! {
            [l0 l1 l2 l3 l4 l5 l6 l7 l8 l9 l10 l11 l12 l13 l14 l15 l16 l17 l18 l19
             l20 l21 l22 l23 l24 l25 l26 l27 l28 l29 l30 l31 l32 l33 l34 l35 l36 l37 l38 l39
             l40 l41 l42 l43 l44 l45 l46 l47 l48 l49]
            [s0 s1 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 s12 s13 s14 s15 s16 s17 s18 s19
             s20 s21 s22 s23 s24 s25 s26 s27 s28 s29 s30 s31 s32 s33 s34 s35 s36 s37 s38 s39
             s40 s41 s42 s43 s44 s45 s46 s47 s48 s49]
            [d0 d1 d2 d3 d4 d5 d6 d7 d8 d9 d10 d11 d12 d13 d14 d15 d16 d17 d18 d19
             d20 d21 d22 d23 d24 d25 d26 d27 d28 d29 d30 d31 d32 d33 d34 d35 d36 d37 d38 d39
             d40 d41 d42 d43 d44 d45 d46 d47 d48 d49]
            [b0 b1 b2 b3 b4 b5 b6 b7 b8 b9 b10 b11 b12 b13 b14 b15 b16 b17 b18 b19
             b20 b21 b22 b23 b24 b25 b26 b27 b28 b29 b30 b31 b32 b33 b34 b35 b36 b37 b38 b39
             b40 b41 b42 b43 b44 b45 b46 b47 b48 b49]
            [B0 B1 B2 B3 B4 B5 B6 B7 B8 B9 B10 B11 B12 B13 B14 B15]
        }
    };
}

macro_rules! long_definitions {
    ([$($long:ident)*] [$($string:ident)*] [$($double:ident)*] [$($flag:ident)*] [$($branch:ident)*]) => {
        #[derive(Deserialize, Message, PartialEq, Serialize)]
        struct Row {
            $(#[prost(int64)] $long: i64,)*
            $(#[prost(string)] $string: String,)*
            $(#[prost(double)] $double: f64,)*
            $(#[prost(bool)] $flag: bool,)*
        }

        fn row(index: usize) -> Row {
            let mut fields = index * 200..;
            let mut next = || fields.next().unwrap_or_default();
            Row {
                $($long: long(next()),)*
                $($string: word(next()),)*
                $($double: long(next()) as f64,)*
                $($flag: next() % 3 > 0,)*
            }
        }

        $(#[derive(Deserialize, PartialEq, Serialize)] struct $branch { value: i64 })*

        #[derive(Deserialize, PartialEq, Serialize)]
        enum Branch { $($branch($branch)),* }

        fn branch(index: usize) -> Branch {
            let branches = [$(|value| Branch::$branch($branch { value })),*];
            branches[(noise(index) >> 60) as usize](long(index))
        }
    };
}
with_shape_names!(long_definitions);

/// Defines records that both serde and prost can write.
macro_rules! records {
    ($($name:ident $fields:tt)*) => {
        $(#[derive(Deserialize, Message, PartialEq, Serialize)] struct $name $fields)*
    };
}
records! {
    Wide { #[prost(message, repeated)] rows: Vec<Row> }
    Longs { #[prost(sint64, repeated)] items: Vec<i64> }
    Strings { #[prost(string, repeated)] items: Vec<String> }
    Text { #[prost(string)] text: String }
    Flume { #[prost(message, repeated)] events: Vec<Event> }
    Event {
        #[prost(map = "string, string")] headers: HashMap<String, String>,
        #[prost(bytes = "bytes")] body: Bytes,
    }
    Counts { #[prost(map = "string, sint64")] counts: HashMap<String, i64> }
    Nested {
        #[prost(sint64)] value: i64,
        #[prost(message, optional, boxed)] next: Option<Box<Nested>>,
    }
}

#[derive(Deserialize, PartialEq, Serialize)]
struct Unions {
    items: Vec<Branch>,
}

/// Only for writing the sample: no rival reads these into types of their own.
#[derive(Serialize)]
struct Logical {
    payments: Vec<Payment>,
}

#[derive(Serialize)]
struct Payment {
    day: i32,
    time: i32,
    instant: i64,
    id: String,
    amount: String,
}

/// A sample in Avro's encoding, from which avro-ipc's samples are read.
pub fn encoded_shape(shape: Shape, size: usize, schema: &str) -> Result<Vec<u8>> {
    build(shape, size).encoded(schema)
}

/// Prepares a rival's operation on a sample.
pub fn shape_rounds(
    system: System,
    shape: Shape,
    size: usize,
    operation: Operation,
    schema: &str,
) -> Result<Rounds> {
    build(shape, size).rounds(system, operation, schema)
}

fn build(shape: Shape, size: usize) -> Box<dyn Sample> {
    let each = 0..size;
    match shape {
        Shape::Wide => Box::new(Both(Wide { rows: each.map(row).collect() })),
        Shape::Nested => {
            let link = |next, index| Nested { value: long(index), next: Some(Box::new(next)) };
            Box::new(Both(each.skip(1).fold(Nested::default(), link)))
        }
        Shape::Longs => Box::new(Both(Longs { items: each.map(long).collect() })),
        Shape::Strings => Box::new(Both(Strings { items: each.map(word).collect() })),
        Shape::Counts => {
            let entry = |index| (format!("key-{index}"), long(index));
            Box::new(Both(Counts { counts: each.map(entry).collect() }))
        }
        Shape::Text => {
            let text = "Grüße, καλημέρα, こんにちは 🌍 ".chars().cycle().take(size).collect();
            Box::new(Both(Text { text }))
        }
        Shape::Unions => Box::new(Unions { items: each.map(branch).collect() }),
        Shape::Logical => Box::new(Logical { payments: each.map(payment).collect() }),
        Shape::Flume => Box::new(Both(Flume { events: each.map(event).collect() })),
    }
}

/// A long of one to six bytes, in no order that a branch predictor could learn.
fn long(index: usize) -> i64 {
    noise(index) as i64 >> (24 + noise(index + 1) % 36)
}

fn word(index: usize) -> String {
    format!("w{:x}", long(index).unsigned_abs())
}

fn event(index: usize) -> Event {
    let headers = [("host".into(), word(index)), ("timestamp".into(), "1700000000000".into())];
    Event { headers: headers.into(), body: sample::blob(100 + index % 200) }
}

fn payment(index: usize) -> Payment {
    let number = index as i32;
    Payment {
        day: 19_000 + number % 365,
        time: number * 1_000,
        instant: 1_700_000_000_000 + i64::from(number),
        id: format!("550e8400-e29b-41d4-a716-{:012x}", noise(index) >> 16),
        amount: format!("{}.{:02}", long(index), index % 100),
    }
}

/// A sample of any shape.
trait Sample {
    fn encoded(&self, schema: &str) -> Result<Vec<u8>>;
    fn rounds(
        self: Box<Self>,
        system: System,
        operation: Operation,
        schema: &str,
    ) -> Result<Rounds>;
}

/// A sample that both prost and the Avro crates handle.
struct Both<T>(T);

impl<T: Data + Default + Message> Sample for Both<T> {
    fn encoded(&self, schema: &str) -> Result<Vec<u8>> {
        to_avro(&self.0, schema)
    }

    fn rounds(
        self: Box<Self>,
        system: System,
        operation: Operation,
        schema: &str,
    ) -> Result<Rounds> {
        match system {
            System::Prost => prost_rounds(self.0, operation),
            _ => avro_rounds(system, self.0, operation, schema),
        }
    }
}

impl Sample for Unions {
    fn encoded(&self, schema: &str) -> Result<Vec<u8>> {
        to_avro(self, schema)
    }

    fn rounds(
        self: Box<Self>,
        system: System,
        operation: Operation,
        schema: &str,
    ) -> Result<Rounds> {
        avro_rounds(system, *self, operation, schema)
    }
}

impl Sample for Logical {
    fn encoded(&self, schema: &str) -> Result<Vec<u8>> {
        to_avro(self, schema)
    }

    fn rounds(self: Box<Self>, system: System, _: Operation, _: &str) -> Result<Rounds> {
        bail!("{system} has no types for this shape")
    }
}
