avro_ipc::include_protocol!(users);
avro_ipc::include_protocol!("users.avpr", derives(Hash));

fn main() {}
