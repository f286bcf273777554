//! Hashes that are stored in clusters, and so can never change.

use std::io;

use serde_json::Value;
use sha2::{Digest as _, Sha256};

pub fn sha256_hex(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The first 64 bits of a SHA-256 over a sequence of parts.
#[derive(Default)]
pub struct Digest(Sha256);

impl Digest {
    pub fn of(parts: &[&str]) -> u64 {
        let mut digest = Digest::default();
        parts.iter().for_each(|part| digest.text(part));
        digest.finish()
    }

    pub fn of_json(value: &Value) -> u64 {
        let mut digest = Digest::default();
        digest.json(value);
        digest.finish()
    }

    pub fn text(&mut self, part: &str) {
        self.0.update(part);
        self.0.update([0]);
    }

    pub fn json(&mut self, part: &Value) {
        serde_json::to_writer(&mut *self, part).expect("hashing cannot fail");
        self.0.update([0]);
    }

    pub fn finish(self) -> u64 {
        self.0.finalize().iter().take(8).fold(0, |number, byte| number << 8 | u64::from(*byte))
    }
}

impl io::Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn hex(digest: u64) -> String {
    format!("{digest:016x}")
}
