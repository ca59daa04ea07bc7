//! The dashboard, in a real browser.

mod access;
mod acting;
mod finding;
mod outages;
mod screenshots;
