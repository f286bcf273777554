//! Charts made of texts, and a host that keeps things in memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use crate::chart::{Capabilities, Chart, Draw, Error, Host, Package, Release, Rendering};

pub const KUBERNETES: &str = "v1.34.3";
pub const API_VERSIONS: [&str; 3] = ["v1", "apps/v1", "example.com/v1/Thing"];

#[derive(Default)]
pub struct Memory {
    pub kept: BTreeMap<String, String>,
    /// In the order in which they were made.
    pub made: Vec<Draw>,
}

impl Host for Memory {
    fn lookup(&mut self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Json, String> {
        match kind {
            "Echo" => Ok(json!({"asked": [api_version, namespace, name], "count": 1_000_000})),
            "Node" => Err("Nodes may not be read".into()),
            _ => Ok(json!({})),
        }
    }

    fn recall(&mut self, draw: &Draw) -> Option<String> {
        self.kept.get(&draw.key).cloned()
    }

    fn keep(&mut self, draw: &Draw, value: &str) {
        self.kept.insert(draw.key.clone(), value.into());
        self.made.push(draw.clone());
    }
}

pub fn folder(name: &str) -> PathBuf {
    Path::new("tests/offline/charts").join(name)
}

pub fn load(name: &str) -> Chart {
    Chart::load(&Package::read(&folder(name)).unwrap()).unwrap()
}

/// It is named `c`, unless the files have a `Chart.yaml`.
pub fn package(files: &[(&str, &str)]) -> Package {
    let all = [("Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}")].iter().chain(files);
    Package::new(all.fold(BTreeMap::new(), |mut files, (path, text)| {
        files.insert(path.to_string(), text.as_bytes().into());
        files
    }))
}

pub fn render_with(chart: &Chart, values: &Json, host: &mut Memory) -> Result<Rendering, Error> {
    let now = "2030-01-02T03:04:05Z".parse().unwrap();
    let release = Release { name: "one".into(), namespace: "home".into(), revision: 1, is_install: true, now };
    let capabilities = Capabilities { version: KUBERNETES.into(), api_versions: API_VERSIONS.map(Into::into).into() };
    chart.render(&release, values, &capabilities, host)
}

pub fn render(files: &[(&str, &str)], values: &Json) -> Result<Rendering, Error> {
    render_with(&Chart::load(&package(files))?, values, &mut Memory::default())
}

/// A chart whose one object has the output of the template as its `text`. The template stands on line 1 of `_t.tpl`.
pub fn printer(template: &str) -> Result<Chart, Error> {
    let object = "kind: Text\ntext: {{ include \"c/templates/_t.tpl\" . | toJson }}";
    Chart::load(&package(&[("templates/_t.tpl", template), ("templates/text.yaml", object)]))
}

pub fn print_with(template: &str, values: &Json, host: &mut Memory) -> Result<String, Error> {
    Ok(render_with(&printer(template)?, values, host)?.objects[0].json["text"].as_str().unwrap().into())
}

pub fn print(template: &str) -> Result<String, Error> {
    print_with(template, &Json::Null, &mut Memory::default())
}
