//! Stands in for the kubelet: runs the engine as an installed Deployment says, under its ServiceAccount's rights.

use crate::harness::*;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use bylaw::sandbox::{Audit, Request};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

pub struct Pod {
    pub engine: Engine,
    pub audit: Audit,
    volume: Volume,
}

/// The rules' ConfigMap, as a folder.
struct Volume {
    config_map: String,
    folder: PathBuf,
}

impl Volume {
    fn fill(&self, world: &World) {
        let config_map = world.get(&self.config_map);
        let part = |name: &str| config_map[name].as_object().into_iter().flatten().map(|(key, it)| (&**key, text(it)));
        let archives = part("binaryData").map(|(name, text)| (name, BASE64_STANDARD.decode(text).unwrap()));
        let files = BTreeMap::from_iter(part("data").map(|(name, text)| (name, text.into())).chain(archives));
        fs::create_dir_all(&self.folder).unwrap();
        for entry in fs::read_dir(&self.folder).unwrap().map(Result::unwrap) {
            if !files.contains_key(entry.file_name().to_str().unwrap()) {
                fs::remove_file(entry.path()).unwrap();
            }
        }
        for (name, content) in files {
            fs::write(self.folder.join(".draft"), content).unwrap();
            fs::rename(self.folder.join(".draft"), self.folder.join(name)).unwrap();
        }
    }
}

impl Pod {
    /// Shows it the ConfigMap as that is now, which a kubelet does in its own time.
    pub fn mount(&self, world: &World) {
        self.volume.fill(world);
    }

    /// Fails if the API server has refused it anything.
    #[track_caller]
    pub fn assert_never_forbidden(&mut self) {
        let requests = self.audit.requests().unwrap();
        assert!(requests.iter().any(|request| request.is_write()), "the audit log does not follow the pod");
        // A kind that the server's check of owner references has yet to learn of is no matter of permissions.
        let is_refused = |request: &&Request| request.code == 403 && !request.message.contains("find RESTMapping");
        let refused: Vec<_> = requests.iter().filter(is_refused).collect();
        assert!(refused.is_empty(), "{refused:#?}");
    }
}

impl World {
    /// `bylaw manifests` for rules in this repository, applied in `$NS-operator` and started.
    #[track_caller]
    pub fn install(&self, rules: &str, flags: &str) -> Pod {
        self.apply_manifests(rules, flags);
        self.start_pod("bylaw", "$NS-operator")
    }

    #[track_caller]
    pub fn apply_manifests(&self, rules: impl AsRef<Path>, flags: &str) {
        let mut manifests = self.bylaw(&format!("manifests --image bylaw --namespace $NS-operator {flags} --rules"));
        let file = self.folder.join("manifests.yaml");
        fs::write(&file, succeed(manifests.arg(repository("").join(rules)))).unwrap();
        self.add_restricted_namespace("$NS-operator");
        // On the server, since other tests may be making the same CRDs.
        succeed(self.sandbox.kubectl().args(["apply", "--server-side", "-f"]).arg(file));
    }

    pub fn add_restricted_namespace(&self, name: &str) {
        let labels = "{pod-security.kubernetes.io/enforce: restricted}";
        self.apply(&format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}, labels: {labels}}}}}"));
    }

    /// Starts the engine for a pod of this Deployment, once the API server has admitted one.
    #[track_caller]
    pub fn start_pod(&self, deployment: &str, namespace: &str) -> Pod {
        let namespace = self.fill(namespace);
        let pod = eventually("the Deployment's pod", || {
            let mut pods = self.list(&format!("pod@{namespace}")).into_iter();
            pods.find(|pod| pod["metadata"]["labels"]["app.kubernetes.io/component"] == deployment)
                .ok_or_else(|| format!("{:#?}", self.list(&format!("event@{namespace}"))))
        });
        let (spec, container) = (&pod["spec"], &pod["spec"]["containers"][0]);

        let volume = Volume {
            config_map: format!("configmap/{}@{namespace}", text(&spec["volumes"][0]["configMap"]["name"])),
            folder: self.folder.join(format!("mounted-{deployment}")),
        };
        volume.fill(self);

        let account = format!("system:serviceaccount:{namespace}:{}", text(&spec["serviceAccountName"]));
        let audit = self.sandbox.audit(&account).unwrap();
        let mut launch = self.engine().kubeconfig(self.sandbox.add_user(&account, Access::Granted).unwrap());
        let rules_flag = format!("--rules={}", text(&container["volumeMounts"][0]["mountPath"]));
        let arguments = container["args"].as_array().unwrap();
        assert_eq!(arguments[0], "run");
        for argument in arguments[1..].iter().map(text) {
            launch = if argument == rules_flag { launch.rules(&volume.folder) } else { launch.args(argument) };
        }
        for variable in container["env"].as_array().unwrap() {
            launch = launch.env(text(&variable["name"]), value_of(variable, &pod));
        }
        Pod { engine: launch.start(), audit, volume }
    }
}

fn value_of<'a>(variable: &'a Value, pod: &'a Value) -> &'a str {
    let Some(path) = variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() else { return text(&variable["value"]) };
    let field = path.strip_prefix("metadata.").unwrap();
    match field.strip_prefix("annotations['") {
        Some(key) => text(&pod["metadata"]["annotations"][key.trim_end_matches("']")]),
        None => text(&pod["metadata"][field]),
    }
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
