//! The openssl and keytool commands of our docs and errors, run as they are written.

use std::fs;
use std::path::Path;
use std::process::Command;

use avro_ipc::Error;
use avro_ipc_transports::{ClientTls, Connector, Server, ServerTls};
use interop_tests::{Peer, Runtime, fixture, run};
use serde_json::json;

use crate::manual::code_blocks;
use crate::reflection::{BankClient, BankServer, Teller, visit};
use crate::support::assert_mentions;

fn shell(script: &str, directory: &Path) {
    run(Command::new("sh").args(["-ec", script]).env("PASSWORD", "secret").current_dir(directory));
}

/// Serves `server.pem` and `server.key`, calls the server while trusting `ca`, and gives its URL.
async fn serve_and_call(directory: &Path, ca: &str) -> Result<String, Error> {
    let tls = ServerTls::from_files(directory.join("server.pem"), directory.join("server.key"))?;
    let server = Server::builder().tls(tls).bind("netty+tls://127.0.0.1:0").await?;
    let url = server.url().to_owned();
    tokio::spawn(server.serve(BankServer::new(Teller)));
    let connector = Connector::new().tls(ClientTls::new().ca_file(directory.join(ca))?);
    visit(&BankClient::new(connector.connect(&url).await?)).await;
    Ok(url)
}

#[tokio::test(flavor = "multi_thread")]
async fn the_commands_in_the_docs_make_certificates_that_we_and_java_accept() {
    let page = fs::read_to_string(fixture("../docs/transports.md")).unwrap();
    let (_, section) = page.split_once("\n### Making a certificate").unwrap();
    let scripts: Vec<_> = code_blocks(section.split("\n## ").next().unwrap()).collect();
    assert_eq!(scripts.len(), 3);
    let mut java = Peer::start(Runtime::Java);
    for (_, script) in scripts {
        let directory = tempfile::tempdir().unwrap();
        shell(script, directory.path());
        let url = serve_and_call(directory.path(), "ca.pem").await.expect(script);
        let client = json!({"url": url, "tls": {"ca": directory.path().join("ca.pem")}});
        assert_eq!(java.ask("visit_bank", client)["after"]["cents"], 70, "{script}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_command_in_the_error_mends_what_openssl_makes_by_default() {
    let request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 \
                   -keyout server.key -out server.pem -addext";
    for (extension, cause) in [
        ("subjectAltName=IP:127.0.0.1", "is a CA certificate"),
        ("basicConstraints=CA:FALSE", "has no subjectAltName"),
    ] {
        let directory = tempfile::tempdir().unwrap();
        shell(&format!("{request} {extension}"), directory.path());
        let error = serve_and_call(directory.path(), "server.pem").await.unwrap_err().to_string();
        assert_mentions(&error, cause);
        shell(
            error.split('`').find(|part| part.starts_with("openssl ")).unwrap(),
            directory.path(),
        );
        serve_and_call(directory.path(), "server.pem").await.unwrap();
    }
}
