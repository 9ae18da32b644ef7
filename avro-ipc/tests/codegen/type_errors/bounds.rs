use avro_ipc::Avro;

struct Plain;

#[derive(Avro)]
struct NoSchema {
    field: Plain,
}

#[derive(Avro)]
struct WrongDefault {
    #[avro(default = 1.5)]
    count: i32,
}

#[derive(Avro)]
struct NotAnError {}

#[derive(Avro)]
#[avro(error)]
enum Errors {
    Only(NotAnError),
}

#[avro_ipc::service]
trait Service {
    async fn get(&self) -> Result<i32, NotAnError>;
}

fn main() {
    let _ = ServiceServer::new(std::sync::Arc::new(Plain));
    let _ = <Errors as avro_ipc::Rethrow>::rethrow(avro_ipc::SystemError::new("no"));
}
