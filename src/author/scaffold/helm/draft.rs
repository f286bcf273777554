//! The rule, the sample parent and the test for a chart. The sample is planned first, so that the test says what is so.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::copy::ChartCopy;
use super::needs::{Kinds, Needs, Trust};
use crate::author::scaffold::Draft;
use crate::author::scaffold::edit::scalar;
use crate::kinds::Kind;
use crate::object::json;
use crate::plan::{Fixtures, Operator, Preview};
use crate::rule::RuleSet;
use crate::rule::files::File;
use crate::yaml::{self, Source};

pub(super) const OPEN_SCHEMA: &str =
    "  openAPI: {x-kubernetes-preserve-unknown-fields: true} # the spec is the chart's values\n";
const TRIAL_FILE: &str = "the new rule";
const RISK: &str =
    "    # Values can make a chart render anything of its `kinds`, and show anything that it `reads`. With what is
    # commented out above, whoever may write a parent could gain the operator's rights, or read the namespace's
    # Secrets. Take in what you need, with this line, only if they may.
    # trusted: true
";

/// What a rule has around its chart.
pub(super) struct Frame {
    /// The text before `children`.
    pub head: String,
    /// The child's lines after `chart`.
    pub options: String,
    /// The text after `children`.
    pub tail: String,
    pub trust: Trust,
    pub sample: Value,
    /// A test's values for the variables that have no default.
    pub env: BTreeMap<String, String>,
    /// The lines that a test expects besides the objects.
    pub expected: String,
}

pub(crate) fn from_chart(kind: &Kind, copy: &ChartCopy, trust: Trust) -> Result<Draft> {
    let head = format!(
        "# {}: each parent is one release of the chart {}.\nwatch:\n  apiVersion: {}\n  kind: {}\n\ncrd:\n{OPEN_SCHEMA}",
        kind.name,
        scalar(copy.chart.name()),
        kind.api_version,
        scalar(&kind.name)
    );
    let sample = json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "sample"}, "spec": {}});
    let (options, tail, env, expected) = Default::default();
    let mut drafter = Drafter::new(Frame { head, options, tail, trust, sample, env, expected }, copy)?;
    drafter.do_without_roles();
    let mut draft = drafter.draft()?;
    draft.test += &drafter.case_of_replicas()?.unwrap_or_default();
    draft.example = format!(
        "# The spec takes any of the chart's values, as a file for `helm install -f` would.\n{}",
        draft.example
    );
    Ok(draft)
}

pub(super) struct Drafter<'a> {
    frame: Frame,
    copy: &'a ChartCopy,
    needs: Needs,
    /// The rule, with the chart where it is now.
    trial: RuleSet,
    /// The sample's objects, or why it has none.
    planned: Result<Vec<Value>, String>,
    notes: Vec<String>,
}

