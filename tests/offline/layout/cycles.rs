//! The files of a folder import each other in no cycle, so that each can be read after those that it uses.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use super::{imports, sources};

/// Each file or subfolder, with those beside it that it uses.
type Graph = BTreeMap<PathBuf, BTreeSet<PathBuf>>;

/// An import joins the two entries of the innermost folder that holds both files, so a subfolder is one node.
fn graph(sources: &[(PathBuf, String)]) -> Graph {
    let mut graph = Graph::new();
    for (from, to) in imports::between(sources) {
        let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        let entry = |file: &Path| file.iter().take(shared + 1).collect::<PathBuf>();
        graph.entry(entry(&from)).or_default().insert(entry(&to));
    }
    graph
}

/// The nodes of a shortest way from `start` back to it.
fn shortest_cycle<'g>(graph: &'g Graph, start: &'g Path) -> Option<Vec<&'g Path>> {
    let (mut ways, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(way) = ways.pop_front() {
        for next in graph.get(*way.last()?).into_iter().flatten() {
            if next == start {
                return Some(way);
            } else if seen.insert(next) {
                ways.push_back([&way[..], &[next]].concat());
            }
        }
    }
    None
}

/// A shortest cycle through each node that is in one, such as `src/rule: a.rs -> b.rs -> a.rs`.
fn cycles(sources: &[(PathBuf, String)]) -> Vec<String> {
    let graph = graph(sources);
    let described = graph.keys().filter_map(|start| {
        let mut cycle = shortest_cycle(&graph, start)?;
        let first = (0..cycle.len()).min_by_key(|index| cycle[*index])?;
        cycle.rotate_left(first);
        let names = cycle.iter().chain(&cycle[..1]).map(|node| node.file_name().unwrap().to_str().unwrap());
        Some(format!("{}: {}", start.parent()?.display(), Vec::from_iter(names).join(" -> ")))
    });
    Vec::from_iter(BTreeSet::from_iter(described))
}

#[test]
fn no_folder_has_an_import_cycle() {
    let cycles = cycles(&sources(Path::new("src")));
    assert!(cycles.is_empty(), "import cycles:\n{}", cycles.join("\n"));
}

/// The cycles of a crate with the folder `src/x`, which holds these files.
fn cycles_in(files: &[(&str, &str)]) -> Vec<String> {
    let files = files.iter().map(|(name, text)| (Path::new("src/x").join(name), text.to_string()));
    cycles(&Vec::from_iter(files.chain([("src/lib.rs".into(), "mod x;".into())])))
}

#[test]
fn a_cycle_is_found_however_the_import_is_spelled() {
    let spellings = [
        "use super::a::A;",
        "use super::{A as Other};",
        "use super::a::*;",
        "use crate::x::{a::{self}};",
        "fn f(_: Vec<crate::x::A>) {}",
        "fn f() { use super::A; }",
        r#"fn f() { println!("{}", [super::A::new()]); }"#,
        "#[arg(value_parser = super::a::parse)] struct B;",
    ];
    for b in spellings {
        let files = [("mod.rs", "mod a; mod b; pub use a::A;"), ("a.rs", "use super::b::B;"), ("b.rs", b)];
        assert_eq!(cycles_in(&files), ["src/x: a.rs -> b.rs -> a.rs"], "{b}");
    }
}

#[test]
fn a_mod_file_uses_only_what_its_own_code_names() {
    let with = |code: &str| {
        let root = format!("mod a; pub use a::A; pub struct Root; {code}");
        cycles_in(&[("mod.rs", &root), ("a.rs", "use super::Root;")])
    };
    assert_eq!(with("fn f(a: u8) -> u8 { a }"), [""; 0]);
    assert_eq!(with("fn f(_: A) {}"), ["src/x: a.rs -> mod.rs -> a.rs"]);
    assert_eq!(with("fn f() { a::g() }"), ["src/x: a.rs -> mod.rs -> a.rs"]);
}

#[test]
fn a_subfolder_is_one_node_and_is_checked_inside() {
    let files = [
        ("mod.rs", "mod a; mod sub;"),
        ("a.rs", "use super::sub::b::B;"),
        ("sub/mod.rs", "mod b; mod c; mod d;"),
        ("sub/b.rs", ""),
        ("sub/c.rs", "use super::d::D; use crate::x::a::A;"),
        ("sub/d.rs", "use super::c::C;"),
    ];
    assert_eq!(cycles_in(&files), ["src/x/sub: c.rs -> d.rs -> c.rs", "src/x: a.rs -> sub -> a.rs"]);
}

#[test]
fn test_modules_and_visibility_are_no_imports() {
    let a = "pub(super) fn f() {} #[cfg(test)] mod tests { use crate::x::Root; }";
    assert_eq!(cycles_in(&[("mod.rs", "mod a; use a::f; struct Root;"), ("a.rs", a)]), [""; 0]);
}
