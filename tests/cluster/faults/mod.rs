//! The fault suite: edits, deletions and reloads while requests fail, processes die and neighbours meddle, and no
//! harm after.
//!
//! `BYLAW_FAULTS` is how many faults to inject at least, and `BYLAW_SEED` picks the choices. Timing still varies
//! between runs.

mod admission;
mod backup;
mod composed;
mod deletions;
pub mod dice;
mod edits;
mod engines;
mod ledger;
mod objects;
mod rendered;
mod rule;
mod storm;

use storm::Storm;

#[test]
fn nothing_is_lost_whatever_fails() {
    let seed = std::env::var("BYLAW_SEED").unwrap_or("1".into());
    let mut storm = Storm::new(&seed);
    storm.rage(std::env::var("BYLAW_FAULTS").map_or(100, |faults| faults.parse().unwrap()));
    let children = storm.recover();
    storm.change_everything();
    storm.assert_no_harm();
    println!("seed {seed}: {children} children as rendered; {}", storm.summary());
}
