//! Judging an object by each source in turn.

use std::sync::Arc;

use super::table::ecosystem;
use super::{Check, Source, Table, explain};
use crate::kinds::{self, Health, Kind, UNSEEN};
use crate::object::Object;
use crate::template::{Budget, Context, Data, Program};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Verdict {
    pub health: Health,
    pub source: Source,
}

/// All that describes the health of one kind, short of a child's own expressions.
#[derive(Debug, Clone, Default)]
pub(crate) struct Criteria {
    ecosystem: Option<&'static Check>,
    rule: Option<Arc<Check>>,
}

impl Criteria {
    pub fn built_in(kind: &Kind) -> Criteria {
        Criteria { ecosystem: ecosystem(kind), rule: None }
    }

    pub fn of(kind: &Kind, table: &Table<Arc<Check>>) -> Criteria {
        Criteria { rule: table.get(kind).cloned(), ..Criteria::built_in(kind) }
    }

    pub fn is_empty(&self) -> bool {
        self.ecosystem.is_none() && self.rule.is_none()
    }

    pub fn tell_readiness(&self) -> bool {
        self.ecosystem.is_some() || self.rule.as_ref().is_some_and(|check| check.ready.is_some())
    }

    pub fn come_from_rule(&self) -> bool {
        self.rule.is_some()
    }

    pub fn judge(&self, live: &Arc<Object>) -> Verdict {
        self.judge_in(live, &Context::default())
    }

    /// A rule's `health` may ask the context's clock.
    pub fn judge_in(&self, live: &Arc<Object>, context: &Context) -> Verdict {
        let native = Verdict { health: live.health.clone(), source: Source::BuiltIn };
        if self.is_empty() || live.meta().is_deleting() {
            return native;
        }
        let checks = [(self.ecosystem, Source::BuiltIn), (self.rule.as_deref(), Source::Rule)];
        checks.into_iter().fold(native, |below, (check, source)| {
            let Some(Check { ready, failed }) = check else { return below };
            let layer = Layer { ready: ready.as_ref(), failed: failed.as_ref(), source };
            layer.judge(live, below, context, &mut Budget::default())
        })
    }
}

/// One source's expressions.
pub(crate) struct Layer<'a> {
    pub ready: Option<&'a Program>,
    pub failed: Option<&'a Program>,
    pub source: Source,
}

impl Layer<'_> {
    /// `below` is the verdict of the sources that this one overrules. It stands where this one is silent.
    pub fn judge(&self, live: &Arc<Object>, below: Verdict, context: &Context, budget: &mut Budget) -> Verdict {
        if self.ready.is_none() && self.failed.is_none() {
            return below;
        }
        let context = context.lenient().with("self", Data::live(live.clone(), below.health.is_ready()));
        let own = |health| Verdict { health, source: self.source };
        let unready = |why: String| own(Health::Progressing(why.into()));
        let owner = if self.source == Source::Child { "its" } else { "its kind's" };
        if let Some(failed) = self.failed.filter(|failed| !is_premature(failed, live, Sight::StatusOrWhole)) {
            match failed.holds(&context, budget) {
                Ok(false) => {}
                Ok(true) => return own(Health::Failed(explain::failure(&live.to_json(), failed, self.source).into())),
                Err(error) => return unready(format!("{owner} `failed` fails: {error}")),
            }
        }
        // A child's `ready` replaces the built-in check whole.
        let is_replaced = self.source == Source::Child && self.ready.is_some() && below.source == Source::BuiltIn;
        let Some(ready) = self.ready else {
            return if let Health::Failed(why) = below.health { unready(why.into()) } else { below };
        };
        let sight = if self.source == Source::Child { Sight::Status } else { Sight::StatusOrWhole };
        if is_premature(ready, live, sight) {
            let is_told = self.source == Source::Child && !below.health.is_ready();
            return if is_told { below } else { unready(UNSEEN.into()) };
        }
        match ready.holds(&context, budget) {
            Ok(true) => own(Health::Ready),
            Ok(false) if self.failed.is_none() && !is_replaced && matches!(below.health, Health::Failed(_)) => below,
            Ok(false) => unready(explain::unreadiness(&live.to_json(), ready, self.source)),
            Err(error) => unready(format!("{owner} `ready` fails: {error}")),
        }
    }
}

/// Which reads of `self` count as reads of its status.
#[derive(Clone, Copy, PartialEq)]
enum Sight {
    Status,
    StatusOrWhole,
}

/// Whether an expression would judge the object by a status from before its last change, and does not look to that itself.
fn is_premature(expression: &Program, live: &Object, sight: Sight) -> bool {
    let of_status = || {
        let of_self = expression.reads.iter().filter(|read| read.root == "self");
        of_self.filter(|read| read.key(0) == Some("status") || (read.path.is_empty() && sight == Sight::StatusOrWhole))
    };
    let is_blind = of_status().next().is_some() && of_status().all(|read| read.key(1) != Some("observedGeneration"));
    is_blind && !live.health.is_ready() && kinds::is_behind(&live.to_json())
}
