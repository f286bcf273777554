//! The filters for quantities, patterns, versions, subnets and lists, and paths that lead below something absent.
//!
//! What is expected of patterns and of quantities is what Go's `regexp` and apimachinery's `ParseQuantity` give.

use serde_json::{Value, json};

use crate::planning::*;

fn evaluate(expression: &str, spec: &Value) -> Result<Value, String> {
    render(&json!(format!("{{{{ {expression} }}}}")).to_string(), spec)
}

/// Each expression gives the YAML beside it.
#[track_caller]
fn assert_gives(spec: &str, cases: &[(&str, &str)]) {
    for (expression, expected) in cases {
        assert_eq!(evaluate(expression, &parse(spec)), Ok(parse(expected)), "{expression}");
    }
}

#[test]
fn a_quantity_is_read_as_kubernetes_reads_it() {
    for (text, number) in [
        ("512Mi", json!(536_870_912)),
        ("1.5Gi", json!(1_610_612_736)),
        ("250m", json!(0.25)),
        ("1100m", json!(1.1)),
        ("2000m", json!(2)),
        ("+5.", json!(5)),
        ("-.5k", json!(-500)),
        ("007", json!(7)),
        ("1E", json!(1_000_000_000_000_000_000_i64)),
        ("12E3", json!(12_000)),
        ("1e-3", json!(0.001)),
        ("9007199254740993", json!(9_007_199_254_740_993_i64)),
        ("0.1n", json!(1e-9)),
        ("1e-999999", json!(1e-9)),
        ("0e999999", json!(0)),
        ("0.00000000000000000086736173798840354720596224069595336914062500Ei", json!(1)),
        ("9Ei", json!(i64::MAX)),
    ] {
        assert_eq!(evaluate("spec.q | quantity", &json!({"q": text})), Ok(number), "{text}");
    }
    for text in ["", "Mi", ".", "1K", "1ki", "1 Mi", " 1", "1.2.3", "1e", "1e1.5", "1Mie3", "--1", "0x10", "inf"] {
        assert_says(&evaluate("spec.q | quantity", &json!({"q": text})).expect_err(text), &["not a quantity"]);
    }
}

#[test]
fn arithmetic_on_quantities_leaves_no_noise() {
    assert_gives(
        "{memory: 512Mi, cpu: 100m}",
        &[
            ("(spec.memory | quantity * 2) | to_quantity", "1Gi"),
            ("(spec.memory | quantity * 1.5) | to_quantity", "768Mi"),
            ("(spec.memory | quantity / 4) | to_quantity", "128Mi"),
            ("(spec.memory | quantity * 0.8) | to_quantity", "429496729600m"),
            ("(spec.cpu | quantity * 3) | to_quantity", "300m"),
            ("(100.1 - 100) | to_quantity", "100m"),
            ("(0.1 + 0.2 - 0.3) | to_quantity", "'0'"),
            ("(1 / 3) | to_quantity", "333333333n"),
            ("'is ' ~ spec.memory | quantity ~ ' ' ~ 2.0 | quantity", "is 536870912 2"),
            ("['1Gi', '512Mi', 1024] | map('quantity') | sum | to_quantity", "1572865Ki"),
            (
                "[0.25, 2, 1500, 1000, 1024, 1024000, 10 ** 12, -2048, 2 ** 63, '0.5Gi'] | map('to_quantity')",
                "[250m, '2', '1500', 1k, 1Ki, 1000Ki, 1T, -2Ki, '9223372036854775808', 512Mi]",
            ),
        ],
    );
}

