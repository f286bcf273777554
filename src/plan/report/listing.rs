//! Which problems the record lists, for `status` and `diff`, which read no rule and no message.

use std::collections::{HashMap, HashSet};

use crate::plan::stored::{Listed, SEPARATOR, Stored};
use crate::plan::wording::Worded;
use crate::rule::Rule;

/// Past about this many bytes, a problem is only counted, beside the last like it.
const ROOM: usize = 16 * 1024;
/// What a listed problem takes besides its message.
const OVERHEAD: usize = 100;

/// The problems that no live child shows. None if there is no such problem, unless the condition Ready has several
/// clauses and could pass for an earlier release's. So the record of a parent that is merely starting stays small.
pub(super) fn list(rule: &Rule, problems: &[Worded], stored: &Stored) -> Option<Vec<Listed>> {
    let (mut list, mut size) = (Vec::<Listed>::new(), 0);
    let mut recorded = None;
    for Worded { listed, .. } in problems.iter().filter(|it| !it.is_shown_by_child) {
        let recorded = recorded.get_or_insert_with(|| names_by_id(stored));
        let listed = Listed { object: recorded_object(rule, listed, recorded), ..listed.clone() };
        if list.contains(&listed) {
            continue;
        }
        match list.iter_mut().rfind(|it| size > ROOM && it.child == listed.child && it.reason == listed.reason) {
            Some(alike) => *alike.more.get_or_insert(0) += 1,
            None => {
                size += listed.message.len() + OVERHEAD;
                list.push(listed);
            }
        }
    }
    let has_clauses = problems.len() > 1 || problems.iter().any(|it| it.problem.message.contains(SEPARATOR));
    (!list.is_empty() || (rule.crd.is_some() && has_clauses)).then_some(list)
}

fn names_by_id(stored: &Stored) -> HashMap<&str, HashSet<String>> {
    let mut names = HashMap::<_, HashSet<_>>::new();
    stored.entries().for_each(|entry| _ = names.entry(&*entry.id).or_default().insert(entry.name().to_string()));
    names
}

/// Which of the record's objects a problem is about. Objects that do not exist yet need no line each.
fn recorded_object(rule: &Rule, problem: &Listed, recorded: &HashMap<&str, HashSet<String>>) -> Option<String> {
    let id = problem.child.as_ref()?;
    let step = rule.steps.iter().find(|step| step.writes() && step.record_id() == *id)?;
    let is_list = step.each().is_some() || step.chart().is_some();
    let names = recorded.get(&**id)?;
    match &problem.object {
        Some(object) => names.get(object).cloned(),
        None => names.iter().next().filter(|_| !is_list && names.len() == 1).cloned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Problem, Reason, testing};

    fn worded(message: &str, is_shown_by_child: bool) -> Worded {
        let (reason, message) = (Reason::Invalid, message.to_owned());
        let listed = Listed { reason, child: Some("a".into()), object: None, message: message.clone(), more: None };
        Worded { problem: Problem { reason, message }, listed, is_shown_by_child, cause: Default::default() }
    }

    #[test]
    fn only_what_no_child_shows_is_listed_and_once() {
        let table = [
            (vec![], true, None),
            (vec![worded("slow", true)], true, None),
            (vec![worded("slow; slower", true)], true, Some(0)),
            (vec![worded("slow", true), worded("slow", true)], true, Some(0)),
            (vec![worded("slow", true), worded("slow", true)], false, None),
            (vec![worded("waits", false), worded("waits", false), worded("slow", true)], false, Some(1)),
        ];
        for (problems, has_conditions, expected) in table {
            let rule = testing::rule(if has_conditions { "crd: {}" } else { "" });
            assert_eq!(list(&rule, &problems, &Stored::new("")).map(|list| list.len()), expected, "{problems:?}");
        }
    }

    #[test]
    fn a_thousand_problems_take_bounded_room_and_each_is_still_covered() {
        let problems: Vec<_> = (0..1000).map(|number| worded(&format!("{number:0500}"), false)).collect();
        let list = list(&testing::rule(""), &problems, &Stored::new("")).unwrap();
        assert!(serde_json::to_string(&list).unwrap().len() < 2 * ROOM);
        assert_eq!(list.len() + list.last().unwrap().more.unwrap(), 1000);
        assert!(problems.iter().all(|problem| list.iter().any(|it| it.covers(&problem.listed))));
    }
}
