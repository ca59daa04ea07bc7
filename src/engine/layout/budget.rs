//! What one gate, and the gates of one namespace together, may cost. `docs/trust.md` states the same numbers.

use std::io;
use std::ops::Add;

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

const MIB: usize = 1 << 20;

pub const GATE: Size = Size { gates: 1, values: 30_000, bytes: MIB };
pub const NAMESPACE: Size = Size { gates: 2_000, values: 200_000, bytes: 8 * MIB };

/// The length of a layout's `watched`: one for each Application, owner and name, and one more for each that has a parent.
pub const GATE_FOLLOWS: usize = 40_000;
pub const NAMESPACE_FOLLOWS: usize = 100_000;

/// Each entry of a member's `depends-on`, and each match of a glob, however many members give that glob.
pub const EDGES: usize = 200_000;

/// For matching all of a gate's Applications once.
pub const STEPS: usize = 20_000_000;
/// For a look at one Application outside of that.
pub const STEPS_FOR_ONE: usize = 200_000;

/// What the memory for a gate grows with.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    pub gates: usize,
    /// Fields and list items.
    pub values: usize,
    /// As JSON.
    pub bytes: usize,
}

impl Size {
    /// Of one gate, given what is kept of it.
    pub fn of(kept: &impl Serialize) -> Self {
        let (mut values, mut bytes) = (0, 0);
        // Neither counter fails, and all keys are strings.
        let _ = kept.serialize(&mut Serializer::with_formatter(Counter(&mut bytes), Counter(&mut values)));
        Self { gates: 1, values, bytes }
    }

    pub fn fits(self, limit: Self) -> bool {
        self.gates <= limit.gates && self.values <= limit.values && self.bytes <= limit.bytes
    }

    /// The first limit that it passes, with its unit.
    pub fn excess(self, limit: Self) -> Option<String> {
        if self.gates > limit.gates {
            Some(format!("{} gates", limit.gates))
        } else if self.values > limit.values {
            Some(format!("{} fields and list items", limit.values))
        } else {
            (self.bytes > limit.bytes).then(|| format!("{} MiB", limit.bytes / MIB))
        }
    }

    /// Why no gate may have this size.
    pub fn fault(self) -> Option<String> {
        self.excess(GATE).map(|limit| format!("it is past a gate's budget of {limit}"))
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { gates: self.gates + other.gates, values: self.values + other.values, bytes: self.bytes + other.bytes }
    }
}

/// Counts bytes as a writer, and values as a formatter.
struct Counter<'a>(&'a mut usize);

impl io::Write for Counter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        *self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Formatter for Counter<'_> {
    fn end_array_value<W: ?Sized + io::Write>(&mut self, _: &mut W) -> io::Result<()> {
        *self.0 += 1;
        Ok(())
    }

    fn end_object_value<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.end_array_value(writer)
    }
}
