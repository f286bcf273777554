//! What a version of a rule asks of the cluster that the version before it did not.

use crate::kinds::Kind;
use crate::rule::{Action, Find, Reach, Rule, Step, Target};

const READ: [&str; 2] = ["list", "watch"];

/// One verb on some objects.
#[derive(Debug, Clone, PartialEq)]
pub struct Need {
    pub kind: Kind,
    pub reach: Reach,
    pub verb: &'static str,
    pub subresource: Option<&'static str>,
    /// The name of the only object, where the rule spells it out.
    pub name: Option<String>,
    /// The index of the step that needs it; none for the parents.
    pub step: Option<usize>,
}

impl Need {
    fn covers(&self, other: &Need) -> bool {
        let is_alike = self.kind == other.kind && self.verb == other.verb && self.subresource == other.subresource;
        let reaches = self.reach == other.reach || (self.reach == Reach::Anywhere && other.reach == Reach::Parent);
        is_alike && reaches && (self.name.is_none() || self.name == other.name)
    }
}

pub fn added(old: &Rule, new: &Rule) -> Vec<Need> {
    let had = all(old);
    all(new).into_iter().filter(|need| !had.iter().any(|old| old.covers(need))).collect()
}

fn all(rule: &Rule) -> Vec<Need> {
    let (kind, reach) = (&rule.watch.kind, Reach::Parent);
    let on_parents = |verb, subresource| Need {
        kind: kind.clone(),
        reach: reach.clone(),
        verb,
        subresource,
        name: None,
        step: None,
    };
    let mut needs = Vec::from(READ.map(|verb| on_parents(verb, None)));
    needs.extend(
        (rule.may_hold() || rule.crd.is_none() || !rule.former_finalizers.is_empty())
            .then(|| on_parents("patch", None)),
    );
    needs.extend(rule.writes_status().then(|| on_parents("patch", Some("status"))));
    needs.extend(rule.expire.is_some().then(|| on_parents("delete", None)));
    for (index, step) in rule.steps.iter().enumerate() {
        let mut add = |target: &Target, more: &[&'static str], name: Option<&str>| {
            needs.extend(READ.iter().chain(more).map(|verb| Need {
                kind: target.kind.clone(),
                reach: target.reach.clone(),
                verb,
                subresource: None,
                name: name.map(String::from),
                step: Some(index),
            }));
        };
        match &step.action {
            Action::Var(_) => {}
            Action::Child(child) => {
                child.by_kind().for_each(|child| add(&child.target, &["create", "patch"], None));
                child.chart().iter().flat_map(|it| &it.reads).for_each(|read| add(&read.target, &["get"], None));
            }
            Action::Patch(patch) if patch.is_of_parent => needs.push(on_parents("patch", None)),
            Action::Patch(patch) => {
                add(&patch.lookup.target, &["get", "patch"], patch.name().and_then(|it| it.as_str()))
            }
            Action::Lookup(lookup) => match &lookup.find {
                Find::Name { name, .. } => add(&lookup.target, &["get"], name.as_str()),
                Find::Selector { .. } => add(&lookup.target, &[], None),
            },
        }
    }
    needs
}

/// Whether it depends on the parent if the step has any object.
pub fn is_conditional(step: &Step) -> bool {
    match &step.action {
        Action::Var(_) => false,
        Action::Child(child) => !child.is_of_chart() && (child.when.is_some() || child.each.is_some()),
        Action::Lookup(lookup) => lookup.when.is_some() || lookup.each.is_some(),
        Action::Patch(patch) => patch.lookup.when.is_some() || patch.lookup.each.is_some(),
    }
}

/// Whether running the rule may be what makes the cluster serve a step's kind: it has a CRD among its children, or the
/// step comes after a child that can run a program.
pub fn may_install(rule: &Rule, step: usize) -> bool {
    if rule.children().any(|(_, child)| child.target.kind.is("apiextensions.k8s.io", "CustomResourceDefinition")) {
        return true;
    }
    let can_run = |kind: &Kind| !matches!(kind.group(), "" | "rbac.authorization.k8s.io") || kind.name == "Pod";
    // Steps are in order, so one pass backwards finds all that this one waits for.
    let mut awaited = vec![step];
    for (index, earlier) in rule.steps.iter().enumerate().rev() {
        if !awaited.contains(&index) {
            continue;
        } else if index != step && matches!(&earlier.action, Action::Child(child) if can_run(&child.target.kind)) {
            return true;
        }
        awaited.extend(earlier.inputs.steps.iter().chain(&earlier.inputs.after));
    }
    false
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::rule::RuleSet;

    fn rule(body: &str) -> Arc<Rule> {
        let set =
            RuleSet::from_text("a.yaml", &format!("watch: {{apiVersion: a.example/v1, kind: A}}\ncrd: {{}}\n{body}"));
        set.rules.first().unwrap_or_else(|| panic!("{:?}", set.diagnostics)).clone()
    }

    #[test]
    fn a_version_needs_only_the_verbs_that_the_last_did_not() {
        let child = "children: {a: {template: {apiVersion: v1, kind: Secret}}}";
        let lookup = |rest| format!("lookups: {{a: {{apiVersion: v1, kind: Secret, {rest}}}}}");
        for (old, new, verbs) in [
            ("", child, "list watch create patch"),
            (child, "", ""),
            (&lookup("selector: a"), child, "create patch"),
            (&lookup("name: a"), &lookup("name: a"), ""),
            (&lookup("name: a"), &lookup("name: b"), "list watch get"),
            (child, &lookup("selector: a, namespace: far, crossNamespace: true"), "list watch"),
            ("", "finalize: {}", "patch"),
        ] {
            let added: Vec<_> = added(&rule(old), &rule(new)).iter().map(|need| need.verb).collect();
            assert_eq!(added.join(" "), verbs, "from {old} to {new}");
        }
    }

    #[test]
    fn a_rule_may_install_a_kind_by_a_crd_or_by_a_program_that_it_waits_for() {
        for (first, after, wanted) in [
            ("apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition", "", true),
            ("apiVersion: batch/v1, kind: Job", "middle", true),
            ("apiVersion: batch/v1, kind: Job", "", false),
            ("apiVersion: v1, kind: Secret", "middle", false),
        ] {
            let rule = rule(&format!(
                "children:
  first: {{crossNamespace: true, template: {{{first}}}}}
  middle: {{after: [first], template: {{apiVersion: v1, kind: ConfigMap}}}}
  last: {{after: [{after}], template: {{apiVersion: b.example/v1, kind: B}}}}"
            ));
            let last = rule.steps.iter().position(|step| step.id == "last").unwrap();
            assert_eq!(may_install(&rule, last), wanted, "{first} and after {after:?}");
        }
    }
}
