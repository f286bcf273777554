//! A size or a cost at its worst, which remembers the missing bounds that it grew from.

/// How many missing bounds are told apart.
pub(super) const MAX_CAUSES: usize = 63;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Estimate {
    /// Above 0 only for constants.
    pub min: u64,
    pub max: u64,
    /// A bit for each missing bound, and the last for a value whose size the server does not work out.
    pub causes: u64,
}

impl Estimate {
    pub const UNKNOWN: Estimate = Estimate { min: 0, max: u64::MAX, causes: 1 << MAX_CAUSES };

    pub fn exactly(size: u64) -> Estimate {
        Estimate { min: size, max: size, causes: 0 }
    }

    pub fn up_to(self, max: u64) -> Estimate {
        Estimate { min: 0, max, ..self }
    }

    fn with(self, other: Estimate, combine: fn(u64, u64) -> u64) -> Estimate {
        let (min, max) = (combine(self.min, other.min), combine(self.max, other.max));
        Estimate { min, max, causes: if max == 0 { 0 } else { self.causes | other.causes } }
    }

    pub fn plus(self, other: Estimate) -> Estimate {
        self.with(other, u64::saturating_add)
    }

    pub fn and(self, more: u64) -> Estimate {
        self.plus(Estimate::exactly(more))
    }

    pub fn times(self, other: Estimate) -> Estimate {
        self.with(other, u64::saturating_mul)
    }

    pub fn scaled(self, factor: f64) -> Estimate {
        self.up_to((self.max as f64 * factor).ceil() as u64)
    }

    /// The cost of reading a string of this size once.
    pub fn traversed(self) -> Estimate {
        self.scaled(0.1)
    }

    /// Of a value that is either.
    pub fn or(self, other: Estimate) -> Estimate {
        Estimate { min: self.min.min(other.min), ..self.with(other, u64::max) }
    }

    pub fn smaller(self, other: Estimate) -> Estimate {
        if other.max < self.max { other } else { self }
    }
}
