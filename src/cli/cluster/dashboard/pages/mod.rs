//! The pages, as functions from a reading to HTML. maud escapes all that is not written here.

mod action;
mod application;
mod frame;
mod gate;
mod gates;
mod history;
mod parts;
mod timeline;
mod view;

pub use self::action::action;
pub use self::application::application;
pub use self::frame::empty;
pub use self::gate::gate;
pub use self::gates::gates;
pub use self::history::history;
pub use self::view::{Site, View};
