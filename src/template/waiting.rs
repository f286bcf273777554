//! The filter `wait`.

use minijinja::value::ValueKind;
use minijinja::{Error, State, Value};

use super::data::{invalid, is_none};
use super::gap::Gap;
use super::{Context, Data, Read};

/// Bound in a context in which `wait` gives none.
const LENIENT: &str = "__lenient";

pub(super) fn wait(state: &State, value: &Value) -> Result<Value, Error> {
    match is_incomplete(value)? {
        false => Ok(value.clone()),
        true if state.lookup(LENIENT).is_some_and(|it| it.is_true()) => Ok(Value::UNDEFINED),
        true => Err(invalid("it waits for a value").with_source(Gap::Awaited)),
    }
}

fn is_incomplete(value: &Value) -> Result<bool, Error> {
    if !matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable) {
        return Ok(is_none(value));
    }
    value.try_iter()?.checked().try_fold(false, |found, item| Ok(found || is_incomplete(&item?)?))
}

impl Data {
    /// Whatever reads it waits for the value of this name.
    pub(crate) fn awaiting(name: &str) -> Data {
        Data(invalid(format!("it waits for {name}")).with_source(Gap::Passed(name.into())).into())
    }
}

impl Context {
    /// The same context, in which `wait` gives none.
    pub(crate) fn lenient(&self) -> Context {
        self.with(LENIENT, Data(true.into()))
    }

    pub(crate) fn is_lenient(&self) -> bool {
        self.root().get_attr(LENIENT).is_ok_and(|it| it.is_true())
    }

    /// Whether there is none at this path, for any item where it leads through a list.
    pub(crate) fn lacks(&self, read: &Read) -> bool {
        fn lacks(value: &Value, path: &[Option<String>]) -> bool {
            match path.split_first() {
                _ if is_none(value) => true,
                None => is_incomplete(value).unwrap_or(false),
                Some((Some(key), rest)) => value.get_attr(key).is_ok_and(|inner| lacks(&inner, rest)),
                Some((None, _)) if value.kind() == ValueKind::Map => true,
                Some((None, rest)) => {
                    value.len() == Some(0) || value.try_iter().is_ok_and(|mut all| all.any(|it| lacks(&it, rest)))
                }
            }
        }
        self.root().get_attr(&read.root).is_ok_and(|root| lacks(&root, &read.path))
    }
}
