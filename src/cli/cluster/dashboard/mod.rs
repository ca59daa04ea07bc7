//! `dashboard`: what `status`, `why` and `history` compute, as live pages on loopback.
//!
//! The browser first gets an empty page and a script. The script asks for the same address under `/view`, with the
//! token, and asks again for as long as the page is open. The server answers once its rendering has changed.

mod actions;
mod address;
mod cause;
mod command;
mod feed;
mod guard;
mod pages;
mod picture;
mod rows;
mod server;
#[cfg(test)]
mod tests;
mod tone;

pub use self::command::Arguments;
