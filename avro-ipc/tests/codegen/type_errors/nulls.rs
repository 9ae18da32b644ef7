fn main() {
    let _ = avro_ipc::codec::to_vec(&Some(Some(1)));
}
