use avro_ipc::Avro;

#[derive(Avro)]
enum NestedUnion {
    Maybe(Option<i32>),
}

fn main() {
    let _ = avro_ipc::codec::to_vec(&NestedUnion::Maybe(None));
}
