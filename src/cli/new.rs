//! `bylaw new`: starts a rule, an example and a test.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::input::{read_objects, read_source};
use super::output;
use super::paint::{CAUTION, FAINT, GOOD, STRONG, paint};
use crate::author::scaffold::helm::{self, ChartCopy, Migration, Trust};
use crate::author::scaffold::kro;
use crate::author::scaffold::{Draft, Layout, NewFile};
use crate::kinds::{self, Kind};
use crate::object::{is_dns_label, is_dns_subdomain};
use crate::rule;
use crate::yaml::{self, Diagnostic, Node};

const API_VERSION: &str = "example.com/v1alpha1";
const WATCHES_FILE: &str = "watches.yaml";

/// Start a rule, an example parent and a test
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bylaw new Website
  bylaw new Shop --from ./chart         A rule that runs the chart
  bylaw new --from watches.yaml         Rules in place of a Helm operator
  bylaw new --from rgd.yaml             Rules in place of kro's definitions
  bylaw new Shop --api-version shop.example.com/v1 --from manifests.yaml
  helm template shop ./chart | bylaw new Shop --from -
  kubectl get deploy,svc -l app=shop -o yaml | bylaw new Shop --from -")]
pub struct Args {
    /// The kind of the parents, such as Website; a watches.yaml and kro's definitions name their own
    #[arg(value_parser = kind, required_unless_present = "from")]
    kind: Option<String>,
    /// A Helm chart, a Helm operator's watches.yaml, kro's definitions, or manifests to make the children from; `-` is standard input
    #[arg(long, value_name = "PATH")]
    from: Option<PathBuf>,
    /// Allow a chart roles, cluster-scoped objects and reading Secrets, and so its parents' authors too
    #[arg(long, requires = "from")]
    trusted: bool,
    /// The kind's API group and version
    #[arg(long, value_name = "GROUP/VERSION", default_value = API_VERSION, value_parser = api_version)]
    api_version: String,
    /// The folder for the rule and its test
    #[arg(long, value_name = "DIR", default_value = "rules")]
    rules: PathBuf,
    /// The folder for the example
    #[arg(long, value_name = "DIR", default_value = "examples")]
    examples: PathBuf,
}

