//! One chart's files, sorted by their roles and parsed.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value as Json;

use super::archive::{self, Files, Tally};
use super::error::Error;
use super::metadata::Metadata;
use super::output;
use super::schema::Schema;
use crate::gotemplate::{self, Budget, File, Map, MapType, Str, Value, yaml};

const MAX_NESTING: usize = 10;

pub(super) struct Source {
    pub metadata: Metadata,
    /// Never changed. A render works on a lazy copy.
    pub values: Map,
    /// As in Helm, a schema that does not compile matters only while its chart is enabled.
    pub schema: Option<Result<Schema, String>>,
    /// By their paths in the chart.
    pub templates: Vec<(String, File)>,
    /// `.Files`. Never changed.
    pub files: Map,
    /// The files of `crds/`. They stay text, which is a small part of their size as objects.
    crds: Files,
    /// Those objects without their schemas.
    pub crd_heads: Vec<Json>,
    pub subcharts: Vec<Arc<Source>>,
}

pub(super) fn is_partial(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with('_'))
}

impl Source {
    pub fn load(files: &Files) -> Result<Source, Error> {
        Source::nested(files.clone(), "", &mut Tally::default(), 0)
    }

    /// `folder` is where the files were found, for errors. It is empty at the top, and else ends in `/`.
    fn nested(mut files: Files, folder: &str, tally: &mut Tally, depth: usize) -> Result<Source, Error> {
        if depth > MAX_NESTING {
            return Err(Error::at(folder, format!("subcharts are nested past the limit of {MAX_NESTING} levels")));
        }
        for contents in files.values_mut() {
            *contents = contents.strip_prefix("\u{FEFF}".as_bytes()).map_or_else(|| contents.clone(), Arc::from);
        }
        let metadata = read_metadata(&mut files, folder)?;
        let folder = if depth == 0 { &format!("{}/", metadata.name.0) } else { folder };
        let values = read_values(&files.remove("values.yaml").unwrap_or_default(), &format!("{folder}values.yaml"))?;
        let schema = files.remove("values.schema.json").map(|text| Schema::compile(&text));
        let (mut templates, mut others, mut nested) = (Vec::new(), Files::new(), BTreeMap::<String, Files>::new());
        for (path, contents) in files {
            if let Some(inner) = path.strip_prefix("charts/").filter(|_| !path.ends_with(".prov")) {
                let (name, rest) = inner.split_once('/').unwrap_or((inner, ""));
                nested.entry(name.into()).or_default().insert(rest.into(), contents);
            } else if !path.starts_with("templates/") {
                others.insert(path, contents);
            } else if !metadata.is_library() || is_partial(&path) {
                let parsed = gotemplate::parse(&contents, &mut Budget::default());
                let parsed = parsed.map_err(|fault| Error::in_file(&format!("{folder}{path}"), fault))?;
                templates.push((path, parsed));
            }
        }
        let mut subcharts = Vec::new();
        for (name, mut files) in nested.into_iter().filter(|(name, _)| !name.starts_with(['_', '.'])) {
            let place = format!("{folder}charts/{name}");
            if let Some(packed) = files.get("").filter(|_| name.ends_with(".tgz")) {
                files = archive::unpack(&packed[..], tally).map_err(|error| Error::at(&place, error))?;
            }
            subcharts.push(Arc::new(Source::nested(files, &format!("{place}/"), tally, depth + 1)?));
        }
        let is_manifest = |path: &str| [".yaml", ".yml", ".json"].iter().any(|end| path.to_lowercase().ends_with(end));
        let crds =
            others.clone().into_iter().filter(|(path, _)| path.starts_with("crds/") && is_manifest(path)).collect();
        let files = others.into_iter().map(|(path, contents)| (Str::new(path), Value::Bytes(contents)));
        let files = Map::new(MapType::Files, files.collect());
        let source = Source { metadata, values, schema, templates, files, crds, crd_heads: Vec::new(), subcharts };
        let mut crd_heads = source.crds(folder.trim_end_matches('/'))?;
        for spec in crd_heads.iter_mut().filter_map(|crd| crd.get_mut("spec")?.as_object_mut()) {
            spec.remove("versions");
        }
        Ok(Source { crd_heads, ..source })
    }

    /// The objects of its own `crds/`.
    pub fn crds(&self, folder: &str) -> Result<Vec<Json>, Error> {
        let mut crds = Vec::new();
        for (path, text) in &self.crds {
            for document in output::documents(&format!("{folder}/{path}"), text, &mut Budget::default())? {
                crds.extend(output::open(document)?.into_iter().map(|manifest| manifest.json));
            }
        }
        Ok(crds)
    }
}

/// Takes the files that templates do not see out of `files`.
fn read_metadata(files: &mut Files, folder: &str) -> Result<Metadata, Error> {
    let mut fields = serde_json::Map::new();
    for name in ["Chart.yaml", "requirements.yaml"] {
        let place = format!("{folder}{name}");
        match files.get(name).map(|text| yaml::read(text, &mut Budget::default())) {
            Some(Ok(Json::Object(more))) => fields.extend(more),
            Some(Err(fault)) => return Err(Error::in_file(&place, fault)),
            Some(Ok(Json::Null)) | None if !fields.is_empty() => {}
            Some(Ok(_)) => return Err(Error::at(place, "this must be a map")),
            None => return Err(Error::at(place, "this file is missing")),
        }
    }
    let metadata = Metadata::new(fields.into()).map_err(|problem| Error::at(format!("{folder}Chart.yaml"), problem))?;
    let hidden = ["Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock"];
    hidden[..if metadata.api_version.0 == "v1" { 2 } else { 4 }].iter().for_each(|name| drop(files.remove(*name)));
    Ok(metadata)
}

fn read_values(text: &[u8], place: &str) -> Result<Map, Error> {
    match yaml::read(text, &mut Budget::default()).map_err(|fault| Error::in_file(place, fault))? {
        Value::Map(values) => Ok(values),
        Value::Nil => Ok(Map::empty()),
        _ => Err(Error::at(place, "this must be a map")),
    }
}
