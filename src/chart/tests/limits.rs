//! No template or value takes more than the budget, or more than a thread's usual stack.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::support::{Memory, print, print_with, printer};
use crate::gotemplate::{self, Budget, Context, Evaluator, Library, Str, Value, functions};

const WORK: &str = "the work is past the limit of 10000000 steps";
const MEMORY: &str = "the text and data that were made are past the limit of 128 MiB";
const TEXT: &str = "a text is past the limit of 16 MiB";
const DEPTH: &str = "templates and blocks are nested past the limit of 1000 levels";
const DATA: &str = "a value holds itself, or is nested past the limit of 100 levels";

/// Runs a template with only a few steps left, so that it takes little time to use them up.
fn run(template: &str, dot: &Value) -> Result<Vec<u8>, String> {
    let (mut host, api_versions, mut library) = (Memory::default(), BTreeSet::new(), Library::default());
    library.add(&"t".into(), &gotemplate::parse(template.as_bytes(), &mut Budget::default()).unwrap());
    let mut context = Context::new(&mut host, Timestamp::UNIX_EPOCH, &api_versions);
    context.budget.work(9_800_000).unwrap();
    Evaluator::new(&mut context, &library).render(&Str::new("t"), dot).map_err(|fault| fault.message.clone())
}

fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn endless_work_is_stopped() {
    let doubled = "{{ $x := list 1 }}{{ range 60 }}{{ $x = list $x $x }}{{ end }}";
    let walks = ["toYaml $x", "toJson $x", "toToml (dict `a` $x)", "print $x", "deepCopy $x", "deepEqual $x $x"];
    let aliases = String::from_iter((1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)));
    let others = [
        "{{ range 9000000000000000000 }}{{ end }}".into(),
        "{{ define `a` }}{{ if . }}{{ range 2 }}{{ include `a` (sub $ 1) }}{{ end }}{{ end }}{{ end }}{{ include `a` 60 }}".into(),
        "{{ until 9000000000000000000 }}".into(),
        "{{ seq 1000000000 }}".into(),
        "{{ uniq (until 5000) }}".into(),
        "{{ regexMatch `(a|b)*a(a|b){900}c` (repeat 50000 `ab`) }}".into(),
        "{{ regexFindAll `.*[^A]|A` (repeat 50000 `A`) -1 }}".into(),
        "{{ range $i := 100000 }}{{ regexMatch (print $i) `` }}{{ end }}".into(),
        "{{ range 100000 }}{{ lookup `v1` `Secret` `a` `b` }}{{ end }}".into(),
        "{{ range 100000 }}{{ uuidv4 }}{{ end }}".into(),
"{{ regexMatch `(?i)[a-\\x{10FFFF}]` `` }}".into(),
        format!("{{{{ mulf {} }}}}", "1e-300 ".repeat(500)),
        format!("{{{{ fromYaml `a0: &a0 x\n{aliases}` }}}}"),
    ];
    for template in walks.map(|walk| format!("{doubled}{{{{ {walk} }}}}")).into_iter().chain(others) {
        assert_eq!(run(&template, &Value::Nil).unwrap_err(), WORK, "{template}");
    }
}

#[test]
fn huge_results_are_refused() {
    let cases = [
        ("{{ repeat 9000000000000000000 `ab` }}", TEXT),
        ("{{ indent 9000000000000000000 `a` }}", TEXT),
        ("{{ nindent 100000 (repeat 1000 `\n`) }}", TEXT),
        ("{{ replace `a` (repeat 100000 `b`) (repeat 1000 `a`) }}", TEXT),
        ("{{ join (repeat 100000 `b`) (until 1000) }}", TEXT),
        ("{{ wrapWith 1 (repeat 100000 `b`) (repeat 1000 `a`) }}", TEXT),
        ("{{ regexReplaceAll `.+` (repeat 10000 `a`) (repeat 10000 `$0`) }}", TEXT),
        ("{{ printf (repeat 100 `%1000000[1]s`) `a` }}", TEXT),
        ("{{ $x := repeat 1000000 `a` }}{{ range 100 }}{{ $x }}{{ end }}", TEXT),
        ("{{ range 100 }}{{ $_ := repeat 10000000 `a` }}{{ end }}", MEMORY),
        ("{{ until 10000000 }}", MEMORY),
        ("{{ randAlpha 1000000000 }}", "a random value is past the limit of 64 KiB"),
        ("{{ regexMatch (repeat 5000 `a`) `` }}", "a regular expression is past the limit of 4096 bytes"),
    ];
    for (template, expected) in cases {
        assert_eq!(print(template).unwrap_err().message, expected, "{template}");
    }
}

