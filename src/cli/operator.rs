//! The flags that `manifests` and `bundle` share: the rules, and the pod that runs them.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::names::image;
use super::output;
use super::rules::RulesArg;
use crate::package::{Delivery, ImageFolder, OWN_VARIABLES, Operator};

#[derive(clap::Args)]
pub struct OperatorArgs {
    #[command(flatten)]
    rules: RulesArg,
    /// The bylaw image
    #[arg(long, value_parser = image)]
    image: String,
    /// Make no ConfigMap: the image has the rules and their charts in this folder
    #[arg(long, value_name = "DIR")]
    rules_in_image: Option<ImageFolder>,
    /// How many pods: one leads, the others stand by
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    replicas: u16,
    /// A variable for the pod, which rules read under `env`; repeat it for more
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
}

impl OperatorArgs {
    pub fn delivery(&self) -> Delivery {
        self.rules_in_image.clone().map_or(Delivery::ConfigMap, Delivery::Image)
    }

    pub fn load(self, name: String) -> Result<Operator> {
        let set = self.rules.load()?;
        let env = BTreeMap::from_iter(self.env);
        for (key, variable) in set.rules.iter().flat_map(|rule| &rule.env) {
            if variable.default.is_none() && !env.contains_key(key) && !OWN_VARIABLES.contains(&key.as_str()) {
                bail!("{} needs the variable {key}: give it with --env {key}=VALUE", variable.place);
            }
        }
        let files = set.files.into_iter().map(|file| file.source).collect::<Result<_, _>>()?;
        Ok(Operator { name, image: self.image, replicas: self.replicas, env, rules: set.rules, files })
    }
}

/// For an operator that has no right to CRDs.
pub fn warn_of_charts_crds(operator: &Operator) {
    let names = Vec::from_iter(operator.crds_of_charts()).join(", ");
    if !names.is_empty() {
        output::note(&format!("warning: this operator may not create its charts' CRDs: install {names} yourself"));
    }
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, _)) if OWN_VARIABLES.contains(&name) => Err("the Deployment sets that variable itself"),
        Some((name, value)) if !name.is_empty() => Ok((name.into(), value.into())),
        _ => Err("write it as NAME=VALUE"),
    }
}
