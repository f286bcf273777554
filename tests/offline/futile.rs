//! `bylaw check` warns of what cannot work in a child, and is silent where a template may still make it work.

use crate::hazards::assert_warns;

const OWN: &str = "watch: {apiVersion: example.com/v1, kind: Widget}
crd: {spec: {size: integer, more: object, names: '[]string'}}
vars: {labels: {app: a}, other: {tier: a}, reading: [{apiGroups: [''], resources: [pods], verbs: [get]}]}
";
const RBAC: &str = "apiVersion: rbac.authorization.k8s.io/v1";

#[track_caller]
fn assert_each(cases: &[(String, Option<&str>)]) {
    cases.iter().for_each(|(rest, wanted)| assert_warns(&format!("{OWN}{rest}"), *wanted));
}

fn config(keys: &str, metadata: &str) -> String {
    format!("{{{keys} template: {{apiVersion: v1, kind: ConfigMap, metadata: {{{metadata}}}}}}}")
}

fn deployment(keys: &str, spec: &str, labels: &str, pod: &str) -> String {
    format!(
        "{{{keys} template: {{apiVersion: apps/v1, kind: Deployment, spec: {{{spec} selector: {{matchLabels: '{{{{ vars.labels }}}}'}}, \
         template: {{metadata: {{labels: {labels}}}, spec: {{{pod} containers: [{{name: a, image: a, volumeMounts: [{{name: v, mountPath: /v}}]}}]}}}}}}}}}}"
    )
}

#[test]
fn a_name_that_cannot_be_had_is_a_warning() {
    let one = |keys, metadata| format!("children: {{a: {}}}", config(keys, metadata));
    let two =
        |first, second, metadata| format!("children: {{a: {}, b: {}}}", config(first, ""), config(second, metadata));
    assert_each(&[
        (one("", "generateName: a-"), Some("`generateName` has no effect")),
        (one("", "generateName: a-, name: a"), None),
        (one("", "name: '{{ metadata.name }}_db'"), Some("cannot be the name of a ConfigMap")),
        (one("", "name: \"{{ metadata.name | replace('_', 'X') }}-db\""), None),
        (one("for: name in spec.names,", ""), Some("every item gives this child the same name")),
        (one("for: it in spec.names,", "namespace: '{{ it }}'"), None),
        (one("for: it in spec.names,", "$merge: spec.more"), None),
        (two("", "", "name: '{{metadata.name}}'"), Some("`children.a` is a ConfigMap of the same name")),
        (two("", "if: spec.size,", ""), Some("of the same name")),
        (two("if: not spec.size,", "if: spec.size,", ""), None),
        (two("", "", "name: b"), None),
        ("children: {a: {template: {apiVersion: example.com/v1, kind: Widget}}}".into(), Some("its own parent")),
    ]);
}

#[test]
fn only_what_is_sure_to_be_missing_is_a_warning() {
    let child = |keys, spec, labels, pod| format!("children: {{a: {}}}", deployment(keys, spec, labels, pod));
    let (labels, volumes) = ("'{{ vars.labels }}'", "volumes: [{name: v}],");
    assert_each(&[
        (child("", "", labels, volumes), None),
        (child("", "", "'{{ vars.other }}'", volumes), Some("the selector wants a label `app`")),
        (child("", "", "{$merge: spec.more}", volumes), None),
        (child("", "", "{'{{ metadata.name }}': a}", volumes), None),
        (child("", "", "{app: '{{ metadata.name }}'}", volumes), None),
        (child("", "", labels, ""), Some("no volume `v`")),
        (child("", "", labels, "volumes: [{name: w}, {$merge: spec.more}],"), None),
        (child("", "", labels, "volumes: '{{ spec.more.volumes }}',"), None),
        (child("", "$merge: spec.more,", "{}", ""), None),
        (child("adopt: true,", "", "{}", ""), None),
        (format!("patches: {{a: {}}}", deployment("", "", "{}", "")), None),
    ]);
}

#[test]
fn a_field_that_a_controller_takes_back_is_a_warning() {
    let scaler = "template: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, \
                  spec: {maxReplicas: 2, scaleTargetRef: {kind: Deployment, name: '{{ metadata.name }}'}}}";
    let scaled = |keys, spec| {
        format!("children: {{a: {}, b: {{{scaler}}}}}", deployment(keys, spec, "{app: a}", "volumes: [{name: v}],"))
    };
    let aggregate = |keys, rules| {
        format!(
            "permissions: [{{apiGroups: ['*'], resources: [clusterroles], verbs: [escalate]}}]\nchildren: {{a: \
             {{{keys} crossNamespace: true, template: {{{RBAC}, kind: ClusterRole, {rules} aggregationRule: {{}}}}}}}}"
        )
    };
    let status =
        "children: {a: {template: {apiVersion: v1, kind: Service, status: {conditions: '{{ spec.more.all }}'}}}}";
    assert_each(&[
        (scaled("", "replicas: '{{ spec.size }}',"), Some("`children.b` scales this Deployment")),
        (scaled("ignore: [.spec.replicas],", "replicas: 1,"), None),
        (scaled("", ""), None),
        (aggregate("", "rules: [],"), Some("aggregated ClusterRole")),
        (aggregate("ignore: .rules,", "rules: [],"), None),
        (aggregate("", ""), None),
        (status.into(), Some("ignores the `status`")),
    ]);
}

#[test]
fn a_role_is_followed_through_vars_and_names() {
    let role = |rules| format!("role: {{template: {{{RBAC}, kind: Role, rules: '{{{{ {rules} }}}}'}}}}");
    let binding = |name| {
        format!(
            "binding: {{template: {{{RBAC}, kind: RoleBinding, roleRef: {{kind: Role, name: '{{{{ {name} }}}}'}}}}}}"
        )
    };
    let pods = "permissions: [{apiGroups: [''], resources: [pods], verbs: [get]}]\n";
    let escalate = "permissions: [{apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [escalate]}]\n";
    let both = |permissions, name| format!("{permissions}children: {{{}, {}}}", role("vars.reading"), binding(name));
    assert_each(&[
        (format!("children: {{{}}}", role("vars.reading")), Some("it grants `get` on `pods`")),
        (format!("children: {{{}}}", role("spec.more.rules")), Some("whatever this expression gives")),
        (format!("{pods}children: {{{}}}", role("spec.more.rules")), None),
        (both(pods, "metadata.name"), None),
        (both(escalate, "metadata.name"), Some("may not bind this Role: it grants")),
        (both(escalate, "children.role.metadata.name"), Some("may not bind this Role: it grants")),
    ]);
}
