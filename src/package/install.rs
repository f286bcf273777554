//! Everything that `kubectl apply` needs to install an operator.

use anyhow::Result;
use serde_json::{Value, json};

use super::Operator;
use super::delivery::Delivery;
use super::rbac::{Grants, Permissions};
use super::scope::Scope;

const RBAC: &str = "rbac.authorization.k8s.io";

pub struct Install {
    pub operator: Operator,
    /// Where the operator runs.
    pub namespace: String,
    /// Where it serves parents. Empty for everywhere.
    pub watched: Vec<String>,
    /// Each gets a Deployment, beside the one for parents of no shard.
    pub shards: Vec<String>,
    /// False leaves them to the engine, which unlike kubectl refuses a change that would break stored objects.
    pub with_crds: bool,
}

impl Install {
    /// In an order in which nothing needs what comes later.
    pub fn objects(&self) -> Result<Vec<Value>> {
        self.objects_with(&Delivery::ConfigMap)
    }

    pub(crate) fn objects_with(&self, delivery: &Delivery) -> Result<Vec<Value>> {
        let operator = &self.operator;
        // Like the CRDs it lacks our labels, so that deleting by label spares what may hold other people's objects.
        let mut objects = vec![json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}})];
        objects.extend(operator.crds(&Default::default()).filter(|_| self.with_crds));
        objects.push(self.at_home(operator.object("v1", "ServiceAccount", &operator.name)));
        objects.extend(self.access());
        if let Delivery::ConfigMap = delivery {
            objects.push(self.at_home(operator.config_map(self.scope())?));
        }
        objects.push(self.at_home(operator.metrics_service()));
        for shard in self.instances() {
            let mut deployment = operator.object("apps/v1", "Deployment", &operator.instance(shard));
            deployment["spec"] = operator.deployment_spec(self.scope(), shard, delivery, &[]);
            objects.push(self.at_home(deployment));
        }
        Ok(objects)
    }

    fn scope(&self) -> Scope<'_> {
        if self.watched.is_empty() { Scope::Cluster } else { Scope::Namespaces(&self.watched) }
    }

    fn instances(&self) -> impl Iterator<Item = Option<&str>> {
        std::iter::once(None).chain(self.shards.iter().map(|shard| Some(shard.as_str())))
    }

    fn access(&self) -> Vec<Value> {
        let rules = &self.operator.rules;
        let leases = self.instances().map(|shard| self.operator.instance(shard));
        let mut objects = self.grant(&self.operator.name, Some(&self.namespace), &Grants::at_home(leases));
        // Outside its own namespace, the name must tell this install from others.
        let name = format!("{}:{}", self.operator.name, self.namespace);
        objects.extend(self.roles(&name, Permissions::of(rules, self.scope())));
        if self.scope().manages_crds() {
            // Apart, since it can be left out where every CRD is bylaw's own.
            objects.extend(self.roles(&format!("{name}:records"), Permissions::to_annotate(rules)));
        }
        // The pod learns of a rule's removal after the role above has shrunk. `kubectl apply` leaves this one in place.
        for rule in rules.iter().filter(|rule| rule.may_hold()) {
            objects.extend(self.roles(&format!("{name}:release-{}", rule.name), Permissions::to_release(rule, rules)));
        }
        objects
    }

    fn roles(&self, name: &str, Permissions { served, mut named, mut cluster }: Permissions) -> Vec<Value> {
        let mut objects = Vec::new();
        for namespace in &self.watched {
            named.entry(namespace.clone()).or_default().absorb(served.clone());
        }
        if self.watched.is_empty() {
            cluster.absorb(served);
        }
        for (namespace, mut grants) in named {
            grants.subtract(&cluster);
            objects.extend(self.grant(name, Some(&namespace), &grants));
        }
        objects.extend(self.grant(name, None, &cluster));
        objects
    }

    /// A role and its binding, or nothing if there is nothing to grant.
    fn grant(&self, name: &str, namespace: Option<&str>, grants: &Grants) -> Vec<Value> {
        let rules = grants.policy_rules();
        if rules.is_empty() {
            return Vec::new();
        }
        let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
        let [mut role, mut binding] = [kind.to_owned(), format!("{kind}Binding")].map(|kind| {
            let mut object = self.operator.object(&format!("{RBAC}/v1"), &kind, name);
            if let Some(namespace) = namespace {
                object["metadata"]["namespace"] = namespace.into();
            }
            object
        });
        role["rules"] = rules.into();
        binding["roleRef"] = json!({"apiGroup": RBAC, "kind": kind, "name": name});
        binding["subjects"] =
            json!([{"kind": "ServiceAccount", "name": self.operator.name, "namespace": self.namespace}]);
        vec![role, binding]
    }

    fn at_home(&self, mut object: Value) -> Value {
        object["metadata"]["namespace"] = self.namespace.as_str().into();
        object
    }
}
