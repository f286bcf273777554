//! An admission webhook on loopback, which changes objects as a test tells it to.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

/// Gives the operations of a JSON patch for an object.
type Mutate = fn(&Value) -> Vec<Value>;

/// It serves until it is dropped.
pub struct Webhook {
    /// The `clientConfig` of a webhook configuration that leads here.
    pub client_config: Value,
    address: SocketAddr,
    is_stopped: Arc<AtomicBool>,
}

impl Webhook {
    pub fn serve(mutate: Mutate) -> Webhook {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, and is the provider that is linked")]
        let tls = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls = Arc::new(tls.with_single_cert(vec![identity.cert.der().clone()], key.into()).unwrap());

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, is_stopped) = (listener.local_addr().unwrap(), Arc::new(AtomicBool::new(false)));
        let stop = is_stopped.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !stop.load(Ordering::Relaxed)) {
                let tls = tls.clone();
                std::thread::spawn(move || converse(stream, tls, mutate));
            }
        });
        let authority = BASE64_STANDARD.encode(identity.cert.pem());
        Webhook {
            client_config: json!({"url": format!("https://{address}/"), "caBundle": authority}),
            address,
            is_stopped,
        }
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        // The listener looks at the flag only when a connection comes.
        drop(TcpStream::connect(self.address));
    }
}

/// Answers reviews until the API server closes the connection, or leaves it idle.
fn converse(stream: TcpStream, tls: Arc<ServerConfig>, mutate: Mutate) -> io::Result<()> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(Duration::from_secs(120)))?;
    let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls).map_err(io::Error::other)?, stream));
    loop {
        let request = &read_review(&mut stream)?["request"];
        let patch = BASE64_STANDARD.encode(json!(mutate(&request["object"])).to_string());
        let response = json!({"uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
        let body = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        let (head, body) = ("HTTP/1.1 200 OK\r\ncontent-type: application/json", body.to_string());
        stream.get_mut().write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
        stream.get_mut().flush()?;
    }
}

fn read_review(stream: &mut impl BufRead) -> io::Result<Value> {
    let mut length = 0;
    for line in stream.lines() {
        match line?.to_lowercase().as_str() {
            "" => break,
            line => length = line.strip_prefix("content-length: ").and_then(|it| it.parse().ok()).unwrap_or(length),
        }
    }
    Ok(serde_json::from_reader(Read::take(stream, length))?)
}
