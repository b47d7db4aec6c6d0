//! The socket, from its opening to the last request.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpSocket};

use super::{Guard, Service, router};
use crate::error::Diagnostic;
use crate::halt::Halt;

/// After a halt, the requests under way get the `grace` to finish, and are then cancelled.
pub async fn serve_until(
    (halt, grace): (Halt, Duration),
    listener: TcpListener,
    service: &Arc<Service>,
    guard: Guard,
) -> Result<()> {
    tracing::info!("Listening on http://{}/v1", listener.local_addr()?);
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let stopped = async |halt: Halt, then: Duration| {
        halt.unless_stopped(std::future::pending::<()>()).await;
        tokio::time::sleep(then).await;
    };
    let server = axum::serve(listener, router(Arc::clone(service), guard))
        .with_graceful_shutdown(stopped(halt.clone(), Duration::ZERO));
    tokio::select! {
        ended = server => ended?,
        () = stopped(halt, grace) => {}
    }
    service.closing.cancel();
    drop(service.working.write().await);
    service.stages.close().await;
    Ok(())
}

/// The standard backlog of 128 would drop some of a burst of connections.
pub fn listen(address: SocketAddr) -> Result<TcpListener, Diagnostic> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(4096)
    };
    listen().map_err(|error| {
        Diagnostic::failed(format!("cannot listen on {address}: {error}"))
            .hint("choose another `--port`")
    })
}
