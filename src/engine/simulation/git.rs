//! Several repositories in one sequence of commits, so that any two states can be compared.

use super::scenario::Scenario;

/// A commit's place in the sequence. It also serves as the version of whatever the commit changed.
pub type Seq = usize;

/// What Git says of one object. `spec` and `exists` lie in its owner's repository, and the rest in its own.
#[derive(Clone, Debug, PartialEq)]
pub struct File {
    pub version: Seq,
    /// In milliseconds. None for never.
    pub ready_after: Option<u64>,
    pub renders: bool,
    pub hook_fails: bool,
    /// The commit that removed its second resource.
    pub removed_extra: Option<Seq>,
    pub spec: Seq,
    pub exists: bool,
}

pub struct Git {
    commits: Vec<Vec<File>>,
    pub heads: [Seq; 2],
}

impl Git {
    pub fn new(scenario: &Scenario) -> Self {
        let file = |exists| File {
            version: 0,
            ready_after: Some(500),
            renders: true,
            hook_fails: false,
            removed_extra: None,
            spec: 0,
            exists,
        };
        Self { commits: vec![scenario.objects.iter().map(|object| file(!object.is_late)).collect()], heads: [0; 2] }
    }

    pub fn latest(&self) -> Seq {
        self.commits.len() - 1
    }

    pub fn file(&self, commit: Seq, object: usize) -> &File {
        &self.commits[commit][object]
    }

    pub fn commit(&mut self, repo: usize, change: impl FnOnce(&mut [File], Seq)) {
        let (mut files, seq) = (self.commits[self.latest()].clone(), self.commits.len());
        change(&mut files, seq);
        self.commits.push(files);
        self.heads[repo] = seq;
    }

    /// An owner's own spec is an input to its children's, as a chart's version or values are.
    pub fn spec_at(&self, scenario: &Scenario, commit: Seq, object: usize) -> Seq {
        let inherited = scenario.objects[object].owner.map_or(0, |owner| self.spec_at(scenario, commit, owner));
        self.file(commit, object).spec.max(inherited)
    }
}
