//! Reading kubeconfigs with kube, and evening out where that differs from kubectl.
//!
//! No error quotes a file's text, since that could show a credential.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use http::Uri;
use kube::Config;
use kube::config::{AuthInfo, Kubeconfig, KubeconfigError};
use serde_json::Value;

use super::proxy::Proxy;

/// What a context gives.
pub(super) struct Selection {
    pub context: String,
    pub config: Config,
    pub proxy: Option<Proxy>,
}

/// Merges files. Those that do not exist are skipped, unless none does.
pub(super) fn read(paths: &[PathBuf]) -> Result<Kubeconfig, String> {
    let files = paths.iter().filter_map(|path| read_file(path).transpose());
    let merged = files.reduce(|first, next| first?.merge(next?).map_err(|error| error.to_string()));
    let names = || Vec::from_iter(paths.iter().map(|path| path.display().to_string())).join(" or ");
    merged.unwrap_or_else(|| Err(format!("there is no file {}", names())))
}

fn read_file(path: &Path) -> Result<Option<Kubeconfig>, String> {
    let name = path.display();
    // kube would panic. A pipe can be read only once.
    let is_cut = |bytes: Vec<u8>| bytes.len() % 2 == 1 && matches!(bytes[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
    if path.is_file() && fs::read(path).is_ok_and(is_cut) {
        return Err(format!("{name} ends in the middle of a character"));
    }
    // Absolute, so that a plugin beside the file is not looked for on PATH.
    match Kubeconfig::read_from(std::path::absolute(path).as_deref().unwrap_or(path)) {
        Ok(kubeconfig) => tidy(kubeconfig).map(Some).map_err(|_| format!("{name} is no kubeconfig")),
        Err(KubeconfigError::ReadConfig(error, _)) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(KubeconfigError::ReadConfig(error, _)) => Err(format!("cannot read {name}: {error}")),
        Err(KubeconfigError::Parse(error)) => Err(match error.location() {
            Some(at) => format!("{name} cannot be read at line {}, column {}", at.line(), at.column()),
            None => format!("{name} cannot be read as YAML"),
        }),
        Err(error) => Err(format!("{name}: {error}")),
    }
}

/// To kubectl an empty field is an absent one, and base64 may be wrapped.
fn tidy(kubeconfig: Kubeconfig) -> serde_json::Result<Kubeconfig> {
    let mut file = serde_json::to_value(kubeconfig)?;
    for (list, key) in [("clusters", "cluster"), ("users", "user"), ("contexts", "context")] {
        let entries = file[list].as_array_mut().into_iter().flatten();
        for fields in entries.filter_map(|entry| entry.get_mut(key)?.as_object_mut()) {
            fields.retain(|field, value| {
                let Value::String(text) = value else { return true };
                if field.ends_with("-data") {
                    text.retain(|character| !character.is_whitespace());
                }
                match field.as_str() {
                    "cluster" => true,
                    // kube has put the kubeconfig's folder before these.
                    "certificate-authority" | "client-certificate" | "client-key" | "tokenFile" => !text.ends_with('/'),
                    _ => !text.is_empty(),
                }
            });
        }
    }
    let mut kubeconfig: Kubeconfig = serde_json::from_value(file)?;
    kubeconfig.current_context.take_if(|name| name.is_empty());
    (kubeconfig.kind, kubeconfig.api_version) = (None, None);
    Ok(kubeconfig)
}

/// The context of this name, or else the current one.
pub(super) fn select(
    mut kubeconfig: Kubeconfig,
    name: Option<&str>,
    environment: impl Fn(&str) -> Option<String>,
) -> Result<Selection, String> {
    let name = name.filter(|name| !name.is_empty()).or(kubeconfig.current_context.as_deref()).unwrap_or_default();
    let name = name.to_owned();
    let Some(context) = kubeconfig.contexts.iter().find(|context| context.name == name) else {
        let names = Vec::from_iter(kubeconfig.contexts.iter().map(|context| context.name.as_str())).join(", ");
        return Err(match (name.as_str(), names.as_str()) {
            (_, "") => "it has no context".into(),
            ("", _) => format!("it has no current-context, so give --context one of: {names}"),
            _ => format!("it has no context `{name}`, only: {names}"),
        });
    };
    let wanted = context.context.as_ref().map_or("", |context| &context.cluster);
    let cluster = kubeconfig.clusters.iter_mut().find(|it| it.name == wanted).and_then(|it| it.cluster.as_mut());
    let (server, proxy_url) = cluster
        .and_then(|cluster| Some((cluster.server.as_mut()?, cluster.proxy_url.as_deref())))
        .ok_or_else(|| format!("it has no server for `{wanted}`, the cluster of `{name}`"))?;
    let has_scheme = server.contains("://");
    let url = server_url(server).ok_or("the cluster's server is neither an http or https URL nor a host and a port")?;
    let proxy = Proxy::choose(&url, proxy_url, environment)?;
    *server = url.to_string().trim_end_matches('/').into();

    kubeconfig.current_context = Some(name.clone());
    let mut config = Config::try_from(kubeconfig).map_err(|error| error.to_string())?;
    // A credential goes in the clear only to an `http://` that is written out.
    if !has_scheme {
        let AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, .. } =
            config.auth_info;
        config.auth_info = AuthInfo {
            impersonate,
            impersonate_uid,
            impersonate_groups,
            impersonate_user_extra,
            ..AuthInfo::default()
        };
    }
    Ok(Selection { context: name, config, proxy })
}

/// Without a scheme it is plain HTTP, as `kubectl proxy` serves. A login is left out, so that a message can show the URL.
fn server_url(server: &str) -> Option<Uri> {
    let (scheme, rest) = server.trim().split_once("://").unwrap_or(("http", server.trim()));
    let url: Uri = format!("{scheme}://{rest}").parse().ok()?;
    let (scheme, host) = (url.scheme_str().filter(|it| matches!(*it, "http" | "https"))?, url.host()?);
    let authority = url.authority()?.as_str().rsplit('@').next()?;
    let is_whole = !host.is_empty() && (url.port().is_some() || authority == host);
    format!("{scheme}://{authority}{}", url.path()).parse().ok().filter(|_| is_whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(files: &[&[u8]]) -> Result<Selection, String> {
        let folder = tempfile::tempdir().unwrap();
        let paths = Vec::from_iter((0..=files.len()).map(|index| folder.path().join(index.to_string())));
        paths.iter().zip(files).for_each(|(path, text)| fs::write(path, text).unwrap());
        let selection = read(&paths).and_then(|kubeconfig| select(kubeconfig, None, |_| None));
        selection.map_err(|error| error.replace(folder.path().to_str().unwrap(), ""))
    }

    #[test]
    fn the_first_file_to_define_a_name_wins_and_an_empty_field_is_absent() {
        let Selection { context, config, .. } = selected(&[
            b"{current-context: '', clusters: null, users: [{name: u, user: {token: '', client-key: '', as: me}}]}",
            b"",
            b"{current-context: a, contexts: [{name: a, context: {cluster: c, user: u, namespace: ''}}]}",
            b"{current-context: b, users: [{name: u}], clusters: [{name: c, cluster: {server: 'https://s', certificate-authority: ''}}]}",
        ])
        .unwrap();
        assert_eq!((context.as_str(), config.default_namespace.as_str(), config.root_cert), ("a", "default", None));
        let AuthInfo { token, client_key, impersonate, .. } = config.auth_info;
        assert_eq!((token.is_none(), client_key, impersonate.as_deref()), (true, None, Some("me")));
    }

    #[test]
    fn what_is_wrong_is_named_and_no_text_is_quoted() {
        for (text, wanted) in [
            (&b""[..], "it has no context"),
            (b"contexts: [{name: a}, {name: b}]", "it has no current-context, so give --context one of: a, b"),
            (b"{current-context: x, contexts: [{name: a}]}", "it has no context `x`, only: a"),
            (
                b"{current-context: a, contexts: [{name: a, context: {cluster: c}}], clusters: [{name: c}]}",
                "it has no server for `c`, the cluster of `a`",
            ),
            (b"users:\n- user: hunter2", "/0 cannot be read at line 2, column 9"),
            (b"\xFF\xFEa\0b", "/0 ends in the middle of a character"),
        ] {
            assert_eq!(selected(&[text]).err().as_deref(), Some(wanted));
        }
        assert_eq!(selected(&[]).err().as_deref(), Some("there is no file /0"));
    }

    #[test]
    fn a_server_needs_no_scheme_and_loses_its_login() {
        for (server, wanted) in [
            ("localhost:8001", Some("http://localhost:8001/")),
            ("HTTPS://me:secret@a.example/k8s/c-1?x=1", Some("https://a.example/k8s/c-1")),
            ("https://[::1]:6443/", Some("https://[::1]:6443/")),
            ("https://a:99999", None),
            ("https://", None),
            ("https://a b", None),
            ("/api", None),
            ("unix://run/api.sock", None),
        ] {
            assert_eq!(server_url(server).map(|url| url.to_string()).as_deref(), wanted, "{server}");
        }
    }
}
