//! Every decision, as a pure function of what is known: no client, clock or async.

pub mod layout;
