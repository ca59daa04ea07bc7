//! A gate as a picture: `order` reads the graph and the path to the root cause, `fold` cuts it to what fits, `place`
//! lays that out, and `svg` draws it.

mod arrows;
mod choose;
mod figure;
mod fold;
mod labels;
mod order;
mod place;
mod svg;

#[cfg(test)]
pub use self::figure::{Figure, Kind};
pub use self::fold::fold;
pub use self::order::Focus;
pub use self::svg::draw;
