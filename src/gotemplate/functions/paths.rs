//! Paths with slashes, as Go's `path` has them. No file is touched.

use super::function::{Argument, Function, function};
use crate::gotemplate::context::Context;
use crate::gotemplate::fault::Result;
use crate::gotemplate::value::Value;

pub const FUNCTIONS: &[Function] = &[
    function("base osBase", "s", |cx, a| {
        let last = a[0].bytes().rsplit(|byte| *byte == b'/').find(|name| !name.is_empty());
        cx.text(last.unwrap_or(if a[0].is_true() { b"/" } else { b"." }))
    }),
    function("dir osDir", "s", |cx, a| clean(cx, &a[0].bytes()[..name_start(a[0].bytes())])),
    function("clean osClean", "s", |cx, a| clean(cx, a[0].bytes())),
    function("ext osExt", "s", |cx, a| {
        let name = &a[0].bytes()[name_start(a[0].bytes())..];
        cx.text(&name[memchr::memrchr(b'.', name).unwrap_or(name.len())..])
    }),
    function("isAbs osIsAbs", "s", |_, a| Ok(Value::Bool(a[0].bytes().starts_with(b"/")))),
];

fn name_start(path: &[u8]) -> usize {
    memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1)
}

fn clean(context: &mut Context, path: &[u8]) -> Result<Value> {
    context.budget.work(path.len() / 2)?;
    let (root, mut names) = (if path.starts_with(b"/") { &b"/"[..] } else { b"" }, Vec::<&[u8]>::new());
    for name in path.split(|byte| *byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." if !root.is_empty() || names.last().is_some_and(|last| *last != b"..") => drop(names.pop()),
            _ => names.push(name),
        }
    }
    let cleaned = [root, &names.join(&b'/')].concat();
    context.text(if cleaned.is_empty() { b"." } else { &cleaned[..] })
}
