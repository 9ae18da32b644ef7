//! Each peer on each of its transports, in both directions.

use interop_tests::Runtime;

use crate::support::Transport;
use crate::{called_by_peers, calling_peers};

macro_rules! both_directions {
    ($($name:ident: $runtime:ident, $transport:expr;)*) => {$(
        mod $name {
            use super::*;

            #[tokio::test(flavor = "multi_thread")]
            async fn serves_our_client() {
                calling_peers::check(Runtime::$runtime, $transport).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn calls_our_server() {
                called_by_peers::check(Runtime::$runtime, $transport).await;
            }
        }
    )*};
}

both_directions! {
    java_netty: Java, Transport::new("netty");
    java_netty_tls: Java, Transport::new("netty+tls");
    java_netty_mutual_tls: Java, Transport::mutual("netty+tls");
    java_http: Java, Transport::new("http");
    java_https: Java, Transport::new("https");
    java_mutual_https: Java, Transport::mutual("https");
    java_sasl_socket: Java, Transport::new("avro");
    java_socket: Java, Transport::new("socket");
    java_1_8_netty: Java1_8, Transport::new("netty");
    java_1_8_http: Java1_8, Transport::new("http");
    python_http: Python, Transport::new("http");
    avro_js_tcp: AvroJs, Transport::new("socket");
    avro_js_http: AvroJs, Transport::new("http");
    avsc_tcp: Avsc, Transport::new("netty");
    avsc_http: Avsc, Transport::new("http");
}
