//! Where a built-in kind takes any text, and so may hold a copy of a Secret's value.

/// Whether any text can stand under this key.
pub(crate) fn is_free_text(key: &str) -> bool {
    matches!(key, "annotations" | "labels" | "value" | "args" | "command" | "data" | "binaryData")
}
