//! YAML nodes to trees of compiled strings and directives.

use serde_json::Value as Json;

use super::program::{Form, lone_expression};
use super::uses::{Local, items_of};
use super::{Program, Read};
use crate::yaml::{self, Content, Diagnostic, Diagnostics, Entry, Node, Place, nearest};

const DIRECTIVES: [&str; 3] = ["$for", "$if", "$merge"];
const MAX_LOOP_NAMES: usize = 16;

#[derive(Debug, Clone)]
pub enum Tree {
    /// A scalar with no template in it.
    Literal(Json, Place),
    /// Exactly one `{{ expression }}`, which keeps its type.
    Value(Program),
    Text(Program),
    List(Vec<Tree>, Place),
    Map(Box<MapTree>),
}

#[derive(Debug, Clone)]
pub struct MapTree {
    pub place: Place,
    pub each: Option<Loop>,
    pub when: Option<Program>,
    pub merge: Option<Program>,
    pub entries: Vec<(Tree, Tree)>,
}

/// `names in items`
#[derive(Debug, Clone)]
pub struct Loop {
    pub names: Vec<String>,
    pub items: Program,
}

/// Compiles the templates of one part of a rule. What has a mistake is reported, and compiles to nothing.
pub struct Compiler<'a> {
    found: &'a mut Diagnostics,
    /// The loop variables in scope.
    locals: Vec<Local>,
}

impl<'a> Compiler<'a> {
    pub fn new(found: &'a mut Diagnostics) -> Compiler<'a> {
        Compiler { found, locals: Vec::new() }
    }

    /// For what stands inside a loop that another compiler has read.
    pub(crate) fn within(each: Option<&Loop>, found: &'a mut Diagnostics) -> Compiler<'a> {
        Compiler { found, locals: each.iter().flat_map(|each| &each.names).map(|name| Local::opaque(name)).collect() }
    }

    fn program(&mut self, source: &str, form: Form, place: &Place) -> Option<Program> {
        Program::compile(source, form, place, &self.locals, self.found)
    }

    /// A bare expression. Braces around it do no harm.
    pub fn expression(&mut self, node: &Node) -> Option<Program> {
        let text = match &node.content {
            Content::Scalar(value @ Json::Bool(_)) => &value.to_string(),
            _ => self
                .found
                .keep(node.text().map_err(|error| error.help("write an expression, such as `spec.enabled`")))?,
        };
        self.program(lone_expression(text.trim()).unwrap_or(text), Form::Expression, &node.place)
    }

    /// A loop's head. Its variables are in scope for all that is compiled next.
    pub fn each(&mut self, node: &Node) -> Option<Loop> {
        let text = self.found.keep(node.string())?.trim();
        let text = lone_expression(text).unwrap_or(text);
        let is_name = |name: &String| {
            name.starts_with(|c: char| c.is_alphabetic() || c == '_')
                && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        };
        let head = text.split_once(" in ").and_then(|(names, items)| {
            let names: Vec<String> =
                names.trim_matches([' ', '(', ')']).split(',').map(|name| name.trim().into()).collect();
            names.iter().all(is_name).then_some((names, items))
        });
        let (names, items) = self.found.keep(head.ok_or_else(|| {
            Diagnostic::error(&node.place, "a loop must name its variable")
                .help("write `item in spec.items`, or `key, value in spec.map | items`")
        }))?;
        if names.len() > MAX_LOOP_NAMES {
            let message = format!("the loop is past the limit of {MAX_LOOP_NAMES} variables");
            self.found.push(Diagnostic::error(&node.place, message).help("name the whole item, and index it"));
            return None;
        }
        let items = self.program(lone_expression(items.trim()).unwrap_or(items), Form::Expression, &node.place);
        let source = items.as_ref().and_then(|items| items.source.clone()).filter(|_| names.len() == 1);
        let local = |name: &String| Local { name: name.clone(), source: source.clone().map(|list| items_of(*list)) };
        self.locals.extend(names.iter().map(local));
        Some(Loop { names, items: items? })
    }

    pub fn tree(&mut self, node: &Node) -> Tree {
        self.tree_in(node, false)
    }

    fn tree_in(&mut self, node: &Node, in_list: bool) -> Tree {
        match &node.content {
            Content::Scalar(Json::String(text)) => self.string(text, &node.place),
            Content::Scalar(value) => Tree::Literal(value.clone(), node.place.clone()),
            Content::List(items) => {
                Tree::List(items.iter().map(|item| self.tree_in(item, true)).collect(), node.place.clone())
            }
            Content::Map(entries) => Tree::Map(Box::new(self.map(node, entries, in_list))),
        }
    }

    fn string(&mut self, text: &str, place: &Place) -> Tree {
        look_alike(text, place).into_iter().for_each(|warning| self.found.push(warning));
        let compiled = match lone_expression(text) {
            Some(expression) => self.program(expression, Form::Expression, place).map(Tree::Value),
            // `{#` alone is left as text, since shell scripts are full of `${#name}`.
            None if text.contains("{{") || text.contains("{%") => self.program(text, Form::Text, place).map(Tree::Text),
            None => Some(Tree::Literal(text.into(), place.clone())),
        };
        compiled.unwrap_or_else(|| Tree::Literal(Json::Null, place.clone()))
    }

    fn map(&mut self, node: &Node, entries: &[Entry], in_list: bool) -> MapTree {
        let outer = self.locals.len();
        if let Some(misplaced) = node.entry("$for").filter(|_| !in_list) {
            self.found.push(Diagnostic::error(&misplaced.place, "`$for` repeats a list item, and this map is not one").help(
                "start the map with `- `; build a map with `$merge`, and repeat a child with `for` beside its `template`",
            ));
        }
        let each = node.get("$for").and_then(|head| self.each(head));
        let when = node.get("$if").and_then(|condition| self.expression(condition));
        let merge = node.get("$merge").and_then(|source| self.expression(source));
        let mut compiled = Vec::new();
        for Entry { key, place, value } in entries.iter().filter(|entry| !DIRECTIVES.contains(&&*entry.key)) {
            if key.starts_with('$') {
                let help = match nearest(key, DIRECTIVES) {
                    Some(directive) => format!("did you mean `{directive}`?"),
                    None => format!(
                        "the directives are $for, $if and $merge; for a literal key write \"{{{{ '{key}' }}}}\""
                    ),
                };
                self.found.push(Diagnostic::error(place, format!("unknown directive `{key}`")).help(help));
                continue;
            }
            compiled.push((self.string(key, place), self.tree(value)));
        }
        self.locals.truncate(outer);
        MapTree { place: node.place.clone(), each, when, merge, entries: compiled }
    }
}

/// Text that is valid as it stands, and was surely meant as something else.
fn look_alike(text: &str, place: &Place) -> Option<Diagnostic> {
    if let Some((path, _)) = text.split_once("${schema.").and_then(|(_, rest)| rest.split_once('}')) {
        let warning = Diagnostic::warning(&place.find("${schema"), "`${...}` is plain text here, not an expression");
        return Some(warning.help(format!("write \"{{{{ {path} }}}}\"")));
    }
    yaml::pasted_marks(place)
}

impl Tree {
    pub fn place(&self) -> &Place {
        match self {
            Tree::Literal(_, place) | Tree::List(_, place) => place,
            Tree::Value(program) | Tree::Text(program) => &program.place,
            Tree::Map(map) => &map.place,
        }
    }

    /// Its text, if it is a string with no template.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Tree::Literal(value, _) => value.as_str(),
            _ => None,
        }
    }

