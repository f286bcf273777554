//! The sandbox's certificate authority, which vouches for the API server and for each user.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair,
};
use serde_json::{Value, json};
use std::net::IpAddr;

/// What a user may do from the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Everything,
    /// Only what RBAC grants to the user's name.
    Granted,
}

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its private key, as PEM.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn new() -> Result<Self> {
        let mut params = named("bylaw sandbox", Vec::new())?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Ok(Self(CertifiedIssuer::self_signed(params, KeyPair::generate()?)?))
    }

    pub fn certificate(&self) -> String {
        self.0.pem()
    }

    /// An identity for an API server that is reached at these addresses, or from a pod by its Service's name.
    pub fn server(&self, addresses: &[IpAddr]) -> Result<Identity> {
        let names = ["localhost", "kubernetes.default.svc"].map(String::from);
        let hosts = addresses.iter().map(IpAddr::to_string).chain(names).collect();
        self.sign(named("kube-apiserver", hosts)?, ExtendedKeyUsagePurpose::ServerAuth)
    }

    pub fn kubeconfig(&self, server: &str, user: &str, access: Access) -> Result<Value> {
        let mut params = named(user, Vec::new())?;
        if access == Access::Everything {
            params.distinguished_name.push(DnType::OrganizationName, "system:masters");
        }
        let identity = self.sign(params, ExtendedKeyUsagePurpose::ClientAuth)?;
        Ok(json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": user, "namespace": "default"}}],
            "clusters": [{"name": "sandbox", "cluster": {
                "server": server,
                "certificate-authority-data": BASE64_STANDARD.encode(self.certificate()),
            }}],
            "users": [{"name": user, "user": {
                "client-certificate-data": BASE64_STANDARD.encode(identity.certificate),
                "client-key-data": BASE64_STANDARD.encode(identity.key),
            }}],
        }))
    }

    fn sign(&self, mut params: CertificateParams, purpose: ExtendedKeyUsagePurpose) -> Result<Identity> {
        params.extended_key_usages.push(purpose);
        let key = KeyPair::generate()?;
        Ok(Identity { certificate: params.signed_by(&key, &self.0)?.pem(), key: key.serialize_pem() })
    }
}

fn named(name: &str, hosts: Vec<String>) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    Ok(params)
}
