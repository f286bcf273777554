//! Libraries: vars, types and health that rules share.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::format::check_format;
use super::health::{self, Described};
use super::keys;
use super::section::Section;
use crate::template::{Compiler, Tree};
use crate::yaml::{Diagnostic, Diagnostics, Entry, Node, Place, suggest};

#[derive(Debug)]
pub(super) struct Library {
    pub name: String,
    pub place: Place,
    pub vars: Vec<(Entry, Tree)>,
    pub types: Vec<Entry>,
    pub health: Vec<Described>,
}

impl Library {
    pub fn parse(node: &Node, found: &mut Diagnostics) -> Option<Library> {
        let errors = found.errors();
        let section = Section::new(node, keys::LIBRARY, "a library", &node.place, found);
        check_format(&section, found);
        let vars =
            section.entries("vars", found).iter().map(|entry| (entry.clone(), Compiler::new(found).tree(&entry.value)));
        let library = Library {
            vars: vars.collect(),
            types: section.entries("types", found).to_vec(),
            health: health::parse(&section, found),
            name: section.string("library", found)?.into(),
            place: section.place("library").clone(),
        };
        (found.errors() == errors).then_some(library)
    }
}

/// What the libraries that a rule uses offer it.
#[derive(Default)]
pub(super) struct Imports<'a> {
    pub vars: Vec<&'a (Entry, Tree)>,
    pub types: Vec<&'a Entry>,
    pub health: Vec<&'a Described>,
}

impl<'a> Imports<'a> {
    pub fn new(rule: &Section, libraries: &'a BTreeMap<String, Arc<Library>>, found: &mut Diagnostics) -> Imports<'a> {
        let mut imports = Imports::default();
        for (name, place) in rule.strings("use", found) {
            let Some(library) = libraries.get(&name) else {
                let help = match libraries.is_empty() {
                    true => {
                        format!("write `library: {name}` in a file of the rules folder, and give --rules that folder")
                    }
                    false => suggest(&name, libraries.keys().map(String::as_str)),
                };
                found.push(Diagnostic::error(&place, format!("unknown library `{name}`")).help(help));
                continue;
            };
            let vars = library
                .vars
                .iter()
                .map(|(var, _)| var)
                .filter(|var| imports.vars.iter().any(|(it, _)| it.key == var.key));
            let types = library.types.iter().filter(|named| imports.types.iter().any(|it| it.key == named.key));
            let health = library.health.iter().filter(|new| imports.health.iter().any(|it| it.pattern == new.pattern));
            for twice in vars.chain(types).chain(health.map(|it| &it.written)) {
                let message = format!("`{}` comes from `{name}` and from an earlier library", twice.key);
                found.push(Diagnostic::error(&place, message).help("rename it in one of them"));
            }
            imports.vars.extend(&library.vars);
            imports.types.extend(&library.types);
            imports.health.extend(&library.health);
        }
        imports
    }
}
