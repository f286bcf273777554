//! Finding rules whose children can be each other's parents, so that one object becomes ever more.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use super::sources::in_parent_metadata;
use crate::object::{MANAGER, Selector, stamp};
use crate::rule::late::var;
use crate::rule::sketch::bare_path;
use crate::rule::{Child, Rule, Step};
use crate::template::{Program, Tree};
use crate::yaml::{Diagnostic, Diagnostics};

/// A child of the rule `from` that can be a parent of the rule `to`.
#[derive(Clone, Copy)]
struct Link<'a> {
    from: usize,
    child: &'a Step,
    to: usize,
}

pub(super) fn check(rules: &[Arc<Rule>], found: &mut Diagnostics) {
    let links: Vec<Vec<Link>> = (0..rules.len()).map(|from| links_from(from, rules)).collect();
    let mut reported = HashSet::new();
    for start in 0..rules.len() {
        let Some(cycle) = (!reported.contains(&start)).then(|| shortest_cycle(start, &links)).flatten() else {
            continue;
        };
        reported.extend(cycle.iter().map(|link| link.from));
        let tell = |link: &Link| {
            let (from, to) = (&rules[link.from].name, &rules[link.to].name);
            format!("the child `{}` of `{from}` can be a parent of `{to}`", link.child.id)
        };
        let chain: Vec<_> = cycle.iter().map(tell).collect();
        let (maker, watcher) = (&rules[start].name, &rules[cycle[0].to].name);
        let warning =
            Diagnostic::warning(&cycle[0].child.place, format!("these rules breed: {}", chain.join(", and ")));
        found
            .push(warning.help(format!("add `{}!={maker}` to the `watch.selector` of `{watcher}`", stamp::RULE_LABEL)));
    }
}

/// A rule never takes its own child for a parent, so it has no link to itself.
fn links_from(from: usize, rules: &[Arc<Rule>]) -> Vec<Link<'_>> {
    let maker = &rules[from];
    let others = rules.iter().enumerate().filter(|(to, _)| *to != from);
    let links = others.filter_map(|(to, watcher)| {
        let mut of_kind = maker.children().filter(|(_, child)| child.target.kind.same_as(&watcher.watch.kind));
        let (child, _) = of_kind.find(|(step, child)| may_match(&watcher.watch.selector, maker, step, child))?;
        Some(Link { from, child, to })
    });
    links.collect()
}

fn shortest_cycle<'a>(start: usize, links: &[Vec<Link<'a>>]) -> Option<Vec<Link<'a>>> {
    let (mut reached_by, mut queue) = (HashMap::new(), VecDeque::from([start]));
    while !reached_by.contains_key(&start) {
        for link in &links[queue.pop_front()?] {
            reached_by.entry(link.to).or_insert_with(|| {
                queue.push_back(link.to);
                *link
            });
        }
    }
    let earlier = |link: &Link| (link.from != start).then(|| reached_by[&link.from]);
    let mut cycle: Vec<_> = std::iter::successors(Some(reached_by[&start]), earlier).collect();
    cycle.reverse();
    Some(cycle)
}

/// What is known of a field of a child without a parent.
#[derive(Clone, Copy)]
enum Known<'a> {
    Absent,
    Text(&'a str),
    /// It is there, with any value.
    Present,
    Nothing,
}

/// False only if some term of the selector fails whatever the parent.
fn may_match(selector: &Selector, rule: &Rule, step: &Step, child: &Child) -> bool {
    let label = |key: &str| match key {
        stamp::MANAGED_BY_LABEL => Known::Text(MANAGER),
        stamp::RULE_LABEL => Known::Text(&rule.name),
        stamp::CHILD_LABEL => Known::Text(&step.id),
        stamp::PARENT_LABEL => Known::Present,
        stamp::SHARD_LABEL => Known::Nothing,
        _ => field(rule, &child.template, &["metadata", "labels", key]),
    };
    terms(selector).iter().all(|term| {
        let key = term.trim_start_matches('!').split(['=', ' ']).next().unwrap_or_default();
        let holds_for = |value| term.parse::<Selector>().is_ok_and(|term| term.matches(|_| value));
        match label(key) {
            Known::Absent => holds_for(None),
            Known::Text(text) => holds_for(Some(text)),
            Known::Present => !term.starts_with('!'),
            Known::Nothing => true,
        }
    })
}

fn terms(selector: &Selector) -> Vec<String> {
    let (text, mut in_set) = (selector.to_string(), false);
    let terms = text.split(|c| {
        in_set = c == '(' || (in_set && c != ')');
        c == ',' && !in_set
    });
    terms.map(String::from).collect()
}

/// What `tree` renders at `path`.
fn field<'a>(rule: &'a Rule, tree: &'a Tree, path: &[&str]) -> Known<'a> {
    match (tree, path) {
        (Tree::Value(program), _) => field_of_value(rule, program, path),
        (Tree::Literal(value, _), _) if value.is_null() => Known::Absent,
        (Tree::Text(_), []) => Known::Present,
        (_, []) => tree.as_str().map_or(Known::Nothing, Known::Text),
        (Tree::Map(map), [key, rest @ ..]) if map.entries.iter().all(|(key, _)| key.as_str().is_some()) => {
            let written = tree.get(key).map_or(Known::Absent, |value| field(rule, value, rest));
            let merged = map.merge.as_ref().map_or(Known::Absent, |source| field_of_value(rule, source, path));
            match (written, merged) {
                (Known::Absent, Known::Absent) => Known::Absent,
                _ if map.when.is_some() => Known::Nothing,
                (Known::Absent, merged) => merged,
                (written, _) => written,
            }
        }
        _ => Known::Nothing,
    }
}

fn field_of_value<'a>(rule: &'a Rule, program: &Program, path: &[&str]) -> Known<'a> {
    let Some(read) = bare_path(program) else { return Known::Nothing };
    if let Some((tree, true)) = var(rule, read) {
        return field(rule, tree, path);
    }
    // A label that is copied from the parent has the value that the rule's own selector demands.
    let Some(keys) = in_parent_metadata(read) else { return Known::Nothing };
    let keys: Vec<&str> = keys.iter().flatten().map(String::as_str).chain(path.iter().copied()).collect();
    let demanded = rule.watch.selector.equalities().find(|(key, _)| keys == ["labels", key]);
    demanded.map_or(Known::Nothing, |(_, value)| Known::Text(value))
}
