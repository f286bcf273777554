//! Rules that know the time: the answers, the wake-ups, `expire` and `rotate`.

use crate::packaging::{Project, documents, grants};

const HEAD: &str = "watch: {apiVersion: example.com/v1, kind: Widget}\ncrd: {spec: {text: string}}\n";
const NOW: &str = "now: 2027-01-08T12:00:00Z";

/// Each case is the inside of a flow map, without its name.
#[track_caller]
fn assert_pass(rule: &str, cases: &[&str]) {
    let cases =
        Vec::from_iter(cases.iter().enumerate().map(|(number, it)| format!("{{name: n{number}, {NOW}, {it}}}\n")));
    Project::with(&[("rules/a.yaml", &format!("{HEAD}{rule}")), ("rules/a.test.yaml", &cases.join("---\n"))])
        .succeeds("test");
}

#[test]
fn each_answer_comes_with_the_moment_at_which_it_changes() {
    for (expression, answer, wakes) in [
        ("'2027-01-31T09:00:00+01:00' | later('1d12h')", "'2027-02-01T20:00:00Z'", "never"),
        ("metadata.creationTimestamp | later('1s') is past", "false", "2027-01-08T12:00:01Z"),
        ("metadata.creationTimestamp is past", "true", "never"),
        ("spec.text | later('1h') is past", "false", "never"),
        ("metadata.creationTimestamp | later(spec.text) is past", "false", "never"),
        ("cron('0 * * * *')", "'2027-01-08T12:00:00Z'", "2027-01-08T13:00:00Z"),
        ("cron('0 0 * * *', zone='Asia/Tokyo')", "'2027-01-07T15:00:00Z'", "2027-01-08T15:00:00Z"),
        ("cron(spec.text) is none", "true", "never"),
        ("between('0 8 * * 1-5', '0 19 * * *', spec.text)", "true", "2027-01-08T19:00:00Z"),
        ("false and cron('* * * * *')", "false", "never"),
        ("['2027-03-01T00:00:00Z', '2027-02-01T00:00:00Z'] | select('past') | length", "0", "2027-02-01T00:00:00Z"),
    ] {
        let case = format!("parent: {{}}, expect: {{status: {{answer: {answer}}}, wakes: {wakes}}}");
        assert_pass(&format!("expire: '{{{{ none }}}}'\nstatus: {{answer: \"{{{{ {expression} }}}}\"}}"), &[&case]);
    }
}

#[test]
fn a_wrong_schedule_zone_or_duration_is_a_load_error_if_literal_and_else_fails_its_parent() {
    for (expression, text, words) in [
        ("cron(X)", "0 8 * *", "five valid fields"),
        ("cron(X)", "0 0 30 2 *", "never fires"),
        ("between('0 8 * * *', X)", "0 25 * * *", "five valid fields"),
        ("cron('0 8 * * *', X)", "CEST", "the zone is not"),
        ("cron('0 8 * * *', zone=X)", "../etc/passwd", "the zone is not"),
        ("metadata.creationTimestamp | later(X)", "3 days", "duration"),
    ] {
        let rule = |argument: &str| format!("status: {{a: \"{{{{ {} }}}}\"}}", expression.replace('X', argument));
        Project::with(&[("rules/a.yaml", &format!("{HEAD}{}", rule(&format!("'{text}'"))))]).refuses(
            "check",
            1,
            &[words],
        );
        assert_pass(
            &rule("spec.text"),
            &[&format!("parent: {{spec: {{text: '{text}'}}}}, expect: {{error: '{words}'}}")],
        );
    }
    let secret = "template: {apiVersion: v1, kind: Secret}";
    for (rule, words) in [
        ("expire: 3d".into(), "`expire` needs a moment"),
        ("status: {a: '{{ now() }}'}".into(), "use `is past`"),
        ("status: {a: '{{ between(spec.text) }}'}".into(), "between(start, stop"),
        (format!("children: {{a: {{update: once, generate: {{k: {{rotate: x}}}}, {secret}}}}}"), "cannot rotate"),
        (format!("children: {{a: {{generate: {{k: {{rotate: x}}, k.previous: {{}}}}, {secret}}}}}"), "old value"),
    ] {
        Project::with(&[("rules/a.yaml", &format!("{HEAD}{rule}"))]).refuses("check", 1, &[words]);
    }
}

