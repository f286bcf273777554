//! A function's entry in a table, and the checking of its arguments.

use std::borrow::Cow;
use std::fmt;

use crate::gotemplate::context::Context;
use crate::gotemplate::fault::{Fault, Result};
use crate::gotemplate::text::Str;
use crate::gotemplate::time::Time;
use crate::gotemplate::value::{Map, MapType, Value};

pub(super) const CERTIFICATE: &str = "sprig.certificate";

/// Its arguments have been checked against the signature.
type Body = fn(&mut Context, &[Value]) -> Result<Value>;

pub(crate) struct Function {
    /// With spaces between them.
    names: &'static str,
    /// A letter for each parameter: `s`tring, `i`nt, `f`loat, `b`ool, `m`ap, `l`ist, `t`ime, `v`ersion,
    /// `c`ertificate or `a`ny. A `*` takes the last one any number of times.
    signature: &'static str,
    body: Body,
    pub draws: bool,
}

pub(super) const fn function(names: &'static str, signature: &'static str, body: Body) -> Function {
    Function { names, signature, body, draws: false }
}

/// A function that is not deterministic.
pub(super) const fn drawing(names: &'static str, signature: &'static str, body: Body) -> Function {
    Function { names, signature, body, draws: true }
}

impl Function {
    pub fn call(&self, context: &mut Context, arguments: &[Value]) -> Result<Value> {
        check(context, self.signature, arguments)?;
        (self.body)(context, arguments)
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.names.split(' ')
    }

    pub fn name(&self) -> &'static str {
        self.names().next().unwrap_or_default()
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// Checks the arguments, and pays for one reading of those that are declared as text.
pub fn check(context: &mut Context, signature: &str, arguments: &[Value]) -> Result<()> {
    let (letters, least, most) = match signature.as_bytes() {
        [letters @ .., b'*'] => (letters, letters.len() - 1, usize::MAX),
        letters => (letters, letters.len(), letters.len()),
    };
    if !(least..=most).contains(&arguments.len()) {
        let (bound, got) = (if least == most { "" } else { "at least " }, arguments.len());
        return Err(Fault::new(format!("wrong number of args: want {bound}{least} got {got}")));
    }
    for (index, argument) in arguments.iter().enumerate() {
        let expected = match (letters[index.min(letters.len() - 1)], argument) {
            (b's', Value::Str(text)) => {
                context.budget.scan(text.len())?;
                continue;
            }
            (b'a', _) | (b'i' | b'f', Value::Int(..)) | (b'f', Value::Float(_)) | (b'b', Value::Bool(_)) => continue,
            (b'm' | b'l', Value::Missing) | (b'l', Value::List(_)) => continue,
            (b't', Value::Time(_)) | (b'v', Value::Version(_)) => continue,
            (b'm', Value::Map(map)) if map.of != MapType::Files => continue,
            (b'c', Value::Record(record)) if record.type_name == CERTIFICATE => continue,
            (b's', _) => "string",
            (b'i', _) => "int",
            (b'f', _) => "float64",
            (b'b', _) => "bool",
            (b'm', _) => "map[string]interface {}",
            (b'l', _) => "[]interface {}",
            (b't', _) => "time.Time",
            (b'v', _) => "*semver.Version",
            _ => CERTIFICATE,
        };
        return Err(Fault::new(format!("wrong type for value; expected {expected}; got {}", argument.type_name())));
    }
    Ok(())
}

/// Reads an argument as the type that its signature gives it.
pub trait Argument {
    fn bytes(&self) -> &[u8];
    fn string(&self) -> Str;
    fn lossy(&self) -> Cow<'_, str>;
    fn whole(&self) -> i64;
    fn items(&self) -> &[Value];
    fn map(&self) -> Cow<'_, Map>;
    fn time(&self) -> Time;
}

impl Argument for Value {
    fn bytes(&self) -> &[u8] {
        if let Value::Str(text) = self { text } else { &[] }
    }

    fn string(&self) -> Str {
        if let Value::Str(text) = self { text.clone() } else { Str::default() }
    }

    fn lossy(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes())
    }

    fn whole(&self) -> i64 {
        if let Value::Int(number, _) = self { *number } else { 0 }
    }

    fn items(&self) -> &[Value] {
        if let Value::List(list) = self { list } else { &[] }
    }

    fn map(&self) -> Cow<'_, Map> {
        self.as_map().map_or_else(|| Cow::Owned(Map::new(MapType::Nil, Vec::new())), Cow::Borrowed)
    }

    fn time(&self) -> Time {
        if let Value::Time(time) = self { Time::clone(time) } else { Time::zero() }
    }
}
