//! JSONPath, in the spelling of RFC 9535 or of kubectl.

use std::str::FromStr;

use jsonpath_rust::parser::model::JpQuery;
use jsonpath_rust::parser::parse_json_path;
use jsonpath_rust::query::js_path_process;
use serde_json::Value;

/// Bounds on a path, since the work of following one grows as a power of its nested searches.
const MAX_LENGTH: usize = 1000;
const MAX_SEARCHES: usize = 2;
const MAX_NESTING: usize = 6;
const BYTES_PER_FUEL: u64 = 256;

#[derive(Debug)]
pub struct JsonPath {
    query: JpQuery,
    /// How often its lists of selectors, such as `[0,0]`, can visit one value.
    repeats: u64,
    searches: usize,
    /// How many of its filters start again from `$`.
    restarts: usize,
}

impl FromStr for JsonPath {
    type Err = String;

    fn from_str(text: &str) -> Result<JsonPath, String> {
        let too_much = || {
            format!(
                "a JSONPath is past the limit of {MAX_LENGTH} characters, {MAX_SEARCHES} `..` or brackets {MAX_NESTING} deep"
            )
        };
        if text.len() > MAX_LENGTH {
            return Err(too_much());
        }
        let path = standard(text);
        let syntax = without_strings(&path);
        let (mut selectors, mut repeats) = (Vec::new(), 1u64);
        for c in syntax.chars() {
            match c {
                '[' | '(' if selectors.len() == MAX_NESTING => return Err(too_much()),
                '[' | '(' => selectors.push(1),
                ',' => selectors.last_mut().into_iter().for_each(|count| *count += 1),
                ']' => repeats = repeats.saturating_mul(selectors.pop().unwrap_or(1)),
                ')' => drop(selectors.pop()),
                _ => {}
            }
        }
        let (searches, restarts) = (syntax.matches("..").count(), syntax.matches('$').skip(1).count());
        if searches > MAX_SEARCHES {
            return Err(too_much());
        }
        let query = parse_json_path(&path).map_err(|_| format!("`{text}` is not a JSONPath"))?;
        Ok(JsonPath { query, repeats, searches, restarts })
    }
}

impl JsonPath {
    pub(super) fn query(&self) -> &JpQuery {
        &self.query
    }

    /// A bound on the fuel that [`JsonPath::find`] is worth, since nothing can stop it on the way.
    pub(super) fn cost(&self, value: &Value) -> u64 {
        let mut size = Size::default();
        size.add(value, 1, 0);
        let searches = (1..self.searches).map(|_| size.depth);
        let restarts = (0..self.restarts).map(|_| size.values);
        searches.chain(restarts).chain([self.repeats]).fold(size.bytes, u64::saturating_mul) / BYTES_PER_FUEL
    }

    pub fn find<'a>(&self, value: &'a Value) -> Result<Vec<&'a Value>, String> {
        let found = js_path_process(&self.query, value).map_err(|_| "the JSONPath cannot be followed here")?;
        Ok(found.into_iter().map(|found| found.val).collect())
    }
}

#[derive(Default)]
struct Size {
    values: u64,
    depth: u64,
    /// Each value that is visited gets a copy of its whole path.
    bytes: u64,
}

impl Size {
    fn add(&mut self, value: &Value, depth: u64, path: u64) {
        self.values += 1;
        self.depth = self.depth.max(depth);
        self.bytes += 64 + path + value.as_str().map_or(0, str::len) as u64;
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.add(item, depth + 1, path + 4)),
            Value::Object(map) => map.iter().for_each(|(key, item)| self.add(item, depth + 1, path + key.len() as u64)),
            _ => {}
        }
    }
}

fn without_strings(path: &str) -> String {
    let (mut quote, mut escaped) = (None, false);
    let is_syntax = |&c: &char| {
        match quote {
            None => quote = Some(c).filter(|c| matches!(c, '\'' | '"')),
            Some(open) if c == open && !escaped => quote = None,
            Some(_) => {}
        }
        escaped = c == '\\' && !escaped;
        quote.is_none()
    };
    path.chars().filter(is_syntax).collect()
}

/// Rewrites kubectl's spelling: braces, no `$`, and names that hold `\.`, `-` or `/`.
fn standard(text: &str) -> String {
    let text = text.trim();
    let text = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(text).trim();
    let rooted = match text.chars().next() {
        Some('$') => text.to_owned(),
        Some('.' | '[') | None => format!("${}", text.strip_prefix(".[").map_or(text, |_| &text[1..])),
        _ => format!("$.{text}"),
    };
    let mut result = String::new();
    let mut chars = rooted.chars().peekable();
    while let Some(c) = chars.next() {
        // The dot of a number such as 1.5 starts no name.
        let before = result.trim_end_matches(|c: char| c.is_ascii_digit());
        let in_number =
            before.len() < result.len() && before.trim_end_matches('-').ends_with([' ', '=', '<', '>', '(']);
        result.push(c);
        if c == '\'' || c == '"' {
            while let Some(inside) = chars.next() {
                result.push(inside);
                match inside {
                    '\\' => result.extend(chars.next()),
                    _ if inside == c => break,
                    _ => {}
                }
            }
        } else if c == '.' && !in_number {
            let mut name = String::new();
            while let Some(next) = chars.next_if(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '/' | '\\')) {
                name.extend(if next == '\\' { chars.next() } else { Some(next) });
            }
            if name.contains(['-', '/', '.']) || name.starts_with(|c: char| c.is_ascii_digit()) {
                if !result.ends_with("..") {
                    result.pop();
                }
                name = format!("['{name}']");
            }
            result.push_str(&name);
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kubectl_spellings_become_standard() {
        for (written, expected) in [
            ("{.items[*].name}", "$.items[*].name"),
            ("spec.size", "$.spec.size"),
            (r".labels.app\.kubernetes\.io/name", "$.labels['app.kubernetes.io/name']"),
            ("..my-key", "$..['my-key']"),
            (".[0]", "$[0]"),
            ("$[?(@.a-b > 1.5 && @.c == 'x.y-z')]", "$[?(@['a-b'] > 1.5 && @.c == 'x.y-z')]"),
        ] {
            assert_eq!(standard(written), expected);
            assert!(written.parse::<JsonPath>().is_ok(), "{written}");
        }
    }
}
