//! A relay on loopback that carries TLS to the API server unopened, as a load balancer or a proxy does.

use super::world::RUNTIME;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

/// What a client says first. Whichever server it asks for, it gets the relay's.
#[derive(Clone, Copy)]
pub enum Handshake {
    None,
    /// HTTP's CONNECT, with the login `me:p@ss`.
    Connect,
    /// SOCKS5 without a login.
    Socks,
}

pub struct Relay {
    pub address: SocketAddr,
    shared: Arc<Shared>,
    listener: JoinHandle<()>,
}

#[derive(Default)]
struct Shared {
    connections: AtomicUsize,
    silence: watch::Sender<()>,
}

impl Relay {
    pub fn start(server: SocketAddr, handshake: Handshake) -> Relay {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, shared) = (listener.local_addr().unwrap(), Arc::new(Shared::default()));
        let for_clients = shared.clone();
        let listener = RUNTIME.spawn(async move {
            let mut clients = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                clients.spawn(carry(client, server, handshake, for_clients.clone()));
            }
        });
        Relay { address, shared, listener }
    }

    /// How many it has carried.
    pub fn connections(&self) -> usize {
        self.shared.connections.load(Ordering::Relaxed)
    }

    /// The open connections that offered HTTP/2 stay open, but carry nothing more.
    pub fn silence_http2(&self) {
        self.shared.silence.send_replace(());
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn carry(mut client: TcpStream, server: SocketAddr, handshake: Handshake, shared: Arc<Shared>) -> io::Result<()> {
    match handshake {
        Handshake::None => {}
        Handshake::Connect => {
            if !String::from_utf8_lossy(&message(&mut client).await?).contains("Basic bWU6cEBzcw==") {
                return client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n").await;
            }
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        }
        Handshake::Socks => {
            for reply in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
                message(&mut client).await?;
                client.write_all(reply).await?;
            }
        }
    }
    shared.connections.fetch_add(1, Ordering::Relaxed);
    let (hello, mut server) = (message(&mut client).await?, TcpStream::connect(server).await?);
    server.write_all(&hello).await?;
    let offers_http2 = hello.windows(12).any(|protocols| protocols == b"\x02h2\x08http/1.1");
    let mut silence = shared.silence.subscribe();
    tokio::select! {
        carried = copy_bidirectional(&mut client, &mut server) => carried.map(drop),
        _ = silence.changed(), if offers_http2 => std::future::pending().await,
    }
}

/// On loopback, one write is one read.
async fn message(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8192);
    client.read_buf(&mut bytes).await?;
    Ok(bytes)
}
