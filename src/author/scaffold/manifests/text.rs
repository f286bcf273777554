//! Finding names in free text: arguments, variables, annotations, config files and the fields of custom objects.

use super::catalog::Catalog;
use super::cue::Cue;
use super::mention::{Meaning, Mention};
use crate::author::scaffold::edit::{items, text};

/// Reads the text of one object.
pub(super) struct Reader<'a> {
    pub catalog: &'a Catalog<'a>,
    /// Where a name is sought that has no namespace with it.
    pub namespace: &'a str,
    /// Whether the text is a field of a kind that is not built in, which may refer to anything.
    pub is_custom: bool,
}

/// A run of the characters of a DNS label, in its text.
#[derive(Clone, Copy)]
struct Word<'a> {
    before: &'a str,
    text: &'a str,
    after: &'a str,
    /// The variable, flag or field whose value the whole text is.
    key: &'a str,
}

impl Reader<'_> {
    pub fn mentions(&self, key: &str, written: &str) -> Vec<Mention> {
        let (mut mentions, mut end) = (Vec::new(), 0);
        while let Some(skipped) = written[end..].find(is_in_word) {
            let mut start = end + skipped;
            end = start + first_word(&written[start..]).len();
            start += self.glued(&written[..start], &written[start..end]);
            let word = Word { before: &written[..start], text: &written[start..end], after: &written[end..], key };
            let meaning = self.namespace(word).or_else(|| self.name(word)).or_else(|| self.lone_namespace(word));
            let is_doubt = |it: &Meaning| matches!(it, Meaning::Doubt(_) | Meaning::DoubtedHome);
            mentions.extend(meaning.filter(|it| !is_doubt(it) || !word.is_in_comment()).map(|it| it.at(start)));
        }
        mentions
    }

    /// How much of a word belongs to what stands before it, as in `${HOST:-db}`, `\ndb`, `%2Fdb` and `-hdb`.
    fn glued(&self, before: &str, word: &str) -> usize {
        let length = match before.chars().next_back() {
            Some(':') if word.starts_with('-') => return 1,
            Some('\\') if word.starts_with(['n', 'r', 't']) => 1,
            Some('%') => 2,
            _ if word.starts_with("-h") => 2,
            _ => return 0,
        };
        if word.get(length..).is_some_and(|name| !self.services(name).is_empty()) { length } else { 0 }
    }

    /// The application's namespace, where the words around it show that a namespace is meant.
    fn namespace(&self, word: Word) -> Option<Meaning> {
        let (catalog, Word { before, after, .. }) = (self.catalog, word);
        if !catalog.is_home(word.text) {
            return None;
        }
        let with = |kind, name| if catalog.comes_along(kind, name) { Meaning::Home } else { Meaning::DoubtedHome };
        let service = before.strip_suffix('.').filter(|it| !ends_with_variable(it)).map(last_word);
        if next_label(after) == Some("svc") {
            return Some(service.map_or(Meaning::Home, |service| with(Some("Service"), service)));
        }
        if let Some(service) = service {
            let is_host = next_label(after).is_none() && !catalog.find("Service", word.text, service).is_empty();
            return is_host.then_some(Meaning::Home);
        }
        if before.ends_with("system:serviceaccount:") {
            return Some(with(Some("ServiceAccount"), first_word(after.strip_prefix(':')?)));
        }
        if let Some(account) = after.strip_prefix("/sa/") {
            return Some(with(Some("ServiceAccount"), first_word(account)));
        }
        let name =
            after.strip_prefix('/').filter(|it| !before.ends_with('/') && ends_reference(&it[first_word(it).len()..]));
        let is_qualifier = name.is_some_and(|it| catalog.comes_along(None, first_word(it))) && !word.cue().is_program();
        let is_named = next_label(after).is_none() && !before.ends_with('/') && word.cue().is_namespace();
        let is_in_path = before.ends_with("system:serviceaccounts:") || before.ends_with("/namespaces/");
        (is_qualifier || is_named || is_in_path).then_some(Meaning::Home)
    }

    fn lone_namespace(&self, word: Word) -> Option<Meaning> {
        let is_telling = self.catalog.is_home(word.text) && word.text != "default" && word.text != self.catalog.base;
        (is_telling && word.is_whole()).then_some(Meaning::DoubtedHome)
    }

    fn name(&self, word: Word) -> Option<Meaning> {
        let catalog = self.catalog;
        // The kubelet makes these variables from a Service's name.
        if let Some((stem, _)) = word.text.split_once("_SERVICE_HOST").or(word.text.split_once("_SERVICE_PORT")) {
            return some(self.services(&stem.to_lowercase().replace('_', "-"))).map(Meaning::Doubt);
        }
        if !word.text.contains(&catalog.base) {
            return None;
        }
        let cue = word.cue();
        if cue.is_program() {
            return None;
        }
        if let Some(label) = catalog.label(cue.written, word.text).filter(|_| !word.is_whole()) {
            return Some(label);
        }
        if catalog.named(word.text).is_empty() {
            return self.pod(word, &cue).or_else(|| self.start_of_names(word)).or_else(|| self.derived(word, &cue));
        }
        if let Some(namespace) = self.qualifier(word.after) {
            let service = some(catalog.find("Service", namespace, word.text)).map(Meaning::Name);
            return service.or_else(|| self.derived(word, &cue));
        }
        match word.before {
            // A file, or a host outside the cluster.
            _ if next_label(word.after).is_some() => None,
            _ if word.is_in_authority() => {
                some(self.services(word.text)).map(Meaning::Name).or_else(|| self.derived(word, &cue))
            }
            _ if word.is_credential() => None,
            before if before.ends_with('.') => self.subdomain(word),
            before if before.ends_with('/') => self.after_slash(word).or_else(|| {
                let services = self.services(word.text).into_iter();
                some(services.filter(|it| self.has_port(*it, word))).map(Meaning::Doubt)
            }),
            before => self.account(before, word.text).or_else(|| self.bare(word, &cue)),
        }
    }

    fn services(&self, name: &str) -> Vec<usize> {
        self.catalog.find("Service", self.namespace, name)
    }

    /// The namespace of a Service's DNS name. A variable is taken for the pod's own.
    fn qualifier<'a>(&'a self, after: &'a str) -> Option<&'a str> {
        let rest = after.strip_prefix('.')?;
        if rest.starts_with(['$', '%', '{']) {
            return Some(self.namespace);
        }
        let namespace = next_label(after)?;
        matches!(next_label(&rest[namespace.len()..]), None | Some("svc")).then_some(namespace)
    }

    /// A StatefulSet's name in that of one of its pods: `db-0`, or `db-$i`.
    fn pod(&self, word: Word, cue: &Cue) -> Option<Meaning> {
        let (stem, ordinal) = word.text.rsplit_once('-')?;
        let is_ordinal = ordinal.parse::<u32>().is_ok() || (ordinal.is_empty() && word.is_before_variable());
        let sets =
            some(self.catalog.named(stem).iter().copied().filter(|it| self.catalog.objects[*it].is("StatefulSet")))
                .filter(|_| is_ordinal)?;
        let service = text(&self.catalog.objects[sets[0]].node, &["spec", "serviceName"]);
        let domain = word.rest_of_token(&[' ', '\n', ',']).replace("..", "");
        let is_host = domain.split_once('.').is_some_and(|(_, rest)| first_word(rest) == service);
        Some(if is_host || cue.is_kind("Pod") { Meaning::Name(sets) } else { Meaning::Doubt(sets) })
    }

    /// The start of names that a script or a pattern completes: `web-$ZONE`, or `web-.*`.
    fn start_of_names(&self, word: Word) -> Option<Meaning> {
        let is_open = word.is_before_variable() || word.after.starts_with(".*") || word.after.starts_with(['*', '[']);
        let stem = word.text.strip_suffix('-').filter(|_| is_open)?;
        let objects = self.catalog.objects.iter().enumerate();
        let meant = objects.filter(|(_, it)| {
            (it.is("Service") && it.name.starts_with(word.text)) || (it.pod().is_some() && it.name == stem)
        });
        some(meant.map(|(index, _)| index)).map(Meaning::Doubt)
    }

    fn derived(&self, word: Word, cue: &Cue) -> Option<Meaning> {
        let qualifier = self.qualifier(word.after).filter(|it| self.catalog.is_home(it) || *it == self.namespace);
        let is_named = word.is_in_authority() || word.port().is_some() || cue.is_host() || cue.is_kind("Secret");
        let is_reference = qualifier.is_some() || (is_named && next_label(word.after).is_none());
        let maker = self.catalog.maker(qualifier.unwrap_or(self.namespace), word.text).filter(|_| is_reference);
        maker.map(Meaning::Derived)
    }

    /// A headless Service after the name of one of its pods.
    fn subdomain(&self, word: Word) -> Option<Meaning> {
        let is_headless = |it: &usize| text(&self.catalog.objects[*it].node, &["spec", "clusterIP"]) == "None";
        let start = word.before.strip_suffix('.')?;
        let is_pod = ends_with_variable(start) || start.ends_with(|c: char| c.is_ascii_digit());
        let services = self.services(word.text).into_iter();
        match is_pod {
            true => some(services).map(Meaning::Name),
            false => some(services.filter(is_headless)).map(Meaning::Doubt),
        }
    }

    /// `NAMESPACE/NAME` or `KIND/NAME`. Anything else with a slash is a path.
    fn after_slash(&self, word: Word) -> Option<Meaning> {
        let start = word.before.strip_suffix('/')?;
        let (segment, catalog) = (last_word(start.trim_end_matches([')', '}'])), self.catalog);
        let outer = start.trim_end_matches([')', '}']).strip_suffix(segment)?.trim_end_matches(['$', '(', '{']);
        let namespace = if ends_with_variable(start) {
            Cue::new(segment).is_namespace().then_some(self.namespace)?
        } else if let Some(objects) = self.of_kind(&Cue::new(segment), catalog.seen_from(self.namespace, word.text)) {
            // Only a path of the API or of SPIFFE has a kind in its middle; `/etc/secrets/db` has none.
            let is_kind = !outer.ends_with('/') || segment == "sa" || word.token_before().contains("/namespaces/");
            return is_kind.then_some(Meaning::Name(objects));
        } else {
            segment
        };
        let cue = Cue::before(outer, word.key);
        if outer.ends_with('/') || !ends_reference(word.after) || cue.is_program() {
            return None;
        }
        let mut objects = catalog.seen_from(namespace, word.text);
        objects
            .retain(|it| catalog.places.namespace(&catalog.objects[*it]).is_some() && !catalog.objects[*it].is_rbac());
        match self.of_kind(&cue, objects.clone()) {
            Some(meant) => Some(Meaning::Name(meant)),
            None if cue.is_kind("Secret") => None,
            // A Secret that is no child has this name too.
            None if catalog.is_expected("Secret", word.text) => some(objects).map(Meaning::Doubt),
            None => some(objects).map(Meaning::Name),
        }
    }

    /// The end of a ServiceAccount's user name.
    fn account(&self, before: &str, name: &str) -> Option<Meaning> {
        let start = before.strip_suffix(':')?;
        let namespace = last_word(start);
        start.strip_suffix(namespace)?.strip_suffix("system:serviceaccount:")?;
        some(self.catalog.find("ServiceAccount", namespace, name)).map(Meaning::Name)
    }

    /// A name with nothing joined to it.
    fn bare(&self, word: Word, cue: &Cue) -> Option<Meaning> {
        let (catalog, services) = (self.catalog, self.services(word.text));
        let (objects, is_base) = (catalog.seen_from(self.namespace, word.text), word.text == catalog.base);
        if let Some(objects) = self.of_kind(cue, objects.clone()) {
            return Some(Meaning::Name(objects));
        }
        // `redis:7` may be an image.
        let is_address = !is_base && word.after.starts_with(':') && word.port().is_some();
        if cue.is_host()
            || is_address
            || (!is_base && cue.is_peer())
            || services.iter().any(|it| self.has_port(*it, word))
        {
            return some(services).map(Meaning::Name).or_else(|| self.derived(word, cue));
        }
        if cue.is_kind("Secret") || cue.is_namespace() || (is_base && cue.is_other()) {
            return None;
        }
        let others = objects.into_iter().filter(|it| !catalog.objects[*it].is_rbac());
        let doubted = match self.is_custom && word.is_whole() {
            false if is_base || !services.is_empty() => some(services),
            _ => some(others),
        };
        doubted.map(Meaning::Doubt)
    }

    /// Whether one of this Service's ports follows the word.
    fn has_port(&self, service: usize, word: Word) -> bool {
        let ports = items(&self.catalog.objects[service].node, &["spec", "ports"]);
        word.port().is_some_and(|port| ports.iter().any(|it| it.get("port").is_some_and(|it| it.to_json() == port)))
    }

    fn of_kind(&self, cue: &Cue, objects: Vec<usize>) -> Option<Vec<usize>> {
        some(objects.into_iter().filter(|it| cue.is_kind(&self.catalog.objects[*it].kind.name)))
    }
}

