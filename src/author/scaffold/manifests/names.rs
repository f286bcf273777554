//! The start that an application's names share, which becomes the parent's name.

use super::manifest::Manifest;
use crate::object::is_dns_label;

/// The start that most names share, if over a third do. Fewer make a component's name, not the application's.
pub(super) fn base(objects: &[Manifest]) -> Option<&str> {
    let followers = |base: &str| objects.iter().filter(|it| suffix(&it.name, base).is_some()).count();
    let labels =
        ["app.kubernetes.io/instance", "app"].into_iter().flat_map(|key| objects.iter().map(|it| it.label(key)));
    let starts = objects.iter().map(|it| it.name.as_str());
    let starts =
        starts.flat_map(|name| std::iter::once(name).chain(name.rmatch_indices('-').map(|(at, _)| &name[..at])));
    // Of equals the first wins: the release's name, else the longest start that the names share.
    let candidates: Vec<&str> = labels.chain(starts).filter(|it| is_dns_label(it)).collect();
    candidates.into_iter().rev().max_by_key(|base| followers(base)).filter(|base| followers(base) * 3 > objects.len())
}

/// What follows the base in this name, if it starts with that. Roles have names such as `shop:leader-election`.
pub(super) fn suffix<'a>(name: &'a str, base: &str) -> Option<&'a str> {
    name.strip_prefix(base).filter(|rest| rest.is_empty() || rest.starts_with(['-', ':']))
}
