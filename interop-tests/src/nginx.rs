//! A real nginx, as a reverse proxy in front of a test's server.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::install::run;
use crate::{Process, ReservedPort};

/// A running nginx with one listening port.
#[derive(Debug)]
pub struct Nginx {
    _process: Process,
    port: ReservedPort,
    _directory: TempDir,
}

impl Nginx {
    /// Starts an `http` server with the given `listen` options, such as `ssl`, and directives.
    pub fn http(listen_options: &str, directives: &str) -> Self {
        Self::start(|address, directory| {
            let temporary_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
                .map(|kind| format!("{kind}_temp_path \"{directory}/{kind}\";"))
                .concat();
            format!(
                "events {{ worker_connections 4096; }}
                 http {{
                     access_log off; {temporary_paths}
                     server {{ listen {address} {listen_options}; {directives} }}
                 }}"
            )
        })
    }

    /// Starts a `stream` (TCP) server with the given `listen` options and directives.
    pub fn stream(listen_options: &str, directives: &str) -> Self {
        Self::start(|address, _| {
            format!(
                "load_module modules/ngx_stream_module.so;
                 events {{}}
                 stream {{ server {{ listen {address} {listen_options}; {directives} }} }}"
            )
        })
    }

    /// The port that it listens on, at 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port.number()
    }

    fn start(configuration: impl FnOnce(&str, &str) -> String) -> Self {
        let port = ReservedPort::default();
        let directory = tempfile::tempdir().expect("a temporary directory");
        let path = directory.path().to_str().expect("a UTF-8 path");
        let file = format!("{path}/nginx.conf");
        fs::write(&file, configuration(&port.address().to_string(), path)).expect("a new file");

        let globals = format!(
            "daemon off; master_process off; worker_rlimit_nofile 8192; pid \"{path}/pid\";"
        );
        let arguments = ["-e", "stderr", "-c", &file, "-g", &globals];
        run(Command::new("nginx").arg("-t").args(arguments));
        let process = Process::start_server(["nginx"].into_iter().chain(arguments));
        process.wait_until_listening(&port);
        Self { _process: process, port, _directory: directory }
    }
}
