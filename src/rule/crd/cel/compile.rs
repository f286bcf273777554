//! Compiling an expression for a schema, as the API server does when it takes a CRD.

use serde_json::Value;

use super::cost::{self, Cost};
use super::mistake::Mistake;
use super::types::Type;
use super::{checker, literals, parser, view};

/// The key of a validation that an expression stands under.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::rule::crd) enum Purpose {
    Rule,
    Message,
}

impl Purpose {
    pub fn key(self) -> &'static str {
        if self == Purpose::Rule { "rule" } else { "messageExpression" }
    }
}

pub(in crate::rule::crd) struct Compiled {
    /// Of one run.
    pub cost: Cost,
    pub reads_old_self: bool,
}

pub(in crate::rule::crd) fn compile(validation: &Value, purpose: Purpose, schema: &Value) -> Result<Compiled, Mistake> {
    let own = view::type_of(schema).ok_or_else(|| {
        Mistake::new("is on a value that has no type", "give it a `type`, and one to its items or values")
    })?;
    let expr = parser::parse(validation[purpose.key()].as_str().unwrap_or_default())
        .map_err(|cause| Mistake::new(format!("is invalid: {cause}"), cause.help()))?;
    let old = if validation["optionalOldSelf"] == true { own.clone().optional() } else { own.clone() };
    let typed = checker::check(&expr, vec![("self", own), ("oldSelf", old)])?;
    literals::check(&expr, &typed)?;
    let (wanted, help) = match purpose {
        Purpose::Rule => (Type::Bool, "compare it with something, as in `self > 0`"),
        Purpose::Message => (Type::String, "convert it with `string(...)`"),
    };
    if *typed.of(&expr) != wanted {
        return Err(Mistake::new(format!("gives {}, not {wanted}", typed.of(&expr)), help));
    }
    Ok(Compiled { cost: cost::estimate(&expr, &typed, schema), reads_old_self: expr.reads("oldSelf") })
}
