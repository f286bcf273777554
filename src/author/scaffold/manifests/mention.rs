//! A place in a string that names an object of the input, or the application's namespace.

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Mention {
    /// Where the name starts in its string.
    pub at: usize,
    pub meaning: Meaning,
}

/// Objects are given by their positions in the catalog.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Meaning {
    /// The name of one of these objects. It follows the parent only if all of theirs do.
    Name(Vec<usize>),
    /// The same in a role's `resourceNames`, which does not say how a program knows that name.
    Permitted(Vec<usize>),
    /// A label's value that objects of the input have, and that starts with the base.
    Label(String),
    /// The same in a selector that matches nothing in the input.
    ForeignSelector,
    /// The application's namespace.
    Home,
    /// Perhaps the name of one of these, and perhaps just a word.
    Doubt(Vec<usize>),
    /// The name of something that this object's controller may make, and name after it.
    Derived(usize),
    /// The application's namespace or just a word, or that namespace for the sake of something else in it.
    DoubtedHome,
    /// An object, by its title, that is sought beside the one that names it, and is not in the input.
    Missing(String),
}

impl Meaning {
    pub fn at(self, at: usize) -> Mention {
        Mention { at, meaning: self }
    }
}

/// A string of an object, with what it mentions.
pub(super) struct Site {
    /// The position of each entry and item on the way to it.
    pub path: Vec<usize>,
    /// What to call it in a note: its key, or its variable's name.
    pub field: String,
    pub mentions: Vec<Mention>,
}
