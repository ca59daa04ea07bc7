//! The plain data through which the engine, Argo CD's wire format and the controller meet.

mod action;
mod app;
mod catalog;
mod digest;
mod expression;
mod key;
mod operation;
mod probe;
mod removal;
mod rendering;
mod set_pass;
mod surroundings;
mod telling;
mod text;

pub use action::*;
pub use app::*;
pub use catalog::{Catalog, GateOutline, Term, TermId};
pub use digest::{Digest, Digester};
pub use expression::Expression;
pub use key::{GateKey, Key, Kind};
pub use operation::*;
pub use probe::*;
pub use removal::{Deletion, Removal};
pub use rendering::{RenderAnswer, RenderQuestion};
pub use set_pass::end_of_queued_pass;
pub use surroundings::*;
pub use telling::*;
pub use text::{Text, clip, clip_middle, is_commit, short_revisions, tells_of_lost_cluster};
