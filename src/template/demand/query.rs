//! Following looked-up objects through a JSONPath.

use jsonpath_rust::parser::model::{
    Comparable, Filter, FilterAtom, JpQuery, Segment, Selector, SingularQuery, SingularQuerySegment, Test,
};

use super::flow::{Flow, Tracer};
use crate::object::Descent;

/// What each match may hold.
pub(super) fn trace(tracer: &mut Tracer, query: &JpQuery, root: &Flow) -> Flow {
    Walk { tracer, root }.segments(&query.segments, root.clone())
}

struct Walk<'a> {
    tracer: &'a mut Tracer,
    root: &'a Flow,
}

impl Walk<'_> {
    fn segments(&mut self, segments: &[Segment], from: Flow) -> Flow {
        segments.iter().fold(from, |flow, segment| match segment {
            Segment::Selector(selector) => self.selector(selector, flow),
            Segment::Selectors(all) => {
                all.iter().fold(Flow::default(), |any, it| any.or(self.selector(it, flow.clone())))
            }
            // A filter in it may start again from the root.
            Segment::Descendant(_) => self.tracer.whole(self.root.clone()),
        })
    }

    fn selector(&mut self, selector: &Selector, flow: Flow) -> Flow {
        match selector {
            Selector::Name(key) => self.tracer.descend(flow, &Descent::Field(key.clone())),
            Selector::Wildcard | Selector::Index(_) | Selector::Slice(..) => self.tracer.items(flow),
            Selector::Filter(filter) => {
                let items = self.tracer.items(flow);
                self.filter(filter, &items);
                items
            }
        }
    }

    fn filter(&mut self, filter: &Filter, current: &Flow) {
        let read = match filter {
            Filter::Or(all) | Filter::And(all) => return all.iter().for_each(|it| self.filter(it, current)),
            Filter::Atom(FilterAtom::Filter { expr, .. }) => return self.filter(expr, current),
            Filter::Atom(FilterAtom::Test { expr, .. }) => match &**expr {
                Test::RelQuery(segments) => self.segments(segments, current.clone()),
                Test::AbsQuery(_) | Test::Function(_) => self.root.clone(),
            },
            Filter::Atom(FilterAtom::Comparison(comparison)) => {
                let (left, right) = comparison.vals();
                self.operand(left, current).or(self.operand(right, current))
            }
        };
        self.tracer.whole(read);
    }

    fn operand(&mut self, operand: &Comparable, current: &Flow) -> Flow {
        match operand {
            Comparable::Literal(_) => Flow::default(),
            Comparable::SingularQuery(SingularQuery::Current(segments)) => {
                segments.iter().fold(current.clone(), |flow, segment| match segment {
                    SingularQuerySegment::Name(key) => self.tracer.descend(flow, &Descent::Field(key.clone())),
                    SingularQuerySegment::Index(_) => self.tracer.items(flow),
                })
            }
            Comparable::SingularQuery(SingularQuery::Root(_)) | Comparable::Function(_) => self.root.clone(),
        }
    }
}
