//! Reading the kind, the plural and the scope that a watch, a lookup, a child or a CRD names.

use super::keys;
use super::section::Section;
use crate::kinds::{self, Kind};
use crate::object::{is_dns_subdomain, is_dns_word};
use crate::yaml::{Diagnostic, Diagnostics, Node, Place, nearest};

#[derive(Debug)]
pub(crate) struct DeclaredScope {
    pub kind: Kind,
    pub namespaced: bool,
    pub place: Place,
}

/// A literal `apiVersion` and `kind`. Their absence is for the caller to report.
pub(crate) fn parse(api_version: Option<&Node>, name: Option<&Node>, found: &mut Diagnostics) -> Kind {
    let mut literal = |node: Option<&Node>, key: &str, valid: fn(&str) -> bool, example: &str| {
        let (node, text) = node.and_then(|node| Some((node, found.keep(node.string())?)))?;
        let error = if text.contains("{{") || text.contains("{%") {
            Diagnostic::error(&node.place, format!("`{key}` cannot be a template"))
                .help("permissions are derived from it; write one child for each kind, and choose with `if`")
        } else if !valid(text) {
            Diagnostic::error(&node.place, format!("`{text}` cannot be a value of `{key}`"))
                .help(format!("write it like {example}"))
        } else {
            return Some((node.place.clone(), text.to_owned()));
        };
        found.push(error);
        None
    };
    let is_api_version = |text: &str| match text.split_once('/') {
        Some((group, version)) => is_dns_subdomain(group) && is_dns_word(version),
        None => text == "v1",
    };
    let is_kind = |text: &str| is_dns_word(&text.to_ascii_lowercase());
    let api_version = literal(api_version, "apiVersion", is_api_version, "`v1`, `apps/v1` or `example.com/v1`");
    let name = literal(name, "kind", is_kind, "`Deployment`");
    let Some(((version_place, api_version), (name_place, name))) = api_version.zip(name) else {
        return Kind::new("", "");
    };
    let kind = Kind { api_version, name };
    let siblings =
        || kinds::builtins().iter().filter(|known| known.api_version == kind.api_version).map(|known| known.kind);
    let is_reserved = !kind.group().contains('.') || siblings().next().is_some();
    if kinds::builtin(&kind).is_none() && is_reserved {
        let unknown = format!("{} has no kind `{}`", kind.api_version, kind.name);
        found.push(
            match (kinds::builtins().iter().find(|known| known.kind == kind.name), nearest(&kind.name, siblings())) {
                (Some(known), _) => Diagnostic::error(&version_place, unknown)
                    .help(format!("write `apiVersion: {}`", known.api_version)),
                (None, Some(known)) => Diagnostic::error(&name_place, unknown).help(format!("did you mean `{known}`?")),
                (None, None) => Diagnostic::warning(&name_place, format!("{unknown} that this bylaw knows"))
                    .help("if the cluster serves it, it will work, but its fields are not checked"),
            },
        );
    }
    kind
}

/// The section's `plural`, if it has one.
pub(super) fn plural(section: &Section, found: &mut Diagnostics) -> Option<String> {
    let (node, plural) = (section.get("plural")?, section.string("plural", found)?);
    if !is_dns_word(plural) {
        found.push(
            Diagnostic::error(&node.place, format!("`{plural}` cannot be a plural"))
                .help("use lower-case letters and digits, starting with a letter"),
        );
    }
    Some(plural.into())
}

/// The section's `scope`, if it has one.
pub(super) fn scope(section: &Section, kind: &Kind, found: &mut Diagnostics) -> Option<DeclaredScope> {
    let written = section.one_of("scope", keys::SCOPES, found).filter(|it| keys::SCOPES.contains(it))?;
    Some(DeclaredScope {
        kind: kind.clone(),
        namespaced: written == "Namespaced",
        place: section.get("scope")?.place.clone(),
    })
}
