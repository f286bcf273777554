//! Figures beside their targets on standard output, and progress on standard error.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};

#[derive(Default)]
pub struct Report {
    missed: usize,
}

impl Report {
    pub fn figure(&self, what: &str, value: f64) {
        println!("  {what:<52}{value:>10.2}");
    }

    pub fn at_most(&mut self, what: &str, value: f64, target: f64) {
        let met = value <= target;
        self.missed += usize::from(!met);
        println!("  {what:<52}{value:>10.2}  target {target:<6}{}", if met { "met" } else { "MISSED" });
    }

    pub fn fail(&mut self, error: &anyhow::Error) {
        self.missed += 1;
        println!("  FAILED: {error:#}");
    }

    pub fn finish(self) -> ExitCode {
        println!("\n{} missed or failed", self.missed);
        ExitCode::from(u8::from(self.missed > 0))
    }
}

/// The value below which this share of the samples lies, by nearest rank.
pub fn percentile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = (share * sorted.len() as f64).ceil() as usize;
    sorted.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

/// A bar on a terminal; elsewhere a line every ten seconds.
pub struct Progress {
    bar: ProgressBar,
    said: Instant,
}

impl Progress {
    pub fn new(what: &str, total: usize) -> Progress {
        let style = ProgressStyle::with_template("  {msg} {wide_bar} {pos}/{len} {elapsed}").expect("it is valid");
        Progress {
            bar: ProgressBar::new(total as u64).with_style(style).with_message(what.to_owned()),
            said: Instant::now(),
        }
    }

    pub fn set(&mut self, done: usize) {
        self.bar.set_position(done as u64);
        if self.said.elapsed().as_secs() >= 10 && !std::io::stderr().is_terminal() {
            eprintln!("  ({} {done}/{})", self.bar.message(), self.bar.length().unwrap_or_default());
            self.said = Instant::now();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
