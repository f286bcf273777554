//! What holds for every command: help, colour and pipes; and the commands for editors and shells.

use crate::packaging::{Project, documents};
use crate::shipped::repository;
use serde_json::Value;
use std::process::{Command, Stdio};

/// The commands that `bylaw --help` lists.
fn commands() -> Vec<String> {
    let help = Project::with(&[]).succeeds("--help");
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names: Vec<_> = names.filter(|name| !["", "help"].contains(name)).map(String::from).collect();
    assert!(names.contains(&"check".into()), "{help}");
    names
}

#[test]
fn every_command_has_an_example_in_its_help() {
    for command in commands() {
        let help = Project::with(&[]).succeeds(&format!("{command} --help"));
        assert!(help.split_once("Example").is_some_and(|(_, rest)| rest.contains("bylaw ")), "{help}");
    }
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Project::with(&[]).succeeds(&format!("completions {shell}"));
        assert!(commands().iter().all(|command| script.contains(command)) && script.contains("strict"), "{shell}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    for arguments in ["completions bash", "schema", "test", "check -o json", "render examples/demo.yaml"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut bylaw = Command::new(env!("CARGO_BIN_EXE_bylaw"));
        let output = bylaw.args(arguments.split(' ')).current_dir(repository("")).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), String::from_utf8(output.stderr).unwrap()), (Some(0), String::new()));
    }
}

#[test]
fn a_pipe_gets_colour_only_on_demand_and_no_color_wins() {
    let is_coloured = |variables: &[&str]| {
        let mut bylaw = Command::new(env!("CARGO_BIN_EXE_bylaw"));
        bylaw.arg("test").current_dir(repository("")).env_clear().envs(variables.iter().map(|name| (name, "1")));
        bylaw.stdin(Stdio::null()).output().unwrap().stdout.contains(&0x1b)
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

/// Whether the value passes, by the keywords that these schemas use.
fn admits(root: &Value, schema: &Value, value: &Value) -> bool {
    if let Some(path) = schema["$ref"].as_str() {
        return admits(root, root.pointer(&path[1..]).unwrap(), value);
    }
    if let Some(condition) = schema.get("if") {
        return admits(root, &schema[if admits(root, condition, value) { "then" } else { "else" }], value);
    }
    let all = |key: &str| schema.get(key).map(|it| it.as_array().cloned().unwrap_or_else(|| vec![it.clone()]));
    let (kind, inside) = match value {
        Value::Null => ("null", true),
        Value::Bool(_) => ("boolean", true),
        Value::Number(_) => ("integer", true),
        Value::String(_) => ("string", true),
        Value::Array(items) => ("array", items.iter().all(|item| admits(root, &schema["items"], item))),
        Value::Object(entries) => {
            let field = |key| schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
            let required = all("required").into_iter().flatten().all(|key| entries.contains_key(key.as_str().unwrap()));
            ("object", required && entries.iter().all(|(key, value)| admits(root, field(key), value)))
        }
    };
    let is_among = |key, value: &Value| all(key).is_none_or(|allowed| allowed.contains(value));
    *schema != false && inside && is_among("type", &kind.into()) && is_among("enum", value)
}

#[test]
fn the_schemas_admit_the_shipped_files_and_refuse_a_slip() {
    for (command, ending, right, wrong) in
        [("schema", "yaml", "template:", "templat:"), ("schema --tests", "test.yaml", "expect:", "expects:")]
    {
        let schema: Value = serde_json::from_str(&Project::with(&[]).succeeds(command)).unwrap();
        for name in [
            "rules/memcached",
            "examples/postgres/rule",
            "examples/network/rule",
            "examples/tenant/rule",
            "examples/webapp/rule",
        ] {
            let text = std::fs::read_to_string(repository(&format!("{name}.{ending}"))).unwrap();
            assert!(documents(&text).iter().all(|it| admits(&schema, &schema, it)), "{name}");
            assert!(documents(&text.replace(right, wrong)).iter().all(|it| !admits(&schema, &schema, it)), "{name}");
        }
    }
}

#[test]
fn the_reference_has_every_command_and_every_flag() {
    let reference = std::fs::read_to_string(repository("docs/commands.md")).unwrap();
    let shared = reference.split("\n## ").next().unwrap();
    let flag = regex::Regex::new(r"(?m)^ +(?:-\w, )?(--[a-z-]+)").unwrap();
    for command in commands() {
        let section = reference.split("\n## ").find(|section| section.starts_with(&format!("{command}\n")));
        let text = format!("{shared}{}", section.unwrap_or_else(|| panic!("no section for {command}")));
        let help = Project::with(&[]).succeeds(&format!("{command} -h"));
        for found in flag.captures_iter(help.split("\nExample").next().unwrap()) {
            let is_named = [' ', '`'].iter().any(|end| text.contains(&format!("{}{end}", &found[1])));
            assert!(is_named, "{command} {}", &found[1]);
        }
    }
}
