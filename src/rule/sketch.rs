//! What is sure of a template's result before any parent is known.

use serde_json::Value;

use super::late::var;
use super::{Action, Rule, Step};
use crate::template::{Program, Read, Tree};
use crate::yaml::Place;

/// What a child is called when its template does not say.
const PARENTS_NAME: &str = "{{metadata.name}}";

/// A part of a template. Where that is nothing but a var, it is the var's template.
#[derive(Clone, Copy)]
pub(crate) struct Sketch<'a> {
    rule: &'a Rule,
    pub tree: &'a Tree,
    extent: Extent,
}

#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Whole,
    /// A `$merge` around it may add keys to its maps, though not inside its lists.
    Merged,
    /// It is laid over an object that may have anything else.
    Partial,
}

impl<'a> Sketch<'a> {
    /// The object of a child or a patch. A chart has none.
    pub fn of(rule: &'a Rule, step: &'a Step) -> Option<Sketch<'a>> {
        match &step.action {
            Action::Child(child) if !child.is_of_chart() => Some(Sketch {
                rule,
                tree: &child.template,
                extent: if child.adopt { Extent::Partial } else { Extent::Whole },
            }),
            Action::Patch(patch) => Some(Sketch { rule, tree: &patch.template, extent: Extent::Partial }),
            _ => None,
        }
    }

    fn part(self, mut tree: &'a Tree, extent: Extent) -> Sketch<'a> {
        while let Tree::Value(program) = tree
            && let Some((inner, true)) = bare_path(program).and_then(|read| var(self.rule, read))
        {
            tree = inner;
        }
        Sketch { rule: self.rule, tree, extent }
    }

    fn extent_inside(self) -> Extent {
        match (self.tree, self.extent) {
            (Tree::Map(map), Extent::Whole) if map.merge.is_some() => Extent::Merged,
            (Tree::List(..), Extent::Merged) => Extent::Whole,
            (_, extent) => extent,
        }
    }

    pub fn place(self) -> &'a Place {
        self.tree.place()
    }

    /// Where this key of a map is written.
    pub fn place_of(self, key: &str) -> &'a Place {
        self.entries().find(|(written, _)| written.as_str() == Some(key)).map_or(self.place(), |(key, _)| key.place())
    }

    /// The written entries of a map, but for the null ones.
    pub fn entries(self) -> impl Iterator<Item = (&'a Tree, Sketch<'a>)> {
        let entries = if let Tree::Map(map) = self.tree { &map.entries[..] } else { &[] };
        let all = entries.iter().map(move |(key, value)| (key, self.part(value, self.extent_inside())));
        all.filter(|(_, value)| value.literal() != Some(&Value::Null))
    }

    pub fn items(self) -> impl Iterator<Item = Sketch<'a>> {
        let items = if let Tree::List(items, _) = self.tree { &items[..] } else { &[] };
        items.iter().map(move |item| self.part(item, self.extent_inside()))
    }

    pub fn get(self, key: &str) -> Option<Sketch<'a>> {
        Some(self.part(self.tree.get(key)?, self.extent_inside())).filter(|it| it.literal() != Some(&Value::Null))
    }

    /// What is written under these keys, which have dots between them.
    pub fn at(self, path: &str) -> Option<Sketch<'a>> {
        path.split('.').try_fold(self, Sketch::get)
    }

    pub fn items_at(self, path: &str) -> impl Iterator<Item = Sketch<'a>> + use<'a> {
        self.at(path).into_iter().flat_map(Sketch::items)
    }

    /// Whether the result is sure to have this key.
    pub fn has(self, key: &str) -> bool {
        self.get(key).is_some_and(Sketch::is_certain)
    }

    /// Whether the result is sure to be a map without this key.
    pub fn lacks(self, key: &str) -> bool {
        let is_closed =
            matches!(self.tree, Tree::Map(map) if map.entries.iter().all(|(key, _)| key.as_str().is_some()));
        is_closed && self.extent_inside() == Extent::Whole && self.get(key).is_none()
    }

    /// Whether the result is sure to have nothing under these keys, which have dots between them.
    pub fn lacks_at(self, path: &str) -> bool {
        match path.split_once('.') {
            Some((key, rest)) => self.lacks(key) || self.get(key).is_some_and(|inner| inner.lacks_at(rest)),
            None => self.lacks(path),
        }
    }

    /// Whether it is never left out.
    pub fn is_certain(self) -> bool {
        match self.tree {
            Tree::Value(_) => false,
            Tree::Map(map) => map.when.is_none() && map.each.is_none() && map.merge.is_none(),
            _ => true,
        }
    }

    /// Whether it is a list that has no items but the written ones.
    pub fn is_whole_list(self) -> bool {
        matches!(self.tree, Tree::List(..)) && self.extent_inside() == Extent::Whole
    }

    pub fn literal(self) -> Option<&'a Value> {
        if let Tree::Literal(value, _) = self.tree { Some(value) } else { None }
    }

    pub fn text_at(self, path: &str) -> Option<&'a str> {
        self.at(path)?.tree.as_str()
    }

    /// The same for two scalars that give the same.
    pub fn spelling(self) -> Option<String> {
        spelling(self.tree)
    }

    /// The spelling of an object's name.
    pub fn name(self) -> Option<String> {
        match self.at("metadata.name") {
            Some(name) => name.spelling(),
            None => Sketch { extent: Extent::Whole, ..self }.lacks_at("metadata.name").then(|| PARENTS_NAME.into()),
        }
    }

    pub fn has_parents_name(self) -> bool {
        self.name().is_some_and(|name| name == PARENTS_NAME)
    }

    /// Its text, with `filler` for each expression in it.
    pub fn sample(self, filler: &str) -> Option<String> {
        let Tree::Text(program) = self.tree else { return self.tree.as_str().map(String::from) };
        if ["{%", "{#", "{{-", "-}}"].iter().any(|mark| program.written().contains(mark)) {
            return None;
        }
        let mut parts = program.written().split("{{");
        let mut sample = parts.next()?.to_owned();
        for part in parts {
            sample.extend([filler, part.split_once("}}")?.1]);
        }
        (!sample.contains('}')).then_some(sample)
    }
}

/// A scalar as it is written, but for quotes around it and spaces in templates.
fn spelling(tree: &Tree) -> Option<String> {
    let squeezed = |program: &Program| String::from_iter(program.written().split_whitespace());
    match tree {
        Tree::Literal(value, _) => Some(value.as_str().map_or_else(|| value.to_string(), String::from)),
        Tree::Value(program) => Some(format!("{{{{{}}}}}", squeezed(program))),
        Tree::Text(program) => Some(squeezed(program)),
        Tree::List(..) | Tree::Map(_) => None,
    }
}

/// The one path that the expression consists of, if it is nothing more.
pub(super) fn bare_path(program: &Program) -> Option<&Read> {
    let [read] = &program.reads[..] else { return None };
    let keys = read.path.iter().map(|key| Some(format!(".{}", key.as_ref()?)));
    let path = read.root.clone() + &keys.collect::<Option<String>>()?;
    (program.place.text().trim_matches(['"', '\'', '{', '}', ' ']) == path).then_some(read)
}
