//! What a chart can do whatever its values, told from the syntax of its templates.
//!
//! Every branch is taken, and an expression stands for the values that constants and defaults can give it. So a
//! survey may name a kind that no values make, and it cannot name one that only a release's own values bring.

mod calls;
mod document;
mod guess;
mod walk;

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value as Json;

use self::calls::Calls;
use self::document::Kinds;
use self::guess::{Frame, Guesser};
use self::walk::Walker;
use super::builtins::{Capabilities, Release};
use super::coalesce::{Nulls, coalesce};
use super::tree::Tree;
use super::variant::Variant;
use crate::gotemplate::{self, Budget, Context, Draw, Host, Map, Value};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Survey {
    /// The `apiVersion`, or "" if that cannot be told, and the kind of each object. Test hooks are left out.
    pub kinds: BTreeSet<(String, String)>,
    /// The same for each `lookup`.
    pub looked_up: BTreeSet<(String, String)>,
    /// Whether a function that is not deterministic is called anywhere.
    pub may_draw: bool,
    pub has_delete_hooks: bool,
}

/// A survey calls only functions that need no host.
struct NoHost;

impl Host for NoHost {
    fn lookup(&mut self, _: &str, _: &str, _: &str, _: &str) -> Result<Json, String> {
        Ok(Json::Null)
    }

    fn recall(&mut self, _: &Draw) -> Option<String> {
        None
    }

    fn keep(&mut self, _: &Draw, _: &str) {}
}

pub(super) fn take(tree: &Tree) -> Survey {
    // With defaults that cannot be merged, no render succeeds either.
    let Ok(variant) = Variant::new(tree, &[]) else { return Survey::default() };
    let values = Map::empty();
    let _ = coalesce(&variant.tree, &values, Nulls::Remove);
    let (name, now) = (String::from("release"), Timestamp::UNIX_EPOCH);
    let release = Release { namespace: name.clone(), name, revision: 1, is_install: true, now };
    let (capabilities, mut host) = (Capabilities::default(), NoHost);
    let scopes = variant.scopes(&values, &release.to_value(), &capabilities.to_value());

    // Templates also stand in values, and in files that `tpl` is given.
    let mut texts = Vec::new();
    collect_texts(&Value::Map(values), &mut texts);
    let in_values = texts.len();
    tree.all().iter().for_each(|chart| collect_texts(&Value::Map(chart.source.files.clone()), &mut texts));
    let parse = |text: &gotemplate::Str| gotemplate::parse(text, &mut Budget::default()).ok();
    let is_template = |text: &&gotemplate::Str| memchr::memmem::find(text, b"{{").is_some();
    let embedded = Vec::from_iter(texts.iter().filter(is_template).filter_map(parse));
    let embedded = embedded.iter().flat_map(|file| file.definitions.iter().map(|it| &it.1).chain([&file.body]));
    let templates = Vec::from_iter(variant.library.entries().map(|entry| &entry.template).chain(embedded));
    let calls = Calls::of(&variant.library, &templates);

    let context = Context::new(&mut host, now, &capabilities.api_versions);
    let mut walker = Walker::new(Guesser::new(context, &variant.library, &calls));
    for output in variant.outputs.iter().filter(|output| !output.path.ends_with("NOTES.txt")) {
        walker.file(output.path.as_bytes(), output.enter(&scopes));
    }
    let Walker { mut guesser, kinds, .. } = walker;
    let root = scopes.get(&tree.id).map_or(Value::Nil, |scope| Value::Map(scope.clone()));
    for template in templates.iter().filter(|template| calls::looks_up(template)) {
        guesser.start(root.clone());
        guesser.outputs(&template.nodes, &mut Frame::new(template, vec![root.clone()]));
    }
    Survey {
        kinds: without_vague(kinds),
        looked_up: without_vague(guesser.looked_up),
        may_draw: calls.may_draw,
        has_delete_hooks: calls.names_delete_hook || texts[..in_values].iter().any(|it| calls::names_delete_hook(it)),
    }
}

/// Values are at most a few hundred levels deep, which bounds this.
fn collect_texts(value: &Value, texts: &mut Vec<gotemplate::Str>) {
    match value {
        Value::Str(text) => texts.push(text.clone()),
        Value::Bytes(bytes) => texts.push(bytes.clone().into()),
        Value::List(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        Value::Map(map) => map.peek().iter().for_each(|(_, value)| collect_texts(value, texts)),
        _ => {}
    }
}

/// Leaves out a kind with no `apiVersion` if it is also known with one.
fn without_vague(kinds: Kinds) -> Kinds {
    let is_known = |kind: &str| kinds.iter().any(|(api_version, other)| other == kind && !api_version.is_empty());
    kinds.iter().filter(|(api_version, kind)| !api_version.is_empty() || !is_known(kind)).cloned().collect()
}
