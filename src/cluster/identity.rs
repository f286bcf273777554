//! Settling who a kubeconfig's user is: its files are read, and its plugin is run.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use k8s_openapi::jiff::Timestamp;
use kube::config::AuthInfo;
use rustls::sign::CertifiedKey;
use secrecy::ExposeSecret;

use super::{plugin, tls};

/// What kube's layers do not carry.
pub(super) struct Identity {
    pub certificate: Option<CertifiedKey>,
    /// If a plugin has said so.
    pub expires: Option<Timestamp>,
}

/// Leaves the user with a plain token in place of a file or a plugin, so that kube has nothing left to read. It blocks.
pub(super) fn settle(user: &mut AuthInfo) -> Result<Identity, String> {
    let (mut token, mut identity) = (token(user)?, Identity { certificate: certificate(user)?, expires: None });
    // As in kubectl, any other credential makes the plugin needless.
    let is_needed = token.is_none() && identity.certificate.is_none() && user.username.is_none();
    if let Some(exec) = user.exec.take().filter(|_| is_needed) {
        let issued = plugin::run(&exec)?;
        let key = issued.client_key_data.unwrap_or_default();
        let certificate = issued.client_certificate_data.map(|it| tls::certified_key(it.as_bytes(), key.as_bytes()));
        let expires = issued.expiration_timestamp.and_then(|text| text.parse().ok());
        (token, identity) = (issued.token, Identity { certificate: certificate.transpose()?, expires });
    }
    let token = token.as_deref().map(str::trim);
    // kube would panic.
    if token.is_some_and(|token| HeaderValue::try_from(token).is_err()) {
        return Err("the token holds a line break or a control character".into());
    }
    user.token = token.map(Into::into);
    Ok(identity)
}

/// A file goes before a token beside it, which cannot be renewed. An OIDC token is left for kubectl to refresh, since
/// that may use up the refresh token that both have.
fn token(user: &mut AuthInfo) -> Result<Option<String>, String> {
    if let Some(mut oidc) = user.auth_provider.take_if(|provider| provider.name == "oidc") {
        let token = oidc.config.remove("id-token");
        return Ok(Some(token.ok_or("the user has no OIDC id-token yet, and any kubectl command gets one")?));
    }
    let inline = user.token.as_ref().map(|token| token.expose_secret().to_owned());
    let Some(path) = user.token_file.take() else { return Ok(inline) };
    match fs::read_to_string(&path) {
        Ok(token) if !token.trim().is_empty() => Ok(Some(token)),
        _ if inline.is_some() => Ok(inline),
        Ok(_) => Err(format!("the token file {path} is empty")),
        Err(error) => Err(format!("cannot read the token file {path}: {error}")),
    }
}

/// A key without a certificate is ignored, as by kubectl.
fn certificate(user: &AuthInfo) -> Result<Option<CertifiedKey>, String> {
    let chain = contents("client-certificate", user.client_certificate_data.as_deref(), &user.client_certificate)?;
    let Some(chain) = chain else { return Ok(None) };
    let key = contents("client-key", user.client_key_data.as_ref().map(|key| key.expose_secret()), &user.client_key)?;
    tls::certified_key(&chain, &key.ok_or("the user has a client-certificate but no client-key")?).map(Some)
}

/// What a field such as `client-key` gives: the base64 of its `-data`, or else its file.
fn contents(field: &str, data: Option<&str>, file: &Option<String>) -> Result<Option<Vec<u8>>, String> {
    let read = |path: &String| fs::read(path).map_err(|error| format!("cannot read the {field} {path}: {error}"));
    let decode = |data| BASE64_STANDARD.decode(data).map_err(|_| format!("{field}-data is not base64"));
    data.map(decode).or_else(|| file.as_ref().map(read)).transpose()
}
