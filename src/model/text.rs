//! Text from a cluster.

/// A string that many snapshots share.
pub type Text = std::sync::Arc<str>;

/// Shortens text from a cluster to at most `limit` characters.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some(_) => text.chars().take(limit.saturating_sub(1)).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

/// For an error that wraps others, whose root cause comes last.
pub fn clip_middle(text: &str, limit: usize) -> String {
    let (count, kept_last) = (text.chars().count(), limit / 3);
    match count > limit {
        true => clip(text, limit - kept_last).chars().chain(text.chars().skip(count - kept_last)).collect(),
        false => text.to_owned(),
    }
}

pub fn is_commit(revision: &str) -> bool {
    matches!(revision.len(), 40 | 64) && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Abbreviates the commits in a list of revisions, and leaves chart versions whole.
pub fn short_revisions(revisions: &str) -> String {
    let short = revisions.split(',').map(|it| if is_commit(it) { &it[..7] } else { it });
    clip(&short.collect::<Vec<_>>().join(","), 100)
}

/// Whether a message of Argo CD's says that a cluster's API server did not answer. A webhook that does not may well be
/// a fault in Git.
pub fn tells_of_lost_cluster(message: &str) -> bool {
    const SIGNS: [&str; 11] = [
        "dial tcp",
        "connection refused",
        "connection reset",
        "i/o timeout",
        "no route to host",
        "no such host",
        "TLS handshake timeout",
        "client connection lost",
        "Client.Timeout exceeded",
        "context deadline exceeded",
        ": EOF",
    ];
    SIGNS.iter().any(|sign| message.contains(sign)) && !message.contains("webhook")
}
