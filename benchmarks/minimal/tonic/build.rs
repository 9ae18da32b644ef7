//! Generates the stubs of a service with one method.

use tonic_build::manual::{Builder, Method, Service};

fn main() {
    let echo = Method::builder().name("echo").route_name("Echo");
    let echo = echo
        .input_type("std::string::String")
        .output_type("std::string::String")
        .codec_path("tonic_prost::ProstCodec");
    let service = Service::builder().name("Echo").package("minimal").method(echo.build());
    Builder::new().compile(&[service.build()]);
}
