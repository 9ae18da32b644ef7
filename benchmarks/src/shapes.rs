//! The shapes through each of avro-ipc's interfaces, and large protocols.

use std::fs;
use std::hint::black_box;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use avro_ipc::Avro;
use avro_ipc::schema::Protocol;
use benchmark_harness::{Local, Operation, Rounds, Shape, System, repeat, scratch};

use crate::codecs;

mod generated {
    avro_ipc::include_protocol!("protocols/shapes.avdl");
}

mod derived {
    use std::collections::HashMap;

    use avro_ipc::logical::{Date, Decimal, TimeMillis, TimestampMillis, Uuid};
    use avro_ipc::{Avro, Bytes};

    macro_rules! records {
        ($($name:ident $fields:tt)*) => { $(#[derive(Avro, PartialEq)] pub(super) struct $name $fields)* };
    }

    macro_rules! long_definitions {
        ([$($long:ident)*] [$($string:ident)*] [$($double:ident)*] [$($flag:ident)*] [$($branch:ident)*]) => {
            records! {
                Row { $($long: i64,)* $($string: String,)* $($double: f64,)* $($flag: bool,)* }
                $($branch { value: i64 })*
            }

            #[derive(Avro, PartialEq)]
            enum Branch { $($branch($branch)),* }
        };
    }
    benchmark_rivals::with_shape_names!(long_definitions);

    records! {
        Wide { rows: Vec<Row> }
        Nested { value: i64, next: Option<Box<Nested>> }
        Longs { items: Vec<i64> }
        Strings { items: Vec<String> }
        Counts { counts: HashMap<String, i64> }
        Text { text: String }
        Unions { items: Vec<Branch> }
        Payment { day: Date, time: TimeMillis, instant: TimestampMillis, id: Uuid, amount: Decimal<18, 2> }
        Logical { payments: Vec<Payment> }
        Event { headers: HashMap<String, String>, body: Bytes }
        Flume { events: Vec<Event> }
    }
}

pub(crate) fn prepare(system: System, local: Local) -> Result<Rounds> {
    match local {
        Local::Shape(shape, size, operation) => {
            macro_rules! by_name {
                ($($name:ident)*) => {
                    match shape {
                        $(Shape::$name => shape_rounds::<generated::$name, derived::$name>),*
                    }
                };
            }
            let rounds = by_name!(Wide Nested Longs Strings Counts Text Unions Logical Flume);
            rounds(system, shape, size, operation)
        }
        Local::ParseJson(types) => parsing(protocol_file(types, "avpr")?, types),
        Local::ParseIdl(types) => parsing(protocol_file(types, "avdl")?, types),
        Local::Generate(types) => {
            let generator = avro_ipc_build::Generator::new().file(protocol_file(types, "avpr")?);
            Ok(repeat(1, move || Ok(generator.generate().map(|code| drop(black_box(code)))?)))
        }
        Local::Order(_) => bail!("the order is not a shape"),
    }
}

fn shape_rounds<Generated, Derived>(
    system: System,
    shape: Shape,
    size: usize,
    operation: Operation,
) -> Result<Rounds>
where
    Generated: Avro + PartialEq + 'static,
    Derived: Avro + PartialEq + 'static,
{
    let schema = Generated::schema();
    let bytes = || benchmark_rivals::encoded_shape(shape, size, &schema.to_string());
    match system {
        System::AvroIpc => codecs::typed::<Generated>(bytes()?.into(), operation),
        System::Derived => codecs::typed::<Derived>(bytes()?.into(), operation),
        System::Dynamic => codecs::dynamic(bytes()?.into(), schema, operation),
        _ => benchmark_rivals::shape_rounds(system, shape, size, operation, &schema.to_string()),
    }
}

fn parsing(path: PathBuf, types: usize) -> Result<Rounds> {
    Ok(repeat(1, move || {
        ensure!(Protocol::load(&path)?.types().len() == types, "types are missing");
        Ok(())
    }))
}

/// Writes a protocol whose records refer to each other as a tree, with a message for every tenth.
fn protocol_file(types: usize, extension: &str) -> Result<PathBuf> {
    let mut idl =
        String::from("@namespace(\"bench\") protocol Large {\nrecord Type0 { long id; }\n");
    for number in 1..types {
        let parent = number / 2;
        idl += &format!(
            "/** Record {number}. */ record Type{number} {{ long id; string name = \"none\"; \
             array<double> scores; map<string> tags; Type{parent}? parent = null; }}\n"
        );
        if number % 10 == 0 {
            idl += &format!("Type{number} fetch{number}(Type{parent} query, int limit = 10);\n");
        }
    }
    let path = scratch::path(&format!("large-{types}.avdl"))?;
    fs::write(&path, idl + "}\n")?;
    fs::write(path.with_extension("avpr"), Protocol::load(&path)?.text())?;
    Ok(path.with_extension(extension))
}
