//! Files to checked, compiled rules.

mod chart;
pub(crate) mod charts;
pub mod crd;
pub(crate) mod custom;
mod dependents;
mod duration;
mod expression;
mod fields;
pub mod files;
pub(crate) mod footprint;
mod format;
mod generate;
mod hazards;
mod health;
pub mod keys;
mod kind;
pub(crate) mod late;
mod library;
pub(crate) mod listing;
mod order;
mod parse;
mod projections;
mod reads;
mod repeats;
mod reserved;
pub mod scope;
mod secrecy;
mod section;
mod set;
pub(crate) mod sketch;
mod step;
mod steps;
mod time;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use dependents::Dependents;
pub use duration::parse_duration;
pub(crate) use expression::Expression;
pub(crate) use hazards::diagnose;
pub(crate) use health::built_in_health;
pub(crate) use kind::DeclaredScope;
pub(crate) use kind::parse as parse_kind;
pub use reserved::{ENGINE_CONDITIONS, RECORD_FIELD};
pub use section::Section;
pub(crate) use set::load_all;
pub use set::{RuleSet, load};

use crate::chart::Chart;
use crate::kinds::{Kind, Shape};
use crate::object::{Object, Projection, Selector};
use crate::template::health::{Check, Criteria, Layer, Source, Table, Verdict};
use crate::template::{Budget, Context, Loop, Program, Tree};
use crate::yaml::Place;

/// What stands before a patch's id wherever a child's id could stand too.
pub(crate) const PATCH_PREFIX: &str = "patches.";

#[derive(Debug)]
pub struct Rule {
    pub name: String,
    pub formerly: Vec<String>,
    /// Where `watch` is written.
    pub place: Place,
    /// A hash of all that the rule says, its libraries included and its comments not.
    pub digest: u64,
    /// The same without `rollout`, so that changing the pace of a rollout starts none.
    pub revision: u64,
    pub watch: Watch,
    pub crd: Option<crd::Crd>,
    pub env: BTreeMap<String, EnvVar>,
    /// Vars, lookups, children and patches, each after all that it needs.
    pub steps: Vec<Step>,
    pub status: Vec<StatusPart>,
    pub conditions: Vec<Condition>,
    pub finalize: Option<Finalize>,
    /// RBAC policy rules, as written.
    pub permissions: Vec<serde_json::Value>,
    pub rollout: Option<Rollout>,
    /// Whether any template reads `parent`, which is costly to provide.
    pub reads_parent: bool,
    /// Its own `health`, and its libraries'.
    pub(crate) health: Table<Arc<Check>>,
    /// Each `scope` that it writes.
    pub(crate) scopes: Vec<DeclaredScope>,
    pub(crate) dependents: Dependents,
    /// The fields of its `crd` that had other names.
    pub(crate) renames: crd::Renames,
    pub(crate) expire: Option<Expire>,
    pub(crate) timing: Timing,
    /// Its `watch.removeFinalizers`.
    pub(crate) former_finalizers: Vec<String>,
}

#[derive(Debug)]
pub struct Watch {
    pub kind: Kind,
    pub plural: Option<String>,
    pub selector: Selector,
}

#[derive(Debug)]
pub struct EnvVar {
    /// None if the variable is required.
    pub default: Option<String>,
    pub place: Place,
}

#[derive(Debug)]
pub struct Step {
    pub id: String,
    pub place: Place,
    pub action: Action,
    pub inputs: Inputs,
}

/// What a step, status field or condition draws on.
#[derive(Debug, Default)]
pub struct Inputs {
    /// The steps that it reads, by index.
    pub steps: Vec<usize>,
    /// The children and patches that must be ready first, by index.
    pub after: Vec<usize>,
    /// Whether a Secret's values may reach it.
    pub secret: bool,
}

#[derive(Debug)]
pub enum Action {
    Var(Tree),
    Lookup(Box<Lookup>),
    Child(Box<Child>),
    Patch(Box<Patch>),
}

/// The objects that a child or lookup is about.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Target {
    pub kind: Kind,
    /// As written; else see [`Kind::guess_plural`].
    pub plural: Option<String>,
    pub reach: Reach,
}

/// Where a child or lookup can be, if its kind is namespaced.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Reach {
    /// In its parent's namespace; anywhere under a cluster-scoped parent.
    Parent,
    Namespace(String),
    Anywhere,
}

#[derive(Debug)]
pub struct Lookup {
    pub target: Target,
    pub each: Option<Loop>,
    pub when: Option<Program>,
    pub namespace: Option<Tree>,
    pub find: Find,
    pub cross_namespace: bool,
    /// Whether it says `namespace: "*"`, in which case it has no `namespace`.
    pub(crate) is_everywhere: bool,
    /// The fields that the rule reads of the objects that a selector finds. None for all.
    pub(crate) projection: Option<Arc<Projection>>,
}

#[derive(Debug)]
pub enum Find {
    Name {
        name: Tree,
        optional: bool,
    },
    /// `common` is what the selector demands whatever the parent, so the watch can demand it too.
    Selector {
        selector: Tree,
        common: Selector,
    },
}

