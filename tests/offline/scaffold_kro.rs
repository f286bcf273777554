//! `bylaw new`, from kro's ResourceGraphDefinitions.

use serde_json::{Value, json};

use crate::packaging::{Project, documents};
use crate::planning::assert_says;

const HEAD: &str = "apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: shop}
spec:
  schema:
    apiVersion: v1
    kind: Shop
";
const SHOP: &str = r#"    spec:
      name: string
      cached: boolean | default=false
      zones: '[]string | default=["a","b"]'
    status:
      url: https://${database.status.host}/
      cache: ${cache.metadata.name}
      ids: ${disks.map(d, d.status.id)}
      labelled: ${disks.map(d, 'id-' + d.status.id)}
      conditions:
        - "${runtime.newCondition({type: 'Big', status: database.status.size > 1 ? 'True' : 'False', reason: 'Sized', message: ''})}"
    additionalPrinterColumns:
      - {name: URL, type: string, jsonPath: .status.url}
  resources:
    - id: settings
      externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
      readyWhen: ["${settings.data.done == 'yes'}"]
    - id: database
      readyWhen: ["${database.status.phase != 'Creating'}"]
      template:
        apiVersion: db.example/v1
        kind: Database
        metadata: {name: "${schema.spec.name}-db"}
        spec: {tier: "${settings.data.tier}"}
    - id: cache
      includeWhen: ["${schema.spec.cached}"]
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: cache}}
    - id: warmer
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${cache.metadata.name}-warmer"}}
    - id: disks
      forEach: [{zone: "${schema.spec.zones}"}, {spec: "${lists.range(2)}"}]
      readyWhen: ["${has(each.status.id)}"]
      template: {apiVersion: db.example/v1, kind: Disk, metadata: {name: "${zone}-${string(spec)}"}}
    - id: app
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: app}
        data: {host: "${database.status.host}"}
"#;
const STEPS: &str = r#"name: each object comes when kro would make it
parent: {spec: {name: web}}
objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {tier: gold}}]
expect:
  absent: [cache, warmer]
  waiting: [database, app]
  paths: {"children.disks[*].metadata.name": [a-0, a-1, b-0, b-1]}
  status: {url: null, ids: null, cache: null, labelled: null}
steps:
  - objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {done: "yes"}}]
    expect:
      children: {database: {metadata: {name: web-db}, spec: {tier: gold}}}
      waiting: [app]
      conditions: {Big: Unknown}
  - statuses: {database: {host: db}}
    expect: {waiting: [app], status: {url: "https://db/"}}
  - statuses: {database: {phase: Up, size: 2}, disks: {id: "{{ metadata.name }}"}}
    expect:
      children: {app: {data: {host: db}}}
      status: {ids: [a-0, a-1, b-0, b-1], labelled: [id-a-0, id-a-1, id-b-0, id-b-1]}
      conditions: {Ready: true, Big: true}
  - parent: {spec: {cached: true}}
    expect: {children: {warmer: {metadata: {name: cache-warmer}}}, status: {cache: cache}}
"#;
const INSTANCE: &str = "apiVersion: kro.run/v1\nkind: Shop\nmetadata: {name: mine}\nspec: {name: given}\n";
const POD: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n";

/// With what `new` said, once its files have passed.
#[track_caller]
fn converted(files: &[(&str, &str)], from: &str) -> (Project, String) {
    let project = Project::with(files);
    let said = project.succeeds(&format!("new --from {from}"));
    assert_eq!(project.run("check --strict"), (0, String::new(), String::new()));
    assert_passes(&project);
    (project, said)
}

#[track_caller]
fn assert_passes(project: &Project) {
    let (status, output, errors) = project.run("test");
    assert_eq!(status, 0, "{output}{errors}{}", project.read("rules/shop.yaml"));
}

fn first(project: &Project, file: &str) -> Value {
    documents(&project.read(file)).remove(0)
}

