//! A chart's objects as children: repair, pruning, draws, lookups, and what a parent's values cannot do.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use crate::fixtures::*;
use crate::harness::*;

const CONFIG_MAP: &str = "apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}, labels: {app.kubernetes.io/managed-by: {{ .Release.Service }} }}
data: {text: {{ tpl (.Values.text | default \"hello\") . | quote }} }
";
pub const LOGIN: &str = "apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }} }
stringData:
{{- range .Values.users | default (list \"app\") }}
  {{- $password := randAlphaNum 16 }}
  {{ . }}: {{ $password | quote }}
  {{ . }}-url: {{ printf \"%s@%s\" $password ($.Values.host | default \"db\") | quote }}
  {{ . }}-hash: {{ $password | sha256sum | quote }}
{{- end }}
";

/// Writes a chart whose one template has these documents, and a rule with these keys beside `chart`.
pub fn chart_rule(world: &World, keys: &str, documents: &[&str]) {
    world.rule("chart/Chart.yaml", "{apiVersion: v2, name: ours, version: 1.0.0}");
    world.rule("chart/templates/all.yaml", &documents.join("---\n"));
    let crd = "crd: {openAPI: {x-kubernetes-preserve-unknown-fields: true}}";
    world.widget_rule(&format!("{crd}\nchildren: {{release: {{chart: chart, {keys}}}}}"));
}

pub fn serving_chart(keys: &str, documents: &[&str], spec: &str) -> (World, Engine) {
    let world = World::new();
    chart_rule(&world, keys, documents);
    let engine = world.run();
    world.widget("a", spec);
    world.ready("widget/a");
    (world, engine)
}

fn decoded(secret: &Value, key: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap()).unwrap()).unwrap()
}

#[test]
fn its_objects_are_repaired_and_pruned_and_a_childs_event_renders_nothing() {
    let extra = "{{ if .Values.extra }}{apiVersion: v1, kind: ServiceAccount, metadata: {name: extra}}{{ end }}\n";
    let (world, mut engine) = serving_chart(
        "kinds: [ConfigMap, ServiceAccount, Absent.nowhere.example]",
        &[CONFIG_MAP, extra],
        "extra: true",
    );
    let config = world.get("configmap/a");
    assert_controlled_by(&config, &world.get("widget/a"));
    assert_eq!(config["metadata"]["labels"]["app.kubernetes.io/managed-by"], "Helm");
    let renders = engine.metric("bylaw_chart_renders_total", &[]);
    world.patch("configmap/a", "data: {text: edited}");
    world.wait("configmap/a", "/data/text", "hello");
    world.delete("serviceaccount/extra");
    world.appears("serviceaccount/extra");
    engine.settle();
    assert_eq!((renders, engine.metric("bylaw_chart_renders_total", &[])), (1.0, 1.0));

    world.widget("a", "text: '{{ .Release.Revision }} {{ .Release.IsUpgrade }} {{ .Capabilities.APIVersions.Has \"$GROUP/v1/Widget\" }}'");
    world.wait("configmap/a", "/data/text", "2 true true");
    world.gone("serviceaccount/extra");
    assert!(succeed(&mut world.bylaw("status widget.$GROUP/a -n $NS")).contains("ConfigMap a"));
    world.ready("widget/a");
    engine.stop();
    let engine = world.run();
    engine.settle();
    assert!(engine.user.writes().is_empty());
    succeed(&mut world.bylaw("diff -n $NS"));
}

#[test]
fn values_that_go_too_far_stall_their_parent_alone_and_nothing_is_written_or_pruned() {
    let extra = "{{ tpl (.Values.object | default \"\") . }}\n";
    let (world, engine) = serving_chart("kinds: [ConfigMap]", &[CONFIG_MAP, extra], "");
    let config = world.get("configmap/a");
    for (spec, words) in [
        ("text: '{{ tpl .Values.text . }}'", "ours/templates/all.yaml:4"),
        ("text: '{{ repeat 2000000000 \"ab\" }}'", "limit"),
        ("text: '{{ $a := dict }}{{ set $a \"a\" $a | toYaml }}'", "ours/templates/all.yaml:4"),
        ("text: '{{ fail \"in its own words\" }}'", "in its own words"),
        ("text: '{{ lookup \"v1\" \"Secret\" .Release.Namespace \"x\" }}'", "reads: [Secret]"),
        ("text: '{{ lookup \"v1\" \"ConfigMap\" \"kube-system\" \"x\" }}'", "crossNamespace"),
        ("text: '{{ randAlpha 8 }}'", "add Secret to `kinds`"),
        ("text: x, object: '{apiVersion: v1, kind: Pod, metadata: {name: p}}'", "kinds: [ConfigMap, Pod]"),
        (
            "text: x, object: '{apiVersion: v1, kind: ConfigMap, metadata: {name: p, namespace: default}}'",
            "crossNamespace",
        ),
    ] {
        let generation = world.widget("a", spec)["metadata"]["generation"].take();
        world.wait("widget/a", "/status/observedGeneration", generation);
        world.stalled("widget/a", "RenderFailed", &[words]);
    }
    world.untouched("configmap/a", &config);
    world.widget("b", "text: '{{ env \"HOME\" }}'");
    world.widget("c", "");
    world.ready("widget/c");
    assert!(world.find("configmap/b").is_none_or(|it| it["data"]["text"] == ""));
    engine.assert_quiet();
}

#[test]
fn a_drawn_password_outlasts_changed_values_a_moved_draw_a_deletion_and_the_loss_of_the_draws() {
    let (world, mut engine) = serving_chart("kinds: [Secret]", &[LOGIN], "");
    let first = world.get("secret/a");
    let password = decoded(&first, "app");
    let is_kept =
        |secret: &Value| ["app", "app-hash"].iter().for_each(|key| assert_eq!(secret["data"][key], first["data"][key]));
    assert_eq!(world.get("secret/a-release-draws")["metadata"]["annotations"]["bylaw.dev/delete"], "retain");

    world.widget("a", "users: [admin, app], host: other");
    let both = world.wait_for("secret/a", "to have two users", |it| it["data"]["admin"].is_string());
    is_kept(&both);
    assert_eq!(decoded(&both, "app-url"), format!("{password}@other"));
    assert_ne!(decoded(&both, "admin"), password);
    world.ready("widget/a");
    world.delete("secret/a");
    assert_eq!(world.replaced("secret/a", &both)["data"], both["data"]);

    engine.stop();
    world.delete("secret/a-release-draws");
    chart_rule(&world, "kinds: [Secret]", &[&edit(LOGIN, "randAlphaNum 16", "randAlpha 20")]);
    let mut engine = world.run();
    world.appears("secret/a-release-draws");
    engine.assert_quiet();
    assert_eq!(world.get("secret/a")["data"], both["data"]);
    engine.stop();
    let engine = world.run();
    engine.settle();
    assert!(engine.user.writes().is_empty());
    assert!(!engine.log().contains(&password) && !world.get("widget/a").to_string().contains(&password));
}

#[test]
fn a_lost_draw_is_found_again_inside_the_texts_that_hold_it() {
    let objects = "{{ $password := randAlphaNum 16 }}
{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {url: 'pg://u:{{ $password }}@{{ .Values.host }}'}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {conf: 'pass {{ $password }} host {{ .Values.host }}'}}
";
    let (world, engine) = serving_chart("kinds: [Secret, ConfigMap]", &[objects], "host: one");
    let (url, config, draws) =
        (decoded(&world.get("secret/a"), "url"), world.get("configmap/a"), world.get("secret/a-release-draws"));
    world.delete("secret/a-release-draws");
    world.replaced("secret/a-release-draws", &draws);
    engine.settle();
    world.untouched("configmap/a", &config);
    world.widget("a", "host: two");
    world.wait("configmap/a", "/data/conf", config["data"]["conf"].as_str().unwrap().replace("host one", "host two"));
    assert_eq!(decoded(&world.get("secret/a"), "url"), url.replace("@one", "@two"));
}

#[test]
fn a_chart_knows_its_own_objects_as_under_helm_and_a_draw_that_no_object_holds_is_not_kept() {
    let own = "{{- $old := lookup \"v1\" \"ConfigMap\" .Release.Namespace \"a\" }}{{ $unused := randAlpha 8 }}
{{- if or (not $old) (eq (index $old.metadata.annotations \"meta.helm.sh/release-name\") .Release.Name) }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
{{- end }}
";
    let (world, engine) = serving_chart("kinds: [ConfigMap]", &[own], "");
    world.survives("configmap/a", &world.get("configmap/a"));
    assert!(engine.writes_to("secrets").is_empty());
}

#[test]
fn a_chart_that_looks_its_secret_up_is_written_once_and_one_that_never_settles_not_at_all() {
    let lookup = "{{- $old := lookup \"v1\" \"Secret\" .Release.Namespace .Release.Name }}";
    let define = format!(
        "{{{{- define \"password\" }}}}{lookup}{{{{ dig \"data\" \"key\" (randAlpha 8 | b64enc) $old }}}}{{{{ end }}}}\n"
    );
    let objects = "{apiVersion: v1, kind: Secret, metadata: {name: {{ .Release.Name }} }, data: {key: {{ include \"password\" . }} }}
---
{{- $self := lookup \"v1\" \"ConfigMap\" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }} }
data:
  sum: {{ include \"password\" . | sha256sum | quote }}
  count: {{ ternary (dig \"data\" \"count\" \"0\" $self | add1) 0 (.Values.count | default false) | quote }}
";
    let (world, engine) = serving_chart("kinds: [Secret, ConfigMap]", &[&define, objects], "");
    engine.assert_quiet();
    assert_eq!((engine.writes_to("configmaps").len(), engine.writes_to("secrets").len()), (1, 2));
    let secret = world.get("secret/a");
    world.delete("secret/a");
    assert_eq!(world.replaced("secret/a", &secret)["data"], secret["data"]);
    world.widget("b", "count: true");
    world.stalled("widget/b", "RenderFailed", &["other objects each time"]);
    world.stays_absent("secret/b");
}

#[test]
fn a_lookup_finds_anothers_object_only_under_reads_is_watched_and_then_hides_the_errors_of_tpl() {
    let text =
        "text: '{{ lookup \"v1\" \"Secret\" .Release.Namespace \"theirs\" | dig \"data\" \"key\" \"\" | b64dec }}'";
    let (world, engine) = serving_chart("kinds: [ConfigMap, Secret]", &[CONFIG_MAP], "");
    world.apply("{apiVersion: v1, kind: Secret, metadata: {name: theirs}, stringData: {key: swordfish}}");
    world.widget("a", text);
    world.wait("configmap/a", "/data/text", "");
    engine.reload(|| chart_rule(&world, "kinds: [ConfigMap], reads: [Secret]", &[CONFIG_MAP]));
    world.wait("configmap/a", "/data/text", "swordfish");
    world.patch("secret/theirs", "stringData: {key: marlin}");
    world.wait("configmap/a", "/data/text", "marlin");
    world.widget("a", &edit(text, "b64dec", "b64dec | upper | fail"));
    assert!(!world.stalled("widget/a", "RenderFailed", &["all.yaml:4", "withheld"]).to_string().contains("MARLIN"));
}

#[test]
fn its_crds_are_made_and_stay_and_so_does_what_it_says_to_keep() {
    let world = World::new();
    world.rule("chart/crds/gadget.yaml", &foreign_crd("Gadget", ""));
    let kept = "{{ if .Values.kept }}{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}{{ end }}\n";
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $ID}, rules: [{apiGroups: [''], resources: [nodes], verbs: [get]}]}\n";
    let kinds = "kinds: [ConfigMap, Gadget.$GROUP, ClusterRole.rbac.authorization.k8s.io], trusted: true";
    chart_rule(&world, kinds, &[kept, role, &format!("{GADGET}\n")]);
    let _engine = world.run();
    world.widget("a", "kept: true");
    world.ready("widget/a");
    let kept = world.get("configmap/kept");
    assert_controlled_by(&world.get("gadget/g"), &world.widget("a", "kept: false"));
    world.ready("widget/a");
    world.delete("widget/a");
    world.gone("clusterrole/$ID");
    world.gone("widget/a");
    world.survives("configmap/kept", &kept);
    world.kubectl("get crd gadgets.$GROUP");
}

#[test]
fn the_example_runs_on_its_derived_permissions() {
    let world = World::new();
    let mut pod = world.install("examples/chart/rule.yaml", "--watch-namespace $NS");
    world.apply(&std::fs::read_to_string(repository("examples/chart/team.yaml")).unwrap());
    world.kubectl("wait --for=condition=Ready --timeout=90s notebook/team");
    world.kubectl(r#"patch notebook team --type=merge -p {"spec":{"cache":{"enabled":false}}}"#);
    world.gone("deployment/team-cache");
    pod.assert_never_forbidden();
}
