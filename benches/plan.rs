//! The cost of rendering a template and of planning a parent, with no cluster: `cargo bench --bench plan`.

use bylaw::plan::{Fixtures, Operator, Preview};
use bylaw::rule::RuleSet;
use bylaw::template::{Budget, Compiler, Context, Data};
use bylaw::yaml::{self, Diagnostics, Node, Source};
use divan::Bencher;
use serde_json::{Value, json};

const DEMO: &str = include_str!("../rules/demo.yaml");

fn main() {
    divan::main();
}

fn document(text: &str) -> Node {
    yaml::read(&Source::new("bench.yaml", text)).unwrap().remove(0)
}

fn render(bencher: Bencher, template: &Node, context: Value) {
    let tree = Compiler::new(&mut Diagnostics::default()).tree(template);
    let names = context.as_object().unwrap().iter();
    let context = names.fold(Context::default(), |outer, (name, value)| outer.with(name, Data::json(value)));
    bencher.bench_local(|| tree.render(&context, &mut Budget::default()).unwrap());
}

#[divan::bench]
fn render_a_deployment(bencher: Bencher) {
    let rule = document(DEMO);
    let template = ["children", "deployment", "template"].iter().try_fold(&rule, |node, key| node.get(key)).unwrap();
    render(bencher, template, json!({"spec": {"size": 3, "image": "nginx"}, "vars": {"labels": {"app": "a"}}}));
}

#[divan::bench]
fn render_a_text_of_100_lines(bencher: Bencher) {
    let template =
        document(r#""{% for key, value in settings | items %}{{ key | upper }} = {{ value }}\n{% endfor %}""#);
    let settings: Value = (0..100).map(|index| (format!("key{index}"), index)).collect();
    render(bencher, &template, json!({"settings": settings}));
}

/// From a parent to its manifests and status, validation included.
fn plan(bencher: Bencher, rule: &str, parent: &str, pods: usize) {
    let set = RuleSet::from_text("bench.yaml", rule);
    let operator = Operator::new(set.rules[0].clone(), |_| None).unwrap();
    let parent = document(parent).to_json();
    let labels = json!({"app": parent["metadata"]["name"]});
    let pod =
        |index| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("p{index}"), "labels": labels}});
    let fixtures = Fixtures::new(&set.rules, "default", (0..pods).map(pod).collect());
    bencher.bench_local(|| {
        let outcome = fixtures.plan(&operator, &parent, Preview::AllChildren).unwrap();
        assert_eq!(outcome.problems, []);
        outcome
    });
}

#[divan::bench(args = [0, 100])]
fn plan_a_demo_with_pods(bencher: Bencher, pods: usize) {
    plan(bencher, DEMO, include_str!("../examples/demo.yaml"), pods);
}

#[divan::bench]
fn plan_a_postgres(bencher: Bencher) {
    plan(bencher, include_str!("../examples/postgres/rule.yaml"), include_str!("../examples/postgres/orders.yaml"), 0);
}
