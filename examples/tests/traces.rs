//! Traces over two hops, with OpenTelemetry's SDK. Its subscriber is global, so the tests share one.

use std::sync::LazyLock;
use std::time::Duration;

use avro_ipc::layer::from_fn;
use avro_ipc::{Context, Status, SystemError};
use avro_ipc_transports::{Connector, Server, connect};
use opentelemetry::trace::{SpanKind, TraceContextExt, TraceId, TracerProvider};
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider, SpanData};
use tracing::Instrument;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::prelude::*;

static EXPORTED: LazyLock<InMemorySpanExporter> = LazyLock::new(|| {
    let exporter = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder().with_simple_exporter(exporter.clone()).build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    let ours = tracing_subscriber::filter::LevelFilter::INFO;
    tracing_subscriber::registry().with(layer).with(ours).init();
    exporter
});

#[avro_ipc::service(namespace = "test")]
trait Hop {
    /// The `tracestate` that the last service sees.
    async fn pass(&self, cx: &Context, how: String) -> Result<Option<String>, SystemError>;
}

struct Relay(Option<HopClient>);

impl Hop for Relay {
    async fn pass(&self, cx: &Context, how: String) -> Result<Option<String>, SystemError> {
        let (cx, Some(next)) = (cx.clone(), self.0.clone()) else {
            if how == "fail" {
                return Err(SystemError::new("no").with_status(Status::NotFound));
            }
            return Ok(cx.metadata().get_str("tracestate").map(str::to_owned));
        };
        Ok(match how.as_str() {
            "from another task" => {
                tokio::spawn(async move { next.pass(&how).within(&cx).await }).await??
            }
            "within" => next.pass(&how).within(&cx).await?,
            _ => next.pass(&how).await?,
        })
    }
}

async fn two_hops(url: &str) -> HopClient {
    LazyLock::force(&EXPORTED);
    let mut next = None;
    for _ in 0..2 {
        let server = Server::bind(url).await.unwrap();
        let client = HopClient::new(connect(server.url()).await.unwrap());
        tokio::spawn(server.serve(HopServer::new(Relay(next.replace(client)))));
    }
    next.unwrap()
}

/// The `count` spans of a trace, each before its child. It fails unless they form one chain.
async fn chain(trace: TraceId, count: usize) -> Vec<SpanData> {
    let of_trace = || {
        let mut spans = EXPORTED.get_finished_spans().unwrap();
        spans.retain(|span| span.span_context.trace_id() == trace);
        spans
    };
    let complete = async {
        while of_trace().len() < count {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(10), complete).await.expect("spans are missing");
    let mut spans = of_trace();
    spans.sort_by_key(|span| span.start_time);
    assert_eq!(spans.len(), count);
    assert!(spans.is_sorted_by(|a, b| a.span_context.span_id() == b.parent_span_id), "{spans:#?}");
    spans
}

fn attribute(span: &SpanData, key: &str) -> Option<String> {
    span.attributes.iter().find(|it| it.key.as_str() == key).map(|it| it.value.to_string())
}

#[tokio::test(flavor = "multi_thread")]
async fn each_span_is_the_child_of_the_one_before() {
    for url in ["netty://127.0.0.1:0", "http://127.0.0.1:0"] {
        let front = two_hops(url).await;
        for how in ["plainly", "within", "from another task"] {
            let root = tracing::info_span!("root");
            let trace = root.context().span().span_context().trace_id();
            front.pass(how).instrument(root).await.unwrap();
            let spans = chain(trace, 5).await;
            let kinds: Vec<_> = spans[1..].iter().map(|span| span.span_kind.clone()).collect();
            assert_eq!(
                kinds,
                [SpanKind::Client, SpanKind::Server, SpanKind::Client, SpanKind::Server]
            );
            for span in &spans[1..] {
                let fields = ["rpc.system.name", "rpc.method", "rpc.status_code", "error.type"];
                let values = fields.map(|key| attribute(span, key).unwrap_or_default());
                assert_eq!(values, ["avro", "test.Hop/pass", "OK", ""]);
                assert_eq!(span.name, "test.Hop/pass");
            }
            assert_eq!(attribute(&spans[1], "server.address").unwrap(), "127.0.0.1");
            assert_eq!(attribute(&spans[2], "network.peer.address").unwrap(), "127.0.0.1");
        }
    }
}

#[tokio::test]
async fn a_trace_from_elsewhere_is_continued_with_its_state_and_failures_are_marked() {
    let front = two_hops("netty://127.0.0.1:0").await;
    let call = |how, trace: u128| {
        let parent = format!("00-{trace:032x}-00000000000000aa-01");
        front.pass(how).metadata("traceparent", parent).metadata("tracestate", "vendor=7")
    };
    assert_eq!(call("within", 1).await.unwrap().unwrap(), "vendor=7");
    assert_eq!(chain(1.into(), 4).await[0].parent_span_id, 0xaa.into());

    call("fail", 2).await.unwrap_err();
    let spans = chain(2.into(), 4).await;
    let types: Vec<_> = spans.iter().map(|span| attribute(span, "error.type").unwrap()).collect();
    assert_eq!(types, ["INTERNAL", "INTERNAL", "NOT_FOUND", "NOT_FOUND"]);
    assert!(spans.iter().all(|it| matches!(it.status, opentelemetry::trace::Status::Error { .. })));

    assert_eq!(front.pass("within").metadata("traceparent", [0xff; 55]).await.unwrap(), None);
}

#[tokio::test]
async fn a_trace_in_the_http_headers_is_continued_if_the_call_has_none() {
    LazyLock::force(&EXPORTED);
    let server = Server::bind("http://127.0.0.1:0").await.unwrap();
    let parent = format!("00-{:032x}-00000000000000bb-01", 3);
    let channel =
        Connector::new().header("traceparent", parent).unwrap().connect_lazy(server.url());
    tokio::spawn(server.serve(HopServer::new(Relay(None))));
    let untraced = from_fn(|mut request, next| {
        request.metadata_mut().remove("traceparent");
        next.run(request)
    });
    HopClient::new(channel.unwrap().layer(untraced)).pass("plainly").await.unwrap();
    assert_eq!(chain(3.into(), 1).await[0].parent_span_id, 0xbb.into());
}
