//! What `check` says of a schema that the API server would refuse, and the keys and markers that describe one.

use bylaw::object::digest::Digest;
use bylaw::rule::crd::{breaking_changes, validate};
use serde_json::{Value, json};

use crate::packaging::Project;
use crate::planning::*;

fn spec_schema(crd: &str) -> Value {
    load(&format!("crd: {crd}")).rules[0].crd.as_ref().unwrap().schema()["properties"]["spec"].clone()
}

/// Each diagnostic of `check`, with the text that it points at.
fn diagnostics(crd: &str) -> Vec<String> {
    let text = format!("{WATCH}crd: {crd}");
    let (_, output, _) = Project::with(&[("rules/a.yaml", &text)]).run("check -o json");
    let report: Value = serde_json::from_str(&output).unwrap();
    let described = report["diagnostics"].as_array().unwrap().iter().map(|it| {
        let number = |key: &str| it[key].as_u64().unwrap() as usize - 1;
        let marked = &text.lines().nth(number("line")).unwrap()[number("column")..number("endColumn")];
        format!("{} at <{marked}>: {}; {}", it["severity"].as_str().unwrap(), it["message"], it["help"])
    });
    described.collect()
}

#[test]
fn check_points_at_what_the_server_would_refuse_and_names_the_cure_while_the_rule_still_loads() {
    for (crd, parts) in [
        (r#"{spec: {a: 'string | validation="len(self) > 1"'}}"#, ["error at <len>", "did you mean `size`?"]),
        (r#"{spec: {a: 'integer | validation="self == 1.0"'}}"#, ["<==>", "applies `==` to (int, double)"]),
        (r#"{spec: {a: '[]string | validation="self.sort() == self"'}}"#, ["<sort>", "1.34 does not allow it"]),
        (
            "{spec: {a: '[]string | required=true'}, validations: [{rule: 'self.a.all(x, x.contains(x))'}]}",
            ["<self.a.all(x, x.contains(x))>", "add `maxItems` to `spec.a`, `maxLength` to `spec.a[*]`"],
        ),
        ("{types: {T: {b: string | immutable=true}}, spec: {a: '[]T'}}", ["<immutable>", "the items of `spec.a`"]),
        (
            "{types: {T: {b: string | immutable=true}}, spec: {a: 'map[string]T'}}",
            [
                "`immutable` on `spec.a[*].b` could cost",
                "add `maxProperties` to `spec.a`, `maxLength` to `spec.a[*].b`",
            ],
        ),
        ("{spec: {a: string}, validations: [{rule: self.a == oldSelf.a}]}", ["error", "No such key: a"]),
        ("{openAPI: {properties: {a: {maxLength: 1}}}}", ["error at <{>", "`spec.a` has no `type`"]),
        ("{openAPI: {properties: {a: {type: string, pattern: (?=a)}}}}", ["<(?=a)>", "no lookahead"]),
        ("{openAPI: {properties: {a: {type: string, defualt: b}}}}", ["error", "did you mean `default`?"]),
        ("{openAPI: {additionalProperties: {type: string, defualt: b}}}", ["warning", "did you mean `default`?"]),
        ("{columns: {A: .spec.a}, spec: {b: integer | formerly=a}}", ["warning at <a>", "has no field `a`"]),
        ("{columns: {A: .spec.b}, spec: {a: integer}}", ["warning at <b>", "has no field `b`"]),
        (
            "{types: {T: {b: {c: {d: {e: {f: integer | immutable=true}}}}}}, spec: {a: 'map[string]T'}}",
            ["warning at <spec>", "can be removed, and then set anew"],
        ),
        ("{spec: {a: integer | minimum=2 maximum=1}}", ["warning at <minimum>", "no value could pass"]),
        ("{spec: {a: '[]string | uniqueItems=true listType=atomic'}}", ["warning", "undoes `uniqueItems`"]),
        ("{spec: {a: '[]string | uniqueItems=true default=[a,a]'}}", ["warning at <default>", "same item twice"]),
    ] {
        let found = diagnostics(crd);
        assert_eq!(found.len(), 1, "{crd}: {found:?}");
        assert_says(&found[0], &parts);
        load(&format!("crd: {crd}"));
    }
}

#[test]
fn the_longest_and_deepest_rules_get_a_verdict() {
    for (rule, verdicts) in [
        (format!("self{} > 0", "+1".repeat(249)), 0),
        (format!("{}true{}", "(".repeat(249), ")".repeat(249)), 0),
        (format!("{}true{}", "(".repeat(40_000), ")".repeat(40_000)), 1),
        (format!("{}true", "true&&".repeat(17_000)), 1),
        (format!("self{} > 0", "+1".repeat(2000)), 1),
        (format!("{}true", "true?true:".repeat(400)), 1),
        (format!("{}true", "true&&".repeat(16_000)), 0),
        (format!("optional.of(1){}.hasValue()", ".optMap(x,x)".repeat(240)), 1),
        (format!("[1]{}.size() > 0", ".map(x,{x:x})".repeat(240)), 0),
    ] {
        let found = diagnostics(&json!({"spec": {"a": format!("integer | validation=\"{rule}\"")}}).to_string());
        assert_eq!(found.len(), verdicts, "{}: {found:?}", &rule[..30]);
    }
}

#[test]
fn a_parent_is_validated_with_the_cel_that_the_server_has() {
    let faults = |rule: &str, a: Value| {
        let crd = json!({"spec": {"a": "intOrString | required=true", "b": "string"}, "validations": [{"rule": rule}]});
        validate(&spec_schema(&crd.to_string()), &json!({"a": a})).len()
    };
    for (rule, passing, failing) in [
        ("type(self.a) == string ? self.a.endsWith('%') : self.a < 5", json!("50%"), json!(7)),
        ("self.?b.orValue('x') == self.a // not self.c", json!("x"), json!("y")),
        ("!!(size(self.a) == 1)", json!("é"), json!("ab")),
        ("[1, 2].all(i, x, i < self.a)", json!(2), json!(1)),
    ] {
        assert_eq!((faults(rule, passing), faults(rule, failing)), (0, 1), "{rule}");
    }
}

#[test]
fn a_default_or_a_description_without_quotes_goes_on_to_the_next_marker() {
    for (markers, wanted, warnings) in [
        ("default=two words", json!({"default": "two words"}), 1),
        (
            "description=The default role, it's said maxLength=3",
            json!({"description": "The default role, it's said", "maxLength": 3}),
            1,
        ),
        ("default=a  b | description=c d", json!({"default": "a  b", "description": "c d"}), 2),
        ("default= description=\"c d\"", json!({"default": "", "description": "c d"}), 0),
    ] {
        let crd = json!({"spec": {"a": format!("string | {markers}")}}).to_string();
        let mut field = spec_schema(&crd)["properties"]["a"].take();
        field.as_object_mut().unwrap().remove("type");
        assert_eq!((field, diagnostics(&crd).len()), (wanted, warnings), "{markers}");
    }
    for markers in ["default=a required", "default=a b maxLength =3", "pattern=a b", "default='a' b"] {
        let error = try_load(&format!("crd: {{spec: {{a: \"string | {markers}\"}}}}")).unwrap_err();
        assert_says(&error, &["is not a `marker=value`"]);
    }
}

#[test]
fn forbidding_the_removal_of_an_immutable_field_breaks_nothing_and_starts_no_rollout() {
    let body = "crd: {spec: {a: string | immutable=true}}";
    let set = load(body);
    let manifest = &set.rules[0].crd.as_ref().unwrap().manifest;
    let mut released = manifest.clone();
    let spec = released.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec").unwrap();
    let removed = spec.as_object_mut().unwrap().remove("x-kubernetes-validations").unwrap();
    assert_eq!(removed[0]["rule"], "!(has(oldSelf.a)) || has(self.a)");
    assert_eq!(breaking_changes(&released, manifest), [""; 0]);

    released["metadata"]["annotations"]["bylaw.dev/digest"] =
        format!("{:016x}", Digest::of_json(&released["spec"])).into();
    assert_eq!(set.rules[0].revision, Digest::of_json(&json!([parse(&format!("{WATCH}{body}")), [], released, []])));
}

#[test]
fn a_kinds_description_is_in_its_crd_in_a_bundle_and_in_the_editors_schema() {
    let body = "crd: {description: A thing that spins.}";
    assert_eq!(load(body).rules[0].crd.as_ref().unwrap().schema()["description"], "A thing that spins.");
    let project = Project::with(&[("rules/a.yaml", &format!("{WATCH}{body}"))]);
    project.succeeds("bundle --package spin --version 1.0.0 --image example.com/bylaw:1");
    let csv = parse(&project.read("bundle/manifests/spin.clusterserviceversion.yaml"));
    assert_eq!(csv["spec"]["customresourcedefinitions"]["owned"][0]["description"], "A thing that spins.");
    let editor = bylaw::author::schema::of_rules();
    assert_eq!(editor["else"]["properties"]["crd"]["properties"]["description"]["type"], "string");
}
