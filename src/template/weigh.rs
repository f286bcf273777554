//! Charges for the whole of each value that an operation takes.
//!
//! minijinja charges for a list's own slots only. But `[a, a]`, sixty times over, takes for ever to compare or print,
//! and `[a]`, often enough, overflows the stack when it is dropped.

use std::cell::Cell;

use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Error, State, Value};

use super::data;

/// The bytes that one unit of fuel lets an operation look at.
const BYTES_PER_FUEL: usize = 256;
/// What any value counts as, beyond its text.
const VALUE_BYTES: usize = 64;

thread_local! {
    /// A run that fails does not tell what it used, so it is noted on the way.
    static USED: Cell<u64> = const { Cell::new(0) };
}

/// The fuel that the last run on this thread had used when it was last charged here.
pub(super) fn take_used() -> u64 {
    USED.take()
}

pub(super) fn charge(state: &State, fuel: u64) -> Result<(), Error> {
    state.consume_fuel(fuel)?;
    USED.set(state.fuel_levels().map_or(0, |(used, _)| used));
    Ok(())
}

/// The value, paid for, and with nothing in it that is lazy or can change.
pub(super) fn one(state: &State, value: &Value) -> Result<Value, Error> {
    let plain = Scale { state, unpaid: 0 }.weigh(value, 0)?;
    Ok(plain.unwrap_or_else(|| value.clone()))
}

/// The same for several, in the order in which unpacking puts them back on the stack.
pub(super) fn several(state: &State, values: Rest<ValueOrKwargs>) -> Result<Vec<Value>, Error> {
    values.into_values().iter().rev().map(|value| one(state, value)).collect()
}

/// What `in` searches. Finding a key does not look at the whole map.
pub(super) fn searched(state: &State, value: &Value) -> Result<Value, Error> {
    if value.kind() == ValueKind::Map { Ok(value.clone()) } else { one(state, value) }
}

struct Scale<'a, 'template, 'env> {
    state: &'a State<'template, 'env>,
    unpaid: usize,
}

impl Scale<'_, '_, '_> {
    /// Gives a replacement if the value needs one.
    fn weigh(&mut self, value: &Value, depth: usize) -> Result<Option<Value>, Error> {
        data::check_depth(depth)?;
        let text = value.as_str().or_else(|| data::live_text(value));
        self.unpaid += VALUE_BYTES + text.map_or(0, str::len);
        charge(self.state, (self.unpaid / BYTES_PER_FUEL) as u64)?;
        self.unpaid %= BYTES_PER_FUEL;
        let Some(object) = value.as_object().filter(|_| text.is_none()) else { return Ok(None) };
        // Lazy lists wrap each other out of sight, and a namespace or a loop can come to hold itself.
        let name = object.type_name();
        let mut replace =
            value.kind() == ValueKind::Iterable || name.ends_with("::Namespace") || name.ends_with("::Loop");
        let mut inner = |value: Value| {
            let plain = self.weigh(&value, depth + 1)?;
            replace |= plain.is_some();
            Ok::<_, Error>(plain.unwrap_or(value))
        };
        if value.kind() == ValueKind::Map {
            let pairs = object.try_iter_pairs().into_iter().flatten();
            let pairs: Vec<_> =
                pairs.map(|(key, item)| Ok((inner(key)?, inner(item)?))).collect::<Result<_, Error>>()?;
            return Ok(replace.then(|| Value::from_pairs(pairs)));
        }
        let items: Vec<_> = object.try_iter().into_iter().flatten().map(inner).collect::<Result<_, _>>()?;
        // A group is read by name too, which a plain list cannot be.
        Ok((replace && !name.ends_with("::GroupTuple")).then(|| items.into()))
    }
}
