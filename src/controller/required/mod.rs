//! Follows the objects that waves require, over a bounded number of connections.
//!
//! Each namespace with gates has a task that looks up its objects that no watch covers, and starts watches for them.
//! Watches are shared by all. The first few are of one object each, and later ones are as wide as RBAC allows. When
//! there is no room for another, the task reads the objects again every few seconds.

mod kinds;
mod lookup;
mod requirements;
mod source;
mod table;

pub use kinds::list_kinds;
pub use lookup::keep_up;
pub use requirements::Requirements;
