use avro_ipc::Avro;

#[derive(Avro)]
struct Borrowed<'a> {
    text: &'a str,
}

#[derive(Avro)]
struct Tuple(i32, i32);

#[derive(Avro)]
#[avro(renam = "X")]
struct UnknownKey {}

#[derive(Avro)]
#[avro(rename = "not-a-name")]
struct InvalidName {}

#[derive(Avro)]
#[avro(rename_all = "kebab-case")]
struct UnknownCase {}

#[derive(Avro)]
struct SameName {
    a: i32,
    #[avro(rename = "a")]
    b: i32,
}

#[derive(Avro)]
#[avro(namespace = "x")]
struct NamedNewtype(i64);

#[derive(Avro)]
enum TwoDefaults {
    #[avro(default)]
    A,
    #[avro(default)]
    B,
}

#[derive(Avro)]
enum TwoArrays {
    A(Vec<i32>),
    B(Vec<String>),
}

#[derive(Avro)]
enum Nameless {
    Leaf(i32),
    List(Vec<Nameless>),
}

#[derive(Avro)]
struct SkippedDefault {
    #[avro(skip, default = 5)]
    retries: i32,
}

fn main() {}
