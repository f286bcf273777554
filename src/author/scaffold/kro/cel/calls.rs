//! The calls that just take the values of their operands.

use super::term::{Result, Term};
use super::{functions, opaque, operators};

pub fn apply(name: &str, operands: &[Term]) -> Result<Term> {
    let known = opaque::apply(name, operands).or_else(|| operators::apply(name, operands).map(Ok));
    known.unwrap_or_else(|| functions::apply(name, operands))
}