#[derive(Debug)]
pub struct Child {
    pub target: Target,
    pub template: Tree,
    /// The field types of its kind, as far as they are known.
    pub shape: Arc<Shape>,
    pub each: Option<Loop>,
    pub when: Option<Program>,
    pub after: Vec<(String, Place)>,
    pub ready: Option<Program>,
    pub update: Update,
    pub delete: Option<Tree>,
    pub adopt: bool,
    pub ignore: Option<Tree>,
    /// Keys of the Secret, with their lengths.
    pub generate: Vec<(String, usize)>,
    pub cross_namespace: bool,
    /// Whether it stands under `finalize`, and so is wanted only while its parent is being deleted.
    pub finalizing: bool,
    pub(crate) failed: Option<Program>,
    /// Whether it says `prune: eager`.
    pub(crate) is_pruned_eagerly: bool,
    /// Whether `finalize.ordered` may have to keep it until another child has gone.
    pub(crate) is_deleted_in_turn: bool,
    /// The generated keys that have `rotate`, each with its template.
    pub(crate) rotate: Vec<(String, Tree)>,
    /// Whether it is a Job that gets a new name each time that a schedule fires.
    pub(crate) is_scheduled: bool,
    pub(crate) origin: Origin,
}

/// What gives a child its objects.
#[derive(Debug)]
pub(crate) enum Origin {
    Template,
    /// Such a child has no kind or template of its own.
    Chart(Box<ChartChild>),
    /// It stands for the objects of one kind that a chart makes.
    KindOfChart,
}

#[derive(Debug)]
pub(crate) struct ChartChild {
    pub chart: Arc<Chart>,
    /// Where `chart` is written, and the path there.
    pub place: Place,
    pub path: String,
    pub values: Tree,
    pub release: Option<Tree>,
    pub namespace: Option<Tree>,
    /// One for each of its `kinds`.
    pub kinds: Vec<Child>,
    /// The Secret that keeps what the chart has drawn, if it may draw.
    pub draws: Option<Child>,
    pub reads: Vec<Lookup>,
    /// The CRDs of its `crds/`, by name.
    pub crds: Vec<String>,
    pub is_trusted: bool,
    pub has_delete_hooks: bool,
}

impl ChartChild {
    pub fn kind(&self, kind: &Kind) -> Option<&Child> {
        self.kinds.iter().find(|child| child.target.kind.same_as(kind))
    }
}

/// Fields to keep on an object that the rule does not own.
#[derive(Debug)]
pub struct Patch {
    /// How its target is found and watched, with the patch's `for` and `if`.
    pub(crate) lookup: Lookup,
    pub(crate) template: Tree,
    pub(crate) shape: Arc<Shape>,
    pub(crate) after: Vec<(String, Place)>,
    pub(crate) force: bool,
    pub(crate) delete: Option<Tree>,
    /// Whether its target is sure to be the parent.
    pub(crate) is_of_parent: bool,
}

impl Patch {
    /// The template of its target's name, if that is written out.
    pub(crate) fn name(&self) -> Option<&Tree> {
        self.template.get("metadata")?.get("name")
    }

    pub(crate) fn has_templated_delete(&self) -> bool {
        self.delete.as_ref().is_some_and(|tree| tree.as_str().is_none())
    }

    pub(crate) fn is_always_retained(&self) -> bool {
        self.delete.as_ref().and_then(Tree::as_str) == Some("retain")
    }
}

impl Lookup {
    /// One whose query no template gives.
    pub(crate) fn computed(target: Target, is_list: bool, cross_namespace: bool, place: &Place) -> Lookup {
        let tree = Tree::Literal(serde_json::Value::Null, place.clone());
        let find = match is_list {
            true => Find::Selector { selector: tree, common: Selector::default() },
            false => Find::Name { name: tree, optional: true },
        };
        Lookup {
            target,
            each: None,
            when: None,
            namespace: None,
            find,
            cross_namespace,
            is_everywhere: false,
            projection: None,
        }
    }
}

impl Child {
    pub(crate) fn chart(&self) -> Option<&ChartChild> {
        if let Origin::Chart(chart) = &self.origin { Some(chart) } else { None }
    }

    pub(crate) fn is_of_chart(&self) -> bool {
        !matches!(self.origin, Origin::Template)
    }

    /// Whether templates read it as a list of objects.
    pub(crate) fn is_list(&self) -> bool {
        self.each.is_some() || self.is_of_chart()
    }

    /// Itself, or one for each kind of its chart.
    pub(crate) fn by_kind(&self) -> impl Iterator<Item = &Child> {
        let of_chart = self.chart().into_iter().flat_map(|chart| chart.kinds.iter().chain(&chart.draws));
        of_chart.chain(self.chart().is_none().then_some(self))
    }

