//! Random text and numbers, from the operating system.

use std::convert::Infallible;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use crypto_bigint::rand_core::{Rng, TryCryptoRng, TryRng, utils};

use super::function::{Argument, Function, drawing};
use crate::gotemplate::budget::{Slow, exceeded};
use crate::gotemplate::context::Context;
use crate::gotemplate::fault::{Fault, Result};
use crate::gotemplate::text::hex;
use crate::gotemplate::value::Value;

/// Every draw is stored, so a long one is refused.
pub const MAX_DRAWN_BYTES: usize = 64 << 10;

pub const FUNCTIONS: &[Function] = &[
    drawing("randAlphaNum", "i", |cx, a| characters(cx, a, u8::is_ascii_alphanumeric)),
    drawing("randAlpha", "i", |cx, a| characters(cx, a, u8::is_ascii_alphabetic)),
    drawing("randNumeric", "i", |cx, a| characters(cx, a, u8::is_ascii_digit)),
    drawing("randAscii", "i", |cx, a| characters(cx, a, |byte| matches!(byte, b' '..=b'~'))),
    drawing("randBytes", "i", |cx, a| {
        let length = a[0].whole().try_into().map_err(|_| Fault::new("the count is negative"))?;
        pay_for_length(cx, length)?;
        draw_text(cx, a, None, |entropy| {
            let mut bytes = vec![0; length];
            entropy.fill_bytes(&mut bytes);
            Ok(STANDARD.encode(bytes))
        })
    }),
    drawing("randInt", "ii", |cx, a| {
        let (least, end) = (a[0].whole(), a[1].whole());
        if end <= least {
            return Err(Fault::new("the range is empty"));
        }
        let text =
            draw_text(cx, a, None, |it| Ok(least.wrapping_add_unsigned(it.below(end.abs_diff(least))).to_string()))?;
        Ok(text.lossy().parse().map_or_else(|_| text.clone(), Value::int))
    }),
    drawing("uuidv4", "", |cx, a| {
        draw_text(cx, a, None, |entropy| {
            let mut bytes: [u8; 16] = entropy.array();
            (bytes[6], bytes[8]) = (bytes[6] & 0x0F | 0x40, bytes[8] & 0x3F | 0x80);
            Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|range| hex(&bytes[range])).join("-"))
        })
    }),
    drawing("shuffle", "s", |cx, a| {
        pay_for_length(cx, a[0].bytes().len())?;
        draw_text(cx, a, None, |entropy| {
            let mut runes = Vec::from_iter(a[0].lossy().chars());
            (1..runes.len()).for_each(|index| runes.swap(index, entropy.below(index as u64 + 1) as usize));
            Ok(String::from_iter(runes))
        })
    }),
];

/// The operating system's randomness, fetched in blocks.
pub struct Entropy {
    unused: Vec<u8>,
}

impl Entropy {
    /// A system that has given randomness once does not stop, so only this can fail.
    pub fn new() -> Result<Entropy> {
        getrandom::u32().map_err(|error| Fault::new(format!("the system gives no randomness: {error}")))?;
        Ok(Entropy { unused: Vec::new() })
    }

    pub fn array<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        self.fill_bytes(&mut bytes);
        bytes
    }

    fn below(&mut self, end: u64) -> u64 {
        // Twice the bits that are needed leave no bias that could be seen.
        (u128::from_le_bytes(self.array()) % u128::from(end)) as u64
    }
}

impl TryRng for Entropy {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        utils::next_word_via_fill(self)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        utils::next_word_via_fill(self)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        if self.unused.len() < bytes.len() {
            self.unused = vec![0; bytes.len().max(256)];
            getrandom::fill(&mut self.unused).expect("the system gave randomness before");
        }
        let kept = self.unused.len() - bytes.len();
        bytes.copy_from_slice(&self.unused[kept..]);
        self.unused.truncate(kept);
        Ok(())
    }
}

impl TryCryptoRng for Entropy {}

pub fn pay_for_length(context: &mut Context, length: usize) -> Result<()> {
    if length > MAX_DRAWN_BYTES {
        return Err(exceeded("a random value is", MAX_DRAWN_BYTES >> 10, "KiB"));
    }
    context.budget.work(10 * length)
}

/// The text that was kept for this call, or a new one.
pub fn draw_text(
    context: &mut Context,
    arguments: &[Value],
    slow: Option<Slow>,
    make: impl FnOnce(&mut Entropy) -> Result<String>,
) -> Result<Value> {
    let [text] = context.draw(arguments, false, slow, || Ok([make(&mut Entropy::new()?)?]))?;
    context.text(text)
}

fn characters(context: &mut Context, arguments: &[Value], is_wanted: fn(&u8) -> bool) -> Result<Value> {
    let length = arguments[0].whole().try_into().unwrap_or(0);
    pay_for_length(context, length)?;
    draw_text(context, arguments, None, |entropy| {
        let bytes = std::iter::repeat_with(|| entropy.array::<1>()[0] & 0x7F);
        Ok(bytes.filter(is_wanted).take(length).map(char::from).collect())
    })
}
