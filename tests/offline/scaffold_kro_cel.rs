//! What the CEL of a kro definition gives once it is converted, in a template and in the status.

use bylaw::plan::{Outcome, Preview};
use bylaw::rule::RuleSet;
use serde_json::{Value, json};

use crate::packaging::Project;
use crate::planning::*;

const FIELDS: &str = r#"
name: string | required=true
size: integer | default=7
ratio: float | default=2.0
tags: "[]string"
ports: "[]Port"
grid: "[][]integer"
labels: map[string]string
free: object
host: string
debug: boolean
tls: {secret: string}
"#;
const SPEC: &str = r#"
name: Web.a.b
tags: [b, A, a, b]
ports: [{name: http, port: 80, open: true}, {name: admin, port: 9000}]
grid: [[1, 2], [3]]
labels: {app: web, a.b/c: x}
free: {num: 7, inner: {a: 1}}
"#;

/// Each string is a field of a child of its own, and of the status. Also gives what `new` said.
fn convert(strings: &[&str]) -> (Outcome, String) {
    let resources = strings.iter().enumerate().map(|(index, text)| {
        let metadata = json!({"name": format!("c{index}")});
        let template = json!({"apiVersion": "test.example/v1", "kind": "Thing", "metadata": metadata, "out": text});
        json!({"id": format!("c{index}"), "template": template})
    });
    let status = Value::from_iter(strings.iter().enumerate().map(|(index, text)| (format!("c{index}"), *text)));
    let types = json!({"Port": {"name": "string | required=true", "port": "integer", "open": "boolean"}});
    let schema = json!({
        "group": "test.example", "apiVersion": "v1", "kind": "Widget", "types": types, "spec": parse(FIELDS), "status": status,
    });
    let spec = json!({"schema": schema, "resources": Value::from_iter(resources)});
    let definition = json!({"apiVersion": "kro.run/v1alpha1", "kind": "ResourceGraphDefinition", "spec": spec});
    let project = Project::with(&[("rgd.yaml", &definition.to_string())]);
    let said = project.succeeds("new --from rgd.yaml");
    let set = RuleSet::from_text("widget.yaml", &project.read("rules/widget.yaml"));
    (plan(&set, &widget(parse(SPEC)), &[], Preview::AllChildren), said)
}