#[test]
fn a_converted_definition_waits_and_leaves_out_as_kro_does() {
    let saved = format!("\u{feff}{HEAD}{SHOP}").replace('\n', "\r\n");
    let (project, said) = converted(&[("rgd.yaml", &saved)], "rgd.yaml");
    assert!(!said.contains("by hand"), "{said}");
    let rule = project.read("rules/shop.yaml");
    let places = ["database", "cache", "warmer", "disks", "app"].map(|id| rule.find(&format!("\n  {id}:\n")).unwrap());
    assert!(places.is_sorted(), "{rule}");
    assert_eq!(first(&project, "rules/shop.yaml")["crd"]["columns"], json!({"URL": ".status.url"}));
    assert_eq!(first(&project, "examples/shop.yaml")["spec"], json!({"name": "sample"}));
    project.write("rules/shop.test.yaml", STEPS);
    assert_passes(&project);
}

#[test]
fn a_schema_has_the_defaults_that_kro_gives_it() {
    let schema = r#"    types:
      Limits: {cpu: string | default="1"}
      Login: {user: string | required=true, port: integer | default=22}
      quantity: integer | default=3
    spec:
      limits: Limits
      login: Login
      amount: quantity
      word: string | minimum=3
      probe: {path: string | required=true default=/}
      lines: string | default="a\nb"
      about: string | default=a few words maxLength=20
      url: string | required=1 pattern="^https://"
    validation: [{expression: self.amount < 5, message: too much}]
  resources:
    - {id: all, template: {apiVersion: a.example/v1, kind: Thing, metadata: {name: a}, spec: "${schema.spec}"}}
"#;
    let (project, _) = converted(&[("rgd.yaml", &format!("{HEAD}{schema}"))], "rgd.yaml");
    let expected = json!({
        "limits": {"cpu": "1"}, "amount": 3, "lines": "a\nb", "about": "a few words", "url": "https://example.com",
    });
    assert_eq!(documents(&project.succeeds("render examples/shop.yaml"))[0]["spec"], expected);
    project.write("big.yaml", &INSTANCE.replace("name: given", "url: 'https://a', amount: 9"));
    project.refuses("render big.yaml", 1, &["too much"]);
}

#[test]
fn a_rule_may_leave_the_quotes_off_a_default_with_spaces() {
    let rule =
        |markers| format!("watch: {{apiVersion: a.example/v1, kind: A}}\ncrd:\n  spec:\n    a: string | {markers}\n");
    let project = Project::with(&[("rules/a.yaml", &rule("default=two words minLength=9"))]);
    let (status, output, errors) = project.run("check");
    assert_eq!(status, 0);
    assert_says(&(output + &errors), &["all of `two words`"]);
    project.write("rules/a.yaml", &rule("default=one required"));
    assert_eq!(project.run("check").0, 1);
}

#[test]
fn what_reaches_outside_or_holds_data_is_allowed_and_named() {
    let resources = r#"  resources:
    - {id: space, template: {apiVersion: v1, kind: Namespace, metadata: {name: "${schema.metadata.name}"}}}
    - {id: maps, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {selector: {matchExpressions: [{key: a, operator: Exists}]}}}}
    - id: count
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: count, namespace: "${space.metadata.name}"}
        data: {maps: "${string(size(maps))}"}
"#;
    let (project, said) = converted(&[("rgd.yaml", &format!("{HEAD}{resources}"))], "rgd.yaml");
    assert_says(&said, &["space, maps, count", "`delete: cascade`"]);
    let rule = first(&project, "rules/shop.yaml");
    assert_eq!([&rule["children"]["space"]["delete"], &rule["lookups"]["maps"]["namespace"]], ["cascade", "*"]);
}

#[test]
fn a_secrets_values_are_bytes() {
    let resources = r#"  resources:
    - {id: login, externalRef: {apiVersion: v1, kind: Secret, name: login}}
    - id: copy
      template:
        apiVersion: v1
        kind: Secret
        metadata: {name: copy}
        data: {same: "${base64.encode(login.data.user)}", raw: "${login.data.user}"}
        stringData:
          plain: ${string(login.data.user)}
          chosen: ${string(login.data[?'other'].orValue(b'none'))}
          manual: ${string(base64.decode(string(login.data.user)))}
          listed: ${login.data.transformList(k, v, k + '=' + string(v)).join()}
"#;
    let (project, said) = converted(&[("rgd.yaml", &format!("{HEAD}{resources}"))], "rgd.yaml");
    assert_says(&said, &["decodes it once", "waits until you create their objects: login"]);
    let case = "name: decoded
parent: {}
objects: [{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {user: YW5u}}]
expect:
  children: {copy: {stringData: {same: ann, raw: ann, plain: ann, chosen: none, manual: ann, listed: user=ann}}}";
    project.write("rules/shop.test.yaml", case);
    assert_passes(&project);
}

