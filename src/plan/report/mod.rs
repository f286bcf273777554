//! Reporting on the parent: status fields, conditions, the record and Events.

mod conditions;
mod declared;
mod listing;
mod publish;

pub(super) use declared::declare;
pub(super) use publish::Reporter;
