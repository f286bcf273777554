//! Making the ids of children and the names of spec fields.

/// `redis-master-Service` as `redisMasterService`: a word that a template can read, short enough for an id.
pub(super) fn camel_case(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let joined: String = words.map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    let joined = joined[joined.len().saturating_sub(60)..].trim_start_matches(|c: char| c.is_ascii_digit());
    joined.split_at_checked(1).map_or_else(|| "child".into(), |(first, rest)| first.to_lowercase() + rest)
}

/// `name`, with a number after it if it is taken.
pub(super) fn unique(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{name}{number}"));
    std::iter::once(name.to_owned()).chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}
