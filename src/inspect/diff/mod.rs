//! What rules would change on a cluster: the planner's own writes, as server-side dry runs.

mod crd;
mod fields;
mod forecast;
mod given;
mod group;
mod parent;
mod proposal;
mod rehearsal;
mod retirement;
mod secrets;
mod setting;
mod written;

pub use crd::{CrdAction, CrdChange};
pub use fields::Field;
pub(crate) use forecast::{Explained, forecast_with_causes};
pub use forecast::{Forecast, forecast};
pub(crate) use given::Given;
pub use group::{Group, groups, problem_groups};
pub use parent::{Action, Change, Problem};
pub(crate) use retirement::Retirement;
pub use setting::Setting;
