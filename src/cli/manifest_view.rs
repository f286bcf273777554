//! The text of rendered children, for `bylaw render` and `bylaw eval`.

use anyhow::Result;
use serde_json::json;

use crate::plan::Rendered;
use crate::rule::PATCH_PREFIX;
use crate::yaml;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

pub fn manifests(rendered: &[Rendered], format: Format) -> Result<String> {
    Ok(match format {
        Format::Yaml => rendered.iter().map(document).collect::<Result<Vec<_>>>()?.join("---\n"),
        Format::Json => {
            let items = Vec::from_iter(rendered.iter().map(|it| &it.manifest));
            format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": items}))
        }
    })
}

fn document(Rendered { id, manifest }: &Rendered) -> Result<String> {
    let text = yaml::write(manifest)?;
    Ok(if id.starts_with(PATCH_PREFIX) {
        format!("# {id}: only these fields, on an object that exists\n{text}")
    } else {
        text
    })
}
