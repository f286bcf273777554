//! A rule with the environment that it runs in.

use std::sync::Arc;

use serde_json::{Map, Value};

use crate::kinds::Kind;
use crate::object::Object;
use crate::object::digest::{Digest, hex};
use crate::rule::Rule;
use crate::template::{Context, Data, Judge};
use crate::yaml::Diagnostic;

#[derive(Debug)]
pub struct Operator {
    pub rule: Arc<Rule>,
    /// What a rollout brings to parents: the rule and the values of its variables.
    pub revision: String,
    /// What every parent's templates see.
    pub(super) context: Context,
}

impl Operator {
    pub fn new(rule: Arc<Rule>, variable: impl Fn(&str) -> Option<String>) -> Result<Operator, Diagnostic> {
        let mut values = Map::new();
        for (name, declared) in &rule.env {
            let value = variable(name).or_else(|| declared.default.clone()).ok_or_else(|| {
                Diagnostic::error(&declared.place, format!("the environment variable {name} is not set"))
                    .help("set it for bylaw, or give it a default here")
            })?;
            values.insert(name.clone(), value.into());
        }
        let values = Value::Object(values);
        let revision = hex(Digest::of(&[&hex(rule.revision), &values.to_string()]));
        let judged = rule.clone();
        let is_ready = move |object: &Arc<Object>, context: &Context| {
            judged.criteria(&Kind::of(&object.to_json())).judge_in(object, context).health.is_ready()
        };
        let context = Context::default().with_judge(Judge(Arc::new(is_ready))).with("env", Data::json(&values));
        Ok(Operator { context, revision, rule })
    }

    /// With this process's environment.
    pub fn from_env(rule: Arc<Rule>) -> Result<Operator, Diagnostic> {
        Operator::new(rule, |name| std::env::var(name).ok())
    }
}
