//! Whether an object is this parent's child.

use super::World;
use super::pass::Pass;
use crate::kinds::{Kind, group_of};
use crate::object::stamp::Stamp;
use crate::object::{Meta, Object, Owner};

pub(super) enum Ownership {
    Ours,
    Nobodys,
    /// Whose it is.
    Theirs(String),
}

impl<W: World> Pass<'_, W> {
    /// By name and not by UID, so that a parent made again regains its children.
    pub fn is_parent(&self, owner: &Owner) -> bool {
        self.input.resource.kind.is(group_of(&owner.api_version), &owner.kind)
            && owner.name == self.parent.name().name()
    }

    pub fn is_owned(&self, meta: &Meta) -> bool {
        meta.controller().is_some_and(|owner| owner.uid == self.parent.uid())
    }

    fn is_our_stamp(&self, stamp: &Stamp) -> bool {
        stamp.names_parent(&self.input.resource.kind, self.parent.name())
            && self.rule.names().any(|name| name == stamp.rule)
    }

    /// Of an object that has the name of a wanted child.
    pub fn ownership(&self, kind: &Kind, object: &Object, meta: &Meta, recorded: bool) -> Ownership {
        if self.input.mode.assume_ours {
            return Ownership::Ours;
        }
        if let Some(owner) = meta.controller().filter(|owner| !self.is_parent(owner)) {
            return Ownership::Theirs(format!("{} {} controls it", owner.kind, owner.name));
        }
        match meta.stamp().filter(|stamp| stamp.seal == Stamp::seal(kind, &object.name)) {
            Some(stamp) if self.is_our_stamp(&stamp) => Ownership::Ours,
            Some(stamp) => Ownership::Theirs(format!(
                "it is a child of {} {}, by the rule {}",
                stamp.parent_kind,
                stamp.parent(),
                stamp.rule
            )),
            // The stamp was stripped, but the fields are still ours.
            None if object.managed.fingerprint.is_some() && (recorded || self.is_owned(meta)) => Ownership::Ours,
            None => Ownership::Nobodys,
        }
    }

    /// Deleting takes more proof than keeping: the stamp must be there, and written by our field manager.
    pub fn is_deletable(&self, kind: &Kind, object: &Object, meta: &Meta) -> bool {
        let stamped = meta
            .stamp()
            .is_some_and(|stamp| self.is_our_stamp(&stamp) && stamp.seal == Stamp::seal(kind, &object.name));
        let free = meta.controller().is_none_or(|owner| self.is_parent(owner));
        stamped && object.managed.owns_stamp && free && !meta.is_retained(kind) && !meta.is_deleting()
    }
}
