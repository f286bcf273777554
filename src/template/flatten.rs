//! `flatten`: one list from lists inside lists.

use minijinja::value::ValueKind;
use minijinja::{Error, State, Value};

use super::data::{check_depth, invalid, is_none};
use super::weigh::charge;

pub(super) fn flatten(state: &State, lists: &Value) -> Result<Vec<Value>, Error> {
    if !is_list(lists) {
        return Err(invalid(format!("flatten takes a list, not a {}", lists.kind())));
    }
    let mut flat = Vec::new();
    splice(state, lists, 0, &mut flat)?;
    Ok(flat)
}

/// None is an empty one, as in a loop.
fn is_list(value: &Value) -> bool {
    is_none(value) || matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

fn splice(state: &State, list: &Value, depth: usize, flat: &mut Vec<Value>) -> Result<(), Error> {
    check_depth(depth)?;
    for item in list.try_iter()?.checked() {
        charge(state, 1)?;
        match item? {
            inner if is_list(&inner) => splice(state, &inner, depth + 1, flat)?,
            item => flat.push(item),
        }
    }
    Ok(())
}
