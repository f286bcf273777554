//! Kubernetes objects as data: names, selectors, stamps, field ownership, and the requests that change them.

mod body;
pub mod digest;
pub mod fields;
pub mod json;
mod live;
pub(crate) mod merge;
pub(crate) mod moment;
mod name;
pub(crate) mod patched;
mod path;
mod projection;
mod provenance;
mod quantity;
mod request;
mod selector;
mod served;
pub mod stamp;

pub(crate) use body::Compressor;
pub(crate) use live::Text;
pub use live::{Fetched, Managed, Meta, Object, Owner};
pub(crate) use name::check_object_name;
pub use name::{Name, dns_name, is_dns_label, is_dns_subdomain, is_dns_word, is_label_value, label_value};
pub use path::{FieldPath, Segment};
pub(crate) use projection::{Descent, Projection};
pub(crate) use quantity::parse_quantity;
pub use request::{Failure, FailureKind, Request, Resource, Verb};
pub use selector::Selector;

/// The field manager of every write.
pub const MANAGER: &str = "bylaw";
pub(crate) use served::Served;
