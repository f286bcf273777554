//! Finds which files each source file uses, following re-exports to the file that defines a name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, ItemMod, ItemUse, UseTree, Visibility};

/// The segments of a Rust path. A module's are counted from the crate's root.
type Segments = Vec<String>;

/// Each pair of a file and another that it uses, outside `#[cfg(test)]` modules. A `pub use` in a `mod.rs` is no use.
pub fn between(sources: &[(PathBuf, String)]) -> BTreeSet<(PathBuf, PathBuf)> {
    let modules = Modules(sources.iter().map(|(file, text)| (module_of(file), Module::parse(file, text))).collect());
    let mut imports = BTreeSet::new();
    for (name, module) in &modules.0 {
        let used = module.mentions.iter().map(|path| &modules.0[&modules.resolve(name, path)].file);
        imports.extend(used.filter(|file| **file != module.file).map(|file| (module.file.clone(), file.clone())));
    }
    imports
}

/// `src/rule/crd/mod.rs` is `rule::crd`.
fn module_of(file: &Path) -> Segments {
    let path = file.strip_prefix("src").unwrap().with_extension("");
    let names = path.iter().map(|name| name.to_str().unwrap().to_owned());
    names.filter(|name| name != "mod" && name != "lib").collect()
}

struct Modules(BTreeMap<Segments, Module>);

impl Modules {
    /// The module that defines what `path` names in the module `from`. That is `from` itself for a foreign name.
    fn resolve(&self, from: &[String], path: &[String]) -> Segments {
        let Some((first, rest)) = path.split_first() else { return from.to_vec() };
        let child = [from, std::slice::from_ref(first)].concat();
        // In `use regex::regex`, the first `regex` is not the name that the line binds.
        let bound = self.0[from].bindings.get(first).filter(|target| target[0] != *first);
        match (first.as_str(), bound) {
            ("crate", _) => self.resolve(&[], rest),
            ("super", _) => self.resolve(&from[..from.len() - 1], rest),
            ("self", _) => self.resolve(from, rest),
            // A function and a module may share a name, and only a module has more segments after it.
            (_, Some(target)) if rest.is_empty() => self.resolve(from, target),
            _ if self.0.contains_key(&child) => self.resolve(&child, rest),
            (_, Some(target)) => self.resolve(from, &[target, rest].concat()),
            (_, None) => from.to_vec(),
        }
    }
}

#[derive(Default)]
struct Module {
    file: PathBuf,
    /// The path behind each name that a `use` brings in.
    bindings: BTreeMap<String, Segments>,
    /// The paths that its code and its imports name.
    mentions: BTreeSet<Segments>,
}

impl Module {
    fn parse(file: &Path, text: &str) -> Module {
        let mut module = Module { file: file.into(), ..Module::default() };
        module.visit_file(&syn::parse_file(text).unwrap_or_else(|error| panic!("{}: {error}", file.display())));
        module
    }

    /// Notes a path in code. A lone word that no `use` binds is a local, even where a module has that name.
    fn mention(&mut self, path: Segments) {
        if path.len() > 1 || path.first().is_some_and(|name| self.bindings.contains_key(name)) {
            self.mentions.insert(path);
        }
    }
}

impl Visit<'_> for Module {
    fn visit_file(&mut self, file: &syn::File) {
        // Imports go first, since code may stand above the `use` that it needs.
        let (imports, code): (Vec<_>, Vec<_>) = file.items.iter().partition(|item| matches!(item, syn::Item::Use(_)));
        imports.into_iter().chain(code).for_each(|item| self.visit_item(item));
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        let is_followed = item.content.is_none() || item.attrs.iter().any(is_cfg_test);
        assert!(is_followed, "{}: give the module `{}` a file of its own", self.file.display(), item.ident);
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        let is_reexport = self.file.ends_with("mod.rs") && !matches!(item.vis, Visibility::Inherited);
        for (name, path) in leaves(&item.tree, &[]) {
            assert!(name.is_some() || !is_reexport, "{}: name what is re-exported", self.file.display());
            self.bindings.extend(name.map(|name| (name, path.clone())));
            if !is_reexport {
                self.mentions.insert(path);
            }
        }
    }

    /// `pub(super)` names a module without using it.
    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.mention(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// The arguments of macros and attributes have no syntax tree, so words joined by `::` count as paths.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let (mut paths, mut colons) = (Vec::<Segments>::new(), 0);
        for token in tokens.clone() {
            match (&token, paths.last_mut()) {
                (TokenTree::Ident(word), Some(path)) if colons == 2 => path.push(word.to_string()),
                (TokenTree::Ident(word), _) => paths.push(vec![word.to_string()]),
                (TokenTree::Group(group), _) => self.visit_token_stream(&group.stream()),
                (TokenTree::Punct(_) | TokenTree::Literal(_), _) => {}
            }
            colons = if matches!(token, TokenTree::Punct(mark) if mark.as_char() == ':') { colons + 1 } else { 0 };
        }
        paths.into_iter().for_each(|path| self.mention(path));
    }
}

fn is_cfg_test(attribute: &Attribute) -> bool {
    attribute.path().is_ident("cfg") && attribute.parse_args::<syn::Ident>().is_ok_and(|condition| condition == "test")
}

/// Each path of a `use`, with the name that it binds. A glob binds none.
fn leaves(tree: &UseTree, prefix: &[String]) -> Vec<(Option<String>, Segments)> {
    let with = |word: &syn::Ident| match word == "self" {
        true => prefix.to_vec(),
        false => [prefix, &[word.to_string()]].concat(),
    };
    match tree {
        UseTree::Path(path) => leaves(&path.tree, &with(&path.ident)),
        UseTree::Group(group) => group.items.iter().flat_map(|tree| leaves(tree, prefix)).collect(),
        UseTree::Name(name) => vec![(with(&name.ident).pop(), with(&name.ident))],
        UseTree::Rename(rename) => vec![(Some(rename.rename.to_string()), with(&rename.ident))],
        UseTree::Glob(_) => vec![(None, prefix.to_vec())],
    }
}
