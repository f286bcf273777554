//! What the API server accepts for a spec with renamed fields, and that `render` agrees with it.

use crate::fixtures::*;
use crate::harness::*;

const RULE: &str = r#"
crd:
  types:
    Backup:
      schedule: string | required=true formerly=cron
      target: string | required=true
      keep: integer | default=7
    Port: {name: string | maxLength=20, number: integer}
    Disk: {class: string | immutable=true, size: quantity}
  spec:
    owner: string | required=true pattern="^[a-z]+$" formerly=team
    replicas: integer | default=1 minimum=0 validation="self != 13" formerly="count,legacy.size"
    limit: integer | default=20
    region: string | default=east immutable=true formerly=zone
    ratio: float | default=1 formerly=share
    surge: intOrString | default=1 formerly=extra
    namespace: string | maxLength=20 default=main formerly=name-space
    backup: Backup | validation="self.schedule != 'never' || self.keep == 0"
    ports: "[]Port | maxItems=8 immutable=true formerly=listeners"
    hosts: '[]string | maxItems=8 default=["a"] formerly=names'
    storage: Disk | formerly=disk
    tuning: Port | default={"number":1} immutable=true formerly=knobs
    labels: map[string]string | default={"a":"b"} formerly=tags
    ttl: duration | formerly=life
    volume: quantity | default=1Gi immutable=true formerly=capacity
    env: "[]k8s.EnvVar | default=[] immutable=true formerly=vars"
    args: '[]string | default=["x"] immutable=true formerly=flags'
    notes: map[string]string | default={} immutable=true formerly=remarks
    resources: k8s.ResourceRequirements | immutable=true formerly=needs
    raw: object | immutable=true formerly=blob
  validations:
    - {rule: "self.replicas <= self.limit // of self.replicas", message: above the limit}
    - rule: self.ratio <= 1.0 && self.__namespace__.matches('^[a-z]+$') && self.owner != 'self.owner'
    - {rule: "self.surge != 5", message: too much surge}
    - {rule: "!has(self.ports) || self.ports.all(p, p.number > 0 && p.name.matches('^[a-z]+$'))", message: bad port}
    - {rule: "self.hosts.all(h, h != 'bad') && !has(self.labels.bad) && self.tuning.number < 9", message: bad value}
    - {rule: "!has(self.backup) || self.replicas > 0", message: nothing to back up}
    - {rule: "self.replicas >= oldSelf.replicas - 5", message: too steep}"#;

/// The server's verdict on a spec, which replaces the whole of the Widget's last one.
#[track_caller]
fn assert_verdict(world: &World, name: &str, spec: &str, cause: Option<&str>) {
    match (world.try_widget(name, spec), cause) {
        (Ok(_), None) => {}
        (Err(message), Some(cause)) if message.contains(cause) => {}
        (verdict, _) => panic!("{spec}: wanted {cause:?}, but got {verdict:?}"),
    }
}

