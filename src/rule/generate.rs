//! The `generate` of a Secret.

use super::section::Section;
use super::{Update, keys};
use crate::kinds::Kind;
use crate::object::stamp::previous_key;
use crate::template::{Compiler, Loop, Tree};
use crate::yaml::{Diagnostic, Diagnostics};

const DEFAULT_LENGTH: usize = 32;

/// Both by key.
#[derive(Default)]
pub(super) struct Generate {
    pub lengths: Vec<(String, usize)>,
    pub rotate: Vec<(String, Tree)>,
}

pub(super) fn parse(
    child: &Section,
    kind: &Kind,
    each: Option<&Loop>,
    update: Update,
    found: &mut Diagnostics,
) -> Generate {
    if update == Update::Recreate && child.get("generate").is_some() {
        let message =
            "a Secret with `generate` cannot be recreated: a failure after the deletion would lose its values";
        let help = "generate them in a Secret of their own, and read that one here";
        found.push(Diagnostic::error(child.place("update"), message).help(help));
    }
    let (entries, mut generate) = (child.entries("generate", found), Generate::default());
    if !entries.is_empty() && !kind.is_secret() && !kind.name.is_empty() {
        let error = Diagnostic::error(child.place("generate"), "only a Secret can `generate` values");
        found.push(error.help("generate them in a Secret child, and refer to that Secret here"));
    }
    for entry in entries {
        let options = Section::new(&entry.value, keys::GENERATE, "a generated key", &entry.place, found);
        let length = options.get("length").and_then(|node| found.keep(node.count(4096)));
        generate.lengths.push((entry.key.clone(), length.unwrap_or(DEFAULT_LENGTH)));
        let Some(written) = options.get("rotate") else { continue };
        let mut refuse = |message: String, help| found.push(Diagnostic::error(&written.place, message).help(help));
        if update == Update::Once {
            refuse("a Secret with `update: once` never changes, so it cannot rotate".into(), "leave `update` out");
        }
        if let Some(other) = entries.iter().find(|other| other.key == previous_key(&entry.key)) {
            refuse(format!("a rotation keeps the old value under `{}`", other.key), "generate another key than that");
        }
        if written.map().is_ok() || written.list().is_ok() {
            refuse("`rotate` is text".into(), "put a template in quotes, such as \"{{ cron('0 3 1 * *') }}\"");
        }
        let tree = Compiler::within(each, found).tree(&written.with_numbers_as_written());
        generate.rotate.push((entry.key.clone(), tree));
    }
    generate
}
