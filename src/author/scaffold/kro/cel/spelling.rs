//! The functions that make text a character at a time, from the digits of a hash. They give the very text that kro
//! gives, so that a name or a password outlasts the move.

use super::operators::arithmetic;
use super::term::{Form, Level, Term};
use crate::kinds::Shape;

const LOWER_CASE: &str = "0123456789abcdefghijklmnopqrstuvwxyz";
const BASE64: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

pub struct Spelling {
    /// A name for the var that holds the characters.
    pub name: &'static str,
    pub length: Term,
    /// The character at a position.
    pub character: Term,
    /// What follows the characters.
    pub padding: Option<Term>,
}

impl Spelling {
    /// `at` is the variable that holds the position.
    pub fn of(name: &str, operands: &[Term], at: &str) -> Option<Spelling> {
        let number = |hex: &Term, from: String, to: String| {
            let code = format!("{}[{from}:{to}] | int(base=16)", hex.at(Level::Atom));
            Term::new(code, Level::Filter, Shape::Integer, &[hex])
        };
        let pick = |alphabet: &str, index: Term| {
            let index =
                arithmetic(&index, "%", &Term::atom(alphabet.len().to_string(), Shape::Integer), Level::Product);
            Term::new(format!("'{alphabet}'[{}]", index.code), Level::Atom, Shape::String, &[&index])
        };
        match (name, operands) {
            // Four bytes of the hash make a character, and after eight it starts over.
            ("random.seededString", [length, seed]) => {
                let hex = seed.filter("sha256", &[], Shape::String);
                let character = pick(LOWER_CASE, number(&hex, format!("{at} % 8 * 8"), format!("{at} % 8 * 8 + 8")));
                Some(Spelling { name: "randomCharacters", length: length.clone(), character, padding: None })
            }
            // Three hex digits make two characters.
            ("base64.encode", [hash]) if hash.form == Form::Hash => {
                let hex = hash.concat(&Term::text("00"));
                let pair = number(&hex, format!("{at} // 2 * 3"), format!("{at} // 2 * 3 + 3"));
                let divisor = Term::atom(format!("[64, 1][{at} % 2]"), Shape::Integer);
                let character = pick(BASE64, arithmetic(&pair, "//", &divisor, Level::Product));
                let (length, padding) = (Term::atom("43", Shape::Integer), Some(Term::text("=")));
                Some(Spelling { name: "hashInBase64", length, character, padding })
            }
            _ => None,
        }
    }
}
