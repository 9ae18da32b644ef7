//! The request to stop, for commands that finish their work first.

use crate::failure::{About, CliResult};

/// A future that ends at SIGINT or SIGTERM. Both are caught from the moment this returns.
#[cfg(unix)]
pub(crate) fn interruption() -> CliResult<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt()).about("cannot catch signals")?;
    let mut terminate = signal(SignalKind::terminate()).about("cannot catch signals")?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// A future that ends at Ctrl-C, which is caught from the moment this returns.
#[cfg(windows)]
pub(crate) fn interruption() -> CliResult<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c().about("cannot catch Ctrl-C")?;
    Ok(async move {
        interrupt.recv().await;
    })
}
