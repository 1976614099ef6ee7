//! Exports a run's spans over OTLP.
//!
//! `OTEL_EXPORTER_OTLP_ENDPOINT` names the collector's HTTP port, such as `http://localhost:4318`.
//! With `--content`, the spans hold the prompts, replies, arguments and results too.

use harness_core::model::{ModelInfo, Reply};
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, BoxError, Loop, Price, Usage, tool_fn};
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use serde_json::json;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

fn main() -> Result<(), BoxError> {
    let endpoint = std::env::var("OTEL_EXPORTER_OTLP_ENDPOINT")
        .map_err(|_| "set OTEL_EXPORTER_OTLP_ENDPOINT to your collector's HTTP port")?;
    export_a_run(&endpoint, std::env::args().any(|flag| flag == "--content"))?;
    println!("The run's spans went to {endpoint}.");
    Ok(())
}

fn export_a_run(endpoint: &str, with_content: bool) -> Result<(), BoxError> {
    // The exporter's HTTP client uses the process's default cryptography. An error means it has one.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds quickly")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let url = format!("{}/v1/traces", endpoint.trim_end_matches('/'));
    let provider = SdkTracerProvider::builder()
        .with_batch_exporter(SpanExporter::builder().with_http().with_endpoint(url).build()?)
        .with_resource(Resource::builder().with_service_name("order-desk").build())
        .build();
    // Other targets have warnings and errors, which can quote content.
    let spans = tracing_opentelemetry::layer()
        .with_tracer(provider.tracer("harness"))
        .with_filter(Targets::new().with_target("harness::gen_ai", Level::INFO));
    let _subscribed = tracing::subscriber::set_default(tracing_subscriber::registry().with(spans));

    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    runtime.block_on(answer_a_question(with_content))?;
    Ok(provider.force_flush()?)
}

async fn answer_a_question(with_content: bool) -> Result<(), BoxError> {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Order {
        id: u64,
    }
    let find_order = tool_fn("find_order", "Looks an order up.", async |Order { id }, _| {
        Ok(format!("Order {id} has shipped.").into())
    });
    let model = ScriptedModel::new([
        Reply::call("find_order", json!({"id": 7})).with_usage(Usage::new(120, 20)),
        Reply::text("It is on its way.").with_usage(Usage::new(40, 8).with_cache(120, 0)),
    ])
    .with_info(ModelInfo::new("example/scripted").with_price(Price::usd_per_million(3.0, 15.0)));

    let agent =
        Loop::builder(model, AllowAll).tool(find_order).trace_content(with_content).build()?;
    agent.run("Where is order 7?").await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::net::TcpListener;

    /// What a collector on loopback receives. Protocol buffers keep their strings as they are.
    fn exported(with_content: bool) -> String {
        let collector = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", collector.local_addr().unwrap());
        let received = std::thread::spawn(move || {
            let mut connection = BufReader::new(collector.accept().unwrap().0);
            let lines = (&mut connection).lines().map(|line| line.unwrap().to_lowercase());
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            assert_eq!(head[0], "post /v1/traces http/1.1");
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
            let mut body = vec![0; length.unwrap().parse().unwrap()];
            connection.read_exact(&mut body).unwrap();
            connection
                .get_mut()
                .write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")
                .unwrap();
            String::from_utf8_lossy(&body).into_owned()
        });
        super::export_a_run(&endpoint, with_content).unwrap();
        received.join().unwrap()
    }

    #[test]
    fn spans_reach_a_collector_and_hold_content_only_if_asked() {
        for with_content in [false, true] {
            let body = exported(with_content);
            for part in
                ["invoke_agent", "chat scripted", "execute_tool find_order", "harness.cost_usd"]
            {
                assert!(body.contains(part), "{part}");
            }
            for content in ["Where is order", "has shipped", "on its way"] {
                assert_eq!(body.contains(content), with_content, "{content}");
            }
        }
    }
}
