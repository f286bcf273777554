//! Reading why the API server refused a write.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::object::{Failure, FailureKind, parse_quantity};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// How the server introduces the words of a webhook or a ValidatingAdmissionPolicy.
static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"^(?:admission webhook "[^"]*" denied the request(?:: )?"#,
        r#"|[^ ]+ (?:"[^"]*" )?is forbidden: ValidatingAdmissionPolicy '[^']*' (?:with binding '[^']*' )?denied request: )"#,
    ))
});
static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|`[^`]*`|(?:^|[ (\[=:])'[^']*'"#));
/// How Kyverno starts the words of each of its rules.
static YAML_VALUE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\n +[\w-]+: '"));
/// Anyone's words for it. The word alone would also match a policy that asks for immutable tags, or a name.
static IMMUTABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:^| )(?:(?:is|are) immutable(?:$|[ ,;:)\]!']|\.(?:$|[ ']))|immutable (?:fields?|after|once)(?:$|[ ,;:(]))",
    )
});
/// The words of Kubernetes' own validation and of CRDs' rules. From admission, these could be a change freeze.
static UNCHANGEABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:may not|cannot|can not|can't) (?:be (?:changed|modified|updated)|change)|failed rule: self == oldself",
        r"|updates to [a-z ]+(?:for fields other than.*)? are forbidden|can only be modified in tandem|pod updates may not",
    ))
});

/// What a webhook or a policy said, if one of them refused.
pub(super) fn denial(failure: &Failure) -> Option<&str> {
    Some(&failure.message[DENIAL.find(&failure.message).filter(|_| failure.answered)?.end()..])
}

/// Whether the server or admission says that a field is immutable, in its own words and not in a name or a value of
/// these objects that it repeats.
pub(super) fn says_immutable(failure: &Failure, objects: &[&Value]) -> bool {
    let denial = denial(failure);
    let is_verdict = match failure.kind {
        FailureKind::Invalid => true,
        FailureKind::Forbidden => denial.is_some(),
        _ => false,
    };
    let says = |text: &str| IMMUTABLE.is_match(text) || (denial.is_none() && UNCHANGEABLE.is_match(text));
    let mut words = denial.unwrap_or(&failure.message).to_lowercase();
    words =
        QUOTED.replace_all(&YAML_VALUE.replace_all(&words, " "), " _").split_whitespace().collect::<Vec<_>>().join(" ");
    let mut echoes = Vec::new();
    objects.iter().for_each(|object| collect_strings(object, &mut echoes));
    // The server's own phrase stands though a value is that very word.
    let is_servers = denial.is_none() && words.contains(": field is immutable");
    echoes.retain(|echo| says(echo) || (echo.contains("immutable") && !is_servers));
    echoes.sort_by_key(|echo| std::cmp::Reverse(echo.len()));
    is_verdict && says(&echoes.iter().fold(words, |words, echo| words.replace(echo, "_")))
}

fn collect_strings(value: &Value, strings: &mut Vec<String>) {
    match value {
        Value::String(text) => strings.push(text.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")),
        Value::Array(items) => items.iter().for_each(|item| collect_strings(item, strings)),
        Value::Object(fields) => fields.values().for_each(|field| collect_strings(field, strings)),
        _ => {}
    }
}

/// Whether a write that failed may have been stored all the same.
pub(super) fn may_have_been_stored(failure: &Failure) -> bool {
    let is_late =
        ["timeout", "timed out", "etcdserver"].iter().any(|word| failure.message.to_lowercase().contains(word));
    failure.kind == FailureKind::Transient
        && (!failure.answered || (is_late && !failure.message.contains("calling webhook")))
}

/// The fields that the server's validation names, each as its keys without list indexes.
pub(super) fn invalid_fields(failure: &Failure) -> Vec<Vec<&str>> {
    let is_validation = failure.kind == FailureKind::Invalid && denial(failure).is_none();
    let paths = failure.causes.iter().filter(|_| is_validation).filter_map(|cause| Some(cause.rsplit_once(": ")?.0));
    let keys = |path| str::split(path, '.').map(|key| key.split('[').next().unwrap_or_default());
    paths.map(|path| keys(path).filter(|key| !matches!(*key, "" | "<nil>")).collect()).collect()
}

/// The field managers that an apply was refused for.
pub(super) fn conflicting_managers(failure: &Failure) -> Vec<&str> {
    static RIVAL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"conflicts? with "((?:[^"\\]|\\.)*)""#));
    let rivals = RIVAL.captures_iter(&failure.message).filter(|_| failure.kind == FailureKind::FieldConflict);
    rivals.map(|found| found.extract::<1>().1[0]).collect()
}

/// By how much a create would exceed a ResourceQuota, for each resource. None for any other refusal.
pub(super) fn quota_excess(failure: &Failure) -> Option<Vec<(&str, f64)>> {
    static QUOTA: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"^[^ ]+ "[^"]*" is forbidden: exceeded quota: [^ ]+, requested: (\S+), used: (\S+), limited: (\S+)$"#)
    });
    let (_, lists) = QUOTA.captures(&failure.message)?.extract::<3>();
    let [requested, used, limited] = lists.map(|list| list.split(',').filter_map(|pair| pair.split_once('=')));
    let excess = requested.map(|(name, requested)| {
        let [used, limited] = [&used, &limited].map(|list| list.clone().find(|it| it.0 == name).map(|it| it.1));
        Some((name, parse_quantity(requested)? + parse_quantity(used?)? - parse_quantity(limited?)?))
    });
    excess.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(code: u16, message: &str) -> Failure {
        Failure::from_status(code, &json!({"message": message}))
    }

    #[test]
    fn only_the_refusers_own_words_say_that_a_field_is_immutable() {
        let policy = |name, words| {
            format!(
                r#"jobs.batch "a" is forbidden: ValidatingAdmissionPolicy '{name}' with binding 'b' denied request: {words}"#
            )
        };
        let webhook = |words| format!(r#"admission webhook "immutable.example" denied the request: {words}"#);
        let server = |cause| format!(r#"Thing "immutable" is invalid: {cause}"#);
        let table = [
            (422, server(r#"spec.selector: Invalid value: {"a":"b"}: field is immutable"#), true),
            (422, server("data: Forbidden: field is immutable when `immutable` is set"), true),
            (
                422,
                server(
                    "spec: Forbidden: updates to statefulset spec for fields other than 'replicas', 'template' are forbidden",
                ),
                true,
            ),
            (
                422,
                server("spec: Forbidden: pod updates may not change fields other than `spec.containers[*].image`"),
                true,
            ),
            (422, server(r#"roleRef: Invalid value: {"Name":"x"}: cannot change roleRef"#), true),
            (422, server(r#"spec.clusterIPs[0]: Invalid value: ["None"]: may not change once set"#), true),
            (422, server("parameters: Forbidden: updates to parameters are forbidden."), true),
            (422, server(r#"spec.mode: Invalid value: "string": this field cannot be changed"#), true),
            (422, server(r#"spec.mode: Invalid value: "string": failed rule: self == oldSelf"#), true),
            (403, policy("p", "spec.target is immutable"), true),
            (400, webhook("\n\nblocked\n\np:\n  r: spec.target is immutable\n"), true),
            (400, webhook("\n\nblocked\n\np:\n  r: 'validation error: spec.target is\n    immutable'\n"), true),
            (422, server("spec.containers: Forbidden: pod updates may not add or remove containers"), true),
            (400, webhook("Immutable fields changed (-old +new)"), true),
            (422, server("spec.replicas: Invalid value: -1: must be greater than or equal to 0"), false),
            (422, server(r#"spec.mode: Unsupported value: "a \" field is immutable": supported values: "a""#), false),
            (
                422,
                server("spec.resources.requests.storage: Forbidden: field can not be less than status.capacity"),
                false,
            ),
            (422, server(r#"spec: Invalid value: "object": no more of this note is immutable now"#), false),
            (422, policy("is immutable", "change freeze"), false),
            (422, policy("p", "workloads cannot be changed until Monday"), false),
            (422, policy("p", "frozen: this note is immutable now"), false),
            (403, webhook("the tier 'x is immutable' is frozen"), false),
            (403, webhook("frozen; the image is immutable-base:1"), false),
            (400, webhook("use an immutable tag"), false),
            (403, r#"jobs.batch "a" is forbidden: User is immutable"#.into(), false),
            (500, "the store is immutable".into(), false),
        ];
        let object = json!({"spec": {"note": "this note is immutable now"}});
        for (code, message, expected) in table {
            assert_eq!(says_immutable(&refusal(code, &message), &[&object]), expected, "{message}");
        }
        let tier = json!({"tier": "immutable"});
        assert!(!says_immutable(&refusal(403, &webhook("frozen where the tier is immutable")), &[&tier]));
        assert!(says_immutable(&refusal(422, &server("spec.x: Invalid value: 1: field is immutable")), &[&tier]));
    }

    #[test]
    fn a_conflict_names_each_of_its_managers() {
        for (message, expected) in [
            (r#"Apply failed with 1 conflict: conflict with "a" using v1: .data.x"#, vec!["a"]),
            (
                "Apply failed with 2 conflicts: conflicts with \"a/b\":\n- .x\nconflicts with \"c\":\n- .y",
                vec!["a/b", "c"],
            ),
        ] {
            assert_eq!(conflicting_managers(&Failure::new(FailureKind::FieldConflict, message)), expected);
        }
    }

    #[test]
    fn a_quotas_refusal_gives_the_excess_of_each_resource() {
        let message = r#"pods "a" is forbidden: exceeded quota: q, requested: pods=1,requests.memory=2Ki, used: pods=3,requests.memory=1Ki, limited: pods=3,requests.memory=2Ki"#;
        assert_eq!(quota_excess(&refusal(403, message)), Some(vec![("pods", 1.0), ("requests.memory", 1024.0)]));
        assert_eq!(
            quota_excess(&refusal(403, &format!(r#"admission webhook "a" denied the request: {message}"#))),
            None
        );
    }
}
