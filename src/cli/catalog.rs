//! `bylaw catalog`: adds a bundle to a file-based catalog.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::names::{image, label, name};
use super::output;
use crate::package::{Catalog, overlooked};

/// Add a bundle to a catalog for the Operator Lifecycle Manager
#[derive(clap::Args)]
#[command(after_help = "Example:
  bylaw catalog --bundle-image registry.example.com/nginx-operator-bundle:0.0.1 \\
    --image registry.example.com/catalog:latest")]
pub struct Args {
    /// The folder that `bylaw bundle` wrote
    #[arg(long, value_name = "DIR", default_value = "bundle")]
    bundle: PathBuf,
    /// Where you push the bundle's image
    #[arg(long, value_name = "IMAGE", value_parser = image)]
    bundle_image: String,
    /// Where you push the catalog's image
    #[arg(long, value_parser = image)]
    image: String,
    /// The CatalogSource's name
    #[arg(long, default_value = "bylaw-catalog", value_parser = name)]
    name: String,
    /// The namespace of the CatalogSource and the Subscription
    #[arg(long, short, default_value = "operators", value_parser = label)]
    namespace: String,
    /// The catalog's folder, new or with earlier versions
    #[arg(long, value_name = "DIR", default_value = "catalog")]
    output: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let catalog = Catalog { folder: self.output, name: self.name, namespace: self.namespace, image: self.image };
        let release = catalog.add(&self.bundle, &self.bundle_image)?;
        let overlooked = overlooked(&catalog.folder, &self.bundle)?;
        if !overlooked.is_empty() {
            output::note(&format!(
                "warning: {release} cannot undo what earlier versions may have left ({}). Before you publish it, \
                 restore the catalog, and make the bundle again with --catalog {}",
                overlooked.join("; "),
                catalog.folder.display()
            ));
        }
        let folder = catalog.folder.display();
        output::note(&format!("{release} is in {folder}. Next: docker build -t {} {folder}", catalog.image));
        Ok(ExitCode::SUCCESS)
    }
}
