//! Any text as each of the small notations. What is read must be usable, and must read the same once written.

#![no_main]

use bylaw::object::stamp::Stamp;
use bylaw::object::{FieldPath, Selector, dns_name, is_dns_label, is_label_value, label_value};
use bylaw::plan::record::{ANNOTATION_PREFIX, Record};
use bylaw::rule::parse_duration;
use bylaw::template::JsonPath;
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let object = json!({
        "metadata": {"name": "a", "labels": {"app": "web", "app.kubernetes.io/name": "web"}},
        "spec": {"replicas": 2, "containers": [{"name": "web", "image": "nginx", "ports": [{"port": 80}]}, null]},
    });
    let as_json: Value = serde_json::from_str(text).unwrap_or_default();

    for selector in [text.parse(), Selector::from_json(&as_json)].into_iter().flatten() {
        let again: Selector = selector.to_string().parse().expect("a written selector reads");
        assert_eq!(again, selector);
        assert_eq!(again.matches_object(&object), selector.matches_object(&object));
    }
    if let Ok(path) = text.parse::<FieldPath>() {
        let mut copy = object.clone();
        path.copy(&object, &mut copy);
        assert_eq!(copy, object, "copying a field onto itself changes nothing");
        path.remove(&mut copy);
    }
    if let Ok(path) = text.parse::<JsonPath>() {
        drop(path.find(&object));
    }
    if let Ok(duration) = parse_duration(text) {
        assert!(!duration.is_zero());
    }
    if let Some(stamp) = Stamp::parse(text) {
        assert_eq!(Stamp::parse(&stamp.to_string()), Some(stamp));
    }
    let parent = |text: &str| json!({"metadata": {"annotations": {format!("{ANNOTATION_PREFIX}rule"): text}}});
    if let [(_, Ok(record))] = &Record::all(&parent(text))[..] {
        let written = serde_json::to_string(record).expect("a record can be written");
        assert_eq!(Record::all(&parent(&written)), [("rule".to_owned(), Ok(record.clone()))]);
    }
    assert!(is_dns_label(&dns_name(text, 63)));
    assert!(is_label_value(&label_value(text)));
});
