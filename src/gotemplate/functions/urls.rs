//! URLs as Go's `net/url` takes them apart and puts them together, which is far looser than a browser's way.

use std::fmt::Write as _;

use super::function::{Argument, Function, function};
use crate::gotemplate::context::Context;
use crate::gotemplate::fault::{Fault, Result};
use crate::gotemplate::quote::number;
use crate::gotemplate::value::{Map, MapType, Value};

/// The signs that each part may hold unescaped, besides `-_.~`.
const IN_PATH: &str = "$&+,/:;=@";
const IN_USER: &str = "$&+,;=";
const IN_HOST: &str = "!$&'()*+,;=:[]<>\"";
const IN_FRAGMENT: &str = "$&+,/:;=?@!()*";

pub const FUNCTIONS: &[Function] = &[
    function("urlParse", "s", |cx, a| {
        cx.budget.work(a[0].bytes().len())?;
        cx.budget.allocate(512 + 4 * a[0].bytes().len())?;
        parse(&a[0].lossy()).ok_or_else(|| Fault::new("unable to parse url"))
    }),
    function("urlJoin", "m", |cx, a| join(cx, &a[0].map())),
];

fn is_plain(byte: u8, signs: &str) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || signs.as_bytes().contains(&byte)
}

fn escape(text: &[u8], signs: &str) -> String {
    text.iter().fold(String::new(), |mut out, &byte| {
        let _ = if is_plain(byte, signs) { out.write_char(byte.into()) } else { write!(out, "%{byte:02X}") };
        out
    })
}

fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut parts = text.as_bytes().split(|byte| *byte == b'%');
    let mut out = parts.next()?.to_vec();
    for part in parts {
        out.push(number(part.get(..2)?, 16)? as u8);
        out.extend_from_slice(&part[2..]);
    }
    Some(out)
}

/// `user:password`, escaped in one way.
fn user_info(text: &str) -> Option<String> {
    text.bytes().all(|byte| is_plain(byte, ":!$&'()*+,;=%@")).then_some(())?;
    let parts = text.splitn(2, ':').map(|part| Some(escape(&unescape(part)?, IN_USER)));
    Some(parts.collect::<Option<Vec<_>>>()?.join(":"))
}

/// A host without its port and its brackets.
fn host_name(host: &str) -> Option<&str> {
    let (name, port) = match host.strip_prefix('[') {
        Some(address) => address.rsplit_once(']')?,
        None => host.split_at(host.rfind(':').unwrap_or(host.len())),
    };
    let has_port = port.strip_prefix(':').is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
    let is_host = host.bytes().all(|byte| !byte.is_ascii() || byte == b'%' || is_plain(byte, IN_HOST));
    (is_host && (port.is_empty() || has_port)).then_some(name)
}

fn parse(text: &str) -> Option<Value> {
    let (rest, fragment) = text.split_once('#').unwrap_or((text, ""));
    (!rest.contains(|sign: char| sign.is_ascii_control())).then_some(())?;
    let is_scheme = |name: &str| {
        name.starts_with(|it: char| it.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
    };
    let (scheme, rest) = rest.split_once(':').filter(|(name, _)| is_scheme(name)).unwrap_or(("", rest));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (opaque, authority, path) = match rest.strip_prefix("//") {
        Some(rest) if !scheme.is_empty() || !rest.starts_with('/') => {
            let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            ("", authority, path)
        }
        _ if !scheme.is_empty() && !rest.starts_with('/') => (rest, "", ""),
        _ if rest.split('/').next()?.contains(':') => return None,
        _ => ("", "", rest),
    };
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let parts = [
        ("fragment", unescape(fragment)?),
        ("host", unescape(host)?),
        ("hostname", unescape(host_name(host)?)?),
        ("opaque", opaque.into()),
        ("path", unescape(path)?),
        ("query", query.into()),
        ("scheme", scheme.to_ascii_lowercase().into()),
        ("userinfo", user_info(user)?.into()),
    ];
    Some(Value::Map(Map::from_pairs(MapType::Any, parts.map(|(key, text)| (key, Value::text(text))))))
}

fn join(context: &mut Context, parts: &Map) -> Result<Value> {
    let mut part = |key: &str| match parts.get(key.as_bytes()) {
        None => Ok(String::new()),
        Some(Value::Str(text)) => context.budget.work(text.len()).map(|()| text.lossy().into_owned()),
        Some(other) => Err(Fault::new(format!("{key} must be a string, not {}", other.type_name()))),
    };
    let (scheme, host, opaque) = (part("scheme")?, escape(part("host")?.as_bytes(), IN_HOST), part("opaque")?);
    let user = user_info(&part("userinfo")?).ok_or_else(|| Fault::new("unable to parse userinfo"))?;
    let (path, fragment) =
        (escape(part("path")?.as_bytes(), IN_PATH), escape(part("fragment")?.as_bytes(), IN_FRAGMENT));
    let marked = |before: &str, text: &str, after: &str| {
        if text.is_empty() { String::new() } else { [before, text, after].concat() }
    };
    let authority = marked("", &user, "@") + &host;
    let middle = match path.split('/').next().unwrap_or_default() {
        _ if !opaque.is_empty() => opaque,
        first if !host.is_empty() && !first.is_empty() => format!("//{authority}/{path}"),
        _ if !authority.is_empty() || (!scheme.is_empty() && !path.is_empty()) => format!("//{authority}{path}"),
        // Else it would be read as a scheme.
        first if first.contains(':') => format!("./{path}"),
        _ => path,
    };
    let url = [marked("", &scheme, ":"), middle, marked("?", &part("query")?, ""), marked("#", &fragment, "")];
    context.text(url.concat())
}
