//! Finding a package's earlier versions, in a catalog and in the folders of bundles.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::bundle::{self, Bundle, Contents, PACKAGE};
use super::catalog;
use super::history::{History, Known, left_before};
use crate::rule::RuleSet;
use crate::rule::files::{File, Sort};
use crate::rule::footprint::{Left, Trace};
use crate::yaml::Source;

/// Where to look.
pub(crate) struct Earlier<'a> {
    /// It need not exist.
    pub catalog: &'a Path,
    pub bundles: &'a [PathBuf],
    /// Where the new bundle goes, which may still hold the last.
    pub output: &'a Path,
}

impl Earlier<'_> {
    pub fn history(&self, new: &Bundle) -> Result<History> {
        let (package, rules) = (&new.operator.name, &new.operator.rules);
        let mut known = in_catalog(self.catalog, package)?;
        // A published version must come out as it did.
        if known.iter().any(|it| it.version == new.version) {
            return Ok(History::after(&known, &new.version, rules));
        }
        for folder in self.bundles {
            let (of, earlier) = in_folder(folder)?;
            ensure!(of == *package, "{} is a bundle of {of}, not of {package}", folder.display());
            known.push(earlier);
        }
        // What is about to be replaced need not be a bundle at all.
        let replaced = in_folder(self.output).ok();
        known.extend(replaced.filter(|(of, _)| of == package).map(|(_, last)| last));
        // A draft of this version hands on what it inherited, and what has been found since.
        let found = left_before(&known, &new.version);
        for draft in known.iter_mut().filter(|it| it.version == new.version) {
            draft.history.former.extend(found.iter().cloned());
            draft.history.forgets = false;
        }
        Ok(History::after(&known, &new.version, rules))
    }
}

/// What a catalog's earlier versions may have left that the bundle in a folder does not know of, in words.
pub(crate) fn overlooked(catalog: &Path, bundle: &Path) -> Result<Vec<String>> {
    let (package, Known { version, history }) = in_folder(bundle)?;
    let mut left = left_before(&in_catalog(catalog, &package)?, &version);
    left.retain(|trace| !history.forgets && !history.own.contains(trace) && !history.former.contains(trace));
    let describe = |trace: &Trace| match trace.left {
        Left::Children(_) | Left::Retained(_) => format!("the {} of the rule {}", trace.plural, trace.rule),
        Left::Patches(_) => format!("the patches of {} by the rule {}", trace.plural, trace.rule),
        Left::Finalizer => format!("the finalizer of the rule {}", trace.rule),
    };
    Ok(Vec::from_iter(BTreeSet::from_iter(left.iter().map(describe))))
}

fn in_catalog(folder: &Path, package: &str) -> Result<Vec<Known>> {
    let mut known = Vec::new();
    for (version, annotations) in catalog::published(folder, package)? {
        let history = History::read(&annotations).with_context(|| format!("{version} in {}", folder.display()))?;
        known.extend(history.map(|history| Known { version, history }));
    }
    Ok(known)
}

/// The bundle in a folder, and its package. One that states no history has that of its rules.
fn in_folder(folder: &Path) -> Result<(String, Known)> {
    let read = || -> Result<_> {
        let Contents { annotations, csv, config_maps, .. } = bundle::read(folder)?;
        let version = csv["spec"]["version"].as_str().unwrap_or_default().parse()?;
        let history = History::read(&csv["metadata"]["annotations"])?.unwrap_or_else(|| {
            let data = config_maps.iter().filter_map(|it| it["data"].as_object()).flatten();
            let files = data.filter(|(name, _)| Sort::of(name.as_ref()) == Some(Sort::Rules)).map(|(name, text)| {
                File { path: name.into(), source: Ok(Source::new(name, text.as_str().unwrap_or_default())) }
            });
            History::first(&RuleSet::default().update(files.collect()).rules)
        });
        Ok((annotations[PACKAGE].as_str().unwrap_or_default().into(), Known { version, history }))
    };
    read().with_context(|| format!("{} is not a usable bundle", folder.display()))
}
