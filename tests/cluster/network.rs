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

    // Each was written once, and so with what it holds now.
    for (resource, count, known) in [("subnets", 2, vpc_known), ("securitygroups", 1, subnets_known)] {
        let writes = engine.writes_to(resource);
        let is_late_create = |write: &Request| write.code == 201 && write.received > known;
        assert!(writes.len() == count && writes.iter().all(is_late_create), "{writes:#?}");
    }
    assert_eq!(world.get(SUBNETS[1])["spec"], json!({"vpcID": VPC, "zone": "b", "cidr": "10.20.1.0/24"}));
    assert_eq!(world.get(GROUP)["spec"], json!({"vpcID": VPC, "subnetIDs": SUBNETS, "ports": [443]}));
}
