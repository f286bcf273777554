//! `bylaw check` warns of rules that load and can still do harm, and of no others.

use bylaw::rule::RuleSet;
use serde_json::Value;

use crate::packaging::Project;

const OWN: &str = "watch: {apiVersion: example.com/v1, kind: Widget}\ncrd: {}\n";
const FOREIGN: &str = "name: mine\nwatch: {apiVersion: v1, kind: ServiceAccount}\n";
const SECRETS: &str = "lookups:
  s: {apiVersion: v1, kind: Secret, name: login}
  all: {apiVersion: v1, kind: Secret, selector: {}}
";
const CONFIG: &str = "template: {apiVersion: v1, kind: ConfigMap}";
const CLAIM: &str = "template: {apiVersion: v1, kind: PersistentVolumeClaim}";
const JOB: &str = "template: {apiVersion: batch/v1, kind: Job}";

/// Expects one warning that says `wanted`, with a cure, or none.
#[track_caller]
pub fn assert_warns(rules: &str, wanted: Option<&str>) {
    let output = Project::with(&[("rules/a.yaml", rules)]).succeeds("check -o json");
    let report: Value = serde_json::from_str(&output).unwrap();
    assert_eq!(report["warnings"], usize::from(wanted.is_some()), "{rules}\n{output}");
    if let Some(wanted) = wanted {
        assert!(output.contains(wanted) && report["diagnostics"][0]["help"].is_string(), "{rules}\n{output}");
    }
}

#[test]
fn recreating_what_is_retained_is_a_warning() {
    for (keys, template, wanted) in [
        ("delete: retain", CONFIG, Some("a child with `delete: retain`")),
        ("delete: cascade", CLAIM, Some("whatever its `delete` says")),
        ("adopt: false", CLAIM, Some("never replaces a PersistentVolumeClaim")),
        ("delete: cascade", CONFIG, None),
        ("delete: \"{{ metadata.labels.policy }}\"", CONFIG, None),
    ] {
        assert_warns(&format!("{OWN}children: {{a: {{update: recreate, {keys}, {template}}}}}"), wanted);
    }
    assert_warns(&format!("{OWN}children: {{a: {{delete: retain, {CLAIM}}}}}"), None);
}

#[test]
fn a_rule_on_someone_elses_kind_needs_a_name() {
    let watch = "watch: {apiVersion: v1, kind: ServiceAccount}";
    assert_warns(watch, Some("`formerly: [serviceaccount]`"));
    assert_warns(&format!("{OWN}---\n{watch}\n---\n{FOREIGN}"), Some("no `name`"));
    assert_warns(&format!("name: serviceaccount\n{watch}"), None);
    assert_warns(&format!("name: mine\nformerly: [serviceaccount]\n{watch}"), None);
}

fn copier(name: &str, (watched, selector): (&str, &str), (made, labels): (&str, &str)) -> String {
    format!(
        "---\nname: {name}\nwatch: {{apiVersion: v1, kind: {watched}, selector: '{selector}'}}\n\
         vars: {{labels: {{team: b}}}}\n\
         children: {{copy: {{template: {{apiVersion: v1, kind: {made}, metadata: {{labels: {labels}}}}}}}}}\n"
    )
}

#[test]
fn rules_breed_unless_labels_rule_it_out() {
    for (labels, selector, breeds) in [
        ("{}", "", true),
        ("{}", "team", false),
        ("{}", "team!=b", true),
        ("{team: b}", "team in (b, c), !other", true),
        ("{team: b}", "team in (c, d)", false),
        ("{team: '{{ metadata.name }}'}", "team=b", true),
        ("{team: '{{ metadata.name }}'}", "team=b,other", false),
        ("{'{{ metadata.name }}': b}", "team=b", true),
        ("'{{ metadata.labels }}'", "team=a", true),
        ("'{{ metadata.labels }}'", "team=b", false),
        ("'{{ metadata.labels }}'", "other=b", true),
        ("'{{ vars.labels }}'", "team=b", true),
        ("{$merge: vars.labels}", "team=c", false),
        ("'{{ metadata.labels }}'", "bylaw.dev/rule!=one", false),
        ("'{{ metadata.labels }}'", "!bylaw.dev/parent", false),
    ] {
        let one = copier("one", ("ConfigMap", "team=a"), ("Secret", labels));
        let two = copier("two", ("Secret", selector), ("ConfigMap", "{team: a}"));
        assert_warns(&(one + &two), breeds.then_some("`bylaw.dev/rule!=one` to the `watch.selector` of `two`"));
    }
}