#[test]
fn endless_depth_is_stopped_within_a_small_stack() {
    on_small_stack(|| {
        let nested = |inner: &str| format!("{}{inner}{}", "{{ range 1 }}".repeat(58), "{{ end }}".repeat(58));
        let grouped = format!("{{{{ {}tpl $.Values.text ${} }}}}", "print (".repeat(58), ")".repeat(58));
        for text in ["{{ tpl .Values.text . }}".into(), nested("{{ tpl $.Values.text $ }}"), grouped] {
            let error = print_with("{{ tpl .Values.text . }}", &json!({"text": text}), &mut Memory::default());
            assert_eq!(error.unwrap_err().message, DEPTH);
        }
        assert_eq!(print("{{ block `a` . }}{{ template `a` }}{{ end }}").unwrap_err().message, DEPTH);
        for text in ["{{ if 1 }}".repeat(10_000), format!("{{{{ {} }}}}", "(".repeat(10_000))] {
            assert_eq!(
                printer(&text).unwrap_err().message,
                "blocks and parentheses are nested past the limit of 60 levels"
            );
        }
        for unit in ["[", "{a: ", "- "] {
            assert_eq!(print(&format!("{{{{ fromYaml (repeat 10000 `{unit}`) }}}}")).unwrap_err().message, DATA);
        }
        for call in [
            "fromJson (repeat 10000 `[`)",
            "fromToml (print `a=` (repeat 10000 `[`))",
            "fromToml (print (repeat 10000 `a.`) `a=1`)",
        ] {
            assert_eq!(print(&format!("{{{{ hasKey ({call}) `Error` }}}}")).unwrap(), "true");
        }
        let deep = (0..101).fold(Json::Null, |inner, _| json!({"a": inner}));
        assert_eq!(print_with("", &deep, &mut Memory::default()).unwrap_err().message, DATA);
    });
}

#[test]
fn the_deepest_work_fits_at_every_depth_of_templates() {
    on_small_stack(|| {
        let work = "{{ $_ := toYaml (fromYaml (print (repeat 99 `{a: `) (repeat 99 `}`))) }}\
            {{ $_ = regexMatch (print (repeat 59 `(a|`) . (repeat 59 `)*`)) `a` }}";
        let inner = format!("{}{work}{}", "{{ with . }}".repeat(57), "{{ end }}".repeat(57));
        let template = "{{ define `a` }}{{ if .n }}{{ include `a` (set . `n` (sub .n 1)) }}{{ else }}{{ tpl .text .id }}\
            {{ end }}{{ end }}{{ range list 47 48 49 460 }}{{ include `a` (dict `n` . `id` . `text` $.Values.text) }}{{ end }}";
        assert_eq!(print_with(template, &json!({"text": inner}), &mut Memory::default()).unwrap(), "");
    });
}

#[test]
fn a_cycle_ends_every_walk() {
    on_small_stack(|| {
        let cycles = "{{ $a := dict }}{{ $_ := set $a `x` $a }}{{ $b := dict }}{{ $_ = set $b `x` $b }}";
        let walks =
            ["$a", "toYaml $a", "toJson $a", "toToml $a", "deepCopy $a", "deepEqual $a $b", "merge $a $b", "quote $a"];
        for walk in walks {
            assert_eq!(print(&format!("{cycles}{{{{ {walk} }}}}")).unwrap_err().message, DATA, "{walk}");
        }
    });
}

#[test]
fn cycles_and_long_chains_are_freed() {
    on_small_stack(|| {
        let templates = [
            "{{ $a := dict `held` . }}{{ $_ := set $a `x` (list $a) }}",
            "{{ $a := dict `held` . }}{{ $_ := merge $a (dict `x` $a) }}{{ fail `x` }}",
            "{{ $a := list . }}{{ range 10000 }}{{ $a = list (dict `x` $a) }}{{ end }}",
        ];
        for template in templates {
            let held = Arc::<[u8]>::from([1]);
            assert_ne!(run(template, &Value::Bytes(held.clone())), Err(WORK.into()));
            assert_eq!(Arc::strong_count(&held), 1, "{template}");
        }
    });
}

#[test]
fn no_function_panics_on_odd_arguments() {
    let numbers = [i64::MIN, -1, 0, 5, i64::MAX].map(Value::int64);
    let texts = [&b""[..], b"\xFF\xC3", "é%[.- 1".as_bytes()].map(Value::text);
    let others = [Value::Nil, Value::Float(f64::NAN), Value::Float(1e308), Value::Map(gotemplate::Map::empty())];
    let list = Value::list(gotemplate::ListType::Any, vec![Value::Nil, Value::int(1)]);
    let all = [&numbers[..], &texts, &others, &[list]].concat();
    let (mut host, api_versions) = (Memory::default(), BTreeSet::new());
    for function in functions::all().filter(|function| !function.draws || function.name().starts_with("rand")) {
        for index in 0..all.len().pow(3) {
            let arguments = [1, all.len(), all.len().pow(2)].map(|step| all[index / step % all.len()].clone());
            let count = [1, all.len(), all.len().pow(2)].iter().filter(|step| index >= **step).count();
            for count in count..=3 {
                let _ = function.call(&mut Context::new(&mut host, Timestamp::MAX, &api_versions), &arguments[..count]);
            }
        }
    }
}
