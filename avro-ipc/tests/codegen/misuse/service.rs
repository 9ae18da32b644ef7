#![allow(unused_imports)]

use avro_ipc::{Context, service};

#[service]
struct NotATrait;

#[service]
trait Generic<T> {}

#[service]
trait NotAsync {
    fn get(&self) -> i32;
}

#[service]
trait Exclusive {
    async fn get(&mut self);
}

#[service]
trait Borrowing {
    async fn get(&self, key: &str);
}

#[service]
trait LateContext {
    async fn get(&self, key: i32, cx: &Context);
}

#[service]
trait OneWayWithReply {
    #[avro(one_way)]
    async fn get(&self) -> i32;
}

#[service]
trait HiddenError {
    async fn get(&self) -> std::io::Result<i32>;
}

fn main() {}
