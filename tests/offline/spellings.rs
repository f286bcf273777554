//! Rules and parents as people save and type them give the same children, or a message that names the cause.

use crate::packaging::{Project, documents};
use crate::shipped::repository;
use std::fs;

fn shipped(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

/// The same YAML in other bytes.
fn savings(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("CR", text.replace('\n', "\r").into()),
        ("a byte order mark", format!("\u{feff}{text}").into()),
        ("UTF-16 from PowerShell", utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes)),
        ("big-endian UTF-16", utf16(text, u16::to_be_bytes)),
        ("no last line end", text.trim_end().into()),
        ("document markers", format!("---\n# first\n---\n{text}...\n").into()),
        ("all of it indented", text.lines().map(|line| format!("    {line}\n")).collect::<String>().into()),
        ("JSON", format!("{:#}", documents(text)[0]).replace("\n  ", "\n\t").into()),
    ]
}

#[test]
fn other_line_ends_encodings_and_indentation_give_the_same_children() {
    let pairs = [
        ("rules/demo.yaml", "examples/demo.yaml"),
        ("rules/memcached.yaml", "examples/memcached.yaml"),
        ("rules/nginx.yaml", "examples/nginx.yaml"),
        ("rules/ochacafe.yaml", "examples/ochacafe.yaml"),
        ("examples/postgres/rule.yaml", "examples/postgres/orders.yaml"),
        ("examples/webapp/rule.yaml", "examples/webapp/hello.yaml"),
    ];
    for (rule, parent) in pairs.map(|(rule, parent)| (shipped(rule), shipped(parent))) {
        let project = Project::with(&[("rules/RULE.YML", &rule), ("parent.yaml", &parent)]);
        // JSON has its keys in another order, and so its children.
        let render = || {
            let mut children = documents(&project.succeeds("render parent.yaml"));
            children.sort_by_key(|child| child.to_string());
            children
        };
        let expected = render();
        for ((saving, rule), (_, parent)) in savings(&rule).into_iter().zip(savings(&parent)) {
            fs::write(project.path().join("rules/RULE.YML"), rule).unwrap();
            fs::write(project.path().join("parent.yaml"), parent).unwrap();
            assert_eq!(render(), expected, "{saving}");
        }
    }
}

#[test]
fn a_parent_that_the_api_server_would_refuse_is_refused_at_the_line_at_fault() {
    let parent = shipped("examples/postgres/orders.yaml");
    let project = Project::with(&[("rules/postgres.yaml", &shipped("examples/postgres/rule.yaml"))]);
    for (right, wrong, parts) in [
        ("\"17.6\"", "17.10", ["parent.yaml:6:3", "spec.version: must be a string, not a number"]),
        ("size: 2Gi", "size: 2 GB", ["parent.yaml:11:5", "spec.storage.size: must match"]),
        ("storage:", "Storage:", ["parent.yaml:10:3", "did you mean `storage`?"]),
        ("name: orders", "name: Bestellungen für Köln", ["parent.yaml:4:3", "must be lower-case letters"]),
        ("kind: Postgres", "kind: POSTGRES", ["parent.yaml:2:7", "did you mean Postgres"]),
        ("kind: Postgres", "kind: Postgres.", ["parent.yaml:2:7", "did you mean Postgres"]),
        ("kind: Postgres", "kind: Ｐｏｓｔｇｒｅｓ", ["parent.yaml:2:7", "did you mean Postgres"]),
        ("v1alpha1", "v1", ["parent.yaml:2:7", "did you mean Postgres (db.example.com/v1alpha1)"]),
        ("  name", "\tname", ["parent.yaml:4:", "indent with plain spaces"]),
        ("kind: ", "kind:\u{a0}", ["parent.yaml:2:5", "no-break space"]),
    ] {
        project.write("parent.yaml", &parent.replacen(right, wrong, 1));
        project.refuses("render parent.yaml", 1, &parts);
    }
}

#[test]
fn curly_quotes_in_a_parent_are_kept_as_the_server_would_and_pointed_out() {
    let parent = shipped("examples/demo.yaml") + "  image: “nginx:1.27”\n";
    let project = Project::with(&[("rules/demo.yaml", &shipped("rules/demo.yaml")), ("parent.yaml", &parent)]);
    let (status, output, errors) = project.run("render parent.yaml");
    assert!(status == 0 && output.contains("“nginx:1.27”") && errors.contains("curly quotes"), "{errors}");
}

#[test]
fn a_file_in_a_legacy_encoding_is_refused_at_its_first_odd_byte() {
    let project = Project::with(&[("rules/demo.yaml", "")]);
    let latin1 = [b"# caf\xe9\n", shipped("rules/demo.yaml").as_bytes()].concat();
    fs::write(project.path().join("rules/demo.yaml"), latin1).unwrap();
    project.refuses("check", 1, &["rules/demo.yaml:1:6", "save it as UTF-8"]);
}
