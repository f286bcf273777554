//! Where in a value the parts of looked-up objects may be, and noting which of those are read.

use std::collections::{BTreeSet, HashSet};

use crate::object::{Descent, Projection};

/// Past these, a value is taken to be read whole.
const MAX_STRANDS: usize = 256;
const MAX_DEPTH: usize = 24;

/// All that a value may hold of looked-up objects. The default holds none.
#[derive(Debug, Clone, Default)]
pub(crate) struct Flow(BTreeSet<Strand>);

/// One part of the objects of one source.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Strand {
    /// The lists and maps that templates have put around it, the outermost last.
    wrappers: Vec<Wrapper>,
    source: usize,
    path: Vec<Descent>,
    /// Whether it has been through JSON, after which an object no longer carries its health.
    is_copy: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wrapper {
    List,
    /// Under this key, or under one that is computed.
    Map(Option<String>),
}

impl Strand {
    /// Whether it is an object, or lists of objects.
    fn is_objects(&self) -> bool {
        self.path.is_empty() && self.wrappers.iter().all(|wrapper| *wrapper == Wrapper::List)
    }
}

impl Flow {
    /// A list of one source's objects.
    pub fn of_source(source: usize) -> Flow {
        Flow([Strand { wrappers: vec![Wrapper::List], source, path: Vec::new(), is_copy: false }].into())
    }

    pub fn under(self, key: &str) -> Flow {
        self.wrapped(&Wrapper::Map(Some(key.into())))
    }

    pub fn copied(self) -> Flow {
        self.changed(|strand| strand.is_copy = true)
    }

    pub(super) fn wrapped(self, wrapper: &Wrapper) -> Flow {
        self.changed(|strand| strand.wrappers.push(wrapper.clone()))
    }

    pub(super) fn listed(self) -> Flow {
        self.wrapped(&Wrapper::List)
    }

    /// A value that may be either.
    pub(super) fn or(mut self, other: Flow) -> Flow {
        self.0.extend(other.0);
        self
    }

    fn changed(self, change: impl Fn(&mut Strand)) -> Flow {
        let changed = self.0.into_iter().map(|mut strand| {
            change(&mut strand);
            strand
        });
        Flow(changed.collect())
    }
}

/// Follows templates, and gathers what they read.
pub(crate) struct Tracer {
    /// By source.
    pub projections: Vec<Projection>,
    /// What names may stand for. None hides another, since to take a name for more than it is does no harm.
    pub(super) names: Vec<(String, Flow)>,
    /// The same for what `set` and `with` have bound, until the text ends.
    pub(super) assigned: Vec<(String, Flow)>,
    /// The names that the text has read so far.
    pub(super) mentioned: HashSet<String>,
    pub(super) has_macro: bool,
}

impl Tracer {
    pub fn new(sources: usize) -> Tracer {
        let (names, assigned, mentioned, has_macro) = Default::default();
        Tracer { projections: vec![Projection::default(); sources], names, assigned, mentioned, has_macro }
    }

    /// Adds to what a name may stand for.
    pub fn bind(&mut self, name: &str, flow: Flow) {
        self.names.push((name.into(), flow));
    }

    /// Forgets the names that `trace` binds, once it is done.
    pub fn scoped<T>(&mut self, trace: impl FnOnce(&mut Tracer) -> T) -> T {
        let outer = self.names.len();
        let result = trace(self);
        self.names.truncate(outer);
        result
    }

    pub(super) fn name(&mut self, name: &str) -> Flow {
        self.mentioned.insert(name.into());
        let meanings = self.names.iter().chain(&self.assigned).filter(|(bound, _)| bound == name);
        let flow = meanings.fold(Flow::default(), |all, (_, flow)| all.or(flow.clone()));
        if flow.0.len() > MAX_STRANDS || flow.0.iter().any(|strand| strand.wrappers.len() > MAX_DEPTH) {
            return self.whole(flow);
        }
        flow
    }

    /// Notes that all of a value is read. What is made of it then holds nothing more to follow.
    pub fn whole(&mut self, flow: Flow) -> Flow {
        flow.0.iter().for_each(|strand| self.projections[strand.source].keep_whole(&strand.path));
        Flow::default()
    }

    /// What lies one step down in a value.
    pub(super) fn descend(&mut self, flow: Flow, step: &Descent) -> Flow {
        let mut below = Flow::default();
        for mut strand in flow.0 {
            match (strand.wrappers.pop(), step) {
                (Some(Wrapper::Map(Some(key))), Descent::Field(wanted)) if key != *wanted => continue,
                (Some(_), _) => {}
                (None, _) if strand.path.len() == MAX_DEPTH => {
                    self.projections[strand.source].keep_whole(&strand.path);
                    continue;
                }
                (None, _) => {
                    strand.path.push(step.clone());
                    self.projections[strand.source].touch(&strand.path);
                }
            }
            below.0.insert(strand);
        }
        below
    }

    /// Any item or value. This keeps all keys too, so it also serves for a loop over a map, and for a length.
    pub(super) fn items(&mut self, flow: Flow) -> Flow {
        self.descend(flow, &Descent::Each)
    }

    /// A list of some of a value's items.
    pub(super) fn some_items(&mut self, flow: Flow) -> Flow {
        self.items(flow).listed()
    }

    /// Notes that a value is taken for true or false. An object is never empty.
    pub fn truth(&mut self, flow: &Flow) {
        self.items(Flow(flow.0.iter().filter(|strand| !strand.path.is_empty()).cloned().collect()));
    }

    /// For `wait`, which looks for none in lists at any depth.
    pub(super) fn completeness(&mut self, flow: &Flow) {
        self.whole(Flow(flow.0.iter().filter(|strand| !strand.path.is_empty()).cloned().collect()));
    }

    /// For `is ready`.
    pub(super) fn readiness(&mut self, flow: Flow) {
        let (live, others): (BTreeSet<_>, _) = flow.0.into_iter().partition(|it| it.is_objects() && !it.is_copy);
        live.iter().for_each(|strand| self.projections[strand.source].reads_health = true);
        self.whole(Flow(others));
    }

    /// For the filter `condition`.
    pub(super) fn conditions(&mut self, flow: Flow) {
        let (objects, others): (BTreeSet<_>, _) = flow.0.into_iter().partition(Strand::is_objects);
        for Strand { source, .. } in objects {
            let projection = &mut self.projections[source];
            for key in ["conditions", "observedGeneration"] {
                projection.keep_field(&["status", key]);
                projection.keep_field(&[key]);
            }
            projection.keep_field(&["metadata", "generation"]);
            projection.keep_field(&["kind"]);
        }
        self.whole(Flow(others));
    }
}
