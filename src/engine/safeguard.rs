//! The safeguards that the simulation takes out, to show that it notices. Outside tests there is no switch.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Safeguard {
    RefreshBarrier,
    OwnerBarrier,
    Pinning,
}

#[cfg(test)]
thread_local! {
    pub static REMOVED: std::cell::Cell<Option<Safeguard>> = const { std::cell::Cell::new(None) };
}

impl Safeguard {
    #[cfg(test)]
    pub fn is_removed(self) -> bool {
        REMOVED.get() == Some(self)
    }

    #[cfg(not(test))]
    pub const fn is_removed(self) -> bool {
        false
    }
}