    /// Whether it is a map that has just the keys that are written in it.
    pub(crate) fn has_fixed_keys(&self) -> bool {
        matches!(self, Tree::Map(map) if map.merge.is_none() && map.when.is_none())
    }

    /// The value written under a literal key.
    pub fn get(&self, key: &str) -> Option<&Tree> {
        match self {
            Tree::Map(map) => {
                map.entries.iter().find(|(written, _)| written.as_str() == Some(key)).map(|(_, value)| value)
            }
            _ => None,
        }
    }

    /// Everything that it reads from its context.
    pub fn reads(&self) -> Vec<&Read> {
        self.programs().into_iter().flat_map(|(program, _)| &program.reads).collect()
    }

    /// Every program in it.
    pub(crate) fn programs(&self) -> Vec<(&Program, Role)> {
        match self {
            Tree::Literal(..) => Vec::new(),
            Tree::Value(program) | Tree::Text(program) => vec![(program, Role::Value)],
            Tree::List(items, _) => items.iter().flat_map(Tree::programs).collect(),
            Tree::Map(map) => {
                let each = map.each.iter().map(|each| (&each.items, Role::Value));
                let directives = each.chain(map.when.iter().map(|it| (it, Role::Test)));
                let entries = map.entries.iter().flat_map(|(key, value)| [key, value]).flat_map(Tree::programs);
                directives.chain(map.merge.iter().map(|it| (it, Role::Value))).chain(entries).collect()
            }
        }
    }
}

/// What a program's result is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Value,
    Test,
}
