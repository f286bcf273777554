//! Our own charts render as a real Helm renders them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value as Json;

use super::helm;
use super::support::{API_VERSIONS, KUBERNETES, Memory, folder, load, render_with};
use crate::chart::{Chart, Package, output};
use crate::gotemplate::{Budget, functions, yaml};

/// What `helm template` makes: CRDs, objects and hooks, with lists opened.
fn by_helm(chart: &Path, values: Option<&Path>) -> Vec<Json> {
    let mut command = helm::command();
    command.args(["template", "one", "--namespace", "home", "--include-crds", "--skip-tests"]).arg(chart);
    command.args(["--kube-version", KUBERNETES, "--api-versions", &API_VERSIONS.join(",")]);
    let done = command.args(values.iter().flat_map(|path| [Path::new("--values"), path])).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    let documents = output::documents("helm", &done.stdout, &mut Budget::default()).unwrap();
    documents.into_iter().flat_map(|it| output::open(it).unwrap()).map(|manifest| manifest.json).collect()
}

fn assert_same(chart: &Chart, path: &Path, values: Option<&Path>) {
    let given = values.map_or(Json::Null, |it| yaml::read(&fs::read(it).unwrap(), &mut Budget::default()).unwrap());
    let rendering = render_with(chart, &given, &mut Memory::default()).unwrap();
    let mut hooks = Vec::from_iter(rendering.hooks.into_iter().map(|hook| hook.manifest));
    // `helm template` prints hooks as they were written, and not in the order in which they run.
    hooks.sort_by_key(|hook| hook.json["metadata"]["name"].to_string());
    let ours = rendering.crds.into_iter().chain(rendering.objects.into_iter().chain(hooks).map(|it| it.json));
    let [ours, theirs] = [ours.collect(), by_helm(path, values)].map(|all| serde_json::to_string_pretty(&all).unwrap());
    let difference = similar::TextDiff::from_lines(&theirs, &ours).unified_diff().context_radius(1).to_string();
    assert!(ours == theirs, "with {values:?}, from Helm's to ours:\n{difference}");
}

#[test]
fn the_language_and_its_functions_give_what_helm_gives() {
    assert_same(&load("language"), &folder("language"), None);
}

#[test]
fn every_function_is_in_that_comparison() {
    let read = |name| fs::read_to_string(folder("language/templates").join(name)).unwrap();
    let text = read("_cases.tpl") + &read("_functions.tpl");
    let words = BTreeSet::from_iter(text.split(|sign: char| !sign.is_alphanumeric() && sign != '_'));
    let missing = functions::all().flat_map(|function| function.names()).filter(|name| !words.contains(name));
    assert_eq!(Vec::from_iter(missing), [""; 0]);
}

#[test]
fn subcharts_and_their_values_give_what_helm_gives() {
    let (chart, path) = (load("family"), folder("family"));
    assert_same(&chart, &path, None);
    for values in fs::read_dir(path.join("ci")).unwrap() {
        assert_same(&chart, &path, Some(&values.unwrap().path()));
    }
}

#[test]
fn helm_reads_our_archive_and_we_read_helms() {
    let (chart, scratch) = (load("family"), tempfile::tempdir().unwrap());
    let ours = scratch.path().join("ours.tgz");
    fs::write(&ours, chart.package().pack()).unwrap();
    assert_same(&chart, &ours, None);

    let done = helm::command().arg("package").arg(folder("family")).arg("-d").arg(scratch.path()).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    let theirs = scratch.path().join("family-0.1.0.tgz");
    assert_same(&Chart::load(&Package::read(&theirs).unwrap()).unwrap(), &theirs, None);
}
