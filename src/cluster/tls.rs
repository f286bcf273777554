//! TLS that takes the certificates and keys that Go takes, as far as ring can.

use std::sync::Arc;

use kube::Config;
use kube::client::ConfigExt;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, InconsistentKeys, RootCertStore, SignatureScheme,
};

pub(crate) fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but kube already links it")]
    Arc::new(rustls::crypto::ring::default_provider())
}

/// kube's settings for the cluster, with this client certificate.
pub(super) fn config(cluster: &Config, certificate: Option<CertifiedKey>) -> Result<ClientConfig, String> {
    let mut anonymous = Config::new(cluster.cluster_url.clone());
    anonymous.accept_invalid_certs = cluster.accept_invalid_certs;
    anonymous.root_cert_file = cluster.root_cert_file.clone();
    // With no list of roots, kube asks the system for its own.
    anonymous.root_cert = (cluster.root_cert.is_some() || cluster.accept_invalid_certs).then(Vec::new);
    let mut config = anonymous.rustls_client_config().map_err(|error| match anonymous.root_cert {
        Some(_) => error.to_string(),
        None => "the cluster has no certificate-authority, and this system has no root certificates, \
                 which SSL_CERT_FILE can name"
            .into(),
    })?;
    if let (Some(trusted), None, false) = (&cluster.root_cert, &cluster.root_cert_file, cluster.accept_invalid_certs) {
        config.dangerous().set_certificate_verifier(Arc::new(Verifier::trusting(trusted)?));
    }
    if let Some(certificate) = certificate {
        config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certificate));
    }
    Ok(config)
}

/// For where nothing speaks TLS, which needs no roots.
pub(super) fn unused() -> Result<ClientConfig, String> {
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    Ok(builder.map_err(|error| error.to_string())?.with_root_certificates(RootCertStore::empty()).with_no_client_auth())
}

pub(super) fn certified_key(chain: &[u8], key: &[u8]) -> Result<CertifiedKey, String> {
    let chain = Vec::from_iter(CertificateDer::pem_slice_iter(chain).flatten());
    if chain.is_empty() {
        return Err("the client certificate is not in PEM".into());
    }
    let labelled = PrivateKeyDer::from_pem_slice(key).map_err(|_| "the client key is not in PEM, or is encrypted")?;
    // Go tells a key's format by its contents, whatever its label says.
    let key = PrivateKeyDer::try_from(labelled.secret_der().to_vec()).unwrap_or(labelled);
    let key = (provider().key_provider.load_private_key(key))
        .map_err(|_| "the client key must be RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519")?;
    let certified = CertifiedKey::new(chain, key);
    // Any other error is for the server to judge: rustls cannot read X.509 version 1, which `openssl x509 -req` writes.
    if certified.keys_match() == Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) {
        return Err("the client key does not belong to the client certificate".into());
    }
    Ok(certified)
}

/// Takes a chain to one of the trusted certificates, or one of those itself, which Go takes and webpki does not.
#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

impl Verifier {
    fn trusting(certificates: &[Vec<u8>]) -> Result<Verifier, String> {
        let trusted = Vec::from_iter(certificates.iter().cloned().map(CertificateDer::from));
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build();
        Ok(Verifier { chains: chains.map_err(|_| "the certificate-authority holds no certificate in PEM")?, trusted })
    }
}

/// Whether webpki objects only to a certificate's place in a chain. It has checked the dates before that.
fn lacks_only_a_chain(error: &Error) -> bool {
    match error {
        Error::InvalidCertificate(CertificateError::UnknownIssuer) => true,
        Error::InvalidCertificate(CertificateError::Other(other)) => {
            matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
        }
        _ => false,
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            Err(error) if lacks_only_a_chain(&error) && self.trusted.iter().any(|it| it == leaf) => {
                verify_server_name(&ParsedCertificate::try_from(leaf)?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, leaf, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, leaf, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, Certificate, CertificateParams, IsCa, KeyPair, date_time_ymd};

    use super::*;

    /// As `openssl req -x509` makes it.
    fn own_authority(until: i32) -> Certificate {
        let mut params = CertificateParams::new(["api.example".to_owned()]).unwrap();
        (params.is_ca, params.not_after) = (IsCa::Ca(BasicConstraints::Unconstrained), date_time_ymd(until, 1, 1));
        params.self_signed(&KeyPair::generate().unwrap()).unwrap()
    }

    #[test]
    fn a_trusted_certificate_serves_as_itself_but_only_for_its_names_and_its_time() {
        let (good, other, ended) = (own_authority(3000), own_authority(3000), own_authority(2000));
        for (trusted, shown, name, wanted) in [
            (&good, &good, "api.example", true),
            (&good, &good, "other.example", false),
            (&good, &other, "api.example", false),
            (&ended, &ended, "api.example", false),
        ] {
            let verifier = Verifier::trusting(&[trusted.der().to_vec()]).unwrap();
            let verdict =
                verifier.verify_server_cert(shown.der(), &[], &name.try_into().unwrap(), &[], UnixTime::now());
            assert_eq!(verdict.is_ok(), wanted, "{verdict:?}");
        }
    }
}
