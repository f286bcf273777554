//! The limits of one render. They count operations and bytes, never time, so a render passes or fails alike anywhere.

use super::fault::{Cause, Fault, Result};

/// A step is about what it takes to evaluate one argument.
const MAX_STEPS: usize = 10_000_000;
/// All that a render allocates, whether or not it still holds it.
const MAX_BYTES: usize = 128 << 20;
pub(super) const MAX_TEXT: usize = 16 << 20;
/// In the units of [`Slow`]. Charts that take checksums of their certificates make each key several times over.
const MAX_SLOW: usize = 256;
/// How deep lists and maps may nest. A cycle ends here too.
const MAX_DATA_DEPTH: usize = 100;
/// How many bytes can be scanned in a step.
const BYTES_PER_STEP: usize = 32;

/// Cryptography that takes long on purpose, by what it costs.
#[derive(Clone, Copy)]
pub(super) enum Slow {
    Signature = 1,
    Bcrypt = 2,
    Rsa2048 = 4,
    /// Its results are not kept, so it is paid for in every render.
    Scrypt = 16,
    Rsa4096 = 32,
    Dsa = 64,
}

#[derive(Debug)]
pub(crate) struct Budget {
    steps: usize,
    bytes: usize,
    slow: usize,
}

impl Default for Budget {
    fn default() -> Budget {
        Budget { steps: MAX_STEPS, bytes: MAX_BYTES, slow: MAX_SLOW }
    }
}

#[cold]
pub(super) fn exceeded(what: &str, limit: usize, unit: &str) -> Fault {
    Fault::caused(Cause::Limit, format!("{what} past the limit of {limit} {unit}"))
}

impl Budget {
    #[inline]
    pub fn work(&mut self, steps: usize) -> Result<()> {
        self.steps = self.steps.checked_sub(steps).ok_or_else(|| exceeded("the work is", MAX_STEPS, "steps"))?;
        Ok(())
    }

    #[inline]
    pub fn scan(&mut self, bytes: usize) -> Result<()> {
        self.work(1 + bytes / BYTES_PER_STEP)
    }

    /// Pays for going through a text by characters, of which those that may need an escape take longest.
    pub(super) fn escape(&mut self, text: &[u8]) -> Result<()> {
        let unusual = text.iter().filter(|byte| !matches!(byte, b' '..=b'~' | b'\n') || b"<>&".contains(byte)).count();
        self.work(1 + text.len() / 4 + 2 * unusual)
    }

    #[inline]
    pub fn allocate(&mut self, bytes: usize) -> Result<()> {
        let spent = || exceeded("the text and data that were made are", MAX_BYTES >> 20, "MiB");
        self.bytes = self.bytes.checked_sub(bytes).ok_or_else(spent)?;
        Ok(())
    }

    /// Whether one text may be this long. A function that can multiply its input asks before it does.
    #[inline]
    pub fn allow_text(&self, length: usize) -> Result<()> {
        if length > MAX_TEXT { Err(exceeded("a text is", MAX_TEXT >> 20, "MiB")) } else { Ok(()) }
    }

    /// Pays for a visit to a list or a map, and gives the depth of what it holds.
    #[inline]
    pub fn descend(&mut self, depth: usize) -> Result<usize> {
        if depth >= MAX_DATA_DEPTH {
            return Err(exceeded("a value holds itself, or is nested", MAX_DATA_DEPTH, "levels"));
        }
        self.work(1).map(|()| depth + 1)
    }

    pub(super) fn compute(&mut self, slow: Slow) -> Result<()> {
        let spent = || exceeded("keys and password hashes are", MAX_SLOW / Slow::Rsa2048 as usize, "RSA keys' work");
        self.slow = self.slow.checked_sub(slow as usize).ok_or_else(spent)?;
        Ok(())
    }
}
