//! Renamed fields and earlier versions: what loads, what templates see, what the guard allows, and what is packaged.

use bylaw::plan::Preview;
use bylaw::rule::crd::breaking_changes;
use serde_json::{Value, json};

use crate::packaging::{Project, documents};
use crate::planning::*;

fn crd(section: &str) -> Value {
    load(&format!("crd: {{{section}}}")).rules[0].crd.as_ref().unwrap().manifest.clone()
}

#[test]
fn templates_see_the_new_value_else_the_former_one_else_the_default() {
    let set = load(
        r#"
crd:
  types: {Backup: {schedule: string | formerly=cron, keep: integer | default=7}}
  spec: {replicas: 'integer | default=1 formerly="count,old.size"', backup: Backup}
children: {a: {template: {apiVersion: v1, kind: ConfigMap, data: {spec: "{{ parent.spec | tojson }}"}}}}"#,
    );
    for (stored, seen, warnings) in [
        ("{}", "{replicas: 1}", 0),
        ("{count: 0}", "{replicas: 0}", 0),
        ("{old: {size: 3}}", "{replicas: 3}", 0),
        ("{old: {}}", "{replicas: 1}", 0),
        ("{replicas: 2, count: 2}", "{replicas: 2}", 0),
        ("{count: 2, old: {size: 3}}", "{replicas: 2}", 1),
        ("{replicas: 1, count: 2, old: {size: 3}}", "{replicas: 1}", 2),
        ("{cron: daily}", "{replicas: 1, backup: {schedule: daily, keep: 7}}", 0),
    ] {
        let outcome = plan(&set, &widget(parse(stored)), &[], Preview::AllChildren);
        assert_eq!(parse(outcome.rendered[0].manifest["data"]["spec"].as_str().unwrap()), parse(seen), "{stored}");
        assert_eq!(outcome.events.iter().filter(|it| it.reason == "FormerNameIgnored").count(), warnings, "{stored}");
    }
}

#[test]
fn what_cannot_be_made_safe_is_refused_with_its_cause() {
    let named = "types: {T: {b: string | formerly=a}}";
    for (section, cause) in [
        ("versions: [v1]", "list only the earlier ones"),
        ("versions: [v0, v0]", "listed twice"),
        ("versions: [test.example/v0]", "without its group"),
        ("spec: {b: string | formerly=b}", "`spec.b` is still a field"),
        ("spec: {b: string | formerly=spec.a}", "leave `spec.` out"),
        ("spec: {b: 'string | formerly=a[0]'}", "path from `spec`"),
        ("spec: {b: string | formerly=a formerly=c}", "already"),
        ("spec: {b: string | formerly=a, c: string | formerly=a.x}", "a former name of `spec.b` already"),
        ("spec: {a: object, b: string | formerly=a.x}", "no map of declared fields"),
        ("spec: {'1b': string | formerly=a}", "no digit first"),
        ("status: {b: string | formerly=a}", "a status field cannot"),
        (&format!("{named}, spec: {{x: T, z: T}}"), "used only once"),
        (&format!("{named}, spec: {{x: '[]T'}}"), "items of a list"),
        (&format!("{named}, spec: {{x: 'map[string]T'}}"), "items of a list"),
        (&format!("{named}, spec: {{x: T | formerly=z}}"), "which is renamed too"),
        (&format!("{named}, spec: {{x: T | immutable=true}}"), "reads all of `spec.x`"),
        (&format!("{named}, spec: {{x: 'T | default={{b: c}}'}}"), "under the default of `spec.x`"),
        ("types: {T: {c: string}}, spec: {x: T | formerly=z, b: string | formerly=x.a}", "which is renamed"),
        ("types: {T: {k: string | immutable=true}}, spec: {x: '[]T | listMapKey=k formerly=z'}", "its items"),
        ("spec: {b: string | formerly=a}, validations: [{rule: self == oldSelf}]", "reads all of `spec`"),
        ("spec: {b: string | formerly=a}, validations: [{rule: has(self.a)}]", "not declared"),
        (
            "spec: {b: integer | formerly=a}, status: {c: integer}, scale: {spec: .spec.b, status: .status.c}",
            "autoscalers",
        ),
        ("spec: {b: duration | default=soon}", "must match"),
        ("spec: {b: duration | pattern=.*}", "a pattern of its own"),
        ("spec: {b: duration | maxLength=65}", "at most 64"),
    ] {
        let errors = try_load(&format!("crd: {{{section}}}")).err().unwrap_or_default();
        assert!(errors.contains(cause), "{section}:\n{errors}");
    }
    let errors = try_load("crd: {spec: {b: string | formerly=a}}\nvars: {v: '{{ spec.a }}'}").err().unwrap();
    assert!(errors.contains("read `spec.b`"), "{errors}");
}