#[test]
fn a_former_name_escapes_no_validation() {
    let (world, _engine) = serving(RULE, "team: a");
    let cases = [
        ("owner: a", None),
        ("team: a, count: 20, share: 0.5, extra: 50%, name-space: b, names: [], tags: {}, life: 1.5h", None),
        ("team: a, cron: daily, backup: {schedule: daily, target: t}", None),
        ("", Some("is required")),
        ("team: A", Some("spec.team")),
        ("team: a, count: -1", Some("spec.count")),
        ("team: a, legacy: {size: 13}", Some("self != 13")),
        ("team: a, legacy: {size: 21}", Some("above the limit")),
        ("team: a, count: 21, replicas: 2", None),
        ("team: a, count: 2, replicas: 21", Some("above the limit")),
        ("team: a, limit: 0", Some("above the limit")),
        ("team: a, share: 1.5", Some("failed rule: self.ratio <= 1.0")),
        ("team: a, name-space: B", Some("failed rule: self.ratio <= 1.0")),
        ("team: a, extra: 5", Some("too much surge")),
        ("team: a, listeners: [{name: web, number: 0}]", Some("bad port")),
        ("team: a, names: [bad]", Some("bad value")),
        ("team: a, tags: {bad: x}", Some("bad value")),
        ("team: a, knobs: {number: 9}", Some("bad value")),
        ("team: a, cron: daily", Some("backup.target")),
        ("team: a, cron: daily, backup: {target: t}", None),
        ("team: a, backup: {target: t}", Some("backup.schedule")),
        ("team: a, cron: never, backup: {target: t}", Some("self.keep == 0")),
        ("team: a, cron: daily, backup: {target: t}, count: 0", Some("nothing to back up")),
        ("team: a, life: soon", Some("spec.life")),
    ];
    for (index, (spec, cause)) in cases.into_iter().enumerate() {
        assert_verdict(&world, &format!("w{index}"), spec, cause);
        let parent = format!("{{apiVersion: $GROUP/v1, kind: Widget, metadata: {{name: w}}, spec: {{{spec}}}}}");
        std::fs::write(world.folder.join("parent.yaml"), world.fill(&parent)).unwrap();
        let output = world.bylaw("render parent.yaml").output().unwrap();
        assert_eq!(output.status.success(), cause.is_none(), "{spec}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn an_immutable_value_can_change_its_name_and_nothing_else() {
    let (world, _engine) = serving(RULE, "team: a");
    let fixed = Some("cannot be changed");
    for (index, (before, after, cause)) in [
        ("zone: west", "region: west", None),
        ("region: west", "zone: west", None),
        ("zone: west", "zone: north", fixed),
        ("zone: west", "region: north", fixed),
        ("zone: west", "zone: west, region: north", fixed),
        ("region: west", "zone: north", fixed),
        ("zone: west", "", fixed),
        ("", "zone: west", fixed),
        ("", "region: east", None),
        ("listeners: [{name: a, number: 1}]", "ports: [{name: a, number: 1}]", None),
        ("listeners: [{name: a, number: 1}]", "ports: [{name: a, number: 2}]", fixed),
        ("disk: {class: fast, size: 1Gi}", "storage: {class: fast, size: 2Gi}", None),
        ("disk: {class: fast}", "storage: {class: slow}", fixed),
        ("knobs: {number: 2}", "tuning: {number: 2}", None),
        ("knobs: {number: 2}", "", fixed),
        ("", "knobs: {number: 1}", None),
        ("", "knobs: {number: 2}", fixed),
        ("capacity: 2Gi", "volume: 2Gi", None),
        ("capacity: 2Gi", "", fixed),
        ("vars: [{name: A}]", "env: [{name: A}]", None),
        ("vars: [{name: A}]", "env: [{name: B}]", fixed),
        ("", "flags: [x], remarks: {}, vars: []", None),
        ("", "flags: [z]", fixed),
        ("remarks: {a: b}", "", fixed),
        ("needs: {limits: {cpu: 1}}", "resources: {limits: {cpu: 1}}", None),
        ("needs: {limits: {cpu: 1}}", "resources: {limits: {cpu: 2}}", fixed),
        ("blob: {a: 1}", "raw: {a: 1}", None),
        ("blob: {a: 1}", "raw: {a: 2}", fixed),
        ("count: 10", "replicas: 5", None),
        ("count: 10", "", Some("too steep")),
    ]
    .into_iter()
    .enumerate()
    {
        assert_verdict(&world, &format!("w{index}"), &format!("team: a, {before}"), None);
        assert_verdict(&world, &format!("w{index}"), &format!("team: a, {after}"), cause);
    }
}

#[test]
fn the_server_takes_only_durations_for_the_type_duration() {
    let (world, _engine) = serving("crd: {spec: {ttl: duration | default=3d}}", "");
    let (longest, too_long) = ("1s".repeat(32), "1s".repeat(33));
    for text in ["90s", "1h30m", "1.5h", "250ms", "2w", "0s", &longest] {
        assert_verdict(&world, "a", &format!("ttl: '{text}'"), None);
    }
    for text in ["", "3", "-1h", "1h 30m", "1.h", ".5h", "1y", "1H", "1us", "1h\\n", &too_long] {
        assert_verdict(&world, "a", &format!("ttl: \"{text}\""), Some("spec.ttl"));
    }
}