#[test]
fn a_parent_expires_only_for_a_moment_that_has_come_and_never_in_doubt() {
    let past = "spec: {text: '2027-01-08T12:00:00Z'}";
    assert_pass(
        "expire: '{{ spec.text }}'",
        &[
            &format!("parent: {{{past}}}, expect: {{expired: true}}"),
            "parent: {spec: {text: '2027-01-08T12:00:01Z'}}, expect: {expired: false, wakes: '2027-01-08T12:00:01Z'}",
            "parent: {}, expect: {expired: false, wakes: never}",
            "parent: {spec: {text: '2020-01-01'}}, expect: {expired: false, error: 'expire: it is not a moment'}",
            "parent: {spec: {text: ''}}, expect: {expired: false, error: not a moment}",
            &format!(
                "parent: {{metadata: {{annotations: {{bylaw.dev/paused: 'true'}}}}, {past}}}, expect: {{expired: false}}"
            ),
        ],
    );
    let lookup = "lookups: {lease: {apiVersion: v1, kind: ConfigMap, name: lease}}\n";
    assert_pass(
        &format!("{lookup}expire: '{{{{ lookups.lease.data.until | default(spec.text) }}}}'"),
        &[
            &format!("parent: {{{past}}}, expect: {{expired: false}}"),
            &format!(
                "parent: {{{past}}}, objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: lease}}}}], expect: {{expired: true}}"
            ),
        ],
    );
}

#[test]
fn only_a_rule_with_expire_may_delete_parents() {
    for (rule, may) in [("", false), ("expire: '{{ spec.text }}'", true)] {
        let manifests = Project::with(&[("rules/a.yaml", &format!("{HEAD}{rule}"))]).succeeds("manifests --image x");
        let all: Vec<_> =
            documents(&manifests).iter().filter(|it| it["kind"] == "ClusterRole").flat_map(grants).collect();
        assert_eq!(all.iter().any(|it| it.contains("widgets") && it.contains("delete")), may, "{all:?}");
    }
}