#[test]
fn a_cycle_of_any_length_breeds_and_a_chain_does_not() {
    let link = |name, watched, made| copier(name, (watched, ""), (made, "{}"));
    let chain = link("one", "ConfigMap", "Secret") + &link("two", "Secret", "Service");
    assert_warns(&chain, None);
    assert_warns(&(chain + &link("three", "Service", "ConfigMap")), Some("of `three` can be a parent of `one`"));
    assert_warns(&link("alone", "ConfigMap", "ConfigMap").replace("{labels: {}}", "{name: other}"), None);
}

#[test]
fn a_job_that_matters_is_a_warning_where_the_record_is_an_annotation() {
    for (body, matters) in [
        (format!("children: {{job: {{{JOB}}}, other: {{{CONFIG}}}}}"), false),
        (format!("children: {{job: {{after: other, {JOB}}}, other: {{{CONFIG}}}}}"), false),
        (format!("children: {{job: {{update: once, {JOB}}}}}"), true),
        (format!("children: {{job: {{{JOB}}}, other: {{after: job, {CONFIG}}}}}"), true),
        (
            format!("vars: {{a: '{{{{ children.job }}}}'}}\nchildren: {{job: {{{JOB}}}, b: {{if: vars.a, {CONFIG}}}}}"),
            true,
        ),
        (format!("finalize: {{children: {{job: {{{JOB}}}}}}}"), true),
    ] {
        assert_warns(&format!("{FOREIGN}{body}"), matters.then_some("record.bylaw.dev/mine"));
        assert_warns(&format!("{OWN}{body}"), None);
    }
}

#[test]
fn a_name_may_read_a_secrets_keys_and_not_its_values() {
    for (each, name, leaks) in [
        ("v in [lookups.s.data.host | b64decode]", "v", true),
        ("v in vars.hosts", "v | lower", true),
        ("k, v in lookups.s.data | items", "v", true),
        ("s in lookups.all", "s.data.host", true),
        ("k, v in lookups.s.data | items", "k", false),
        ("k in lookups.s.data", "k", false),
        ("s in lookups.all", "s.metadata.name", false),
        ("v in vars.hosts", "metadata.name", false),
        ("n in range(lookups.s.data.host | length)", "n", false),
    ] {
        let vars = "vars: {hosts: \"{{ lookups.s.data.hosts | b64decode | split(',') }}\"}";
        let template = format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: 'a-{{{{ {name} }}}}'}}}}");
        let rule = format!(
            "{OWN}{SECRETS}{vars}\nchildren: {{a: {{for: '{each}', if: metadata.name, template: {template}}}}}"
        );
        assert_warns(&rule, leaks.then_some("would show in a name"));
    }
}

#[test]
fn a_child_must_not_read_the_parents_resource_version() {
    for (read, loops) in [
        ("metadata.resourceVersion", true),
        ("parent.metadata.resourceVersion", true),
        ("vars.about.version", true),
        ("vars.about.name", false),
        ("lookups.s.metadata.resourceVersion", false),
    ] {
        let vars = "vars: {about: {name: '{{ metadata.name }}', version: '{{ metadata.resourceVersion }}'}}";
        let template = format!("{{apiVersion: v1, kind: ConfigMap, data: {{a: 'v{{{{ {read} }}}}'}}}}");
        let rule = format!("{OWN}{SECRETS}{vars}\nchildren: {{a: {{template: {template}}}}}");
        assert_warns(&rule, loops.then_some("never settles"));
    }
}

#[test]
fn what_was_looked_up_by_a_secrets_value_is_masked_in_the_status() {
    for (query, exposed) in [
        ("name: '{{ lookups.s.data.a }}'", true),
        ("name: a, crossNamespace: true, namespace: '{{ lookups.s.data.a }}'", true),
        ("selector: {app: '{{ lookups.s.data.a }}'}", true),
        ("for: 'a in [lookups.s.data.a]', name: '{{ a }}'", true),
        ("name: '{{ lookups.s.metadata.name }}'", false),
        ("if: lookups.s.data.a, name: a", false),
    ] {
        let reports = "vars: {t: '{{ lookups.t }}'}\nstatus: {a: '{{ lookups.t }}', b: '{{ vars.t.metadata.name }}'}
conditions: {Found: {when: 'true', message: '{{ lookups.t }}'}}";
        let text = format!("{OWN}{SECRETS}  t: {{apiVersion: v1, kind: ConfigMap, {query}}}\n{reports}");
        let set = RuleSet::from_text("a.yaml", &text);
        assert!(set.diagnostics.is_empty(), "{:?}", set.diagnostics);
        let rule = &set.rules[0];
        let marks = [rule.status[0].inputs.secret, rule.status[1].inputs.secret, rule.conditions[0].may_show_secret];
        assert_eq!(marks, [exposed; 3], "{query}");
    }
}

