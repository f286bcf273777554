//! Each layer imports only the layers that are listed for it.

use std::fs;

use regex::Regex;

use super::sources;

/// Each layer, with all that it may import.
const LAYERS: &[(&str, &[&str])] = &[
    ("yaml", &[]),
    ("kinds", &[]),
    ("object", &["kinds"]),
    ("gotemplate", &[]),
    ("chart", &["gotemplate"]),
    ("template", &["yaml", "kinds", "object", "gotemplate"]),
    ("rule", &["yaml", "kinds", "object", "chart", "template"]),
    ("plan", &["yaml", "kinds", "object", "chart", "template", "rule"]),
    ("cluster", &["kinds", "object"]),
    ("engine", &["yaml", "kinds", "object", "chart", "rule", "plan", "cluster"]),
    ("package", &["yaml", "kinds", "object", "chart", "rule"]),
    ("sandbox", &["object", "cluster"]),
    ("author", &["yaml", "kinds", "object", "chart", "template", "rule", "plan"]),
    ("inspect", &["yaml", "kinds", "object", "chart", "rule", "plan", "cluster", "engine"]),
    (
        "cli",
        &[
            "yaml", "kinds", "object", "chart", "rule", "plan", "cluster", "engine", "package", "sandbox", "author",
            "inspect",
        ],
    ),
];

fn importable_by(layer: &str) -> Option<&'static [&'static str]> {
    LAYERS.iter().find(|(name, _)| *name == layer).map(|(_, importable)| *importable)
}

#[test]
fn imports_point_down_the_layers() {
    let import = Regex::new(r"\bcrate::(\{[^;]*|\w+)").unwrap();
    let mut forbidden = Vec::new();
    for folder in fs::read_dir("src").unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()) {
        let own = folder.file_name().unwrap().to_str().unwrap();
        let allowed = importable_by(own).unwrap_or_else(|| panic!("`{own}` is not a layer"));
        for (path, text) in sources(&folder) {
            let words =
                import.captures_iter(&text).flat_map(|found| found.get(1).unwrap().as_str().split(['{', ',', '}']));
            let layers = words.filter_map(|word| word.trim().split("::").next());
            let wrong =
                layers.filter(|layer| importable_by(layer).is_some() && *layer != own && !allowed.contains(layer));
            forbidden.extend(wrong.map(|layer| format!("{} imports {layer}", path.display())));
        }
    }
    assert_eq!(forbidden, [""; 0]);
}

#[test]
fn a_layer_may_import_only_layers_listed_before_it() {
    for (index, (layer, importable)) in LAYERS.iter().enumerate() {
        for other in *importable {
            assert!(LAYERS[..index].iter().any(|(name, _)| name == other), "`{other}` is not below `{layer}`");
        }
    }
}