#[test]
fn a_rules_own_type_named_duration_wins() {
    let own = crd("types: {duration: integer}, spec: {ttl: duration}");
    assert_eq!(own, crd("spec: {ttl: integer}"));
}

#[test]
fn the_guard_accepts_a_rename_and_nothing_that_hides_behind_one() {
    for (old, new, broken) in [
        ("a: integer | default=1", "b: integer | default=1 formerly=a", ""),
        ("a: integer | required=true", "x: {b: integer | required=true formerly=a}", ""),
        ("x: {a: integer | required=true}", "z: {b: integer | required=true formerly=x.a}", ""),
        ("a: integer", "x: {b: integer | required=true formerly=a}", ""),
        ("b: integer | required=true formerly=a", "c: 'integer | required=true formerly=b,a'", ""),
        ("b: integer | required=true formerly=a", "b: integer | required=true formerly=a, c: string", ""),
        ("b: integer | formerly=a", "a: integer | formerly=b", ""),
        ("a: integer", "b: string | formerly=a", "spec.a: the type changes from integer to string"),
        ("a: integer", "b: integer | minimum=1 formerly=a", "spec.a: minimum narrows to 1"),
        ("a: integer", "b: integer | required=true formerly=a", "spec.b: becomes required"),
        ("a: integer | default=1", "b: integer | required=true formerly=a", "spec.b: becomes required"),
        ("x: {a: integer}", "x: {b: integer | required=true formerly=x.a}", "spec.x.b: becomes required"),
        ("a: integer", "x: {b: integer | formerly=a, c: string | required=true}", "spec.x.c: becomes required"),
        ("b: integer | formerly=a", "b: integer", "spec.a: is removed"),
        ("b: integer | formerly=a", "b: integer, a: integer", "spec.a: is no longer read as spec.b"),
        ("b: integer | formerly=a", "b: integer, c: integer | formerly=a", "spec.a: is no longer read as spec.b"),
        (
            "b: integer | default=1 immutable=true formerly=a",
            "b: integer | default=2 immutable=true formerly=a",
            "spec.b: is immutable, and its default, which parents do not store, changes",
        ),
    ] {
        let [live, wanted] = [old, new].map(|spec| crd(&format!("spec: {{{spec}}}")));
        assert_eq!(breaking_changes(&live, &wanted).join("; "), broken, "{old} to {new}");
    }
}

#[test]
fn a_live_version_is_served_until_it_was_deprecated_and_is_neither_listed_nor_stored() {
    for (listed, is_deprecated, is_stored, stays) in [
        ("v0", true, false, true),
        ("", true, true, true),
        ("", false, true, true),
        ("", false, false, true),
        ("", true, false, false),
    ] {
        let mut live = crd("versions: [v0], spec: {a: string}");
        live["spec"]["versions"][1]["deprecated"] = is_deprecated.into();
        live["status"]["storedVersions"] = if is_stored { json!(["v0", "v1"]) } else { json!(["v1"]) };
        let set = load(&format!("crd: {{versions: [{listed}], spec: {{a: string, b: string}}}}"));
        let wanted = set.rules[0].crd.as_ref().unwrap();
        let mut next = wanted.successor(&live);
        let versions = next["spec"]["versions"].as_array().unwrap();
        assert_eq!(versions[1]["served"], stays, "{listed:?} {is_deprecated} {is_stored}");
        assert!(versions.iter().all(|version| version["schema"]["openAPIV3Schema"] == *wanted.schema()));
        next["status"] = live["status"].take();
        assert!(wanted.is_installed_as(&next));
    }
}