/// What the rules are made from.
enum Origin<'a> {
    Nothing,
    Manifests(Vec<Node>),
    Kro(kro::Input),
    Chart(&'a Path),
    /// With the folder of its project.
    Watches(Node, &'a Path),
}

/// All that is to be written. Nothing is until all of it may be.
#[derive(Default)]
struct Work {
    rules: Vec<(Layout, Draft)>,
    charts: Vec<ChartCopy>,
    stand_ins: Option<NewFile>,
    notes: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let kind = self.kind.as_ref().map(|name| Kind::new(&self.api_version, name));
        let work = match (self.origin()?, kind) {
            (Origin::Watches(list, folder), None) if self.api_version == API_VERSION => self.migrate(&list, folder)?,
            (Origin::Watches(..), _) => {
                return Ok(misuse("a watches.yaml names its own kinds: give no KIND and no --api-version"));
            }
            (Origin::Kro(_), _) if self.trusted => {
                return Ok(misuse("--trusted is for a chart, and these are kro's definitions"));
            }
            (Origin::Kro(input), None) if self.api_version == API_VERSION => self.convert(&input)?,
            (Origin::Kro(_), _) => {
                return Ok(misuse("a ResourceGraphDefinition names its own kind: give no KIND and no --api-version"));
            }
            (Origin::Manifests(objects), None) if objects.is_empty() => bail!("the input is empty"),
            (origin, None) => {
                let found =
                    if let Origin::Manifests(objects) = origin { kro::census(&objects) } else { "a chart".into() };
                return Ok(misuse(&format!(
                    "found {found}, so give a KIND, as in `bylaw new Shop --from PATH`; only a watches.yaml and kro's \
                     definitions name their own"
                )));
            }
            (Origin::Manifests(_), _) if self.trusted => {
                return Ok(misuse("--trusted is for a chart, and these are manifests"));
            }
            (origin, Some(kind)) => self.start(&kind, origin)?,
        };
        work.charts.iter().try_for_each(ChartCopy::write)?;
        work.rules.iter().try_for_each(|(layout, draft)| layout.write(draft))?;
        work.stand_ins.iter().try_for_each(NewFile::write)?;
        output::report(&self.summary(&work))?;

        // What the rules were made from can have mistakes of its own.
        let found = Vec::from_iter(work.rules.iter().flat_map(|(layout, _)| rule::load(&layout.rule).diagnostics));
        found.iter().for_each(output::diagnostic);
        Ok(output::exit_status(found.iter().any(|it| it.is_error())))
    }

    fn origin(&self) -> Result<Origin<'_>> {
        let Some(path) = self.from.as_deref() else { return Ok(Origin::Nothing) };
        let is_project = path.join(WATCHES_FILE).is_file() && !path.join("Chart.yaml").exists();
        if path.is_dir() && !is_project && !path.join("Chart.yaml").exists() {
            return self.folder(path);
        }
        if let Some(chart) = ChartCopy::named_by(path).filter(|_| !is_project) {
            return Ok(Origin::Chart(chart));
        }
        let (file, folder) =
            if is_project { (path.join(WATCHES_FILE), path) } else { (path.into(), path.parent().unwrap_or(path)) };
        let source = read_source(&file)?;
        if let Some(input) = kro::Input::of_file(&source)? {
            return Ok(Origin::Kro(input));
        }
        let mut documents = yaml::read(&source)?;
        if documents.is_empty() && file.ends_with(WATCHES_FILE) {
            bail!("{} watches nothing", file.display());
        }
        if helm::is_watches(&documents) {
            return Ok(Origin::Watches(documents.remove(0), folder));
        }
        if let Some(other) = documents.iter().find(|it| it.get("apiVersion").or(it.get("kind")).is_none()) {
            return Err(unrecognised(other).into());
        }
        Ok(Origin::Manifests(yaml::read_objects(&source)?))
    }

    /// With a KIND, the files that `kubectl apply -f` would read are manifests.
    fn folder(&self, path: &Path) -> Result<Origin<'_>> {
        let definitions = kro::Input::of_folder(path);
        if definitions.is_ok() || self.kind.is_none() || super::input::files(path).is_empty() {
            return definitions.map(Origin::Kro);
        }
        Ok(Origin::Manifests(read_objects(path)?))
    }

    fn layout(&self, name: &str) -> Result<Layout> {
        let layout = Layout::named(name, &self.rules, &self.examples)?;
        if let Some(taken) = rule::load(&self.rules).rules.iter().find(|rule| rule.names().any(|it| it == name)) {
            bail!("there is a rule `{name}` already, at {}; choose another kind or folder", taken.place);
        }
        Ok(layout)
    }

    fn start(&self, kind: &Kind, origin: Origin) -> Result<Work> {
        let (layout, mut charts) = (self.layout(&kind.name.to_lowercase())?, Vec::new());
        let draft = match origin {
            Origin::Manifests(objects) => Draft::from_manifests(kind, &objects)?,
            Origin::Chart(path) => {
                charts.push(ChartCopy::plan(path, &self.rules, &[])?);
                helm::from_chart(kind, &charts[0], if self.trusted { Trust::Given } else { Trust::Withheld })?
            }
            Origin::Nothing | Origin::Watches(..) | Origin::Kro(_) => Draft::starter(kind),
        };
        Ok(Work { rules: vec![(layout, draft)], charts, ..Work::default() })
    }

    fn migrate(&self, list: &Node, folder: &Path) -> Result<Work> {
        let Migration { drafts, charts, notes } = Migration::plan(list, folder, &self.rules)?;
        Ok(Work { rules: self.laid_out(drafts)?, charts, notes, ..Work::default() })
    }

    fn convert(&self, input: &kro::Input) -> Result<Work> {
        let rules = self.laid_out(input.drafts()?)?;
        // In a folder of its own, where `--apply` does not take it for objects.
        let name = rules.first().and_then(|(layout, _)| layout.example.file_name()).unwrap_or_default();
        let path = self.examples.join("stand-ins").join(name);
        let stand_ins = input.stand_ins()?.map(|text| NewFile::plan(path, text)).transpose()?;
        Ok(Work { rules, stand_ins, notes: input.notes()?, ..Work::default() })
    }

    fn laid_out(&self, drafts: Vec<(String, Draft)>) -> Result<Vec<(Layout, Draft)>> {
        drafts.into_iter().map(|(name, draft)| Ok((self.layout(&name)?, draft))).collect()
    }

    fn summary(&self, work: &Work) -> String {
        let mut files = Vec::new();
        for (layout, _) in &work.rules {
            files.extend([
                (&layout.rule, "the rule"),
                (&layout.test, "its tests"),
                (&layout.example, "a parent to apply"),
            ]);
        }
        files.extend(work.charts.iter().flat_map(|it| &it.destination).map(|path| (path, "a copy of the chart")));
        files.extend(work.stand_ins.iter().map(|it| (&it.path, "made-up statuses from other controllers, for `dev`")));
        let width = files.iter().map(|(path, _)| path.to_string_lossy().chars().count()).max().unwrap_or_default();
        let mut text = String::new();
        for (path, what) in files {
            text += &format!("{} {:width$}  {}\n", paint(GOOD, "+"), path.to_string_lossy(), paint(FAINT, what));
        }
        let notes = Vec::from_iter(work.rules.iter().flat_map(|(_, draft)| &draft.notes).chain(&work.notes));
        text += if notes.is_empty() { "" } else { "\n" };
        text.extend(notes.iter().map(|note| format!("{} {note}\n", paint(CAUTION, "note:"))));
        let rules = if self.rules.as_os_str() == "rules" {
            String::new()
        } else {
            format!(" --rules {}", self.rules.display())
        };
        let examples = work.rules.iter().map(|(it, _)| format!(" --apply {}", it.example.display()));
        let stand_ins = work.stand_ins.iter().map(|it| format!(" --stand-in {}", it.path.display()));
        let examples = String::from_iter(examples.chain(stand_ins));
        text + &format!("\n{}\n  bylaw test{rules}\n  bylaw dev{rules}{examples}\n", paint(STRONG, "Next:"))
    }
}

