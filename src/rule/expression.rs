//! An expression that is given beside a rule, to be evaluated for one of its parents.

use super::{Rule, reads};
use crate::template::{Compiler, Tree};
use crate::yaml::{Content, Diagnostics, Node, Place, Source};

pub(crate) struct Expression(pub Tree);

impl Expression {
    /// A bare expression, or text with expressions in braces. What it reads is checked as in the rule's `status`.
    pub fn parse(text: &str, rule: &Rule, found: &mut Diagnostics) -> Option<Expression> {
        let source = Source::new("<expression>", text.trim());
        let text = &source.text;
        let node = Node { place: Place::new(&source, 0..text.len()), content: Content::Scalar(text.as_str().into()) };
        let mut as_expression = Diagnostics::default();
        let tree = match Compiler::new(&mut as_expression).expression(&node) {
            None if text.contains("{{") || text.contains("{%") => Some(Compiler::new(found).tree(&node)),
            program => {
                found.extend(as_expression);
                program.map(Tree::Value)
            }
        }?;
        reads::check_beside(rule, &tree, found);
        (found.errors() == 0).then_some(Expression(tree))
    }
}