#[test]
fn the_renames_on_a_stored_crd_are_still_read_unless_they_are_stale() {
    let section = "spec: {b: integer | default=1 immutable=true formerly=x.a, d: string | required=true formerly=c}";
    let frozen: Value = serde_json::from_str(include_str!("frozen/crd-renames.json")).unwrap();
    let (mut live, reused) = (crd(section), crd("spec: {b: integer, d: string, c: string, x: {a: integer}}"));
    live["metadata"]["annotations"] = frozen;
    assert_eq!(breaking_changes(&live, &crd(section)), [""; 0]);
    assert_eq!(breaking_changes(&live, &reused).len(), 3);
    live["metadata"]["annotations"]["bylaw.dev/digest"] = "another".into();
    assert_eq!(breaking_changes(&live, &reused), [""; 0]);
}

fn rule(version: &str, crd: &str) -> String {
    format!("watch: {{apiVersion: test.example/{version}, kind: Widget}}\ncrd: {{{crd}}}\n")
}

#[test]
fn render_and_test_take_a_parent_in_an_earlier_version() {
    let child = "children: {a: {template: {apiVersion: v1, kind: ConfigMap, data: {b: '{{ spec.b }}'}}}}";
    let parent = "{apiVersion: test.example/v0, kind: Widget, metadata: {name: w}, spec: {a: kept}}";
    let expect = "expect: {children: {a: {data: {b: kept}}}}";
    let project = Project::with(&[
        ("rules/w.yaml", &(rule("v1", "versions: [v0], spec: {b: string | formerly=a}") + child)),
        (
            "rules/w.test.yaml",
            &format!("name: file\nparent: ../old.yaml\n{expect}\n---\nname: map\nparent: {parent}\n{expect}"),
        ),
        ("old.yaml", parent),
    ]);
    assert!(project.succeeds("render old.yaml").contains("b: kept"));
    project.succeeds("test");
}

#[test]
fn a_bundle_serves_every_version_that_an_earlier_one_did_until_it_forgets() {
    let project = Project::with(&[("rules/w.yaml", "")]);
    let bundle = |number: &str, rule: String, flags: &str| {
        std::fs::write(project.path().join("rules/w.yaml"), rule).unwrap();
        project.succeeds(&format!("bundle --image bylaw:1 --package p --version {number} {flags}"));
        project.succeeds(&format!("catalog --bundle-image bundle:{number} --image catalog:latest"));
        let read = |name: &str| documents(&project.read(&format!("bundle/manifests/{name}.yaml"))).remove(0);
        let (crd, csv) = (read("widgets.test.example.customresourcedefinition"), read("p.clusterserviceversion"));
        let names = |list: &Value, key| {
            Vec::from_iter(list.as_array().unwrap().iter().map(|it: &Value| it[key].as_str().unwrap().to_owned()))
        };
        let served = names(&crd["spec"]["versions"], "name");
        assert_eq!(served, names(&csv["spec"]["customresourcedefinitions"]["owned"], "version"));
        std::fs::remove_dir_all(project.path().join("bundle")).unwrap();
        served.join(" ")
    };
    assert_eq!(bundle("1.0.0", rule("v1", ""), ""), "v1");
    assert_eq!(bundle("2.0.0", rule("v2", ""), ""), "v2 v1");
    assert_eq!(bundle("3.0.0", rule("v3", "versions: [v2]"), ""), "v3 v2 v1");
    assert_eq!(bundle("2.0.0", rule("v2", ""), ""), "v2 v1");
    assert_eq!(bundle("4.0.0", rule("v3", ""), "--forget"), "v3");
    assert_eq!(bundle("5.0.0", rule("v3", ""), ""), "v3");
}
