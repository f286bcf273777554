//! The work that is measured: Demos, each with a Deployment and a Service.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Result, ensure};
use bylaw::rule::RuleSet;
use http::Method;
use serde_json::{Value, json};

use crate::Args;
use crate::cluster::{Call, Cluster};
use crate::operator::Operator;

pub const RULE: &str = include_str!("../../rules/demo.yaml");
pub const API_VERSION: &str = "demoapp.my.domain/v1";
pub const DEMOES: &str = "/apis/demoapp.my.domain/v1/namespaces/default/demoes";
pub const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
pub const SERVICES: &str = "/api/v1/namespaces/default/services";

pub fn name(index: usize) -> String {
    format!("demo-{index}")
}

pub fn demo(index: usize) -> Value {
    json!({"apiVersion": API_VERSION, "kind": "Demo", "metadata": {"name": name(index)}, "spec": {"size": 1 + index % 3}})
}

/// A cluster with this many Demos that no operator has seen.
pub fn waiting(args: &Args, rule: &str, count: usize) -> Result<Cluster> {
    let cluster = Cluster::start(&args.setup)?;
    let installer = Operator::start(args, &cluster, rule)?;
    cluster.wait_for(DEMOES)?;
    drop(installer);
    cluster.create_all(DEMOES, count, demo)?;
    Ok(cluster)
}

/// Fails unless each Demo has the children that it should.
pub fn verify(cluster: &Cluster) -> Result<()> {
    let by_name = |path, pointer| -> Result<HashMap<Value, Option<Value>>> {
        Ok(cluster
            .list(path)?
            .iter()
            .map(|it| (it["metadata"]["name"].clone(), it.pointer(pointer).cloned()))
            .collect())
    };
    let (wanted, services) = (by_name(DEMOES, "/spec/size")?, by_name(SERVICES, "/spec/type")?);
    ensure!(by_name(DEPLOYMENTS, "/spec/replicas")? == wanted, "the Deployments do not match the Demos");
    ensure!(wanted.keys().all(|name| services.contains_key(name)), "a Service is missing");
    Ok(())
}

/// Milliseconds until an edit is accepted, and until its Deployment follows.
pub fn time_edit(cluster: &Cluster, index: usize, size: usize) -> Result<[f64; 2]> {
    let edit = Call(Method::PATCH, format!("{DEMOES}/{}", name(index)), json!({"spec": {"size": size}}));
    cluster.time(edit, DEPLOYMENTS, &name(index), |deployment| deployment["spec"]["replicas"] == size)
}

/// Milliseconds until a deleted Service is back.
pub fn time_repair(cluster: &Cluster, index: usize) -> Result<f64> {
    let path = format!("{SERVICES}/{}", name(index));
    let old = cluster.call(Method::GET, &path, Value::Null)?;
    let is_new = |service: &Value| service["metadata"]["uid"] != old["metadata"]["uid"];
    Ok(cluster.time(Call(Method::DELETE, path, Value::Null), SERVICES, &name(index), is_new)?[1])
}

/// The API server's own limit: the seconds that a client takes which knows all the work beforehand, and only sends
/// the three writes that each Demo needs.
pub fn floor(count: usize) -> Result<f64> {
    let cluster = Cluster::start(&[])?;
    let crd = RuleSet::from_text("demo.yaml", RULE).rules[0].crd.as_ref().map(|crd| crd.manifest.clone());
    cluster.call(Method::POST, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd.unwrap_or_default())?;
    cluster.wait_for(DEMOES)?;
    cluster.create_all(DEMOES, count, demo)?;
    let demos = cluster.list(DEMOES)?;
    let began = Instant::now();
    cluster.as_operator("floor", count, |index| writes(&demos[index]))?;
    let seconds = began.elapsed().as_secs_f64();
    verify(&cluster)?;
    Ok(seconds)
}

fn writes(demo: &Value) -> Vec<Call> {
    let name = demo["metadata"]["name"].as_str().unwrap_or_default();
    let owner = json!({"apiVersion": API_VERSION, "kind": "Demo", "name": name, "uid": demo["metadata"]["uid"], "controller": true});
    let (metadata, labels) = (json!({"name": name, "ownerReferences": [owner]}), json!({"app": name}));
    let pod = json!({"containers": [{"name": "nginx", "image": "nginx:latest", "ports": [{"containerPort": 80}]}]});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let deployment =
        json!({"replicas": demo["spec"]["size"], "selector": {"matchLabels": labels}, "template": template});
    let service = json!({"selector": labels, "ports": [{"port": 80}]});
    let apply = |path: &str, api_version: &str, kind: &str, spec: Value| {
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec});
        Call(Method::PATCH, format!("{path}/{name}?fieldManager=floor"), object)
    };
    let status = json!({"apiVersion": API_VERSION, "kind": "Demo", "status": {"observedGeneration": 1}});
    vec![
        apply(DEPLOYMENTS, "apps/v1", "Deployment", deployment),
        apply(SERVICES, "v1", "Service", service),
        Call(Method::PATCH, format!("{DEMOES}/{name}/status?fieldManager=floor"), status),
    ]
}