#[test]
fn comparing_or_computing_with_a_bare_quantity_is_a_warning() {
    let rule = "watch: {apiVersion: example.com/v1, kind: Widget}
crd:
  spec: {memory: quantity, disks: '[]quantity', port: intOrString, resources: k8s.ResourceRequirements}
vars:
  memory: '{{ spec.memory }}'
  bytes: '{{ spec.memory | quantity }}'
";
    for (expression, warns) in [
        ("spec.memory > '1Gi'", true),
        ("2 * parent.spec.memory", true),
        ("1 < spec.disks[0] <= 2", true),
        ("spec.resources.limits.cpu / 2", true),
        ("vars.memory - 1", true),
        ("spec.disks | first > 1", true),
        ("vars.bytes - 1", false),
        ("spec.memory | quantity * 2", false),
        ("spec.memory == '1Gi' or spec.memory ~ 'B'", false),
        ("spec.disks + ['1Gi']", false),
        ("spec.port + 1", false),
    ] {
        assert_warns(&format!("{rule}  a: \"{{{{ {expression} }}}}\""), warns.then_some("is a quantity"));
    }
}

#[test]
fn a_pattern_or_replacement_that_cannot_mean_what_it_says_is_a_warning() {
    for (arguments, wanted) in [
        (r"'\bweb', ''", Some("is a backspace")),
        (r"'(a)', '\1'", Some("not a group")),
        ("'(a)', '$1_b'", Some("no group `1_b`")),
        (r"'\\b(?P<x>a)', '${1}_$x$$y'", None),
    ] {
        assert_warns(&format!("{OWN}vars:\n  a: >-\n    {{{{ metadata.name | regex_replace({arguments}) }}}}"), wanted);
    }
}

#[test]
fn a_patch_that_reads_a_field_which_it_sets_is_a_warning() {
    let steps =
        "vars: {tier: '{{ metadata.labels.tier }}'}\nlookups: {c: {apiVersion: v1, kind: ConfigMap, name: c}}\n";
    let (own, other) =
        ("kind: ServiceAccount, metadata", "kind: ConfigMap, data: {a: '{{ lookups.c.data.a }}'}, metadata");
    for (keys, kind, metadata, wanted) in [
        ("", own, "labels: {tier: '{{ vars.tier | lower }}'}", Some("sets `metadata.labels.tier` and reads it")),
        ("if: parent.metadata.labels.tier == 'a',", own, "labels: {tier: b}", Some("and reads it")),
        ("if: vars.tier is none,", own, "labels: {tier: b}", None),
        ("", own, "labels: {copy: '{{ vars.tier }}'}", None),
        ("", other, "name: c", Some("sets `lookups.c.data.a` and reads it")),
        ("", other, "name: d", None),
    ] {
        let template = format!("template: {{apiVersion: v1, {kind}: {{{metadata}}}}}");
        assert_warns(&format!("{FOREIGN}{steps}patches: {{p: {{force: true, {keys} {template}}}}}"), wanted);
    }
}

#[test]
fn a_once_child_that_reads_a_rotating_secret_is_a_warning() {
    let secret = "s: {generate: {k: {rotate: x}}, template: {apiVersion: v1, kind: Secret}}";
    for (update, read, wanted) in [
        ("once", "data.k | sha256", Some("rotated value")),
        ("once", "metadata.name", None),
        ("apply", "data.k | sha256", None),
    ] {
        let template = format!("{{apiVersion: v1, kind: ConfigMap, data: {{a: '{{{{ children.s.{read} }}}}'}}}}");
        assert_warns(&format!("{OWN}children: {{{secret}, a: {{update: {update}, template: {template}}}}}"), wanted);
    }
}
