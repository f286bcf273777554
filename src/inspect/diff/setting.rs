//! What a diff is made against.

use std::sync::Arc;

use crate::inspect::Mirror;
use crate::rule::Rule;

pub struct Setting<'a> {
    pub mirror: &'a Mirror,
    /// All the rules, since one may define a kind that another makes.
    pub rules: &'a [Arc<Rule>],
    /// Empty for all.
    pub namespace: &'a str,
}
