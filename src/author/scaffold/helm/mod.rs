//! Rules that run a Helm chart: for one chart, or for all of a Helm operator's project.

mod copy;
mod draft;
mod needs;
mod overrides;
mod project;
mod watches;

pub(crate) use copy::ChartCopy;
pub(crate) use draft::from_chart;
pub(crate) use needs::Trust;
pub(crate) use watches::{Migration, is_watches};
