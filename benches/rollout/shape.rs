//! What orders the Applications of a group.

pub const WAVES: usize = 5;
pub const LANE: usize = 3;
pub const DEPTH: usize = 50;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Five waves. The other shapes have one, and `depends-on`.
    Waves,
    /// Each of the last fifth depends on one of each of the first three fifths, so five waves would order it too.
    Services,
    /// Fifty layers, with three edges for each Application.
    Layers,
    /// Chains of three.
    Lanes,
}

impl Shape {
    pub fn wave(self, place: usize, size: usize) -> usize {
        if self == Self::Waves { place * WAVES / size } else { 0 }
    }

    /// The places that this one depends on, which all come before it.
    pub fn dependencies(self, place: usize, size: usize) -> Vec<usize> {
        match self {
            Self::Services if Self::Waves.wave(place, size) == WAVES - 1 => {
                (2..WAVES).map(|fifths| place - fifths * size / WAVES).collect()
            }
            Self::Layers => {
                // A trial has fewer layers, so that each is wide enough for distinct edges.
                let width = (size / DEPTH).max(5);
                let layer = place / width;
                let edges = match layer {
                    0 => 0,
                    // These make up for the lowest layer.
                    1..=3 => 4,
                    _ => 3,
                };
                let offsets = [0, 1, width / 2, width - 1].into_iter().take(edges);
                offsets.map(|offset| (layer - 1) * width + (place + offset) % width).collect()
            }
            Self::Lanes if !place.is_multiple_of(LANE) => vec![place - 1],
            _ => Vec::new(),
        }
    }
}
