//! The values under children's statuses that templates use with no regard to their being late.

use super::{Action, Rule};
use crate::template::{Guard, Program, Read, Role, Tree, Use};

/// The uses of some programs. What an `if` reads is tested, whatever it does with it.
pub(crate) fn uses<'a>(programs: impl IntoIterator<Item = (&'a Program, Role)>) -> Vec<Use> {
    let of = |(program, role): (&'a Program, Role)| {
        let is_tested = move |it: &Use| role == Role::Test && it.guard == Guard::None;
        program
            .uses
            .iter()
            .map(move |it| Use { guard: if is_tested(it) { Guard::Tested } else { it.guard }, ..it.clone() })
    };
    programs.into_iter().flat_map(of).collect()
}

/// The reads of children's statuses that nothing guards, here or in the vars that these uses lead to. A read counts,
/// and a var is followed, only if it `matters`.
pub(crate) fn unguarded_statuses(rule: &Rule, uses: &[Use], matters: &dyn Fn(&Read) -> bool) -> Vec<Read> {
    let (mut statuses, mut followed) = (Vec::new(), Vec::<&Tree>::new());
    let mut reads = unguarded(uses, &[]);
    while let Some(read) = reads.pop() {
        if !matters(&read) {
            continue;
        } else if read.is_of_child_status() {
            statuses.push(read);
        } else if let Some((tree, _)) = var(rule, &read)
            && !followed.iter().any(|other| std::ptr::eq(*other, tree))
        {
            followed.push(tree);
            reads.extend(unguarded(&self::uses(tree.programs()), uses));
        }
    }
    statuses
}

/// The first comes last. A test of the same value, or a wait for it, is a guard too.
fn unguarded(uses: &[Use], around: &[Use]) -> Vec<Read> {
    let checks = || uses.iter().chain(around).filter(|it| matches!(it.guard, Guard::Tested | Guard::Wait));
    let is_checked = |read: &Read| {
        checks().any(|it| {
            it.read.root == read.root
                && it.read.path.starts_with(&read.path)
                && it.read.path.len() <= read.path.len() + 1
        })
    };
    uses.iter().rev().filter(|it| it.guard == Guard::None && !is_checked(&it.read)).map(|it| it.read.clone()).collect()
}

/// The smallest written part of a var that holds what is read, and whether the read is of exactly that part.
pub(super) fn var<'a>(rule: &'a Rule, read: &Read) -> Option<(&'a Tree, bool)> {
    let step = rule.steps.iter().find(|step| read.key(0).is_some() && step.is_read_by(read))?;
    let Action::Var(whole) = &step.action else { return None };
    let mut tree = whole;
    for depth in 1..read.path.len() {
        match read.key(depth).and_then(|key| tree.get(key)) {
            Some(part) => tree = part,
            None => return Some((tree, false)),
        }
    }
    Some((tree, true))
}