    pub fn is_retained_by_default(&self) -> bool {
        self.target.kind.holds_data() || !self.generate.is_empty()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Update {
    Apply,
    Once,
    Recreate,
}

/// Renders to a map of status fields. Each field is a part of its own where it can be, so that it fails alone.
#[derive(Debug)]
pub struct StatusPart {
    /// None when directives or templates decide the keys.
    pub key: Option<String>,
    pub tree: Tree,
    pub inputs: Inputs,
}

#[derive(Debug)]
pub struct Condition {
    pub name: String,
    pub when: Program,
    pub reason: Option<Tree>,
    pub message: Option<Tree>,
    pub inputs: Inputs,
    /// Whether its reason or message, and not only its `when`, may hold a Secret's value.
    pub may_show_secret: bool,
}

#[derive(Debug)]
pub struct Finalize {
    pub timeout: Option<Duration>,
    pub(crate) ordered: bool,
}

#[derive(Debug)]
pub(crate) struct Expire {
    pub moment: Tree,
    pub inputs: Inputs,
}

/// How a rule depends on the time.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Timing {
    #[default]
    Never,
    Public,
    /// A moment may come from a Secret's value, so none is shown.
    Secret,
}

#[derive(Debug)]
pub struct Rollout {
    pub batch: usize,
    pub timeout: Duration,
}

impl Rule {
    /// A chart comes once for each kind that it may make.
    pub fn children(&self) -> impl Iterator<Item = (&Step, &Child)> {
        self.steps.iter().flat_map(|step| step.child().into_iter().flat_map(Child::by_kind).map(move |it| (step, it)))
    }

    pub(crate) fn charts(&self) -> impl Iterator<Item = (&Step, &ChartChild)> {
        self.steps.iter().filter_map(|step| Some((step, step.chart()?)))
    }

    pub fn lookups(&self) -> impl Iterator<Item = (&Step, &Lookup)> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Lookup(lookup) => Some((step, &**lookup)),
            _ => None,
        })
    }

    pub(crate) fn patches(&self) -> impl Iterator<Item = (&Step, &Patch)> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Patch(patch) => Some((step, &**patch)),
            _ => None,
        })
    }

    /// Its lookups, those by which its patches find other targets than the parent, and its charts' `reads`.
    pub(crate) fn all_lookups(&self) -> impl Iterator<Item = &Lookup> {
        let of_patches = self.patches().filter(|(_, patch)| !patch.is_of_parent).map(|(_, patch)| &patch.lookup);
        self.lookups().map(|(_, lookup)| lookup).chain(of_patches).chain(self.charts().flat_map(|(_, it)| &it.reads))
    }

    /// What each step, status field and condition draws on, and `expire`.
    pub fn inputs(&self) -> impl Iterator<Item = &Inputs> {
        let reports = self.status.iter().map(|part| &part.inputs).chain(self.conditions.iter().map(|it| &it.inputs));
        self.steps.iter().map(|step| &step.inputs).chain(reports).chain(self.expire.iter().map(|it| &it.inputs))
    }

    /// Whether objects of this kind are its parents: in the version that it watches, or in an earlier one of its CRD.
    pub(crate) fn serves(&self, kind: &Kind) -> bool {
        let is_listed = |crd: &crd::Crd| crd.versions().any(|version| version == kind.version());
        self.watch.kind == *kind || (self.watch.kind.same_as(kind) && self.crd.as_ref().is_some_and(is_listed))
    }

    pub fn writes_status(&self) -> bool {
        self.crd.is_some() || !self.status.is_empty() || !self.conditions.is_empty()
    }

    /// Whether a parent can ever need the finalizer.
    pub fn may_hold(&self) -> bool {
        self.finalize.is_some()
            || self.children().any(|(_, child)| child.cross_namespace)
            || self.patches().any(|(_, patch)| !patch.is_of_parent && !patch.is_always_retained())
    }

    pub(crate) fn criteria(&self, kind: &Kind) -> Criteria {
        Criteria::of(kind, &self.health)
    }

    /// A child's health by its own expressions, its kind's, and what is built in.
    pub(crate) fn judge(&self, child: &Child, live: &Arc<Object>, context: &Context, budget: &mut Budget) -> Verdict {
        let own = Layer { ready: child.ready.as_ref(), failed: child.failed.as_ref(), source: Source::Child };
        own.judge(live, self.criteria(&child.target.kind).judge_in(live, context), context, budget)
    }

    /// Whether the rule, and not only what is built in, tells this child's health.
    pub(crate) fn judges(&self, child: &Child) -> bool {
        child.ready.is_some() || child.failed.is_some() || self.criteria(&child.target.kind).come_from_rule()
    }

    pub(crate) fn is_ordered(&self) -> bool {
        self.finalize.as_ref().is_some_and(|finalize| finalize.ordered)
    }

    /// Its name, then its former names.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.name).chain(&self.formerly).map(String::as_str)
    }

    pub fn parent_plural(&self) -> String {
        let written = self.crd.as_ref().map(|crd| &crd.plural).or(self.watch.plural.as_ref());
        written.cloned().unwrap_or_else(|| self.watch.kind.guess_plural())
    }
}
