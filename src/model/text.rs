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

pub fn is_commit(revision: &str) -> bool {
    matches!(revision.len(), 40 | 64) && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Abbreviates the commits in a list of revisions, and leaves chart versions whole.
pub fn short_revisions(revisions: &str) -> String {
    let short = revisions.split(',').map(|it| if is_commit(it) { &it[..7] } else { it });
    clip(&short.collect::<Vec<_>>().join(","), 100)
}
