//! Which proxy leads to a server, decided as kubectl decides it.

use std::net::IpAddr;

use http::{HeaderValue, Uri};
use hyper_util::client::proxy::matcher::Matcher;

#[derive(Clone)]
pub(super) struct Proxy {
    /// Without its login, so that a message can show it.
    pub url: Uri,
    pub protocol: Protocol,
}

/// With the login, if there is one.
#[derive(Clone)]
pub(super) enum Protocol {
    Connect(Option<HeaderValue>),
    Socks(Option<(String, String)>),
}

impl Proxy {
    /// A `proxy-url` always holds. The environment's proxy is not for loopback, nor for what `NO_PROXY` lists.
    pub fn choose(
        server: &Uri,
        proxy_url: Option<&str>,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Proxy>, String> {
        let parse = |url: &str, origin: &str| {
            Proxy::parse(url, server).ok_or_else(|| format!("{origin} is no http, https or socks5 URL"))
        };
        if let Some(url) = proxy_url {
            return parse(url, "the cluster's proxy-url").map(Some);
        }
        let variable =
            |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&environment).find(|it| !it.is_empty());
        let (name, port) = if server.scheme_str() == Some("https") { ("HTTPS_PROXY", 443) } else { ("HTTP_PROXY", 80) };
        let exempt = variable("NO_PROXY").unwrap_or_default();
        let is_direct = is_exempt(server, server.port_u16().unwrap_or(port), &exempt);
        variable(name).filter(|_| !is_direct).map(|url| parse(&url, name)).transpose()
    }

    fn parse(url: &str, server: &Uri) -> Option<Proxy> {
        let parsed = Matcher::builder().all(url.trim()).build().intercept(server)?;
        let url = parsed.uri();
        match url.scheme_str()? {
            "http" | "https" => {
                Some(Proxy { url: url.clone(), protocol: Protocol::Connect(parsed.basic_auth().cloned()) })
            }
            "socks5" | "socks5h" => Some(Proxy {
                url: format!("socks5://{}:{}", url.host()?, url.port_u16().unwrap_or(1080)).parse().ok()?,
                protocol: Protocol::Socks(parsed.raw_auth().map(|(user, password)| (user.into(), password.into()))),
            }),
            _ => None,
        }
    }
}

/// hyper's matcher knows domains, addresses and networks. Go also knows ports and `*.`, and takes `*` for addresses.
fn is_exempt(server: &Uri, port: u16, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let port = format!(":{port}");
    let entries = Vec::from_iter(no_proxy.split(',').map(str::trim).map(|entry| {
        let entry = entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']']);
        entry.strip_prefix('*').filter(|domain| domain.starts_with('.')).unwrap_or(entry)
    }));
    host == "localhost"
        || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
        || entries.contains(&"*")
        || Matcher::builder().all("any").no(entries.join(",")).build().intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, proxy_url: Option<&str>, variables: &str) -> String {
        let lookup =
            |name: &str| variables.split(';').find_map(|it| Some(it.strip_prefix(name)?.strip_prefix('=')?.into()));
        match Proxy::choose(&server.parse().unwrap(), proxy_url, lookup) {
            Ok(proxy) => proxy.map_or("direct".into(), |proxy| proxy.url.to_string().trim_end_matches('/').into()),
            Err(error) => error,
        }
    }

    #[test]
    fn the_proxy_url_always_holds_and_a_variable_holds_for_its_scheme() {
        for (server, proxy_url, variables, wanted) in [
            ("https://127.0.0.1", Some("socks5://p"), "HTTPS_PROXY=q;NO_PROXY=*", "socks5://p:1080"),
            ("https://127.0.0.1", None, "HTTPS_PROXY=q", "direct"),
            ("https://a", None, "HTTPS_PROXY=;https_proxy=q:3128", "http://q:3128"),
            ("https://a", None, "HTTP_PROXY=q;ALL_PROXY=q", "direct"),
            ("http://a", None, "HTTP_PROXY=q;HTTPS_PROXY=r", "http://q"),
            ("https://a", None, "HTTPS_PROXY=ftp://me:secret@q", "HTTPS_PROXY is no http, https or socks5 URL"),
        ] {
            assert_eq!(chosen(server, proxy_url, variables), wanted, "{server} {variables}");
        }
    }

    #[test]
    fn no_proxy_takes_domains_addresses_networks_and_ports() {
        for (server, exempting, not_exempting) in [
            ("a.b.example", "* A.b.example example .example *.b.example example:443", ", xample example:80"),
            ("10.1.2.3:6443", "10.1.2.3 10.1.2.3:6443 10.0.0.0/8", "10.1.2.3:443 11.0.0.0/8 2.3 /"),
            ("[fd00::1]", "fd00::1 [fd00::1]:443 fd00::/8", "fd00::2 :443"),
        ] {
            for (entries, wanted) in [(exempting, "direct"), (not_exempting, "http://p")] {
                for entry in entries.split(' ') {
                    let variables = format!("HTTPS_PROXY=p;no_proxy=other, {entry}");
                    assert_eq!(chosen(&format!("https://{server}"), None, &variables), wanted, "{server} {entry}");
                }
            }
        }
    }
}
