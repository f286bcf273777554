//! Converting the strings of a definition, and marking those that cannot be converted.

use std::sync::LazyLock;

use regex::Regex;

use super::cel::{self, Absence, Level, Piece, Term, Translator, Unconvertible};
use super::tree;
use crate::author::scaffold::edit::{literal, literal_key};
use crate::kinds::Shape;
use crate::yaml::{Content, Node, Place};

/// How many characters of an expression its mark repeats.
const QUOTED: usize = 300;

pub struct Converter {
    pub cel: Translator,
    /// What is left to do by hand, each with its place in the definition.
    pub left: Vec<String>,
}

impl Converter {
    /// Lists something that is not converted, and gives the words that mark it.
    pub fn leave(&mut self, place: &Place, what: &str, why: &str) -> String {
        let what = Vec::from_iter(what.split_whitespace()).join(" ");
        let end = what.floor_char_boundary(QUOTED);
        let words = format!("`{}{}`: {why}", &what[..end], if end < what.len() { "..." } else { "" });
        self.left.push(format!("{} {words}", place.brief()));
        format!("TODO {words}")
    }

    /// A comment line in place of something that is not converted.
    pub fn comment(&mut self, place: &Place, what: &str, why: &str) -> String {
        format!("# {}\n", self.leave(place, what, why).replace(char::is_control, " "))
    }

    /// A mark that fails the parent, so that no object is made without the value.
    fn mark(&mut self, place: &Place, source: &str, why: Unconvertible) -> Term {
        let words = Term::text(&self.leave(place, source, &why.0));
        Term::new(format!("none | required({})", words.code), Level::Filter, Shape::Any, &[])
    }

    /// The expression of an `includeWhen` or a `forEach`.
    pub fn value(&mut self, place: &Place, source: &str) -> Term {
        cel::parse(source).and_then(|it| self.cel.value(&it)).unwrap_or_else(|why| self.mark(place, source, why))
    }

    /// The expression of a `readyWhen`.
    pub fn holds(&mut self, place: &Place, source: &str) -> Term {
        let absence = std::mem::replace(&mut self.cel.absence, Absence::Tested);
        let term = cel::parse(source).and_then(|it| self.cel.holds(&it));
        self.cel.absence = absence;
        term.unwrap_or_else(|why| self.mark(place, source, why))
    }

    pub fn tree(&mut self, node: &Node) -> Node {
        match (&node.content, node.as_str()) {
            (_, Some(text)) => self.string(&node.place, text),
            (Content::List(items), _) => tree::list(items.iter().map(|item| self.tree(item))),
            (Content::Map(entries), _) => {
                tree::map(entries.iter().map(|it| (literal_key(&it.key), self.tree(&it.value))))
            }
            (Content::Scalar(_), _) => node.clone(),
        }
    }

    fn string(&mut self, place: &Place, text: &str) -> Node {
        match &cel::pieces(text)[..] {
            [] | [Piece::Text(_)] => tree::scalar(literal(text)),
            [Piece::Expression(source)] => cel::parse(source)
                .and_then(|it| self.cel.tree(&it))
                .unwrap_or_else(|why| tree::scalar(self.mark(place, source, why).template())),
            // Text cannot be left out for want of a value, but an expression can.
            pieces if self.cel.absence == Absence::Tested => {
                let terms = pieces.iter().map(|piece| match piece {
                    Piece::Text(text) => Term::text(text),
                    Piece::Expression(source) => self.value(place, source),
                });
                let whole = terms.reduce(|text, part| text.concat(&part)).unwrap_or_else(Term::none);
                tree::scalar(whole.guarded().template())
            }
            pieces => tree::scalar(String::from_iter(pieces.iter().map(|piece| match piece {
                Piece::Text(text) => escaped(text),
                Piece::Expression(source) => self.value(place, source).template(),
            }))),
        }
    }
}

/// Text that stays as it is beside an expression.
fn escaped(text: &str) -> String {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{[{%#]+|\{\z").expect("the pattern is valid"));
    OPENING.replace_all(text, "{{ '${0}' }}").into_owned()
}
