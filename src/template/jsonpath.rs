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

#[derive(Debug)]
pub struct JsonPath(JpQuery);

impl FromStr for JsonPath {
    type Err = String;

    fn from_str(text: &str) -> Result<JsonPath, String> {
        let depths = text.chars().scan(0usize, |depth, c| {
            *depth = (*depth + usize::from(matches!(c, '[' | '('))).saturating_sub(usize::from(matches!(c, ']' | ')')));
            Some(*depth)
        });
        if text.len() > MAX_LENGTH || text.matches("..").count() > MAX_SEARCHES || depths.max() > Some(MAX_NESTING) {
            return Err(format!(
                "a JSONPath may have at most {MAX_LENGTH} characters, {MAX_SEARCHES} `..` and brackets {MAX_NESTING} deep"
            ));
        }
        parse_json_path(&standard(text)).map(JsonPath).map_err(|_| format!("`{text}` is not a JSONPath"))
    }
}

impl JsonPath {
    pub fn find<'a>(&self, value: &'a Value) -> Result<Vec<&'a Value>, String> {
        let found = js_path_process(&self.0, value).map_err(|_| "the JSONPath cannot be followed here")?;
        Ok(found.into_iter().map(|found| found.val).collect())
    }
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
