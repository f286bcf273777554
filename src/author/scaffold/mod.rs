//! The first files of an operator: a rule, its tests and an example parent.

mod edit;
pub(crate) mod helm;
mod identifier;
pub(crate) mod kro;
mod manifests;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::kinds::Kind;

/// The files' texts.
pub struct Draft {
    pub rule: String,
    pub test: String,
    pub example: String,
    /// What its author should know or decide.
    pub notes: Vec<String>,
}

impl Draft {
    pub fn starter(kind: &Kind) -> Draft {
        let rule = include_str!("starter.rule.yaml").replace("@API_VERSION@", &kind.api_version);
        Draft {
            rule: rule.replace("@KIND@", &edit::scalar(&kind.name)),
            test: include_str!("starter.cases.yaml").into(),
            example: example(kind, "hello") + "spec:\n  message: Hello from bylaw\n  replicas: 2\n",
            notes: Vec::new(),
        }
    }
}

/// A parent, up to its spec.
fn example(kind: &Kind, name: &str) -> String {
    let [api_version, kind, name] = [&kind.api_version, &kind.name, name].map(edit::scalar);
    format!("apiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: {name}\n")
}

/// Where the files go.
pub struct Layout {
    pub rule: PathBuf,
    pub test: PathBuf,
    pub example: PathBuf,
}

impl Layout {
    /// Fails if any of the files is there already.
    pub fn new(kind: &Kind, rules: &Path, examples: &Path) -> Result<Layout> {
        Layout::named(&kind.name.to_lowercase(), rules, examples)
    }

    pub(crate) fn named(name: &str, rules: &Path, examples: &Path) -> Result<Layout> {
        if std::path::absolute(examples)?.starts_with(std::path::absolute(rules)?) {
            bail!("the example would be in {}, and be read as a rule; give --examples another folder", rules.display());
        }
        let layout = Layout {
            rule: rules.join(format!("{name}.yaml")),
            test: rules.join(format!("{name}.test.yaml")),
            example: examples.join(format!("{name}.yaml")),
        };
        layout.paths().into_iter().try_for_each(refuse_if_taken)?;
        Ok(layout)
    }

    fn paths(&self) -> [&Path; 3] {
        [&self.rule, &self.test, &self.example]
    }

    pub fn write(&self, draft: &Draft) -> Result<()> {
        self.paths().into_iter().try_for_each(make_folder)?;
        self.paths()
            .into_iter()
            .zip([&draft.rule, &draft.test, &draft.example])
            .try_for_each(|(path, text)| create(path, text))
    }
}

/// A file besides those of a [`Layout`].
pub(crate) struct NewFile {
    pub path: PathBuf,
    text: String,
}

impl NewFile {
    /// Fails if it is there already.
    pub fn plan(path: PathBuf, text: String) -> Result<NewFile> {
        refuse_if_taken(&path)?;
        Ok(NewFile { path, text })
    }

    pub fn write(&self) -> Result<()> {
        make_folder(&self.path)?;
        create(&self.path, &self.text)
    }
}

fn refuse_if_taken(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        bail!("{} exists, so nothing was written; move it away, or choose another kind", path.display());
    }
    Ok(())
}

fn make_folder(file: &Path) -> Result<()> {
    let Some(folder) = file.parent() else { return Ok(()) };
    fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))
}

fn create(path: &Path, text: &str) -> Result<()> {
    let written = fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", path.display()))
}
