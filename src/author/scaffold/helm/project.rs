//! What a Helm operator's project has under `config/`: its CRDs, its samples and its pod's variables.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::kinds::Kind;
use crate::object::json::items;
use crate::rule::files::{self, Sort};
use crate::yaml;

pub(super) struct Project {
    crds: Vec<Value>,
    samples: Vec<Value>,
    workloads: Vec<Value>,
}

impl Project {
    /// `folder` has the watches.yaml. A CRD that cannot be read is an error, since a guess might name another API.
    pub fn read(folder: &Path) -> Result<Project> {
        let objects = |name: &str| objects_in(&folder.join("config").join(name));
        let crds = objects("crd").into_iter().collect::<Result<Vec<_>>>()?.concat();
        let [samples, workloads] =
            ["samples", "manager"].map(|it| objects(it).into_iter().flatten().flatten().collect());
        Ok(Project { crds, samples, workloads })
    }

    /// The `spec` of the kind's CRD. A kustomize patch of it has no names.
    pub fn crd(&self, kind: &Kind) -> Option<&Value> {
        let specs = self.crds.iter().filter(|it| it["kind"] == "CustomResourceDefinition").map(|crd| &crd["spec"]);
        specs.into_iter().find(|spec| spec["group"] == kind.group() && spec["names"]["kind"] == kind.name)
    }

    pub fn sample(&self, kind: &Kind) -> Option<&Value> {
        self.samples.iter().find(|it| Kind::of(it) == *kind && it["metadata"]["name"].is_string())
    }

    /// The value that the operator's Deployment writes out for a variable.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let containers = self.workloads.iter().flat_map(|it| items(&it["spec"]["template"]["spec"]["containers"]));
        let value = containers.flat_map(|it| items(&it["env"])).find(|it| it["name"] == name)?["value"].as_str();
        // The kubelet expands `$(NAME)`.
        value.filter(|value| !value.contains('$'))
    }
}

/// The documents of each file.
fn objects_in(folder: &Path) -> Vec<Result<Vec<Value>>> {
    match files::read(folder, Sort::Rules) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        Err(error) => vec![Err(error).with_context(|| format!("cannot read {}", folder.display()))],
        Ok(files) => {
            let read = |file: files::File| Ok(yaml::read(&file.source?)?.iter().map(yaml::Node::to_json).collect());
            files.into_iter().map(read).collect()
        }
    }
}
