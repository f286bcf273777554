//! A converted kro definition makes the objects that it describes, when kro would. The test is the cloud's controller.

use crate::harness::*;
use std::fs;

const DEFINITION: &str = r#"
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: shop}
spec:
  schema:
    group: $GROUP
    apiVersion: v1
    kind: Shop
    types: {Limits: {connections: integer | default=20}}
    spec:
      regions: '[]string | default=["eu","us"]'
      limits: Limits
      cached: boolean | default=false
    status:
      url: postgres://${database.status.host}/
      sites: ${sites.map(s, s.metadata.name.upperAscii())}
  resources:
    - id: login
      externalRef: {apiVersion: v1, kind: Secret, metadata: {name: login}}
    - id: database
      readyWhen: ["${database.status.conditions.exists(c, c.type == 'Up' && c.status == 'True')}"]
      template:
        apiVersion: $GROUP/v1
        kind: Database
        metadata: {name: "${schema.metadata.name}-db"}
        spec: {connections: "${schema.spec.limits.connections / 3}"}
    - id: sites
      forEach: [{region: "${schema.spec.regions}"}]
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "site-${region}"}
        data:
          host: ${database.status.host}
          peers: ${schema.spec.regions.filter(r, r != region).map(r, region + '>' + r).join(',')}
    - id: cache
      includeWhen: ["${schema.spec.cached}"]
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: cache}}
    - id: access
      template:
        apiVersion: v1
        kind: Secret
        metadata: {name: "${cache.metadata.name}-access"}
        stringData: {user: "${string(login.data.user)}"}
"#;
const DATABASES: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: databases.$GROUP}
spec:
  group: $GROUP
  scope: Namespaced
  names: {kind: Database, plural: databases}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";

#[test]
fn a_converted_definition_makes_its_objects_when_kro_would() {
    let world = World::new();
    world.apply(DATABASES);
    fs::write(world.folder.join("rgd.yaml"), world.fill(DEFINITION)).unwrap();
    succeed(&mut world.bylaw("new --from rgd.yaml --rules made"));
    // Rules that share a control plane need names of their own.
    let rule = fs::read_to_string(world.folder.join("made/shop.yaml")).unwrap();
    world.rule("shop.yaml", &format!("name: $ID\n{rule}"));
    let engine = world.run();
    world.apply(&fs::read_to_string(world.folder.join("examples/shop.yaml")).unwrap());

    world.wait("database/sample-db", "/spec/connections", 6);
    world.patch("database/sample-db/status", "{status: {host: db.example}}");
    world.wait("shop/sample", "/status/url", "postgres://db.example/");
    world.stays_absent("configmap/site-eu");
    world.patch("database/sample-db/status", "{status: {conditions: [{type: Up, status: 'True'}]}}");
    world.wait("configmap/site-eu", "/data", json!({"host": "db.example", "peers": "eu>us"}));
    world.wait("configmap/site-us", "/data", json!({"host": "db.example", "peers": "us>eu"}));
    world.wait("shop/sample", "/status/sites", json!(["SITE-EU", "SITE-US"]));

    // What reads a resource that is left out is left out too.
    world.apply("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {user: ann}}");
    world.ready("shop/sample");
    world.stays_absent("secret/cache-access");
    world.patch("shop/sample", "{spec: {cached: true, regions: [eu]}}");
    world.wait("secret/cache-access", "/data/user", "YW5u");
    world.gone("configmap/site-us");
    world.ready("shop/sample");
    engine.assert_quiet();

    world.delete("shop/sample");
    world.collected("shop/sample");
    ["database/sample-db", "configmap/site-eu", "secret/cache-access"].iter().for_each(|child| world.gone(child));
}
