//! The Network example. The test is the cloud's controller: it gives ids late, and holds what is deleted.

use crate::harness::*;
use bylaw::sandbox::Request;
use k8s_openapi::jiff::Timestamp;

const NETWORK: &str = "network/prod";
const VPC: &str = "vpc/prod";
const SUBNETS: [&str; 2] = ["subnet/prod-a", "subnet/prod-b"];
const GROUP: &str = "securitygroup/prod";

/// A file of the example, with its kinds in the test's own group.
fn example(file: &str) -> String {
    let text = std::fs::read_to_string(repository("examples/network").join(file)).unwrap();
    text.replace("cloud.example.com", "$GROUP").replace("network.example.com", "$GROUP").replace("v1alpha1", "v1")
}

fn start() -> (World, Engine) {
    let world = World::new();
    for crd in example("crds.yaml").split("---\n") {
        world.apply(crd);
    }
    world.rule("network.yaml", &format!("name: $ID\n{}", example("rule.yaml")));
    let engine = world.run();
    world.apply(&example("prod.yaml"));
    (world, engine)
}

/// Gives an object its id, which is its reference, and gives the time just before.
fn provision(world: &World, child: &str) -> Timestamp {
    world.appears(child);
    world.patch(child, "{metadata: {finalizers: [cloud.example.com/hold]}}");
    let before = Timestamp::now();
    let status = format!("{{status: {{id: {child}, conditions: [{{type: Synced, status: 'True'}}]}}}}");
    world.patch(&format!("{child}/status"), &status);
    before
}

fn provisioned() -> (World, Engine) {
    let (world, engine) = start();
    for child in [VPC, SUBNETS[0], SUBNETS[1], GROUP] {
        provision(&world, child);
    }
    world.ready(NETWORK);
    (world, engine)
}

#[test]
fn no_child_of_a_network_is_written_without_the_ids_that_it_needs() {
    let (world, engine) = start();
    world.reconciling(NETWORK, "Progressing|Waiting", &["waiting for children.vpc.status.id"]);
    // Ready, and still without an id.
    world.patch("vpc/prod/status", "{status: {conditions: [{type: Synced, status: 'True'}]}}");
    world.stays_absent(SUBNETS[0]);
    let vpc_known = provision(&world, VPC);
    provision(&world, SUBNETS[0]);
    world.reconciling(NETWORK, "Progressing|Waiting", &["waiting for children.subnets[].status.id"]);
    world.stays_absent(GROUP);
    let subnets_known = provision(&world, SUBNETS[1]);
    provision(&world, GROUP);
    assert_eq!(world.ready(NETWORK)["status"]["subnetIDs"], json!(SUBNETS));

    // A controller that loses an id for a while takes nothing from those that read it.
    world.patch("vpc/prod/status", "{status: {id: null}}");
    world.reconciling(NETWORK, "Waiting", &["waiting for children.vpc.status.id"]);
    engine.settle();
    provision(&world, VPC);
    world.ready(NETWORK);
    engine.settle();

    // Each was applied once, with what it holds now. The other writes move an owner reference, and change no spec.
    for (resource, count, known) in [("subnets", 2, vpc_known), ("securitygroups", 1, subnets_known)] {
        let mut writes = engine.writes_to(resource);
        writes.retain(|write| write.uri.contains("force=true"));
        let is_late_create = |write: &Request| write.code == 201 && write.received > known;
        assert!(writes.len() == count && writes.iter().all(is_late_create), "{writes:#?}");
    }
    for child in [SUBNETS[0], SUBNETS[1], GROUP] {
        assert_eq!(world.get(child)["metadata"]["generation"], 1, "{child}");
    }
    assert_eq!(world.get(SUBNETS[1])["spec"], json!({"vpcID": VPC, "zone": "b", "cidr": "10.20.1.0/24"}));
    assert_eq!(world.get(GROUP)["spec"], json!({"vpcID": VPC, "subnetIDs": SUBNETS, "ports": [443]}));
}

/// Lets the children of a deleted Network go one by one. `meanwhile` runs while each is held.
fn assert_goes_in_reverse_order(world: &World, mut meanwhile: impl FnMut()) {
    let is_deleted = |child: &str| !world.get(child)["metadata"]["deletionTimestamp"].is_null();
    let order: [(&str, &[&str]); 4] =
        [(GROUP, &[SUBNETS[0], SUBNETS[1], VPC]), (SUBNETS[0], &[VPC]), (SUBNETS[1], &[VPC]), (VPC, &[])];
    for (child, later) in order {
        after_collection(&format!("the deletion of {child}"), || {
            is_deleted(child).then_some(()).ok_or_else(String::new)
        });
        let name = child.split_once('/').unwrap().1;
        world.reconciling(NETWORK, "Finalizing", &[name]);
        meanwhile();
        stays(&format!("{later:?} wait for {child}"), || !later.iter().any(|other| is_deleted(other)));
        world.patch(child, "{metadata: {finalizers: null}}");
    }
    world.collected(NETWORK);
}

#[test]
fn a_network_that_is_deleted_in_the_background_goes_in_reverse_order() {
    let (world, _engine) = provisioned();
    world.delete(NETWORK);
    assert_goes_in_reverse_order(&world, || {});
}

#[test]
fn a_network_that_is_deleted_in_the_foreground_goes_in_reverse_order() {
    let (world, engine) = provisioned();
    // With no engine, whatever is deleted is the garbage collector's doing.
    drop(engine);
    world.delete_with(NETWORK, "Foreground");
    after_collection("the garbage collector", || {
        world.get(GROUP)["metadata"]["deletionTimestamp"].as_str().map(drop).ok_or_else(String::new)
    });
    let _engine = world.run();
    assert_goes_in_reverse_order(&world, || {});
}

#[test]
fn a_network_goes_in_reverse_order_though_the_engine_is_killed_at_each_child() {
    let (world, engine) = provisioned();
    let mut engine = Some(engine);
    world.delete(NETWORK);
    assert_goes_in_reverse_order(&world, || {
        drop(engine.take());
        engine = Some(world.run());
    });
}
