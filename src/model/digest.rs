//! Short, stable fingerprints. They are stored in status and in operations, so their computation is a format.

use std::fmt;
use std::num::{NonZeroU64, ParseIntError};
use std::str::FromStr;

use sha2::{Digest as _, Sha256};

/// It holds one more than its number, so that an `Option` of it takes no more room. Each Application has a dozen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(NonZeroU64);

impl Default for Digest {
    fn default() -> Self {
        Self::new(0)
    }
}

impl Digest {
    fn new(number: u64) -> Self {
        Self(NonZeroU64::MIN.saturating_add(number))
    }

    fn number(self) -> u64 {
        self.0.get() - 1
    }

    pub fn of<Part: AsRef<[u8]>>(parts: impl IntoIterator<Item = Part>) -> Self {
        let mut digester = Digester::default();
        parts.into_iter().for_each(|part| digester.add(part));
        digester.finish()
    }

    pub fn bytes(self) -> [u8; 8] {
        self.number().to_be_bytes()
    }

    /// A digest of a set, whatever its order.
    pub fn sum(members: impl IntoIterator<Item = Self>) -> Self {
        Self::new(members.into_iter().fold(0, |sum, member| sum.wrapping_add(member.number())))
    }
}

#[derive(Default)]
pub struct Digester(Sha256);

impl Digester {
    pub fn add(&mut self, part: impl AsRef<[u8]>) {
        self.0.update((part.as_ref().len() as u32).to_be_bytes());
        self.0.update(part);
    }

    pub fn finish(self) -> Digest {
        Digest::new(self.0.finalize().iter().take(8).fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:016x}", self.number())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl FromStr for Digest {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        u64::from_str_radix(text, 16).map(Self::new)
    }
}