#[test]
fn a_loop_may_read_the_variables_of_the_resource_that_it_is_in() {
    let rest = r#"    types: {Team: {name: string | required=true, open: boolean | default=true, members: "[]string"}}
    spec: {teams: "[]Team"}
  resources:
    - id: teams
      forEach: [{team: "${schema.spec.teams}"}]
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${team.name}"}
        data:
          members: "${team.open ? team.members.map(m, m + '@' + team.name).join(',') : 'closed'}"
          key: ${random.seededString(3, team.name)}
    - id: pairs
      forEach: [{team: "${schema.spec.teams}"}, {n: "${[2]}"}]
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${team.name}-${string(n)}"}
        data: {parts: "${lists.range(n).map(i, team.name + string(i)).join()}"}
"#;
    let (project, said) = converted(&[("rgd.yaml", &format!("{HEAD}{rest}"))], "rgd.yaml");
    assert!(!said.contains("by hand"), "{said}");
    let case = "name: each has its own
parent: {spec: {teams: [{name: abc, members: [x, z]}, {name: b, open: false}, {name: c, members: []}]}}
expect:
  children:
    teams: [{data: {members: 'x@abc,z@abc', key: r6q}}, {data: {members: closed}}, {data: {members: ''}}]
    pairs: [{data: {parts: abc0abc1}}, {data: {parts: b0b1}}, {data: {parts: c0c1}}]";
    project.write("rules/shop.test.yaml", case);
    assert_passes(&project);
}

#[test]
fn what_kro_asks_the_cluster_is_taken_from_the_folder() {
    let rest = r#"    additionalPrinterColumns:
      - {name: Gone, type: string, jsonPath: .status.gone}
      - {name: Size, type: string, jsonPath: .spec.size}
      - {name: AGE, type: date, jsonPath: .metadata.creationTimestamp}
  resources:
    - id: repo
      readyWhen: ["${repo.status.conditions.exists(c, c.type == 'InstanceSynced')}"]
      template: {apiVersion: kro.run/v1, kind: Repo, metadata: {name: "${schema.metadata.labels['a.b/team']}"}}
    - {id: gate, template: {apiVersion: a.example/v1, kind: Gate, metadata: {name: a}}}
"#;
    let crd = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition
spec: {group: a.example, scope: Cluster, names: {kind: Gate, plural: gates}}";
    let files =
        [("in/a.yaml", &*format!("{HEAD}{rest}")), ("in/b.yaml", &HEAD.replace("Shop", "Repo")), ("in/c.yaml", crd)];
    let (project, said) = converted(&files, "in");
    assert_says(&said, &["the status has no `gone`", "the spec has no `size`", "`condition('Ready')` instead: repo"]);
    let rule = first(&project, "rules/shop.yaml");
    assert_eq!([&rule["children"]["repo"]["plural"], &rule["children"]["gate"]["scope"]], ["repoes", "Cluster"]);
    assert_eq!(rule["crd"]["columns"], Value::Null);
    assert_eq!(first(&project, "rules/repo.yaml")["crd"]["plural"], "repoes");
    assert_eq!(first(&project, "examples/shop.yaml")["metadata"]["labels"], json!({"a.b/team": "sample"}));
}

