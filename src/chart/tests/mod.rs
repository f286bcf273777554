//! Tests of charts, and of the template language through them.

mod comparison;
mod draws;
mod errors;
mod helm;
mod limits;
mod packages;
mod rendering;
mod support;
mod surveys;