/// Says what a document is, since it is nothing that `--from` takes.
fn unrecognised(document: &Node) -> Diagnostic {
    let found = match (document.map(), document.list()) {
        (Ok(entries @ [_, ..]), _) => {
            format!("a map with `{}`", Vec::from_iter(entries.iter().take(5).map(|it| it.key.as_str())).join("`, `"))
        }
        (Ok(_), _) => "empty".into(),
        (_, Ok(_)) => "a list".into(),
        _ => "a single value".into(),
    };
    Diagnostic::error(&document.place, format!("this document has no `apiVersion`; it is {found}"))
        .help("--from takes manifests, a chart, a Helm operator's watches.yaml, or kro's ResourceGraphDefinitions")
}

/// Wrong usage that only the file shows.
fn misuse(message: &str) -> ExitCode {
    output::note(&format!("error: {message}"));
    ExitCode::from(2)
}

/// `web-app` and `webApp` are taken to mean `WebApp`.
fn kind(text: &str) -> Result<String, String> {
    let words = text.split(['-', '_', ' ']).filter(|word| !word.is_empty());
    let capital = |word: &str| word.split_at_checked(1).map(|(first, rest)| first.to_uppercase() + rest);
    let kind = words.map(capital).collect::<Option<String>>().unwrap_or_default();
    if !kind.starts_with(char::is_alphabetic) || !is_dns_label(&kind.to_ascii_lowercase()) || kind.len() > 50 {
        return Err("write one word of at most 50 letters and digits, such as Website".into());
    }
    match kinds::builtins().iter().any(|known| known.kind == kind) {
        true => Err(format!("kubectl would take it for Kubernetes' own kind; try My{kind}")),
        false => Ok(kind),
    }
}

fn api_version(text: &str) -> Result<String, &'static str> {
    let valid = text
        .split_once('/')
        .is_some_and(|(group, version)| group.contains('.') && is_dns_subdomain(group) && is_dns_label(version));
    valid.then(|| text.into()).ok_or("write a domain of your own and a version, such as shop.example.com/v1")
}