#[test]
fn the_stand_ins_have_what_the_definition_waits_for() {
    let rest = r#"    status: {zones: "${pools.map(p, p.status.zone)}"}
  resources:
    - id: vpc
      readyWhen:
        - ${vpc.status.conditions.exists(c, c.type == 'Up' && c.status == 'True') && vpc.status.free > 2}
        - ${has(vpc.status.arn) && vpc.status.state in ['on', 'idle'] && !vpc.status.?busy.orValue(false)}
      template: {apiVersion: ec2.services.k8s.aws/v1, kind: VPC, metadata: {name: a}}
    - id: pools
      forEach: [{n: "${[1, 2]}"}]
      readyWhen: ["${each.status.size == each.spec.size}"]
      template: {apiVersion: a.example/v1, kind: Pool, metadata: {name: "p${string(n)}"}, spec: {size: "${n}"}}
    - id: front
      includeWhen: ["${vpc.status.public}"]
      template:
        apiVersion: v1
        kind: Service
        metadata: {name: front, annotations: {second: "${vpc.status.nets[1].id}", port: "${string(vpc.status.base + 1)}"}}
        spec: {type: LoadBalancer, ports: [{port: 80}]}
"#;
    let (project, said) = converted(&[("rgd.yaml", &format!("{HEAD}{rest}"))], "rgd.yaml");
    assert_says(&said, &["--stand-in examples/stand-ins/shop.yaml"]);
    let given = documents(&project.read("examples/stand-ins/shop.yaml"));
    let [vpc, pools, front] = [0, 1, 2].map(|at| given[at]["status"].clone());
    assert_eq!(vpc["conditions"][1], json!({"type": "ACK.ResourceSynced", "status": "True"}));
    let steps = json!([
        {"statuses": {"vpc": vpc, "pools": pools}, "expect": {"conditions": {"Ready": false}}},
        {"statuses": {"front": front}, "expect": {"conditions": {"Ready": true}, "status": {"zones": ["p1-zone", "p2-zone"]}}},
    ]);
    project.write("rules/shop.test.yaml", &json!({"name": "it gets ready", "parent": {}, "steps": steps}).to_string());
    assert_passes(&project);

    let taken = Project::with(&[("rgd.yaml", &format!("{HEAD}{rest}")), ("examples/stand-ins/shop.yaml", "mine")]);
    taken.refuses("new --from rgd.yaml", 1, &["stand-ins/shop.yaml exists"]);
    assert!(!taken.path().join("rules").exists());
}

#[test]
fn of_a_key_that_is_written_twice_the_last_counts() {
    let rest = "  resources:
    - {id: a, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {old: a}, data: {new: b}}}
    - {id: b, template: {apiVersion: v1, kind: Secret, metadata: {name: b, namespace: '${a.metadata.namespace}'}}}";
    let (project, said) = converted(&[("rgd.yaml", &format!("{HEAD}{rest}"))], "rgd.yaml");
    assert_says(&said, &["rgd.yaml:9: `data` is written again"]);
    assert_eq!(documents(&project.succeeds("render examples/shop.yaml"))[0]["data"], json!({"new": "b"}));
    assert!(!said.contains("crossNamespace") && !said.contains("stand-in"), "{said}");
}

#[test]
fn the_state_of_another_definitions_instance_follows_its_ready_condition() {
    let rest = r#"    status: {repo: "${repo.status.state}"}
  resources:
    - id: repo
      readyWhen: ["${repo.status.state == 'ACTIVE'}"]
      template: {apiVersion: kro.run/v1, kind: Repo, metadata: {name: a}}
    - {id: account, template: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}}
"#;
    let (project, _) = converted(&[("rgd.yaml", &format!("{HEAD}{rest}"))], "rgd.yaml");
    let case = "name: it is active once it is ready
parent: {}
expect: {status: {repo: IN_PROGRESS}, conditions: {Ready: false}}
steps:
  - statuses: {repo: {conditions: [{type: Ready, status: 'True'}]}}
    expect: {status: {repo: ACTIVE}, conditions: {Ready: true}}";
    project.write("rules/shop.test.yaml", case);
    assert_passes(&project);
    assert_eq!(first(&project, "rules/shop.yaml")["children"]["account"]["adopt"], true);
}

#[test]
fn a_status_field_that_shows_a_secret_is_left_to_do() {
    let rest = r#"    status: {name: "${login.metadata.name}", word: "${string(login.data.word)}"}
  resources: [{id: login, template: {apiVersion: v1, kind: Secret, metadata: {name: a}}}]"#;
    let (project, said) = converted(&[("rgd.yaml", &format!("{HEAD}{rest}"))], "rgd.yaml");
    assert_says(&said, &["to do by hand: rgd.yaml:8 `word:", "a Secret's data would show"]);
    assert_eq!(first(&project, "rules/shop.yaml")["status"], json!({"name": "{{ children.login.metadata.name }}"}));
}

