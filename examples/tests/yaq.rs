//! The example of a yaq daemon.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

avro_ipc::include_protocol!("protocols/monochromator.avpr");

#[tokio::test]
async fn the_daemon_moves_within_its_range_and_gives_an_array() {
    let mut daemon = Command::new(env!("CARGO_BIN_EXE_yaq-daemon"))
        .arg("yaq://127.0.0.1:0")
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut printed = BufReader::new(daemon.stdout.take().unwrap()).lines();
    let url = printed.next_line().await.unwrap().unwrap().replace("listening on ", "");
    let grating = MonochromatorClient::new(avro_ipc_transports::connect(url).await.unwrap());

    grating.set_position(600.0).await.unwrap();
    assert_eq!(grating.set_relative(32.5).await.unwrap(), 632.5);
    assert!(grating.set_position(1101.0).await.unwrap_err().to_string().contains("200 to 1100"));
    let passband = grating.get_passband().await.unwrap();
    assert_eq!(passband.data, [632f64.to_le_bytes(), 633f64.to_le_bytes()].concat());
}