#[test]
fn render_takes_the_time_and_says_when_a_parent_has_expired() {
    let rule = format!(
        "{HEAD}expire: '{{{{ spec.text }}}}'
children: {{a: {{template: {{apiVersion: v1, kind: ConfigMap, data: {{day: \"{{{{ cron('@daily') }}}}\"}}}}}}}}"
    );
    let parent =
        "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {text: '2027-01-09T00:00:00Z'}}";
    let project = Project::with(&[("rules/a.yaml", &rule), ("a.yaml", parent)]);
    for (day, has_expired) in [("08", false), ("09", true)] {
        let (status, output, warnings) = project.run(&format!("render a.yaml --now 2027-01-{day}T12:00:00Z"));
        assert_eq!((status, warnings.contains("has expired")), (0, has_expired));
        assert_eq!(documents(&output)[0]["data"]["day"], format!("2027-01-{day}T00:00:00Z"));
    }
    project.refuses("render a.yaml --now tomorrow", 2, &["with its zone"]);
}

const LOGIN: &str = "children:
  login:
    generate: {key: {length: 5, rotate: \"{{ ROTATE }}\"}}
    template: {apiVersion: v1, kind: Secret, stringData: {both: \"{{ generated.key }}+{{ generated['key.previous'] | default('') }}\"}}
  reader:
    if: not metadata.labels.off
    template: {apiVersion: a.example/v1, kind: Reader, spec: {sum: '{{ children.login.data.key | sha256 }}'}}
    ready: self | condition('Ready')
";
const READY: &str = "statuses: {reader: {conditions: [{type: Ready, status: 'True'}]}}";

/// Each step is its changes, and the value with the previous one.
#[track_caller]
fn assert_rotates(rotate: &str, steps: &[(&str, &str)]) {
    let step = |(change, both): &(&str, &str)| {
        format!("{{{change}, expect: {{children: {{login: {{stringData: {{both: {both}}}}}}}}}}}")
    };
    let steps = Vec::from_iter(steps.iter().map(step)).join(", ");
    assert_pass(&LOGIN.replace("ROTATE", rotate), &[&format!("parent: {{}}, steps: [{steps}]")]);
}

#[test]
fn a_value_rotates_when_the_text_changes_and_no_faster_than_its_readers_follow() {
    assert_rotates(
        "spec.text",
        &[
            ("parent: {spec: {text: a}}", "gener+"),
            ("parent: {spec: {text: b}}", "step2+gener"),
            ("parent: {spec: {text: c}}", "step2+gener"),
            (READY, "step4+step2"),
            (READY, "step4+step2"),
            ("parent: {spec: {text: null}}", "step4+step2"),
            ("parent: {spec: {text: c}}", "step4+step2"),
            ("parent: {metadata: {annotations: {bylaw.dev/paused: 'true'}}, spec: {text: d}}", "step4+step2"),
            ("parent: {metadata: {annotations: null}}", "step9+step4"),
        ],
    );
}

#[test]
fn a_reader_that_is_switched_off_has_not_followed_until_the_previous_value_is_removed() {
    let remove = "objects: [{apiVersion: v1, kind: Secret, metadata: {name: example}, data: {key.previous: null}}]";
    assert_rotates(
        "spec.text",
        &[
            ("parent: {spec: {text: a}}", "gener+"),
            ("parent: {spec: {text: ' a '}}", "gener+"),
            ("parent: {spec: {text: ''}}", "gener+"),
            ("parent: {metadata: {labels: {'off': x}}, spec: {text: b}}", "step4+gener"),
            ("parent: {spec: {text: c}}", "step4+gener"),
            (remove, "step6+step4"),
            ("parent: {spec: {text: d}}", "step7+step6"),
        ],
    );
}

#[test]
fn a_clock_that_jumps_back_rotates_nothing_twice() {
    for rotate in ["cron('@daily')", "cron('@daily') | dns_name"] {
        assert_rotates(
            rotate,
            &[
                ("now: 2027-01-11T00:00:05Z", "step1+gener"),
                (READY, "step1+gener"),
                ("now: 2027-01-10T23:00:00Z", "step1+gener"),
                ("now: 2027-01-11T00:00:00Z", "step1+gener"),
                ("now: 2027-01-11T23:59:59Z", "step1+gener"),
                ("now: 2027-01-12T00:00:00Z", "step6+step1"),
            ],
        );
    }
}

#[test]
fn a_rotate_that_fails_is_reported_and_keeps_the_value() {
    let expect = "{error: five valid fields, children: {login: {stringData: {both: gener+}}}}";
    let case =
        format!("parent: {{spec: {{text: '@daily'}}}}, steps: [{{parent: {{spec: {{text: x}}}}, expect: {expect}}}]");
    assert_pass(&LOGIN.replace("ROTATE", "cron(spec.text)"), &[&case]);
}

#[test]
fn a_scheduled_job_that_still_runs_is_pruned_only_when_it_ends_or_is_turned_off() {
    let rule = "vars: {tick: \"{{ cron('@hourly')[11:13] }}\"}
children:
  run:
    if: not spec.text
    template: {apiVersion: batch/v1, kind: Job, metadata: {name: 'at-{{ vars.tick }}'}}";
    let done = "{conditions: [{type: Complete, status: 'True'}]}";
    assert_pass(rule, &[&format!(
        "parent: {{}}, steps: [
  {{now: '2027-01-08T13:00:00Z', expect: {{deleted: [], children: {{run: {{metadata: {{name: at-13}}}}}}}}}},
  {{objects: [{{apiVersion: batch/v1, kind: Job, metadata: {{name: at-12}}, status: {done}}}], expect: {{deleted: [run/at-12]}}}},
  {{now: '2027-01-08T14:00:00Z', expect: {{deleted: []}}}},
  {{parent: {{spec: {{text: stop}}}}, expect: {{deleted: [run/at-13, run/at-14]}}}}]"
    )]);
}

#[test]
fn a_kinds_health_can_ask_the_time() {
    let rule = "health: {a.example: {ready: 'false', failed: \"self.spec.since | later('10m') is past\"}}
children: {a: {template: {apiVersion: a.example/v1, kind: A, spec: {since: '{{ metadata.creationTimestamp }}'}}}}";
    assert_pass(
        rule,
        &["parent: {}, expect: {wakes: '2027-01-08T12:10:00Z'},
  steps: [{now: '2027-01-08T12:10:00Z', expect: {conditions: {Ready: {reason: ChildFailed}}}}]"],
    );
}