#[test]
fn the_test_has_a_uid_to_seed_with_and_the_example_has_none() {
    let rest = "  resources:
    - id: a
      template:
        apiVersion: v1
        kind: Secret
        metadata:
          name: ${random.seededString(4, schema.metadata.uid)}
          ownerReferences: [{apiVersion: kro.run/v1, kind: Shop, name: a, uid: '${schema.metadata.uid}'}]";
    let (project, _) = converted(&[("rgd.yaml", &format!("{HEAD}{rest}"))], "rgd.yaml");
    assert_eq!(first(&project, "rules/shop.test.yaml")["expect"]["conditions"], json!({"Ready": true}));
    assert_eq!(first(&project, "examples/shop.yaml")["metadata"], json!({"name": "sample"}));
    // The engine adds the owner reference, so the template must not.
    assert!(!project.read("rules/shop.yaml").contains("ownerReferences"));
}

#[test]
fn what_is_left_to_do_is_marked_and_listed() {
    let definition = format!("{HEAD}{SHOP}").replace("${string(spec)}", "${url(zone).getQuery()}") + "      novel: 1\n";
    let (project, said) = converted(&[("rgd.yaml", &definition)], "rgd.yaml");
    assert_says(&said, &["to do by hand: rgd.yaml:", "`getQuery` of a URL has no counterpart", "`novel`"]);
    assert_says(&project.read("rules/shop.yaml"), &["TODO `url(zone).getQuery()`", "# TODO `novel`"]);
}

#[test]
fn a_folder_gives_a_rule_for_each_definition_and_its_instances_are_the_samples() {
    let files = [
        ("kro/shop/rgd.yaml", &*format!("{HEAD}{SHOP}")),
        ("kro/shop/instance.yml", INSTANCE),
        ("kro/mall.yaml", &HEAD.replace("Shop", "Mall")),
        ("kro/pod.yaml", POD),
        ("kro/values.yaml", "a: {{ b"),
    ];
    let (project, said) = converted(&files, "kro");
    assert_says(&said, &["rules/mall.yaml", "left out: 1 Pod"]);
    assert_eq!(first(&project, "examples/shop.yaml")["spec"]["name"], "given");
    std::fs::remove_file(project.path().join("rules/mall.yaml")).unwrap();
    project.refuses("new --from kro", 1, &["exists, so nothing was written"]);
    assert!(!project.path().join("rules/mall.yaml").exists());
}

#[test]
fn other_input_is_refused_with_what_was_found() {
    let project = Project::with(&[("rgd.yaml", HEAD), ("pods/pod.yaml", POD)]);
    project.refuses("new Shop --from rgd.yaml", 2, &["names its own kind"]);
    project.refuses("new --from pods/pod.yaml", 2, &["found 1 Pod"]);
    project.refuses("new --from pods", 1, &["it has 1 Pod"]);
    for (text, why) in [
        (format!("{HEAD}---\n{POD}"), "1 Pod, 1 ResourceGraphDefinition"),
        (format!("{HEAD}---\n{HEAD}"), "defined at in.yaml:1"),
        ("services: {}\nvolumes: {}".into(), "a map with `services`, `volumes`"),
        ("# nothing".into(), "the input is empty"),
        (HEAD.replace("    kind: Shop\n", ""), "has no `kind`"),
        (format!("{HEAD}    spec: {{a: []string}}"), "invalid YAML"),
        (HEAD.replace("Shop", "../Shop"), "cannot be the `kind`"),
        (format!("{HEAD}  resources: [{{id: a}}]"), "needs either `template` or `externalRef`"),
        (format!("{HEAD}{SHOP}").replace("{name: settings}", "{}"), "needs `metadata.name` or `metadata.selector`"),
        (format!("{HEAD}{SHOP}").replace("id: app", "id: cache"), "two resources have the id `cache`"),
        (format!("{HEAD}{SHOP}").replace("${schema.spec.cached}", "yes"), "expected one `${...}`"),
    ] {
        project.write("in.yaml", &text);
        project.refuses("new --from in.yaml", 1, &[why]);
    }
    assert!(!project.path().join("rules").exists());
}
