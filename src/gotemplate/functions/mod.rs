//! The functions that a template can call: Go's, Sprig's and Helm's.
//!
//! As in Helm there is no `env` and no `expandenv`. Most of Sprig's `must` functions are the same as their plain
//! twins, since a panic in Go and an error both end the render.

mod builtins;
mod casing;
mod certificates;
mod dates;
mod encodings;
mod function;
mod keys;
mod lists;
mod maps;
mod math;
mod passwords;
mod paths;
mod patterns;
mod random;
mod strings;
mod urls;

use std::sync::LazyLock;

use foldhash::HashMap;

pub(super) use encodings::to_yaml;
pub(super) use function::{Argument, Function, check};

pub(crate) fn all() -> impl Iterator<Item = &'static Function> {
    let families = [
        builtins::FUNCTIONS,
        casing::FUNCTIONS,
        certificates::FUNCTIONS,
        dates::FUNCTIONS,
        encodings::FUNCTIONS,
        keys::FUNCTIONS,
        lists::FUNCTIONS,
        maps::FUNCTIONS,
        math::FUNCTIONS,
        passwords::FUNCTIONS,
        paths::FUNCTIONS,
        patterns::FUNCTIONS,
        random::FUNCTIONS,
        strings::FUNCTIONS,
        urls::FUNCTIONS,
    ];
    families.into_iter().flatten()
}

pub(super) fn find(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> =
        LazyLock::new(|| all().flat_map(|function| function.names().map(move |name| (name, function))).collect());
    BY_NAME.get(name).copied()
}