#[test]
fn patterns_match_as_in_go() {
    for (pattern, text, found) in [
        (r"\d+", "a1 ٣ 22", &["1", "22"][..]),
        (r"\w+", "héllo", &["h", "llo"]),
        (r"\s", "\u{b}\u{a0}\t", &["\t"]),
        (r"\bl\w*", "él al", &["l"]),
        (r"[^\W\d]+|[\D]", "a_1é", &["a_", "é"]),
        (r"\Qa.b\E+|\Q(", "a.bb axb (", &["a.bb", "("]),
        (r"{a}|a{,2}|b{01}|c{2}", "{a} a{,2} b{01} ccc", &["{a}", "a{,2}", "b{01}", "cc"]),
        (r"[[a]]|[]&&~~-]+", "[] &~-]", &["[]", "&~-]"]),
        (r"[\w-.]+", "a-b.c/d", &["a-b.c", "d"]),
        (r"[[:upper:][:digit:]]+|[[:^ascii:]]", "aB1É", &["B1", "É"]),
        (r"\101\x42\x{43}\_\<\0", "ABC_<\0", &["ABC_<\0"]),
        (r"\p{Greek}+|\pN|\P{^Lu}", "aβγ٣D", &["βγ", "٣", "D"]),
        (r"a(?i)b|c(?-i:d)", "aB AB Cd CD", &["aB", "Cd"]),
        (r"(?U)a+|b+?", "aabb", &["a", "a", "bb"]),
        (r"(?m)^.$|(?s:x.)", "a\nbx\n", &["a", "x\n"]),
        (r"a$", "a\n", &[]),
        (r"(a)(b)?", "ab a", &["ab", "a"]),
        (r"a*", "éaab", &["", "aa", ""]),
        (r"[\x{D7FF}-\x{DFFF}]|\x{D800}", "\u{D7FF}\u{E000}", &["\u{D7FF}"]),
    ] {
        let spec = json!({"pattern": pattern, "text": text});
        let both = evaluate("[spec.text | regex_findall(spec.pattern), spec.text is matching(spec.pattern)]", &spec);
        assert_eq!(both, Ok(json!([found, !found.is_empty()])), "{pattern}");
    }
}

#[test]
fn what_go_refuses_is_no_pattern() {
    let long = "a".repeat(4097);
    let deep = "(".repeat(61) + &")".repeat(61);
    let bad = r"( ) [a [z-a] [a-\d] [[:no:]] * a** a{2}{3} a{1001} (a{40}){40} a{3,2} (?=a) (?<!a) (?x)a (?i-) (?P<a-b>c)
        (a)\1 \e \Z \u0041 \xZ \x{110000} \p{Alphabetic} \p{sc=Greek} [\b] \pL{1000} a\";
    for pattern in bad.split_whitespace().chain([&*long, &*deep]) {
        let error = evaluate("'a' is matching(spec.pattern)", &json!({"pattern": pattern})).expect_err(pattern);
        assert!(error.contains("the pattern is not valid") || error.contains("limit on work"), "{pattern}: {error}");
    }
}

#[test]
fn a_replacement_names_groups_as_in_go() {
    for (pattern, with, expected) in [
        (r"(\w+)-(\d)", "$2.$1", "1.ab 2.c"),
        (r"(?P<word>\w+)-(?<n>\d)", "${n}x$word", "1xab 2xc"),
        (r"(?P<x>ab)|(?P<x>c)", "<$x>", "<ab>-1 <c>-2"),
        (r"(\d)", "$1x$9${01}", "ab- c-"),
        (r"\d", "$$$0$ ${0 ${}", "ab-$1$ ${0 ${} c-$2$ ${0 ${}"),
        (r"b*", ".", ".a.-.1. .c.-.2."),
    ] {
        let spec = json!({"pattern": pattern, "with": with});
        assert_eq!(evaluate("'ab-1 c-2' | regex_replace(spec.pattern, spec.with)", &spec), Ok(json!(expected)));
    }
    assert_gives(
        "{hosts: [{name: a.io}, {name: b.com}, {}]}",
        &[
            (r"spec.hosts | selectattr('name', 'matching', '\.io$') | length", "1"),
            (r"['a1', 'b'] | select('matching', '\d') | map('regex_replace', '\d', true)", "[atrue]"),
            ("[8080 is matching('^80'), true | regex_findall('t.')]", "[true, [tr]]"),
        ],
    );
}

