//! A path that a template reads, and the use that it makes of it.

use crate::yaml::Place;

/// The name that the clock is bound to.
pub(super) const CLOCK: &str = "__clock";

/// A path into the context, such as `spec.ports[0].name`.
#[derive(Debug, Clone)]
pub struct Read {
    pub root: String,
    /// Each key; none for an index or a computed key.
    pub path: Vec<Option<String>>,
    /// Only a yes, a no or a count is drawn from the value.
    pub tested: bool,
    /// The string that it is in.
    pub place: Place,
}

impl Read {
    pub fn key(&self, index: usize) -> Option<&str> {
        self.path.get(index)?.as_deref()
    }

    /// The place of the root (depth 0) or of one of the keys.
    pub fn place_of(&self, depth: usize) -> Place {
        let words: Vec<&str> =
            std::iter::once(&*self.root).chain((0..depth).filter_map(|index| self.key(index))).collect();
        self.place.find(&words.join(".")).find(words.last().copied().unwrap_or_default())
    }

    /// The path as a rule would write it, with `[]` for an index or a computed key.
    pub(crate) fn spelling(&self) -> String {
        let keys = self.path.iter().map(|key| key.as_ref().map_or("[]".into(), |key| format!(".{key}")));
        self.root.clone() + &keys.collect::<String>()
    }

    /// Whether it stands for a question about the time. Its key is the function or the test that asks.
    pub(crate) fn is_of_clock(&self) -> bool {
        self.root == CLOCK
    }

    pub(crate) fn is_of_child_status(&self) -> bool {
        let mut below = self.path.iter().skip(1).flatten();
        self.root == "children" && below.next().is_some_and(|key| key == "status")
    }
}

/// A value that a program puts to use. A loop's variable stands for the items of its list.
#[derive(Debug, Clone)]
pub(crate) struct Use {
    pub read: Read,
    pub guard: Guard,
    pub taken: Taken,
}

/// What a program takes a value for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Taken {
    AsItIs,
    /// It goes into arithmetic, or is compared for order.
    AsNumber,
}

/// What a program does about a value that is none.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Guard {
    None,
    /// It has something to put in its place, or fails on purpose.
    Handled,
    /// It only draws a yes, a no or a count from it.
    Tested,
    Wait,
}
