//! Stands in for the kubelet: runs the engine as an installed Deployment says, under its ServiceAccount's rights.

use crate::harness::*;
use bylaw::sandbox::Audit;
use std::fs;

pub struct Pod {
    pub engine: Engine,
    pub audit: Audit,
}

impl Pod {
    /// Fails if the API server has refused it anything.
    #[track_caller]
    pub fn assert_never_forbidden(&mut self) {
        let requests = self.audit.requests().unwrap();
        assert!(requests.iter().any(|request| request.is_write()), "the audit log does not follow the pod");
        let refused: Vec<_> = requests.iter().filter(|request| request.code == 403).collect();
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
    pub fn apply_manifests(&self, rules: impl AsRef<std::path::Path>, flags: &str) {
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

        let mounted = self.folder.join(format!("mounted-{deployment}"));
        fs::create_dir_all(&mounted).unwrap();
        let config_map = self.get(&format!("configmap/{}@{namespace}", text(&spec["volumes"][0]["configMap"]["name"])));
        for (name, content) in config_map["data"].as_object().unwrap() {
            fs::write(mounted.join(name), text(content)).unwrap();
        }

        let account = format!("system:serviceaccount:{namespace}:{}", text(&spec["serviceAccountName"]));
        let audit = self.sandbox.audit(&account).unwrap();
        let mut launch = self.engine().kubeconfig(self.sandbox.add_user(&account, Access::Granted).unwrap());
        let rules_flag = format!("--rules={}", text(&container["volumeMounts"][0]["mountPath"]));
        let arguments = container["args"].as_array().unwrap();
        assert_eq!(arguments[0], "run");
        for argument in arguments[1..].iter().map(text) {
            launch = if argument == rules_flag { launch.rules(&mounted) } else { launch.args(argument) };
        }
        for variable in container["env"].as_array().unwrap() {
            launch = launch.env(text(&variable["name"]), value_of(variable, &pod));
        }
        Pod { engine: launch.start(), audit }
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