/// Each string gives the YAML beside it. `waits` holds its child back, and leaves its status field out.
#[track_caller]
fn assert_gives(cases: &[(&str, &str)]) {
    let (outcome, said) = convert(&Vec::from_iter(cases.iter().map(|(text, _)| *text)));
    assert!(!said.contains("by hand"), "{said}");
    let mut wrong = Vec::new();
    for (index, (text, expected)) in cases.iter().enumerate() {
        let id = format!("c{index}");
        let made = outcome.rendered.iter().find(|it| it.id == id).map(|it| it.manifest["out"].clone());
        let expected = (*expected != "waits").then(|| parse(expected));
        if made != expected || outcome.status[&id] != expected.unwrap_or_default() {
            wrong.push(format!("{text} gives {made:?}, and {} in the status", outcome.status[&id]));
        }
    }
    wrong.extend(outcome.problems.iter().filter(|it| it.reason.is_stalled()).map(|it| it.message.clone()));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn operators_keep_their_meaning() {
    assert_gives(&[
        ("${schema.spec.size / 2}", "3"),
        ("${-schema.spec.size / 2}", "-3"),
        ("${-schema.spec.size % 4}", "-3"),
        ("${schema.spec.size % -4}", "3"),
        ("${schema.spec.free.num / 2}", "3"),
        ("${schema.spec.free.num / schema.spec.free.inner.a}", "7"),
        ("${type(schema.spec.free.num) == int && type(schema.spec.name) != map}", "true"),
        ("${schema.spec.ratio / 4.0}", "0.5"),
        ("${10 - (schema.spec.size - 1) * 2 - (1 - 2)}", "-1"),
        ("${100 / (schema.spec.size * 2)}", "7"),
        ("${schema.spec.name + '-' + string(schema.spec.size + 1)}", "Web.a.b-8"),
        ("${schema.spec.tags + ['c']}", "[b, A, a, b, c]"),
        ("${!(schema.spec.size > 1) == false}", "true"),
        ("${'a' in schema.spec.tags && !('z' in schema.spec.labels)}", "true"),
        ("${(schema.spec.size > 9 ? 'l' : schema.spec.size > 5 ? 'm' : 's') + '!'}", "m!"),
        ("${true ? has(schema.spec.host) : true}", "false"),
        ("${schema.spec.labels['a.b/c'] + schema.metadata.name + schema.kind}", "xaWidget"),
    ]);
}

#[test]
fn what_is_absent_waits_unless_it_is_optional_or_tested() {
    assert_gives(&[
        ("${schema.spec.host}", "waits"),
        ("https://${schema.spec.host}/", "waits"),
        ("${size(schema.spec.host) + 1}", "waits"),
        ("${schema.spec.host != 'a'}", "waits"),
        ("${schema.spec.tags[9]}", "waits"),
        ("${schema.spec.tls.?secret}", "waits"),
        ("${schema.spec.?tls.secret}", "null"),
        ("${schema.spec.?tls.?secret.orValue('none')}", "none"),
        ("${schema.spec.labels[?'z'].or(schema.spec.?host).hasValue()}", "false"),
        ("${schema.spec.?name.orValue(schema.spec.host)}", "Web.a.b"),
        ("${schema.spec.?host.value()}", "waits"),
        ("${has(schema.spec.host) ? schema.spec.host : 'any'}", "any"),
        ("${!has(schema.spec.host) || size(schema.spec.host) > 3}", "true"),
        ("${schema.spec.size > 1 ? 'big' : schema.spec.host}", "big"),
        ("${schema.spec.size > 9 ? 'big' : schema.spec.host}", "waits"),
        ("${schema.spec.debug || schema.spec.size > 1}", "true"),
        ("${schema.spec.debug && schema.spec.size > 9}", "false"),
        ("${schema.spec.debug && schema.spec.size > 1}", "waits"),
        ("${schema.spec.size > 9 && schema.spec.debug}", "false"),
        ("${schema.spec.size > 9 ? 1 : omit()}", "null"),
        ("${schema.spec.?host.optMap(h, h + '!').orValue('no')}", "'no'"),
        ("${schema.spec.?size.optMap(n, n + 1).orValue(0)}", "8"),
        ("${schema.spec.?free.optFlatMap(f, f.?inner.?z).hasValue()}", "false"),
        ("${schema.spec.ports.map(p, p.?open).unwrapOpt()}", "[true]"),
        ("${'z' in schema.spec.labels ? schema.spec.labels['z'] : 'other'}", "other"),
        ("${has(schema.spec.free.list) ? schema.spec.free.list.map(n, n + 1) : [0]}", "[0]"),
        ("${schema.spec.size > 9 ? schema.spec.free.list.map(n, n + 1) : [0]}", "[0]"),
        ("${schema.spec.free.list.map(n, n + 1)}", "waits"),
        ("${size(schema.spec.free.list.map(n, n + 1))}", "waits"),
        ("${schema.spec.ports.map(p, {'open': p.open})}", "waits"),
        ("${schema.spec.ports.map(p, p.open ? 1 : 2)}", "waits"),
        ("${schema.spec.ports.filter(p, p.open || p.port * 2 < 0).size()}", "waits"),
        ("${schema.spec.ports.map(p, [1].map(n, p.open ? n : 0))}", "waits"),
        ("${schema.spec.ports.sortBy(p, p.open ? 1 : 2)}", "waits"),
        ("${schema.spec.labels.transformMap(k, v, v + schema.spec.host)}", "waits"),
        ("${random.seededString(4, schema.spec.host)}", "waits"),
        ("${[1, ?schema.spec.?host]}", "[1]"),
        ("${{'a': {'b': 1}, ?'h': schema.spec.?host, ?'s': schema.spec.?size}}", "{a: {b: 1}, s: 7}"),
    ]);
}

#[test]
fn text_stays_as_it_is_written() {
    assert_gives(&[
        ("{{ .Values.a }} {% b %}", "'{{ .Values.a }} {% b %}'"),
        ("{{ a }} ${schema.spec.name} {# {%", "'{{ a }} Web.a.b {# {%'"),
        ("{${schema.spec.name}}\n", r#""{Web.a.b}\n""#),
        (r#"echo ${"${HOME}"} ${unclosed"#, "echo ${HOME} ${unclosed"),
        (r#"${"{{ a }}"}"#, "'{{ a }}'"),
        (r#"${'it\'s ' + "a \"b\"\n" + r'\d\'}"#, r#""it's a \"b\"\n\\d\\""#),
        ("${'é' + schema.spec.name // why\n}", "éWeb.a.b"),
    ]);
}

#[test]
fn macros_become_filters_or_loops() {
    assert_gives(&[
        ("${schema.spec.ports.map(p, p.name)}", "[http, admin]"),
        ("${schema.spec.ports.map(p, p.open)}", "waits"),
        ("${schema.spec.ports.filter(p, 100 < p.port && p.name != 'x')[0].name}", "admin"),
        ("${schema.spec.ports.map(p, has(p.open), p.port)}", "[80]"),
        ("${schema.spec.ports.exists(p, p.name == 'x' || p.name.startsWith('ad'))}", "true"),
        ("${schema.spec.ports.all(p, p.port > 80)}", "false"),
        ("${schema.spec.ports.all(p, p.port * 2 > 80)}", "true"),
        ("${schema.spec.tags.exists_one(t, t == 'b')}", "false"),
        ("${schema.spec.tags.filter(t, !(t in ['a', 'b']))}", "[A]"),
        ("${schema.spec.labels.map(k, k)}", "[a.b/c, app]"),
        ("${schema.spec.tags.map(env, env + '!').join(',')}", "b!,A!,a!,b!"),
        ("${schema.spec.grid.map(row, row + [0])}", "[[1, 2, 0], [3, 0]]"),
        ("${schema.spec.grid.map(row, {'twice': row.map(n, n * 2)})}", "[{twice: [2, 4]}, {twice: [6]}]"),
        ("${schema.spec.ports.map(p, has(p.open) && p.open, {'to': p.port + 1})}", "[{to: 81}]"),
        ("${schema.spec.labels.transformList(k, v, k + '=' + v)}", "[a.b/c=x, app=web]"),
        ("${schema.spec.tags.transformList(i, t, i < 2, t + string(i))}", "[b0, A1]"),
        ("${schema.spec.labels.transformMap(k, v, k == 'app', v + '!')}", "{app: web!}"),
        ("${schema.spec.labels.transformMapEntry(k, v, {v: k})}", "{x: a.b/c, web: app}"),
        ("${schema.spec.ports.sortBy(p, p.name)[0].port}", "9000"),
        ("${schema.spec.ports.sortBy(p, -p.port).map(p, p.name)}", "[admin, http]"),
        ("${schema.spec.ports.all(p, p.name != 'http' || p.port == 80)}", "true"),
        ("${schema.spec.ports.all(p, p.name == 'x' || p.port == 80)}", "false"),
        ("${schema.spec.ports.exists(p, p.port > 80 && (p.name == 'x' || p.name.contains('dm')))}", "true"),
        ("${schema.spec.ports.filter(p, !p.?open.orValue(false)).map(p, p.name)}", "[admin]"),
        ("${schema.spec.ports.filter(p, p.?open.orValue(true)).size()}", "2"),
        ("${schema.spec.ports.filter(p, p.?name.orValue('') != 'http').size()}", "1"),
        ("${schema.spec.ports.filter(p, p.port == 80 || p.port > 1).size()}", "2"),
        ("${schema.spec.grid.map(row, row.map(n, n * size(row)))}", "[[2, 4], [3]]"),
        ("${schema.spec.grid.map(n, n.map(n, [1, 2].map(m, m * n))).flatten(2)}", "[1, 2, 2, 4, 3, 6]"),
        ("${schema.spec.ports.filter(p, schema.spec.tags.exists(t, p.name.startsWith(t)))[0].port}", "9000"),
        ("${[1, 2].map(x, cel.bind(a, x, [10].map(x, a + x)))}", "[[11], [12]]"),
        ("${schema.spec.labels.all(k, v, k != v)}", "true"),
        ("${schema.spec.tags.transformMapEntry(i, t, i < 2, {t: i})}", "{b: 0, A: 1}"),
        ("${cel.bind(n, schema.spec.size + 1, n * n)}", "64"),
    ]);
}

#[test]
fn functions_give_what_kro_gives() {
    assert_gives(&[
        ("${schema.spec.name.split('.').slice(0, 2).join('-').lowerAscii()}", "web-a"),
        ("${schema.spec.name.split('.', 2)}", "[Web, a.b]"),
        ("${schema.spec.name.replace('.', '_', 1).substring(2)}", "b_a.b"),
        ("${[schema.spec.name.indexOf('.'), schema.spec.name.indexOf('z'), size('é')]}", "[3, -1, 1]"),
        ("${schema.spec.name.matches('^W') && schema.spec.name.contains('.a')}", "true"),
        ("${schema.spec.name.find('[a-z]+') + schema.spec.name.charAt(0)}", "ebW"),
        ("${'%s:%d%%'.format([schema.spec.name, schema.spec.size])}", "Web.a.b:7%"),
        ("${[string(schema.spec.ratio), string(2.5), string(true)]}", "['2', '2.5', 'true']"),
        ("${int('12') + int(-2.7)}", "10"),
        ("${schema.spec.tags.distinct().sort()}", "[A, a, b]"),
        ("${['a', 'B'].min() + ['a', 'B'].max()}", "Ba"),
        ("${schema.spec.grid.flatten().reverse()}", "[3, 2, 1]"),
        ("${lists.range(4).sum()}", "6"),
        ("${lists.removeAtIndex(lists.setAtIndex([1, 2, 3], 0, 9), 1)}", "[9, 3]"),
        ("${schema.spec.free.merge({'inner': {'b': 2}})}", "{num: 7, inner: {b: 2}}"),
        ("${schema.spec.free.deepMerge({'inner': {'b': 2}})}", "{num: 7, inner: {a: 1, b: 2}}"),
        ("${json.unmarshal(json.marshal(schema.spec.labels)).app}", "web"),
        ("${base64.encode(bytes('hi')) + string(base64.decode('aGk='))}", "aGk=hi"),
        ("${quantity('500Mi').add(quantity('600Mi')).compareTo(quantity('1Gi'))}", "1"),
        ("${'%x'.format([hash.sha256('abc')]).substring(0, 8)}", "ba7816bf"),
        ("${random.seededString(10, 'abc')}", "r6qfjs5dr6"),
        ("${random.seededInt(10, 1000, 'abc')}", "394"),
        ("${base64.encode(hash.sha256('abc'))}", "ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0="),
        (
            "${[schema.spec.name.lastIndexOf('.'), 'aaa'.lastIndexOf('aa'), schema.spec.name.indexOf('.', 4)]}",
            "[5, 1, 5]",
        ),
        (
            "${[schema.spec.tags.indexOf('b'), schema.spec.tags.lastIndexOf('b'), schema.spec.tags.indexOf('z')]}",
            "[0, 3, -1]",
        ),
        ("${[[1, 2].isSorted(), schema.spec.tags.isSorted()]}", "[true, false]"),
        ("${[[[1]], [[2], [3]]].flatten()}", "[[1], [2], [3]]"),
        ("${lists.range(2) + [7]}", "[0, 1, 7]"),
        ("${'a1b22c3'.findAll('[0-9]+', 2) + ['abc'.reverse()]}", "['1', '22', cba]"),
        ("${'%.2f %x %s'.format([schema.spec.ratio, 255, true])}", "2.00 ff true"),
        ("${json.marshal({'b': '<', 'a': [1]})}", r#"'{"a":[1],"b":"\u003c"}'"#),
        ("${[isQuantity('1Gi'), isQuantity('1GB'), quantity('1500m').isInteger()]}", "[true, false, false]"),
        ("${quantity('100m').add(quantity('200m')).compareTo(quantity('300m'))}", "0"),
    ]);
}

#[test]
fn urls_addresses_versions_and_moments_are_held_as_text() {
    assert_gives(&[
        (
            "${cel.bind(u, url('https://me@a.example:8443/x?y'), [u.getScheme(), u.getHost(), u.getHostname(), u.getPort()])}",
            "[https, 'a.example:8443', a.example, '8443']",
        ),
        (
            "${[url('http://[::1]/').getHostname(), url('http://[::1]/').getPort(), url('/a').getHost()]}",
            "['::1', '', '']",
        ),
        (
            "${[ip('::1').family(), cidr('10.1.0.0/16').ip().family(), cidr('10.1.0.0/16').prefixLength()]}",
            "[6, 4, 16]",
        ),
        ("${string(cidr('10.1.2.3/16').masked())}", "10.1.0.0/16"),
        ("${['10.1.9.9', '10.2.0.1', '::1'].map(a, cidr('10.1.0.0/16').containsIP(a))}", "[true, false, false]"),
        ("${['10.1.2.0/24', '10.0.0.0/8'].map(c, cidr('10.1.0.0/16').containsCIDR(c))}", "[true, false]"),
        ("${[semver('1.22.3-rc.1').minor(), semver('v2', true).patch()]}", "[22, 0]"),
        (
            "${['1.9.0', '1.10.0-rc.1', '1.10.0+a-b', '1.11.0'].map(v, semver(v).compareTo(semver('1.10.0')))}",
            "[-1, -1, 0, 1]",
        ),
        ("${[isSemver('1.2.3-a+b'), isSemver('v1.2')]}", "[true, false]"),
        ("${string(timestamp('2026-01-01T00:00:00Z') + duration('90m'))}", "'2026-01-01T01:30:00Z'"),
    ]);
}

#[test]
fn what_has_no_counterpart_is_listed_and_makes_no_object() {
    let deep = format!("${{1{}}}", " + 1".repeat(500));
    let cases = [
        ("${base64.encode(hash.md5('a'))}", "`hash.md5` has no counterpart"),
        ("${HOME}", "`HOME` is neither"),
        ("a ${1 +} b", "not CEL"),
        ("${!!true}", "`!!` cannot be read"),
        ("${duration('1h')}", "a duration as a field's value"),
        ("${semver('1.0.0-a').isLessThan(semver('1.0.0-b'))}", "`isLessThan` of a version"),
        ("${size(bytes('é'))}", "`size` of bytes"),
        (&deep, "too deeply nested"),
    ];
    let (outcome, said) = convert(&cases.map(|(text, _)| text));
    assert_says(&said, &cases.map(|(_, why)| why));
    assert_eq!(outcome.rendered, []);
}
