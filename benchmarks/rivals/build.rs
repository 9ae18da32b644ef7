//! Generates tonic's stubs from a description in Rust, so that no `protoc` is needed.

use tonic_build::manual::{Builder, Method, Service};

fn main() {
    let mut service = Service::builder().name("Shop").package("bench");
    for (name, input, output) in [
        ("get", "UserId", "User"),
        ("cart", "UserId", "Cart"),
        ("order", "Order", "Order"),
        ("blob", "Blob", "Blob"),
    ] {
        let method = Method::builder()
            .name(name)
            .route_name(name)
            .input_type(format!("crate::protobuf::{input}"))
            .output_type(format!("crate::protobuf::{output}"))
            .codec_path("tonic_prost::ProstCodec");
        service = service.method(method.build());
    }
    Builder::new().compile(&[service.build()]);
    println!("cargo::rerun-if-changed=build.rs");
}
