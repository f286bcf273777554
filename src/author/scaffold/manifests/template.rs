//! Turning a manifest into a template that gives it back, with the parent's name and namespace where they follow.

use std::collections::HashMap;

use super::catalog::Catalog;
use super::mention::{Meaning, Mention};
use super::naming::Naming;
use crate::author::scaffold::edit::{self, text};
use crate::yaml::{Content, Node};

pub(super) const PARENT_NAME: &str = "{{ metadata.name }}";
const PARENT_NAMESPACE: &str = "{{ metadata.namespace }}";

pub(super) fn make(index: usize, catalog: &Catalog, naming: &Naming) -> Node {
    let sites: HashMap<&[usize], &[Mention]> =
        naming.sites[index].iter().map(|it| (&*it.path, &*it.mentions)).collect();
    let mut template = catalog.objects[index].node.clone();
    rewrite(&mut template, &mut Vec::new(), &|path, written| {
        let replacements = sites.get(path).copied().unwrap_or_default().iter().filter_map(|it| match &it.meaning {
            Meaning::Home => Some((it.at..it.at + catalog.home().len(), PARENT_NAMESPACE)),
            name => naming.follows(name, catalog).then(|| (it.at..it.at + catalog.base.len(), PARENT_NAME)),
        });
        splice(written, replacements)
    });
    if naming.anchored.contains(&index) {
        place_subjects(&mut template, catalog);
    }
    edit::remove(&mut template, &["metadata"], |entry| match entry.key.as_str() {
        "name" => entry.value.as_str() == Some(PARENT_NAME),
        "namespace" => naming.moves(index),
        _ => false,
    });
    edit::remove(&mut template, &[], |entry| entry.key == "metadata" && entry.value.map().is_ok_and(<[_]>::is_empty));
    template
}

fn rewrite(node: &mut Node, path: &mut Vec<usize>, template: &impl Fn(&[usize], &str) -> String) {
    if let Some(written) = node.as_str() {
        return edit::set(node, template(path, written));
    }
    let inner: Vec<&mut Node> = match &mut node.content {
        Content::Scalar(_) => return,
        Content::List(items) => items.iter_mut().collect(),
        Content::Map(entries) => {
            entries.iter_mut().for_each(|entry| entry.key = edit::literal_key(&entry.key));
            entries.iter_mut().map(|entry| &mut entry.value).collect()
        }
    };
    for (position, node) in inner.into_iter().enumerate() {
        path.push(position);
        rewrite(node, path, template);
        path.pop();
    }
}

/// A template for the text, with these expressions in place of these parts.
fn splice<'a>(written: &str, replacements: impl Iterator<Item = (std::ops::Range<usize>, &'a str)>) -> String {
    let (mut template, mut done) = (String::new(), 0);
    for (range, expression) in replacements {
        template += &(escape(&written[done..range.start]) + expression);
        done = range.end;
    }
    if done == 0 { edit::literal(written) } else { template + &escape(&written[done..]) }
}

/// Text to stand beside expressions, where a raw block would change the white space around it.
fn escape(text: &str) -> String {
    let is_delimiter = |at: usize| matches!(text.as_bytes().get(at + 1), None | Some(b'{' | b'%'));
    text.char_indices()
        .map(|(at, c)| if c == '{' && is_delimiter(at) { "{{ '{' }}".into() } else { c.to_string() })
        .collect()
}

/// A ServiceAccount that names no namespace is sought in its binding's, which it has now left.
fn place_subjects(binding: &mut Node, catalog: &Catalog) {
    for subject in edit::items_mut(binding, &["subjects"]) {
        let name = text(subject, &["name"]).replace(PARENT_NAME, &catalog.base);
        let has_left = text(subject, &["kind"]) == "ServiceAccount"
            && subject.get("namespace").is_none()
            && catalog.comes_along(Some("ServiceAccount"), &name);
        if let (Some(mut entry), Content::Map(entries)) =
            (subject.entry("name").filter(|_| has_left).cloned(), &mut subject.content)
        {
            entry.key = "namespace".into();
            edit::set(&mut entry.value, PARENT_NAMESPACE);
            entries.push(entry);
        }
    }
}
