//! The built-in health of other controllers' kinds, with the test in the controller's place.

use http::Method;

use crate::fixtures::foreign_crd;
use crate::harness::*;

const RULE: &str = r#"crd: {spec: {range: string}}
children:
  vpc:
    template: {apiVersion: $ID.services.k8s.aws/v1, kind: VPC, spec: {range: "{{ spec.range }}"}}
  next:
    after: [vpc]
    template: {apiVersion: v1, kind: ConfigMap, data: {range: "{{ spec.range }}"}}
"#;

#[test]
fn the_engine_and_status_judge_a_well_known_kind_with_no_word_from_the_rule() {
    let world = World::new();
    world.apply(&foreign_crd("VPC", "status: {}").replace("$GROUP", "$ID.services.k8s.aws"));
    world.widget_rule(RULE);
    let _engine = world.run();
    let report = |condition: &str| {
        let path = world.fill("/apis/$ID.services.k8s.aws/v1/namespaces/$NS/vpcs/a/status");
        let status = world.parse(&format!("status: {{conditions: [{{status: 'True', {condition}}}]}}"));
        world.send(Method::PATCH, &path, "application/merge-patch+json", &status).unwrap();
    };
    let shows = |line: &str| {
        let tree = succeed(&mut world.bylaw("status -n $NS"));
        assert_says(&tree.split_whitespace().collect::<Vec<_>>().join(" "), &[line]);
    };

    world.widget("a", "range: one");
    world.reconciling("widget/a", "Progressing", &["it has no status yet"]);
    shows("◐ VPC a it has no status yet");

    report("type: ACK.Terminal, message: the range is taken");
    world.stalled("widget/a", "ChildFailed", &["the range is taken"]);
    shows("✘ VPC a the range is taken");
    world.stays_absent("configmap/a");

    report("type: ACK.ResourceSynced, observedGeneration: 1");
    world.ready("widget/a");
    shows("✔ VPC a");

    world.widget("a", "range: two");
    world.reconciling("widget/a", "Progressing", &["has not seen the latest change"]);
    assert_eq!(world.get("configmap/a")["data"]["range"], "one");
    report("type: ACK.ResourceSynced, observedGeneration: 2");
    world.wait("configmap/a", "/data/range", "two");
}