impl<'a> Drafter<'a> {
    pub fn new(frame: Frame, copy: &'a ChartCopy) -> Result<Drafter<'a>> {
        let needs = Needs::of(&copy.chart, &frame.sample["spec"]);
        let (trial, notes) = Default::default();
        let mut drafter = Drafter { frame, copy, needs, trial, planned: Ok(Vec::new()), notes };
        let text = drafter.rule(copy.source.to_str().context("the chart's path is not UTF-8")?);
        let path = TRIAL_FILE;
        drafter.trial = drafter.trial.update(vec![File { path: path.into(), source: Ok(Source::new(path, &text)) }]);
        if let Some(error) = drafter.trial.errors().next() {
            return Err(error.clone().into());
        }
        drafter.planned = drafter.plan(&drafter.frame.sample);
        Ok(drafter)
    }

    fn plan(&self, parent: &Value) -> Result<Vec<Value>, String> {
        let rule = self.trial.rules.first().cloned().ok_or("there is no rule")?;
        let operator = Operator::new(rule, |name| self.frame.env.get(name).cloned()).map_err(|it| it.message)?;
        let fixtures = Fixtures::new(&self.trial.rules, "default", Vec::new());
        let outcome = fixtures.plan(&operator, parent, Preview::AllChildren).map_err(|it| it.join("\n"))?;
        match outcome.problems.into_iter().find(|problem| problem.reason.is_stalled()) {
            Some(problem) => Err(problem.message),
            None => Ok(outcome.rendered.into_iter().map(|it| it.manifest).collect()),
        }
    }

    fn with_values(&self, values: Value) -> Value {
        let mut parent = self.frame.sample.clone();
        json::merge(&mut parent["spec"], values);
        parent
    }

    /// Many charts make roles unless a switch says not to, and work without them.
    fn do_without_roles(&mut self) {
        let may_help = self.planned.is_err() && self.frame.trust == Trust::Withheld;
        let Some(switches) = role_switches(&self.copy.chart.default_values()).filter(|_| may_help) else { return };
        let parent = self.with_values(switches);
        if let planned @ Ok(_) = self.plan(&parent) {
            (self.frame.sample, self.planned) = (parent, planned);
            let note = "with its default values the chart makes roles, which need `trusted`; the sample turns them off";
            self.notes.push(note.into());
        }
    }

    pub fn draft(&self) -> Result<Draft> {
        let mut test = String::from("# `bylaw test` runs these cases, with no cluster.\n");
        let mut notes = self.notes_on_needs();
        notes.extend(self.notes.clone());
        match &self.planned {
            Ok(objects) => {
                test += &self.case("the sample gives the chart's objects", &self.frame.sample)?;
                test +=
                    if objects.is_empty() { "  children:\n    release: []\n" } else { "  children:\n    release:\n" };
                test.extend(objects.iter().map(|object| {
                    let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(|it| scalar(text(it)));
                    format!("      - {{kind: {kind}, metadata: {{name: {name}}}}}\n")
                }));
                test += &self.frame.expected;
            }
            Err(message) => {
                let cause = cause_of(message);
                test += "# Once the sample has what it lacks, expect `children: {release: [...]}` here.\n";
                test += &self.case("the sample is refused", &self.frame.sample)?;
                test += &format!("  error: {}\n", Value::from(first_words(cause)));
                notes.push(format!("the sample cannot be installed as it is, and its test expects that: {cause}"));
            }
        }
        Ok(Draft { rule: self.rule(&self.copy.written), test, example: yaml::write(&self.frame.sample)?, notes })
    }

    /// A case, up to what it expects.
    fn case(&self, name: &str, parent: &Value) -> Result<String> {
        let mut given = json!({"parent": {"metadata": parent["metadata"], "spec": parent["spec"]}});
        if !self.frame.env.is_empty() {
            given["env"] = json!(self.frame.env);
        }
        Ok(format!("name: {name}\n{}assumeReady: true\nexpect:\n", yaml::write(&given)?))
    }

    /// None unless the chart has one of the usual values for that.
    fn case_of_replicas(&self) -> Result<Option<String>> {
        let defaults = self.copy.chart.default_values();
        let mut keys = ["replicaCount", "replicas"].into_iter().filter(|_| self.planned.is_ok());
        let Some((key, count)) = keys.find_map(|key| Some((key, defaults[key].as_f64()? as u16 as u32 + 2))) else {
            return Ok(None);
        };
        let parent = self.with_values(json!({key: count}));
        let objects = self.plan(&parent).unwrap_or_default();
        let Some(index) = objects.iter().position(|it| it["spec"]["replicas"] == count) else { return Ok(None) };
        let case = self.case("the spec reaches the chart as its values", &parent)?;
        Ok(Some(format!("---\n{case}  paths:\n    children.release[{index}].spec.replicas: {count}\n")))
    }

    fn rule(&self, chart: &str) -> String {
        let (Frame { head, options, tail, trust, .. }, Needs { kinds, reads, .. }) = (&self.frame, &self.needs);
        let mark = if *trust == Trust::Given { "" } else { "# " };
        let list = |kinds: &Kinds| {
            let lines = kinds.plain.iter().map(|it| ("", it)).chain(kinds.powerful.iter().map(|it| (mark, it)));
            String::from_iter(lines.map(|(mark, kind)| format!("      {mark}- {kind}\n")))
        };
        let has_any = |kinds: &Kinds| !kinds.plain.is_empty() || (*trust == Trust::Given && !kinds.powerful.is_empty());
        let mut rule = format!("{head}\nchildren:\n  release:\n    chart: {}\n{options}", scalar(chart));
        rule += "    kinds: # all that it may make; the operator's permissions follow from these\n";
        rule += if has_any(kinds) { "" } else { "      - ConfigMap # only since the list cannot be empty\n" };
        rule += &list(kinds);
        if *reads != Kinds::default() {
            let mark = if has_any(reads) { "" } else { mark };
            rule += &format!(
                "    {mark}reads: # what its `lookup` finds besides the release's own objects\n{}",
                list(reads)
            );
        }
        if self.needs.crosses_namespaces {
            rule += &format!("    {mark}crossNamespace: true\n");
        }
        rule += match trust {
            Trust::Given => {
                "    trusted: true # whoever may write a parent can use the operator's rights over all of that\n"
            }
            Trust::Withheld if self.withheld().is_empty() => "",
            Trust::Withheld => RISK,
        };
        rule + tail
    }

    /// What needs `trusted` and does not have it, in words.
    fn withheld(&self) -> Vec<String> {
        let names =
            |kinds: &BTreeSet<String>| Vec::from_iter(kinds.iter().filter_map(|it| it.split('.').next())).join(", ");
        let lists = [("make", &self.needs.kinds.powerful), ("look up any", &self.needs.reads.powerful)];
        let lists = lists.into_iter().filter(|(_, kinds)| !kinds.is_empty());
        let all = lists.map(|(verb, kinds)| format!("{verb} {}", names(kinds)));
        let all = all.chain(self.needs.crosses_namespaces.then(|| "reach other namespaces".into()));
        all.filter(|_| self.frame.trust == Trust::Withheld).collect()
    }

    fn notes_on_needs(&self) -> Vec<String> {
        let (withheld, unplaced) = (self.withheld().join("; "), Vec::from_iter(self.needs.unplaced.clone()).join(", "));
        let withheld = (!withheld.is_empty()).then(|| {
            format!(
                "the chart can {withheld}. That would give a parent's author the operator's rights, so it is commented \
                 out in the rule; --trusted allows it"
            )
        });
        let unplaced = (!unplaced.is_empty()).then(|| {
            format!("the chart computes the API group of {unplaced}; add `Kind.group` to the rule if you use it")
        });
        withheld.into_iter().chain(unplaced).collect()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The values that turn off each `rbac.create` and `rbac.enabled` which is on.
fn role_switches(values: &Value) -> Option<Value> {
    let switches = values.as_object()?.iter().filter_map(|(key, value)| {
        let on = ["create", "enabled"].into_iter().filter(|switch| key == "rbac" && value[switch] == true);
        let off = Some(Value::from_iter(on.map(|switch| (switch, false)))).filter(|off| *off != json!({}));
        Some((key.clone(), off.or_else(|| role_switches(value))?))
    });
    Some(Value::from_iter(switches)).filter(|all| *all != json!({}))
}

/// A problem's message without the child's id, the place in the rule and the line of `kinds`, which the rule has.
fn cause_of(message: &str) -> &str {
    let cause = message.strip_prefix("children.release: ").unwrap_or(message);
    let ends = [format!(" ({TRIAL_FILE}:"), "; write `kinds:".into()];
    ends.iter().fold(cause, |cause, end| cause.rsplit_once(end).map_or(cause, |(start, _)| start)).trim()
}

/// Enough for a test to know it by.
fn first_words(text: &str) -> &str {
    let line = text.lines().next().unwrap_or_default();
    let start = &line[..line.floor_char_boundary(100)];
    if start == line { line } else { start.rsplit_once(' ').map_or(start, |(words, _)| words) }
}
