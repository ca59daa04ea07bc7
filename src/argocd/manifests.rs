//! The one call to Argo CD's API: what an Application's present spec renders to at given revisions.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::model::{Digest, Key, Target};

/// `revisions` has one for each of the target's sources, with commas between them.
pub fn manifests_path(app: &Key, target: &Target, revisions: &str) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.append_pair("appNamespace", &app.namespace);
    if target.sources.starts_with('[') {
        for (revision, position) in revisions.split(',').zip(1_u32..) {
            query.append_pair("revisions", revision).append_pair("sourcePositions", &position.to_string());
        }
    } else {
        query.append_pair("revision", revisions);
    }
    // The API server admits only names that are safe in a path.
    format!("/api/v1/applications/{}/manifests?{}", app.name, query.finish())
}

/// A digest of the manifests in a reply, whatever their order. None if it is no such reply.
pub fn read_manifests(reply: &[u8]) -> Option<Digest> {
    #[derive(Deserialize)]
    struct Reply<'a> {
        #[serde(borrow)]
        manifests: Option<Vec<&'a RawValue>>,
    }
    let manifests = serde_json::from_slice::<Reply<'_>>(reply).ok()?.manifests;
    // Argo CD leaves an empty list out. A proxy's own JSON must not pass for that, as it would always be the same.
    let manifests = manifests.or_else(|| (reply.trim_ascii() == b"{}").then(Vec::new))?;
    Some(Digest::sum(manifests.iter().map(|manifest| Digest::of([manifest.get()]))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_source_gets_its_revision_and_none_can_add_to_the_query() {
        let target = |sources: &str| {
            Target::new(Digest::default(), Digest::default(), Digest::default(), [].into(), sources.into())
        };
        let (app, start) = (Key::application("team", "web"), "/api/v1/applications/web/manifests?appNamespace=team");
        assert_eq!(manifests_path(&app, &target("{}"), "a&b=c"), format!("{start}&revision=a%26b%3Dc"));
        assert_eq!(
            manifests_path(&app, &target("[{},{}]"), "1.0.0+x,abc"),
            format!("{start}&revisions=1.0.0%2Bx&sourcePositions=1&revisions=abc&sourcePositions=2")
        );
    }

    #[test]
    fn only_a_list_of_manifests_has_a_digest_and_their_order_does_not_count() {
        let read = |reply: &str| read_manifests(reply.as_bytes());
        assert_eq!(read(r#"{"manifests":["a","b"]}"#), read(r#"{"manifests":["b","a"],"revision":"r"}"#));
        assert_ne!(read(r#"{"manifests":["a","b"]}"#), read(r#"{"manifests":["a","c"]}"#));
        assert_eq!(read("{}\n"), Some(Digest::sum([])));
        for other in ["", "<html>", r#"{"error":"log in"}"#, r#"{"manifests":["a""#] {
            assert_eq!(read(other), None, "{other}");
        }
    }
}
