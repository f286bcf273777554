//! What the flag, variable or key before a word says of it.

/// How far back on its line a word's key is sought, in bytes.
const REACH: usize = 300;

const HOST_ENDINGS: &[&str] = &[
    "addr",
    "address",
    "addresses",
    "broker",
    "endpoint",
    "host",
    "join",
    "peer",
    "seed",
    "server",
    "upstream",
    "uri",
    "url",
];
const HOST_WORDS: &[&str] =
    &["curl", "dig", "dns", "fastcgipass", "grpcpass", "h", "nc", "nslookup", "ping", "replicaof", "slaveof", "wget"];
const PEER_ENDINGS: &[&str] = &["backend", "leader", "master", "primary", "svc"];
const PROGRAM_ENDINGS: &[&str] = &["container", "image", "repository"];
const OTHER_ENDINGS: &[&str] = &["database", "db", "dir", "pass", "password", "path", "schema", "title", "user"];
/// As kubectl abbreviates them.
const SHORT_KINDS: &[(&str, &str)] = &[
    ("cm", "ConfigMap"),
    ("deploy", "Deployment"),
    ("ds", "DaemonSet"),
    ("pvc", "PersistentVolumeClaim"),
    ("sa", "ServiceAccount"),
    ("sts", "StatefulSet"),
    ("svc", "Service"),
];

pub(super) struct Cue<'a> {
    pub written: &'a str,
    /// Its letters in lower case, without a last `name` or `ref`: `--config-map-name` is `configmap`.
    stem: String,
}

impl<'a> Cue<'a> {
    pub fn new(written: &'a str) -> Cue<'a> {
        let letters = written.chars().filter(char::is_ascii_alphabetic).collect::<String>().to_lowercase();
        let stem = ["names", "name", "refs", "ref"].iter().find_map(|end| letters.strip_suffix(end));
        Cue { written, stem: stem.unwrap_or(&letters).into() }
    }

    /// The cue for the word after `before`. At the start of its string that is the string's own `key`.
    pub fn before(before: &'a str, key: &'a str) -> Cue<'a> {
        let near = &before[before.ceil_char_boundary(before.len().saturating_sub(REACH))..];
        let mut line = near.rsplit('\n').next().unwrap_or_default();
        let is_first_line = line.len() == before.len();
        loop {
            line = line.trim_end_matches([' ', '\t', '=', ':', '"', '\'', '[', '(', '-']);
            // Each item of `hosts=a,b` has the cue of the first.
            let Some(list) = line.strip_suffix(',') else { break };
            line = list.trim_end_matches(|c: char| !" =".contains(c));
        }
        let start = line.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "-_./".contains(c)).len();
        Cue::new(if line.is_empty() && is_first_line { key } else { &line[start..] })
    }

    fn ends_with(&self, ending: &str) -> bool {
        self.stem.ends_with(ending) || self.stem.strip_suffix('s').is_some_and(|one| one.ends_with(ending))
    }

    pub fn is_namespace(&self) -> bool {
        self.ends_with("namespace") || ["-n", "ns"].contains(&self.written) || self.written.ends_with("_NS")
    }

    pub fn is_host(&self) -> bool {
        self.is_client() || HOST_ENDINGS.iter().any(|ending| self.ends_with(ending))
    }

    /// Whether it is a command or a directive that takes a host.
    pub fn is_client(&self) -> bool {
        HOST_WORDS.contains(&&*self.stem)
    }

    /// Whether it is for a host or for a driver's name, as in `CACHE_BACKEND=redis`.
    pub fn is_peer(&self) -> bool {
        PEER_ENDINGS.iter().any(|ending| self.ends_with(ending))
    }

    /// Whether an image or a container is meant, which is never an object.
    pub fn is_program(&self) -> bool {
        PROGRAM_ENDINGS.iter().any(|ending| self.ends_with(ending))
    }

    /// Whether it is for something else that people name after their application, such as its database's user.
    pub fn is_other(&self) -> bool {
        OTHER_ENDINGS.iter().any(|ending| self.ends_with(ending))
    }

    pub fn is_kind(&self, kind: &str) -> bool {
        self.ends_with(&kind.to_lowercase())
            || SHORT_KINDS.contains(&(&self.stem, kind))
            || (kind.ends_with("WebhookConfiguration")
                && (self.ends_with("webhook") || self.ends_with("webhookconfig")))
            || (kind == "Certificate" && self.written.ends_with("/inject-ca-from"))
            || (kind == "ConfigMap" && self.written == "configmap.reloader.stakater.com/reload")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cue_is_the_nearest_key_on_the_line() {
        for (before, cue) in [
            ("", "KEY"),
            ("a:1,", "KEY"),
            ("run --db-host=", "--db-host"),
            ("--peers=a:1,b:2,", "--peers"),
            ("x: 1\n  \"server\": \"", "server"),
            ("hosts: [a, ", "hosts"),
            ("${DB_HOST:-", "DB_HOST"),
            ("hosts:\n- ", ""),
            ("é ", ""),
        ] {
            assert_eq!(Cue::before(before, "KEY").written, cue, "{before:?}");
        }
    }
}
