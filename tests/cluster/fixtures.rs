//! Small rules that many tests start from, as bodies for `World::widget_rule`.

use crate::harness::*;

/// One ConfigMap. More children can be appended.
pub const CONFIG: &str = r#"
crd:
  spec:
    text: string | default="hello"
    extra: boolean | default=false
children:
  config:
    template: {apiVersion: v1, kind: ConfigMap, data: {text: "{{ spec.text }}"}}
"#;

/// To append to [`CONFIG`]: a second ConfigMap, `NAME-extra`, while `spec.extra` is true.
pub const EXTRA: &str = r#"
  extra:
    if: spec.extra
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ metadata.name }}-extra"}, data: {fixed: value}}
"#;

/// A Deployment and a Service. More children can be appended.
pub const WEB: &str = r#"
crd:
  spec:
    size: integer | default=1
    image: string | default="web"
    flag: boolean | default=false
children:
  web:
    template:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        replicas: "{{ spec.size }}"
        selector: {matchLabels: {app: "{{ metadata.name }}"}}
        template:
          metadata: {labels: {app: "{{ metadata.name }}"}}
          spec:
            containers:
              - name: main
                image: "{{ spec.image }}"
                env: [{name: MODE, value: plain}]
  service:
    template: {apiVersion: v1, kind: Service, spec: {selector: {app: "{{ metadata.name }}"}, ports: [{port: 80}]}}
"#;

/// One Job, made again when its image changes.
pub const JOB: &str = r#"
crd:
  spec:
    image: string | default="task"
children:
  task:
    update: recreate
    template:
      apiVersion: batch/v1
      kind: Job
      spec:
        backoffLimit: 0
        template: {spec: {restartPolicy: Never, containers: [{name: main, image: "{{ spec.image }}"}]}}
"#;

/// A whole rule for a second kind, Gadget, with one ConfigMap.
pub fn gadget_rule() -> String {
    format!("name: $ID-gadget\nwatch: {{apiVersion: $GROUP/v1, kind: Gadget}}{CONFIG}")
}

pub const GADGET: &str = "{apiVersion: $GROUP/v1, kind: Gadget, metadata: {name: g}}";

/// A replacement that fails if there is nothing to replace.
#[track_caller]
pub fn edit(text: &str, from: &str, to: &str) -> String {
    assert!(text.contains(from), "there is no {from:?} in:\n{text}");
    text.replace(from, to)
}

/// A CRD in the world's group as someone else would install it, accepting any fields.
pub fn foreign_crd(kind: &str, subresources: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    format!(
        "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: {plural}.$GROUP}}
spec:
  group: $GROUP
  scope: Namespaced
  names: {{kind: {kind}, plural: {plural}}}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {{{subresources}}}
      schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}
"
    )
}

/// A new world whose engine runs this Widget rule, with one Ready Widget, `a`.
#[track_caller]
pub fn serving(rule: &str, spec: &str) -> (World, Engine) {
    let world = World::new();
    world.widget_rule(rule);
    let engine = world.run();
    world.widget("a", spec);
    world.ready("widget/a");
    (world, engine)
}

/// Shows that the engine still serves [`CONFIG`], by taking an edit of Widget `a` through to its child.
#[track_caller]
pub fn assert_serves(world: &World, text: &str) {
    world.widget("a", &format!("text: {text}"));
    world.wait("configmap/a", "/data/text", text);
    world.ready("widget/a");
}

#[track_caller]
pub fn assert_controlled_by(child: &Value, parent: &Value) {
    let owner = json!({
        "apiVersion": parent["apiVersion"], "kind": parent["kind"], "name": parent["metadata"]["name"],
        "uid": uid(parent), "controller": true, "blockOwnerDeletion": true,
    });
    assert_eq!(child["metadata"]["ownerReferences"], json!([owner]));
}

/// Steers the stand-in node's report on every pod that is there now, once there is one.
pub fn set_pod_images(world: &World, image: &str) {
    until("a pod", || !world.list("pod").is_empty());
    for pod in world.list("pod") {
        let patch = format!("[{{op: replace, path: /spec/containers/0/image, value: {image}}}]");
        world.patch(&format!("pod/{}", pod["metadata"]["name"].as_str().unwrap()), &patch);
    }
}

/// Makes the API server refuse, in this world's namespace, every new object of a core kind. `message` is CEL.
pub fn refuse_all(world: &World, kind: &str, message: &str) {
    add_policy(world, &format!("{}s", kind.to_lowercase()), "CREATE", "false", message);
    let path = format!("{}?dryRun=All", world.path(&kind.to_lowercase()));
    let trial = json!({"metadata": {"name": "trial"}});
    until("the policy to hold", || world.send(http::Method::POST, &path, "application/json", &trial).is_err());
}

/// Makes the API server refuse each update of this object's kind that changes a field, given as a JSON pointer.
pub fn refuse_changes(world: &World, reference: &str, field: &str, message: &str) {
    let (path, cel) = (world.path(reference), field.replace('/', "."));
    add_policy(world, path.rsplit('/').nth(1).unwrap(), "UPDATE", &format!("object{cel} == oldObject{cel}"), message);
    let (path, trial) = (format!("{path}?dryRun=All"), json!([{"op": "replace", "path": field, "value": "trial"}]));
    until("the policy to hold", || {
        world.send(http::Method::PATCH, &path, "application/json-patch+json", &trial).is_err()
    });
}

/// Adds a ValidatingAdmissionPolicy for this world's namespace. It takes a moment to hold.
pub fn add_policy(world: &World, plural: &str, operation: &str, expression: &str, message: &str) {
    world.kubectl_apply(&format!(
        r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: $ID}}
spec:
  matchConstraints:
    namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: $NS}}}}
    resourceRules: [{{apiGroups: ["*"], apiVersions: [v1], operations: [{operation}], resources: [{plural}]}}]
  validations: [{{expression: "{expression}", messageExpression: "{message}"}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: $ID}}
spec: {{policyName: $ID, validationActions: [Deny]}}
"#
    ));
}

/// Deletes these objects, and creates them again from copies without their identity, managers, owners or status.
pub fn restore(world: &World, references: &[&str]) {
    let backup: Vec<Value> = references.iter().map(|reference| world.get(reference)).collect();
    for reference in references {
        world.delete(reference);
        world.gone(reference);
    }
    for (reference, mut object) in references.iter().zip(backup) {
        object["status"].take();
        object["metadata"]
            .as_object_mut()
            .unwrap()
            .retain(|key, _| ["name", "labels", "annotations"].contains(&&**key));
        let collection = world.path(reference.split_once('/').unwrap().0);
        world
            .send(http::Method::POST, &format!("{collection}?fieldManager=backup"), "application/json", &object)
            .unwrap();
    }
}
