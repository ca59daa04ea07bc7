//! Where status cannot show that a commit has changed nothing: the Application has drifted, or syncs on each revision.
//! Its last applied target is then kept, to be held against the next.

use jiff::Timestamp;

use super::renderings::{Likeness, Renderings};
use crate::model::{App, Digest, Target, Text};

pub struct Basis {
    target: Digest,
    content: Digest,
    revisions: Text,
}

impl Basis {
    /// Its present target is applied.
    pub fn of_present(app: &App) -> Option<Self> {
        let compared = app.compared().filter(|it| it.diff.changed.is_some() || app.syncs_on_revision())?;
        let target = &compared.target;
        Some(Self { target: target.digest, content: target.content, revisions: target.revision_list().into() })
    }

    /// Its last full sync, if that had the present spec.
    pub fn of_history(app: &App) -> Option<Self> {
        let history = app.history.as_ref()?;
        let (content, revisions) = (history.newest_content, history.newest_revisions.clone()?);
        Some(Self { target: Target::digest_of(app.spec, content), content, revisions })
    }

    pub fn is_for(&self, applied: Option<Digest>) -> bool {
        applied == Some(self.target)
    }

    pub fn compare(&self, app: &App, renderings: &Renderings, now: Timestamp) -> Likeness {
        let has_same_spec = Target::digest_of(app.spec, self.content) == self.target;
        match has_same_spec && app.compared().is_some_and(|it| !it.diff.has_secret) {
            true => renderings.compare(app, &self.revisions, now),
            false => Likeness::Different,
        }
    }
}
