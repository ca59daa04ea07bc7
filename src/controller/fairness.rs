//! Keeps the gates of one namespace from taking the one thread from all the others.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

/// A namespace may use one part in this many of the thread's time.
const PARTS: u32 = 2;
/// How far it may run ahead of that.
const BURST: Duration = Duration::from_secs(2);
/// A first turn waits for a read before it computes, so all that have begun will run, whatever they turn out to cost.
const FIRST_TURNS: usize = 4;

#[derive(Default)]
pub struct Fairness {
    accounts: Mutex<HashMap<String, Arc<Account>>>,
}

struct Account {
    /// When the namespace's share will have covered the time that it has used.
    paid_off_at: Mutex<Instant>,
    first_turns: Semaphore,
}

impl Account {
    fn new(now: Instant) -> Self {
        Self { paid_off_at: Mutex::new(now), first_turns: Semaphore::new(FIRST_TURNS) }
    }

    fn charge(&self, began: Instant, took: Duration) {
        let mut paid_off_at = self.paid_off_at.lock();
        *paid_off_at = began.max(*paid_off_at) + took * PARTS;
    }

    /// Long enough for many turns to follow, so that those which were put off do not all come back for one.
    fn wait(&self, now: Instant) -> Option<Duration> {
        let debt = self.paid_off_at.lock().saturating_duration_since(now);
        (debt > BURST).then(|| debt - BURST / 2)
    }
}

impl Fairness {
    /// Takes a gate's turn at its namespace's expense, or says how long to put it off.
    pub async fn take<T>(&self, namespace: &str, is_first: bool, turn: impl Future<Output = T>) -> Result<T, Duration> {
        let account = self.account(namespace);
        let _permit = if is_first { account.first_turns.acquire().await.ok() } else { None };
        if let Some(wait) = account.wait(Instant::now()) {
            return Err(wait);
        }
        let mut turn = pin!(turn);
        let charged = poll_fn(|waker| {
            let began = Instant::now();
            let polled = turn.as_mut().poll(waker);
            account.charge(began, began.elapsed());
            polled
        });
        Ok(charged.await)
    }

    fn account(&self, namespace: &str) -> Arc<Account> {
        let (mut accounts, now) = (self.accounts.lock(), Instant::now());
        if let Some(account) = accounts.get(namespace) {
            return account.clone();
        }
        accounts.retain(|_, account| Arc::strong_count(account) > 1 || *account.paid_off_at.lock() > now);
        accounts.entry(namespace.to_owned()).or_insert_with(|| Arc::new(Account::new(now))).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_waits_only_once_it_has_used_more_than_its_share_and_the_burst() {
        let (start, second) = (Instant::now(), Duration::from_secs(1));
        let account = Account::new(start);
        for turn in 0..100 {
            account.charge(start + second * turn, second / 2);
            assert_eq!(account.wait(start + second * turn + second / 2), None);
        }
        let later = start + second * 1000;
        account.charge(later, second * 5);
        assert_eq!(account.wait(later + second * 5), Some(second * 4), "idle time is not saved up");
        assert_eq!(account.wait(later + second * 9), None);
    }
}
