//! Any text as a chart's template, and as YAML. Both must end within their limits, and YAML must read back the same.

#![no_main]

// The layer imports no other, and is not part of the library's public interface.
#[allow(dead_code, unused_imports)]
#[path = "../../src/gotemplate/mod.rs"]
mod gotemplate;

use std::collections::BTreeSet;

use gotemplate::{Budget, Context, Draw, Evaluator, Host, Library, Str, Value, from_json, parse, to_json, yaml};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value as Json, json};

/// Recalls every draw, so that no time goes into making keys.
struct Recaller;

impl Host for Recaller {
    fn lookup(&mut self, _: &str, _: &str, _: &str, _: &str) -> Result<Json, String> {
        Ok(json!({}))
    }

    fn recall(&mut self, _: &Draw) -> Option<String> {
        Some("1".into())
    }

    fn keep(&mut self, _: &Draw, _: &str) {}
}

fn render(template: &[u8], dot: &Value) -> Option<Vec<u8>> {
    let (mut library, mut host, api_versions) = (Library::default(), Recaller, BTreeSet::new());
    library.add(&"fuzz".into(), &parse(template, &mut Budget::default()).ok()?);
    let mut context = Context::new(&mut host, Timestamp::UNIX_EPOCH, &api_versions);
    // A hundredth of the budget finds the same faults sooner.
    context.budget.work(9_900_000).ok()?;
    Evaluator::new(&mut context, &library).render(&Str::new("fuzz"), dot).ok()
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let budget = &mut Budget::default();
    let dot = json!({"Values": {"name": "web", "count": 2, "items": [1.5, null, {"a": "{{ . }}"}]}});
    render(text, &from_json(&dot, budget).expect("this is small"));

    let Ok(value) = yaml::read::<Value>(text, budget) else { return };
    let Some(written) = render(b"{{ toYaml . }}\n", &value) else { return };
    // As in go-yaml, escapes and a quoted `<<` do not all survive.
    if text.is_ascii() && !text.iter().any(|byte| b"\\<!".contains(byte)) && written.len() > 1 {
        let again: Value = yaml::read(&written, budget).expect("written YAML reads");
        assert_eq!(to_json(&again, budget).ok(), to_json(&value, budget).ok());
    }
});
