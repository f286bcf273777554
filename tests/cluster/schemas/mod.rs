//! `check` accepts a schema exactly when the API server does, and `immutable` keeps its promise there.
//!
//! `BYLAW_SCHEMAS` says how many schemas are generated, and `BYLAW_SEED` which.

mod expressions;
mod generator;

use bylaw::rule::RuleSet;
use bylaw::yaml::{self, Source};
use http::Method;

use crate::faults::dice::Dice;
use crate::fixtures::*;
use crate::harness::*;

/// Why the server refuses a CRD that is applied as the engine applies it. Empty if it does not.
fn refusal(world: &World, crd: &Value) -> String {
    let path = world.path(&format!("crd/{}", crd["metadata"]["name"].as_str().unwrap()));
    let path = format!("{path}?dryRun=All&fieldManager=bylaw");
    eventually("the server's verdict", || match world.send(Method::PATCH, &path, "application/apply-patch+yaml", crd) {
        Err((0 | 429 | 503, message)) => Err(message),
        answer => Ok(answer.err().map(|(_, message)| message).unwrap_or_default()),
    })
}

/// The CRD of a rule that loads, or the plain one for its `openAPI`. The short notation has none if it does not load.
fn manifest(rule: &Value) -> Option<Value> {
    let loaded = |rule: &Value| {
        let set = RuleSet::from_text("a.yaml", &rule.to_string());
        Some(set.rules.first()?.crd.as_ref()?.manifest.clone())
    };
    loaded(rule).or_else(|| {
        let mut plain = loaded(&json!({"watch": rule["watch"], "crd": {}}))?;
        plain["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] =
            rule["crd"].get("openAPI")?.clone();
        Some(plain)
    })
}

/// Whether each factor by which `check` says that a rule is too dear is one that the server gives too.
fn costs_agree(ours: &str, theirs: &str) -> bool {
    let factors = |text: &str, before: &str, after: char| -> Vec<f64> {
        text.split(before).skip(1).filter_map(|rest| rest.split(after).next()?.parse().ok()).collect()
    };
    let theirs = factors(theirs, "by factor of ", 'x');
    theirs.is_empty() || factors(ours, "could cost ", ' ').iter().all(|a| theirs.iter().any(|b| (a - b).abs() < 0.06))
}

/// Gives each rule, which may lack its `watch`, to both.
fn assert_agreement(mut rules: Vec<Value>) {
    let world = World::new();
    for (index, rule) in rules.iter_mut().enumerate() {
        if rule["watch"].is_null() {
            rule["watch"] = json!({"apiVersion": format!("{}/v1", world.group), "kind": format!("K{index}")});
        }
        std::fs::write(world.rules().join(format!("{index}.yaml")), rule.to_string()).unwrap();
    }
    let output = world.bylaw("check -o json").output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let (mut accepted, mut refused, mut differences) = (0, 0, Vec::new());
    for (index, rule) in rules.iter().enumerate() {
        let is_its_error = |it: &&Value| it["severity"] == "error" && it["file"] == format!("rules/{index}.yaml");
        let errors = report["diagnostics"].as_array().unwrap().iter().filter(is_its_error);
        let ours: String = errors.map(|error| format!("{} ", error["message"])).collect();
        let Some(crd) = manifest(rule) else { continue };
        let theirs = refusal(&world, &crd);
        if ours.is_empty() != theirs.is_empty() || !costs_agree(&ours, &theirs) {
            differences.push(format!("{rule}\n  check: {ours}\n  server: {theirs}"));
        }
        *(if theirs.is_empty() { &mut accepted } else { &mut refused }) += 1;
    }
    let compared = accepted + refused;
    println!(
        "of {} rules the server accepts {accepted} and refuses {refused}; {} differ",
        rules.len(),
        differences.len()
    );
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(accepted.min(refused) * 5 > compared && compared * 10 > rules.len() * 8, "the sample is lopsided");
}

fn table(name: &str) -> Value {
    let text = std::fs::read_to_string(repository("tests/cluster/schemas").join(name)).unwrap();
    yaml::read(&Source::new(name, &text)).unwrap()[0].to_json()
}

#[test]
fn check_and_the_server_agree_on_awkward_schemas() {
    let table = table("awkward.yaml");
    let each = |key: &str| table[key].as_array().unwrap().iter();
    let raw = each("fields").map(|field| json!({"crd": {"openAPI": {"type": "object", "properties": {"a": field}}}}));
    let short = each("crds").map(|crd| json!({"crd": crd}));
    assert_agreement(raw.chain(short).chain(each("rules").cloned()).collect());
}

#[test]
fn check_and_the_server_agree_on_awkward_cel() {
    let table = table("cel.yaml");
    let rules = ["compiled", "evaluated"].into_iter().flat_map(|key| {
        let rule = |(rule, message): (&Value, Value)| {
            let mut field = table["schema"].clone();
            field["x-kubernetes-validations"] = json!([{"rule": rule, "message": message}]);
            field["default"] = if key == "evaluated" { table["default"].clone() } else { Value::Null };
            json!({"crd": {"openAPI": {"type": "object", "properties": {"a": field}}}})
        };
        Vec::from_iter(table[key].as_array().unwrap().iter().zip(std::iter::repeat(json!("no"))).map(rule))
    });
    assert_agreement(rules.collect());
}

#[test]
fn check_and_the_server_agree_on_generated_schemas() {
    let mut dice = Dice::new(&std::env::var("BYLAW_SEED").unwrap_or("1".into()));
    let count = std::env::var("BYLAW_SCHEMAS").map_or(200, |count| count.parse().unwrap());
    assert_agreement((0..count).map(|_| json!({"crd": generator::crd(&mut dice)})).collect());
}

#[test]
fn an_immutable_field_cannot_be_removed_and_an_upgrade_adds_that_to_a_crd() {
    let rule = r#"
crd:
  types:
    Disk: {class: string | immutable=true default=fast, size: integer}
    Port: {name: string | maxLength=9, number: integer | immutable=true}
  spec:
    region: string | immutable=true
    zone: string | immutable=true formerly=area
    disk: Disk
    ports: "[]Port | listMapKey=name"
    named: map[string]Port"#;
    let (world, _engine) =
        serving(&rule.replace(" | immutable=true\n", " | validation=\"self == oldSelf\"\n"), "region: a");
    world.widget_rule(rule);
    world.wait_for("crd/widgets.$GROUP", "the new rule", |crd| crd.to_string().contains("region cannot be changed"));
    until("the new rule to hold", || {
        world.widget("probe", "region: a");
        world.try_widget("probe", "").is_err()
    });
    for (index, (before, after, is_allowed)) in [
        ("region: a", "", false),
        ("", "region: a", true),
        ("area: a", "zone: a", true),
        ("area: a", "", false),
        ("disk: {class: slow}", "", false),
        ("disk: {class: slow}", "disk: {class: slow, size: 1}", true),
        ("ports: [{name: a, number: 1}]", "ports: [{name: a}]", false),
        ("ports: [{name: a, number: 1}]", "ports: [{name: b}]", true),
        ("named: {a: {number: 1}}", "named: {a: {name: b}}", false),
        ("named: {a: {number: 1}}", "", true),
    ]
    .into_iter()
    .enumerate()
    {
        world.widget(&format!("w{index}"), before);
        let verdict = world.try_widget(&format!("w{index}"), after);
        assert_eq!(verdict.is_ok(), is_allowed, "{before} to {after}: {verdict:?}");
    }
}
