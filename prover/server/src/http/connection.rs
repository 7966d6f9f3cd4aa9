//! Accepting connections, and closing them so that the client gets its answer.

use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

/// How long a connection may be idle, or take to send a request's headers.
const IDLE: Duration = Duration::from_secs(75);
/// How long the rest of a refused body is discarded, in all and without a byte.
const LINGER: [Duration; 2] = [Duration::from_secs(30), Duration::from_secs(2)];
/// How long the last answers may take to leave once the server stops.
const FAREWELL: Duration = Duration::from_secs(5);

/// Serves until `stop` changes, then lets the answers that are under way finish.
pub(crate) async fn serve(listener: TcpListener, router: Router, mut stop: watch::Receiver<()>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            _ = stop.changed() => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    connections.spawn(converse(stream, router.clone(), stop.clone()));
                }
                Err(error) => {
                    // Most likely no descriptor is left, and trying again at once would spin.
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_millis(200)).await;
                }
            },
        }
    }
    drop(listener);
    let _ = timeout(FAREWELL, async { while connections.join_next().await.is_some() {} }).await;
}

async fn converse(mut stream: TcpStream, router: Router, mut stop: watch::Receiver<()>) {
    let _ = stream.set_nodelay(true);
    {
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE)
            .serve_connection(TokioIo::new(&mut stream), TowerToHyperService::new(router));
        let mut connection = std::pin::pin!(connection);
        tokio::select! {
            _ = connection.as_mut() => {}
            _ = stop.changed() => {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
                return;
            }
        }
    }
    let _ = timeout(LINGER[0], linger(stream)).await;
}

/// Closing a socket with unread bytes resets it, and a client that sends its whole body before it
/// reads would see that in place of a 413 or a 429.
async fn linger(mut stream: TcpStream) {
    let _ = stream.shutdown().await;
    let mut discarded = zeroize::Zeroizing::new(vec![0; 1 << 16]);
    while let Ok(Ok(1..)) = timeout(LINGER[1], stream.read(&mut discarded)).await {}
}
