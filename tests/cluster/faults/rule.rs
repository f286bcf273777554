//! The rule under test, in its four versions.

pub const VERSIONS: u64 = 4;

/// The keys are in such an order that a cut can take a child, a policy or data away, and cannot give an object another
/// name or make a wrong one immutable.
const RULE: &str = r#"
crd: {spec: {text: string | default=none, items: "[]string", far: boolean, tier: string | default=a}}
children:
  secret:
    template: {apiVersion: v1, kind: Secret, stringData: {text: "{{ spec.text }}"}}
    generate: {password: {length: 24}}
  item:
    for: item in spec.items
    after: [secret]
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ metadata.name }}-{{ item }}"}, data: {text: vVERSION}}
  far:
    if: spec.far
    crossNamespace: true
    template: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS-far}, data: {text: "{{ spec.text }}"}}
SERVICE
  claim:
    update: recreate
    ready: "true"
    template: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {labels: {text: "{{ spec.text }}"}},
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  web:
    update: recreate
    ready: "true"
    template: {apiVersion: apps/v1, kind: Deployment, metadata: {labels: {tier: "{{ spec.tier }}"}},
      spec: {selector: {matchLabels: {tier: "{{ spec.tier }}"}}, template: {metadata: {labels: {tier: "{{ spec.tier }}"}},
        spec: {containers: [{name: web, image: "web:VERSION", env: [{name: TEXT, value: "{{ spec.text }}"}]}]}}}}
  sealed:
    update: recreate
    template:
      metadata: {name: "{{ metadata.name }}-sealed"}
      apiVersion: v1
      kind: ConfigMap
      data:
        tier: "{{ spec.tier }}"
      immutable: true
  config:
    template:
      apiVersion: v1
      kind: ConfigMap
      data:
        text: "{{ spec.text }}"
        keyVERSION: set
"#;
const SERVICE: &str = "  service: {template: {apiVersion: v1, kind: Service, spec: {ports: [{port: 8VERSION}]}}}\n";

/// Only odd versions have a Service, so that a whole kind enters and leaves the rule.
pub fn has_service(version: u64) -> bool {
    version % 2 == 1
}

/// All but its `name` and `watch`.
pub fn body(version: u64) -> String {
    RULE.replace("SERVICE\n", if has_service(version) { SERVICE } else { "" }).replace("VERSION", &version.to_string())
}
