//! What leads to what, and which of it Argo CD would really come to.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::part::Part;
use crate::manifests::Gap;

#[derive(Default)]
pub struct Graph {
    pub parts: Vec<Part>,
    /// The objects that are used as they are written, whatever syncs them.
    pub plain: Vec<usize>,
    /// The parts of the charts and overlays that no Application had claimed when they were reached.
    pub unclaimed: Vec<usize>,
    /// By an Application's or a set's object.
    pub outcomes: HashMap<usize, Outcome>,
}

/// What came of following an Application or expanding a set.
#[derive(Default)]
pub struct Outcome {
    pub parts: Vec<usize>,
    pub generated: Vec<usize>,
    pub gaps: Vec<Gap>,
    /// It has a source that the input does not.
    pub is_partial: bool,
}

/// What some roots lead to.
#[derive(Default)]
pub struct Reached {
    pub objects: HashSet<usize>,
    /// The parts that Applications sync.
    pub owned: HashSet<usize>,
    /// The parts that are roots themselves.
    pub unclaimed: Vec<usize>,
}

impl Graph {
    /// A chart that is rendered with its own defaults can turn out to belong to an Application, which has other values.
    /// Only the Application's rendering counts then.
    pub fn reached(&self) -> Reached {
        let mut reached = self.reach(&self.plain, &Reached::default());
        let claimed = self.folders(self.outcomes.values().flat_map(|outcome| &outcome.parts));
        let folder = |part: usize| self.parts[part].folders.first().map(|folder| &**folder);
        let mut unclaimed = self.unclaimed.clone();
        unclaimed.sort_by_cached_key(|part| match folder(*part).filter(|folder| claimed.contains(folder)) {
            None => 0,
            Some(_) if self.own_copy(*part, &reached).is_some() => 1,
            Some(_) => 2,
        });
        let mut covered = self.folders(&reached.owned);
        for part in unclaimed {
            if folder(part).is_some_and(|folder| covered.contains(folder)) {
                continue;
            }
            let more = self.own_copy(part, &reached).unwrap_or_else(|| {
                reached.unclaimed.push(part);
                self.reach(&self.parts[part].objects, &reached)
            });
            covered.extend(self.folders(&more.owned));
            reached.objects.extend(more.objects);
            reached.owned.extend(more.owned);
        }
        reached
    }

    /// For a chart or overlay with an Application that syncs it: what that Application's rendering leads to, provided
    /// that the Application is among it.
    fn own_copy(&self, part: usize, known: &Reached) -> Option<Reached> {
        let folder = self.parts[part].folders.first()?;
        let owned = self.reach(&self.parts[part].objects, known).owned;
        let copy = owned.into_iter().filter(|owned| self.parts[*owned].folders.first() == Some(folder)).min()?;
        Some(self.reach(&self.parts[copy].objects, known))
            .filter(|reached| self.folders(&reached.owned).contains(&**folder))
    }

    fn folders<'a>(&self, parts: impl IntoIterator<Item = &'a usize>) -> HashSet<&Path> {
        parts.into_iter().flat_map(|part| &self.parts[*part].folders).map(|folder| &**folder).collect()
    }

    /// Beyond what is `known`.
    fn reach(&self, roots: &[usize], known: &Reached) -> Reached {
        let (mut reached, mut pending) = (Reached::default(), roots.to_vec());
        while let Some(object) = pending.pop() {
            let is_new = !known.objects.contains(&object) && reached.objects.insert(object);
            let Some(outcome) = self.outcomes.get(&object).filter(|_| is_new) else { continue };
            pending.extend(&outcome.generated);
            for part in outcome.parts.iter().filter(|part| !known.owned.contains(part) && reached.owned.insert(**part))
            {
                pending.extend(&self.parts[*part].objects);
            }
        }
        reached
    }
}
