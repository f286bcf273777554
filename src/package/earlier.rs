//! Finding a package's earlier versions, in a catalog and in the folders of bundles.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::bundle::{self, Bundle, Contents, PACKAGE};
use super::carried::{self, Provided};
use super::history::{History, Known, left_before};
use super::{catalog, config_map};
use crate::rule;
use crate::rule::footprint::{Left, Trace};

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
        let (mut known, mut provided) = in_catalog(self.catalog, package)?;
        // A published version must come out as it did.
        if known.iter().any(|it| it.version == new.version) {
            return Ok(History::after(&known, &new.version, rules));
        }
        for folder in self.bundles {
            let (of, earlier, apis) = in_folder(folder)?;
            ensure!(of == *package, "{} is a bundle of {of}, not of {package}", folder.display());
            known.push(earlier);
            provided.push(apis);
        }
        // What is about to be replaced need not be a bundle at all.
        if let Some((_, last, apis)) = in_folder(self.output).ok().filter(|(of, ..)| of == package) {
            known.push(last);
            provided.push(apis);
        }
        // A draft of this version hands on what it inherited, and what has been found since.
        let found = left_before(&known, &new.version);
        for draft in known.iter_mut().filter(|it| it.version == new.version) {
            draft.history.former.extend(found.iter().cloned());
            draft.history.forgets = false;
        }
        let mut history = History::after(&known, &new.version, rules);
        history.carried.extend(carried::unlisted(carried::served_before(&provided, &new.version), rules));
        Ok(history)
    }
}

/// What a catalog's earlier versions may have left that the bundle in a folder does not know of, in words.
pub(crate) fn overlooked(catalog: &Path, bundle: &Path) -> Result<Vec<String>> {
    let (package, Known { version, history }, Provided { apis, .. }) = in_folder(bundle)?;
    let (known, provided) = in_catalog(catalog, &package)?;
    let mut lost = &carried::served_before(&provided, &version) - &apis;
    lost.retain(|api| !history.forgets && apis.iter().any(|own| own.name == api.name));
    let stored = lost.iter().map(|api| format!("{} stored as {}", api.name, api.version));
    let mut left = left_before(&known, &version);
    left.retain(|trace| !history.forgets && !history.own.contains(trace) && !history.former.contains(trace));
    let describe = |trace: &Trace| match trace.left {
        Left::Children(_) | Left::Retained(_) => format!("the {} of the rule {}", trace.plural, trace.rule),
        Left::Patches(_) => format!("the patches of {} by the rule {}", trace.plural, trace.rule),
        Left::Finalizer => format!("the finalizer of the rule {}", trace.rule),
    };
    Ok(Vec::from_iter(BTreeSet::from_iter(left.iter().map(describe).chain(stored))))
}

fn in_catalog(folder: &Path, package: &str) -> Result<(Vec<Known>, Vec<Provided>)> {
    let (mut known, mut provided) = (Vec::new(), Vec::new());
    for (version, listing) in catalog::published(folder, package)? {
        let history =
            History::read(&listing["annotations"]).with_context(|| format!("{version} in {}", folder.display()))?;
        let (apis, forgets) =
            (carried::owned(&listing["crdDescriptions"]), history.as_ref().is_some_and(|it| it.forgets));
        provided.push(Provided { version: version.clone(), apis, forgets });
        known.extend(history.map(|history| Known { version, history }));
    }
    Ok((known, provided))
}

/// The bundle in a folder, and its package. One that states no history has that of its rules.
fn in_folder(folder: &Path) -> Result<(String, Known, Provided)> {
    let read = || -> Result<_> {
        let Contents { annotations, csv, config_maps, .. } = bundle::read(folder)?;
        let version: semver::Version = csv["spec"]["version"].as_str().unwrap_or_default().parse()?;
        let history = match History::read(&csv["metadata"]["annotations"])? {
            Some(history) => history,
            None => {
                let mounted = tempfile::tempdir()?;
                config_maps.iter().try_for_each(|it| config_map::unpack(it, mounted.path()))?;
                History::first(&rule::load(mounted.path()).rules)
            }
        };
        let apis = carried::owned(&csv["spec"]["customresourcedefinitions"]);
        let provided = Provided { version: version.clone(), apis, forgets: history.forgets };
        Ok((annotations[PACKAGE].as_str().unwrap_or_default().into(), Known { version, history }, provided))
    };
    read().with_context(|| format!("{} is not a usable bundle", folder.display()))
}
