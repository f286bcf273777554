//! Why a request got no usable answer.

use std::time::Duration;

use crate::object::{Failure, FailureKind};

#[derive(Debug)]
pub(super) enum RequestError {
    /// The connection could not be made, or broke, for this cause.
    Connection(String),
    /// The deadline passed, after this long.
    Timeout(Duration),
    /// The server refused the request, or it could not be put together.
    Rejected(Failure),
    /// The server has too much to do.
    Busy(Failure),
    /// The resource does not take this verb.
    Unsupported(Failure),
}

impl RequestError {
    /// For an answer with this code.
    pub fn refused(code: u16, failure: Failure) -> RequestError {
        match code {
            429 => RequestError::Busy(failure),
            405 | 501 => RequestError::Unsupported(failure),
            _ => RequestError::Rejected(failure),
        }
    }

    /// Whether the peer broke the handshake off, as a proxy does for a client certificate that has ended.
    pub fn is_tls_alert(&self) -> bool {
        matches!(self, RequestError::Connection(cause) if cause.starts_with("received fatal alert"))
    }

    pub fn connection(error: &dyn std::error::Error) -> RequestError {
        RequestError::Connection(deepest_cause(error))
    }

    pub fn is_transient(&self) -> bool {
        !matches!(self, RequestError::Rejected(failure) if failure.kind != FailureKind::Transient)
    }

    /// Why the server is of no use to this client at all. None if it only refused this request.
    pub fn unreachable_cause(self) -> Option<String> {
        match self {
            RequestError::Connection(cause) => Some(cause),
            RequestError::Rejected(failure) if failure.answered && failure.message != "Unauthorized" => None,
            RequestError::Busy(_) | RequestError::Unsupported(_) => None,
            other => Some(Failure::from(other).message),
        }
    }
}

impl From<RequestError> for Failure {
    fn from(error: RequestError) -> Failure {
        let message = match error {
            RequestError::Connection(cause) => format!("the connection to the API server failed: {cause}"),
            RequestError::Timeout(limit) => format!("the API server did not answer in {limit:?}"),
            RequestError::Rejected(failure) | RequestError::Busy(failure) | RequestError::Unsupported(failure) => {
                return failure;
            }
        };
        Failure::new(FailureKind::Transient, message)
    }
}

/// The outer ones just name layers of the client.
pub(super) fn deepest_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}

/// The failure for an answer that cannot be parsed. It gives only a position, since the text may be a Secret.
pub(super) fn unreadable(error: serde_json::Error) -> Failure {
    let message = format!("the API server's answer cannot be read, at column {}", error.column());
    Failure::new(FailureKind::Transient, message)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_server_is_unreachable_unless_it_answers_and_accepts_the_credential() {
        let answer = |code, message| RequestError::Rejected(Failure::from_status(code, &json!({"message": message})));
        for (error, cause) in [
            (RequestError::connection(&std::io::Error::other("refused")), Some("refused")),
            (RequestError::Timeout(Duration::from_secs(2)), Some("the API server did not answer in 2s")),
            (answer(401, "Unauthorized"), Some("Unauthorized")),
            (answer(403, "forbidden"), None),
        ] {
            assert_eq!(error.unreachable_cause().as_deref(), cause);
        }
    }
}
