//! Any bytes as a rule file: YAML, SimpleSchema and templates. A rule that loads is also planned.

#![no_main]

use std::path::Path;

use bylaw::plan::{Fixtures, Operator, Preview};
use bylaw::rule::RuleSet;
use bylaw::yaml::Source;
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(source) = Source::decode(Path::new("rule.yaml"), bytes) else { return };
    let set = RuleSet::from_text("rule.yaml", &source.text);
    for diagnostic in &set.diagnostics {
        assert!(diagnostic.render(false).contains("rule.yaml"));
    }
    // A comment on the first line may hold the parent's spec, as JSON.
    let comment = source.text.lines().next().and_then(|line| line.strip_prefix('#'));
    let spec: Value = comment.and_then(|text| serde_json::from_str(text).ok()).unwrap_or(json!({}));
    for rule in &set.rules {
        let Ok(operator) = Operator::new(rule.clone(), |_| Some("set".into())) else { continue };
        let kind = &rule.watch.kind;
        let parent =
            json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "a"}, "spec": spec});
        let plan = || {
            let outcome =
                Fixtures::new(&set.rules, "default", Vec::new()).plan(&operator, &parent, Preview::AllChildren);
            outcome.map(|outcome| (outcome.rendered, outcome.status))
        };
        assert_eq!(plan(), plan(), "rendering is pure");
    }
});
