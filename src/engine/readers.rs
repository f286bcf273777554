//! Which parents read what of a watch, so that a change finds them without a scan.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use super::queue::{Key, Subject};
use crate::cluster::term;
use crate::object::{Name, Object};
use crate::plan::Query;

/// A hash of what is asked for. If two collide, a parent is planned needlessly.
#[derive(Clone)]
pub struct Term {
    pub hash: u64,
    _form: Option<Arc<Form>>,
}

impl Term {
    pub const EVERYTHING: Term = Term { hash: 0, _form: None };

    pub fn of_name(name: &Name) -> Term {
        Term { hash: term(name), _form: None }
    }
}

/// A selector without its values. Parents of one rule mostly share one, and an object has one term for each.
#[derive(PartialEq)]
struct Form {
    in_namespace: bool,
    keys: Vec<String>,
}

#[derive(Default)]
pub struct Readers {
    /// How many times each reader is registered for a term.
    by_term: BTreeMap<(u64, Key), u32>,
    forms: Vec<Weak<Form>>,
}

impl Readers {
    pub fn term(&mut self, query: &Query) -> Term {
        let (namespace, selector) = match query {
            Query::Name(name) => return Term::of_name(name),
            Query::Selector { namespace, selector } => (namespace.as_str(), selector),
        };
        let (keys, values): (Vec<String>, Vec<&str>) =
            selector.equalities().map(|(key, value)| (key.to_owned(), value)).unzip();
        let form = Form { in_namespace: !namespace.is_empty(), keys };
        let form = self.forms.iter().filter_map(Weak::upgrade).find(|known| **known == form).unwrap_or_else(|| {
            let form = Arc::new(form);
            self.forms.retain(|known| known.strong_count() > 0);
            self.forms.push(Arc::downgrade(&form));
            form
        });
        Term { hash: term((namespace, &form.keys, values)), _form: Some(form) }
    }

    pub fn add(&mut self, term: &Term, key: &Key) {
        *self.by_term.entry((term.hash, key.clone())).or_default() += 1;
    }

    pub fn remove(&mut self, term: &Term, key: &Key) {
        if let std::collections::btree_map::Entry::Occupied(mut count) = self.by_term.entry((term.hash, key.clone())) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Key> {
        self.by_term.keys().map(|(_, key)| key)
    }

    pub fn of(&self, term: u64) -> impl Iterator<Item = &Key> {
        let first = (term, Key { rule: Arc::default(), subject: Subject::Rule });
        self.by_term.range(first..).take_while(move |((found, _), _)| *found == term).map(|((_, key), _)| key)
    }

    /// The parents with a selector that may match this object.
    pub fn selecting(&self, object: &Object) -> impl Iterator<Item = &Key> {
        let meta = object.meta();
        let terms = self.forms.iter().filter_map(Weak::upgrade).filter_map(|form| {
            let values: Vec<&str> = form.keys.iter().map(|key| meta.label(key)).collect::<Option<_>>()?;
            Some(term((if form.in_namespace { object.name.namespace() } else { "" }, &form.keys, values)))
        });
        terms.collect::<Vec<_>>().into_iter().flat_map(|term| self.of(term))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_finds_only_the_parents_whose_labels_and_namespace_it_has() {
        let mut readers = Readers::default();
        let queries =
            [("a", "n", "tier=web,app=a"), ("b", "n", "tier=web,app=b"), ("c", "m", "app=a"), ("d", "", "app")];
        let registered = queries.map(|(parent, namespace, selector)| {
            let query = Query::Selector { namespace: namespace.into(), selector: selector.parse().unwrap() };
            let (term, key) =
                (readers.term(&query), Key { rule: "rule".into(), subject: Name::new("", parent).into() });
            readers.add(&term, &key);
            (term, key)
        });
        let pod = Object::new(json!({"metadata": {"namespace": "n", "labels": {"app": "a", "tier": "web"}}}));
        let found = |readers: &Readers| readers.selecting(&pod).map(|key| key.subject.to_string()).collect::<String>();
        assert_eq!(found(&readers), "ad");
        readers.remove(&registered[0].0, &registered[0].1);
        assert_eq!(found(&readers), "d");
    }
}
