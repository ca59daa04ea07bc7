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