/// How far a token is followed from one of its words, in bytes. It keeps the work in step with the text's length.
const TOKEN_REACH: usize = 300;

impl<'a> Word<'a> {
    fn cue(&self) -> Cue<'a> {
        Cue::before(self.before, self.key)
    }

    fn is_whole(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    fn line_before(&self) -> &'a str {
        let near = &self.before[self.before.ceil_char_boundary(self.before.len().saturating_sub(TOKEN_REACH))..];
        near.rsplit('\n').next().unwrap_or_default()
    }

    fn token_before(&self) -> &'a str {
        self.line_before().rsplit([' ', '"', '\'']).next().unwrap_or_default()
    }

    fn rest_of_token(&self, ends: &[char]) -> &'a str {
        self.after[..self.after.floor_char_boundary(TOKEN_REACH)].split(ends).next().unwrap_or_default()
    }

    fn is_in_comment(&self) -> bool {
        self.line_before().trim_start().starts_with('#')
    }

    fn is_before_variable(&self) -> bool {
        self.after.starts_with(['$', '%', '{'])
    }

    /// Whether it is the user or the password of `user:password@host`.
    fn is_credential(&self) -> bool {
        self.rest_of_token(&['/', ' ', '\n', '"', '\'', ',']).contains('@')
    }

    fn is_in_authority(&self) -> bool {
        let is_path =
            self.before.ends_with("file://") || self.before.ends_with("file:///") || self.before.ends_with("unix:///");
        let is_bucket = ["s3://", "gs://"].iter().any(|scheme| self.before.ends_with(scheme));
        (self.before.ends_with("//") || self.before.ends_with('@')) && !is_path && !is_bucket && !self.is_credential()
    }

    /// The number in `db:5432` or `db 5432`.
    fn port(&self) -> Option<u16> {
        first_word(self.after.strip_prefix([':', ' '])?).parse().ok()
    }
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '_'
}

fn first_word(text: &str) -> &str {
    &text[..text.find(|c| !is_in_word(c)).unwrap_or(text.len())]
}

fn last_word(text: &str) -> &str {
    &text[text.trim_end_matches(is_in_word).len()..]
}

/// The word after a dot.
fn next_label(after: &str) -> Option<&str> {
    after.strip_prefix('.').map(first_word).filter(|label| !label.is_empty())
}

/// Whether `NAMESPACE/NAME` can end here, as a path or an image would not.
fn ends_reference(after: &str) -> bool {
    !after.starts_with(['/', '@']) && next_label(after).is_none()
}

/// As in `$(POD)`, `${POD}`, `$POD`, `%s` and `*`.
fn ends_with_variable(text: &str) -> bool {
    text.ends_with([')', '}', '*']) || text.trim_end_matches(is_in_word).ends_with(['$', '%'])
}

fn some(objects: impl IntoIterator<Item = usize>) -> Option<Vec<usize>> {
    Some(Vec::from_iter(objects)).filter(|objects| !objects.is_empty())
}
