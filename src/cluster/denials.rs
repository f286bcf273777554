//! Telling a 403 that lasts from one that passes, as those of an API server that is starting do.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

/// How long a request must be denied before that is believed.
const GRACE: Duration = Duration::from_secs(6);
/// A denial that has not been repeated for this long says nothing of the next. It is more than any backoff.
const FORGOTTEN: Duration = Duration::from_secs(45);

/// Whether a refusal is admission's, and so a judgement of the request by a server that works.
pub(super) fn is_by_admission(message: &str) -> bool {
    const WORDS: [&str; 7] = [
        "admission webhook \"",
        "ValidatingAdmissionPolicy '",
        "exceeded quota: ",
        "failed quota: ",
        "violates PodSecurity ",
        " usage per ",
        " limit to request ratio per ",
    ];
    WORDS.iter().any(|words| message.contains(words))
}

/// What is being denied, by verb and collection, as RBAC grants it.
#[derive(Default)]
pub(super) struct Denials(HashMap<(&'static str, String), Denial>);

struct Denial {
    first: Instant,
    last: Instant,
}

impl Denials {
    /// Notes a 403 of a request that has been denied since `since`, and tells whether to believe it. The request's own
    /// time counts too, since the successes of other objects hide a denial that is for one object alone.
    pub fn is_believed(&mut self, verb: &'static str, collection: &str, since: Instant) -> bool {
        self.denied(verb, collection) || since.elapsed() >= GRACE
    }

    /// Notes a 403, and tells whether it has lasted.
    fn denied(&mut self, verb: &'static str, collection: &str) -> bool {
        let now = Instant::now();
        self.0.retain(|_, denial| now < denial.last + FORGOTTEN);
        let denial = self.0.entry((verb, collection.into())).or_insert(Denial { first: now, last: now });
        denial.last = now;
        now >= denial.first + GRACE
    }

    /// Notes any other end of a request.
    pub fn not_denied(&mut self, verb: &'static str, collection: &str) {
        if !self.0.is_empty() {
            self.0.remove(&(verb, collection.into()));
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    #[test]
    fn admission_is_told_from_authorization_by_its_words() {
        for (message, wanted) in [
            (r#"admission webhook "a.example" denied the request: no"#, true),
            (r#"pods "a" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no"#, true),
            (r#"pods "a" is forbidden: exceeded quota: q, requested: pods=1"#, true),
            (r#"pods "a" is forbidden: maximum cpu usage per Container is 1, but limit is 2"#, true),
            (r#"resourcequotas "quota" is forbidden: User "u" cannot patch resource "resourcequotas""#, false),
            (r#"pods "a" is forbidden: not yet ready to handle request"#, false),
            ("the API server answered 403", false),
        ] {
            assert_eq!(is_by_admission(message), wanted, "{message}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_denial_is_believed_once_it_has_lasted_and_doubted_again_after_a_break() {
        let mut denials = Denials::default();
        assert!(!denials.denied("list", "pods"));
        advance(GRACE).await;
        assert!(denials.denied("list", "pods"));
        assert!(!denials.denied("watch", "pods") && !denials.denied("list", "jobs"));

        denials.not_denied("list", "pods");
        assert!(!denials.denied("list", "pods"));
        advance(FORGOTTEN).await;
        assert!(!denials.denied("list", "pods"));
    }

    #[tokio::test(start_paused = true)]
    async fn one_objects_denial_is_believed_although_others_of_its_collection_succeed() {
        let (mut denials, since) = (Denials::default(), Instant::now());
        for wanted in [false, false, true] {
            denials.not_denied("apply", "roles");
            assert_eq!(denials.is_believed("apply", "roles", since), wanted);
            advance(GRACE / 2).await;
        }
    }
}