#[test]
fn a_schemas_pattern_is_read_as_in_go_too() {
    let set = load(r#"crd: {spec: {a: "string | pattern='^\\w+\\Q.\\E{$'"}}"#);
    let is_valid = |text: &str| {
        let schema = set.rules[0].crd.as_ref().unwrap().schema();
        bylaw::rule::crd::validate(schema, &widget(json!({"a": text}))).is_empty()
    };
    assert_eq!(["a.{", "é.{", "ab{"].map(is_valid), [true, false, false]);
}

#[test]
fn a_version_meets_a_constraint_or_does_not() {
    for (constraint, meeting, others) in [
        (">=1.2, <2", json!(["v1.2", "1.10.0", "v1.30.2-gke.1", 1.5]), json!(["1.1.9", "2", "2.0.0-rc.1", 1])),
        (">= 17 < 18", json!(["17.6.1", 17, "17-alpine"]), json!([16, "18.0"])),
        (">=v1.30.2", json!(["v1.30.2-gke.1", "v1.30.2+k3s1", "1.31+"]), json!(["v1.30.1-eks-4f2"])),
        ("1.2", json!(["1.2", "1.2.9"]), json!(["1.3", "1.20"])),
        ("!=1.2.x", json!(["1.3"]), json!(["1.2.1"])),
        (">1.2 || <=0.9", json!(["1.3", "0.9.5"]), json!(["1.2.5", "1"])),
        ("~1.2.3 || ^3.1", json!(["1.2.4", "3.9"]), json!(["1.3", "4"])),
        (">=22.04", json!(["22.10", "24.04-ubuntu_1.01"]), json!(["20.04"])),
        (">=2.0.0-rc.2", json!(["2.0.0-rc.10", "2", "2.1.0-alpha"]), json!(["2.0.0-rc.1", "1.9"])),
    ] {
        let spec = json!({"constraint": constraint, "all": [meeting, others]});
        let chosen = evaluate("spec.all | flatten | select('version', spec.constraint)", &spec);
        assert_eq!(chosen, Ok(meeting), "{constraint}");
    }
}

#[test]
fn subnets_are_carved_from_either_family() {
    assert_gives(
        "{}",
        &[
            ("'10.0.0.0/16' | cidr_subnet(8, 2)", "10.0.2.0/24"),
            ("'172.16.9.9/12' | cidr_subnet(4, 30 / 2)", "172.31.0.0/16"),
            ("'10.1.2.3/24' | cidr_subnet(0, 0)", "10.1.2.0/24"),
            ("'0.0.0.0/0' | cidr_subnet(32, 2 ** 32 - 1)", "255.255.255.255/32"),
            ("'fd00:fd12:3456:7890::/56' | cidr_subnet(16, 162)", "'fd00:fd12:3456:7800:a200::/72'"),
            ("['1::/0' | cidr_subnet(128, 1), '1::/0' | cidr_subnet(0, 0)]", "['::1/128', '::/0']"),
        ],
    );
}

#[test]
fn flatten_opens_lists_and_nothing_else() {
    assert_gives(
        "{teams: [{members: [a, b]}, {}, {members: [c]}]}",
        &[
            ("spec.teams | map(attribute='members') | flatten | join(',')", "'a,b,c'"),
            ("[1, [2, [range(2), []]], 'ab', {'k': [3]}, none] | flatten", "[1, 2, 0, 1, ab, {k: [3]}]"),
        ],
    );
}

#[test]
fn none_stays_none_and_passes_no_test() {
    for filter in ["quantity", "to_quantity", "regex_replace('a', 'b')", "regex_findall('a')", "cidr_subnet(1, 1)"] {
        assert_gives("{}", &[(&format!("[spec.no | {filter} is none, none | {filter} is none]"), "[true, true]")]);
    }
    assert_gives(
        "{}",
        &[("[spec.no is matching(''), spec.no is version('>=0'), spec.no | flatten]", "[false, false, []]")],
    );
}

#[test]
fn a_failure_says_why_and_repeats_no_value() {
    let spec = json!({"secret": "(hunter2", "number": 4242, "range": "10.42.42.0/24"});
    for (expression, cause) in [
        ("spec.secret | quantity", "not a quantity"),
        ("true | to_quantity", "not a quantity"),
        ("(spec.number ~ 'e99') | quantity", "too large"),
        ("'a' | regex_findall(spec.secret)", "a `(` is not closed"),
        ("'a' is matching(spec.no)", "must be text"),
        ("'a' | regex_replace('a', spec.no)", "is none"),
        ("spec.secret is version('1')", "not a version"),
        ("'1' is version(spec.secret)", "the constraint is not valid"),
        ("spec.secret | cidr_subnet(1, 0)", "not a range"),
        ("'10.42.42.0/33' | cidr_subnet(0, 0)", "not a range"),
        ("spec.range | cidr_subnet(9, 0)", "not that many bits"),
        ("spec.range | cidr_subnet(2, 4)", "past the last subnet"),
        ("spec.range | cidr_subnet(8, spec.number)", "past the last subnet"),
        ("spec.range | cidr_subnet(1, -1)", "whole numbers"),
        ("spec.range | cidr_subnet(1.5, spec.secret)", "whole numbers"),
        ("spec.secret | flatten", "takes a list"),
    ] {
        let error = evaluate(expression, &spec).expect_err(expression);
        let repeats = ["hunter2", "4242", "42.42"].iter().any(|value| error.contains(value));
        assert!(error.contains(cause) && !repeats, "{expression}: {error}");
    }
}

#[test]
fn a_bad_pattern_or_constraint_that_is_written_out_fails_at_load() {
    for (expression, cause) in [
        ("spec.a is matching('(')", "is not closed"),
        ("spec.a is not matching('(?=a)')", "no lookahead"),
        ("spec.a | regex_findall('[')", "is not closed"),
        ("spec.a | regex_replace('a**', spec.b)", "follows another"),
        ("spec.a | select('matching', '*')", "nothing before it"),
        ("spec.a | rejectattr('name', 'matching', ')')", "closes no group"),
        ("spec.a | map('regex_replace', '(', '')", "is not closed"),
        ("spec.a is version('=> 1')", "not a constraint"),
        ("spec.a is version('>=1,')", "not a constraint"),
        ("spec.a is version('1 - 2')", "not a constraint"),
        ("spec.a | selectattr('tag', 'version', '')", "not a constraint"),
    ] {
        let error = try_load(&format!("vars: {{a: \"{{{{ {expression} }}}}\"}}")).expect_err(expression);
        assert_says(&error, &[cause, "widget.yaml:2:"]);
    }
}

#[test]
fn an_attribute_below_something_absent_is_none() {
    assert_gives(
        "{hosts: [{name: a, tls: {secret: s, port: 2, ids: [7]}}, {name: b}, {name: c, tls: {secret: r, port: 1}}]}",
        &[
            ("spec.hosts | map(attribute='tls.secret') | map('default', '-') | join", "s-r"),
            ("spec.hosts | map(attribute='tls.ids.0', default=0)", "[7, 0, 0]"),
            ("spec.hosts | map(attribute='tls') | map(attribute='port')", "[2, 1]"),
            ("[[1], spec.no] | map(attribute=0)", "[1]"),
            ("spec.hosts | map('attr', 'tls') | map('attr', 'port')", "[2, 1]"),
            ("spec.hosts | selectattr('tls.secret') | join(attribute='name')", "ac"),
            ("spec.hosts | selectattr('tls.secret', 'none') | join(attribute='name')", "b"),
            ("spec.hosts | rejectattr('tls.port', 'in', [2]) | join(attribute='name')", "bc"),
            ("spec.hosts | groupby('tls.secret') | map(attribute='list.0.name') | join", "bca"),
            ("spec.hosts | unique(attribute='tls.ids.0') | join(attribute='name')", "ab"),
            ("spec.hosts | sum(attribute='tls.port')", "3"),
            (
                "[spec.hosts | min(attribute='tls.port'), spec.hosts | max(attribute='tls.port')] | join(attribute='name')",
                "ba",
            ),
            ("spec.hosts | sort(attribute='tls.port,name') | join(attribute='name')", "bca"),
            ("spec.no | selectattr('a.b') + spec.no | map(attribute='a.b')", "[]"),
        ],
    );
    let error = evaluate("[{}] | join(attribute='tls.secret')", &json!({})).unwrap_err();
    assert_says(&error, &["a value in this text is none"]);
}

#[test]
fn sorting_a_long_list_by_a_path_that_some_items_lack_puts_those_first() {
    let item = |n: u32| if n.is_multiple_of(3) { json!({}) } else { json!({"a": {"b": n * 7919 % 101}}) };
    let spec = json!({"all": (0..200).map(item).collect::<Value>()});
    let mut expected = Vec::from_iter((0..200).map(item));
    expected.sort_by_key(|it| it["a"]["b"].as_u64());
    assert_eq!(evaluate("spec.all | sort(attribute='a.b')", &spec), Ok(expected.into()));
}
