//! When an ApplicationSet can be asked a second time.

use jiff::{SignedDuration, Timestamp};

const SHORTEST_GAP: SignedDuration = SignedDuration::from_secs(1);
const SHORTEST_PASS: SignedDuration = SignedDuration::from_millis(500);
const LONGEST_PASS: SignedDuration = SignedDuration::from_secs(5);

/// A pass that was already under way can remove a request that it never served. That request has then queued another
/// pass, which would do the same to the next, so the next waits for it to end.
pub fn end_of_queued_pass(asked_at: Timestamp, answered_at: Timestamp) -> Timestamp {
    let pass = answered_at.duration_since(asked_at).clamp(SHORTEST_PASS, LONGEST_PASS);
    let end = answered_at.checked_add(pass).unwrap_or(Timestamp::MAX);
    end.max(asked_at.checked_add(SHORTEST_GAP).unwrap_or(Timestamp::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pass_takes_as_long_as_the_answer_did_within_bounds() {
        let time = |milliseconds| Timestamp::from_millisecond(milliseconds).unwrap();
        for (answered, end) in [(10, 1000), (600, 1200), (3000, 6000), (60_000, 65_000)] {
            assert_eq!(end_of_queued_pass(time(0), time(answered)), time(end));
        }
    }
}
