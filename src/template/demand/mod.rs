//! Which fields of looked-up objects a rule's templates read, found by following the objects through their syntax.
//!
//! A field that is wrongly dropped reads as none, and that can prune a child. So whatever is not known here to pick,
//! pass on or count values is taken to read all of them.

mod expression;
mod filter;
mod flow;
mod query;
mod statement;

pub(crate) use flow::{Flow, Tracer};
