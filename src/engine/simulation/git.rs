//! Several repositories in one sequence of states, so that any two can be compared, also when a head goes back.

use super::clock::Millis;
use super::scenario::{Object, Scenario};

/// A state's place in the sequence. It also names the commit that made the state, and whatever that commit changed.
pub type Seq = usize;

/// What an Application syncs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Source {
    pub spec: Seq,
    pub revision: Seq,
}

/// What a source renders to: the versions of the manifest and of the spec.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Content {
    pub version: Seq,
    pub spec: Seq,
}

/// What Git says of one object. `spec` and `exists` lie in its owner's repository, and the rest in its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct File {
    pub version: Seq,
    /// None for never.
    pub ready_after: Option<Millis>,
    /// Once ready, it is unready for 3 s in every 15.
    pub flaps: bool,
    /// It turns Healthy, and fails the checks of its wave and of those above.
    pub has_errors: bool,
    pub renders: bool,
    pub hook_fails: bool,
    /// The commit that removed its second resource.
    pub removed_extra: Option<Seq>,
    pub spec: Seq,
    pub exists: bool,
}

impl File {
    pub fn is_sound(&self) -> bool {
        self.ready_after.is_some() && self.renders && !self.hook_fails && !self.flaps && !self.has_errors
    }

    /// The fix of a hook or a template need not change what is deployed.
    pub fn mend(&mut self, seq: Seq) {
        if self.ready_after.is_none() || self.flaps || self.has_errors {
            (self.version, self.ready_after, self.flaps, self.has_errors) = (seq, Some(500), false, false);
        }
        (self.renders, self.hook_fails) = (true, false);
    }
}

/// What one state asks of one object, once every owner has delivered.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub exists: bool,
    pub source: Source,
    pub content: Content,
}

struct State {
    files: Vec<File>,
    heads: [Seq; 2],
    wanted: Vec<Wanted>,
}

pub struct Git {
    states: Vec<State>,
    /// There has been a revert or a force-push, so a version may be wanted for a second time.
    pub has_gone_back: bool,
}

impl Git {
    pub fn new(scenario: &Scenario) -> Self {
        let file = |exists| File {
            version: 0,
            ready_after: Some(500),
            flaps: false,
            has_errors: false,
            renders: true,
            hook_fails: false,
            removed_extra: None,
            spec: 0,
            exists,
        };
        let mut git = Self { states: Vec::new(), has_gone_back: false };
        git.add(scenario, scenario.objects.iter().map(|object| file(!object.is_late)).collect(), [0; 2]);
        git
    }

    pub fn latest(&self) -> Seq {
        self.states.len() - 1
    }

    pub fn head(&self, repo: usize) -> Seq {
        self.states[self.latest()].heads[repo]
    }

    /// The commit that a pinned spec of this version names.
    pub fn pin(&self, spec: Seq, repo: usize) -> Seq {
        self.states[spec].heads[repo]
    }

    pub fn file(&self, commit: Seq, object: usize) -> &File {
        &self.states[commit].files[object]
    }

    pub fn content(&self, source: Source, object: usize) -> Content {
        Content { version: self.file(source.revision, object).version, spec: source.spec }
    }

    pub fn wanted(&self, state: Seq, object: usize) -> Wanted {
        self.states[state].wanted[object]
    }

    /// The first state from this one on that wants such a thing of the object.
    pub fn first_from(&self, state: Seq, object: usize, is_it: impl Fn(Wanted) -> bool) -> Option<Seq> {
        (state..self.states.len()).find(|state| is_it(self.wanted(*state, object)))
    }

    pub fn commit(&mut self, scenario: &Scenario, repo: usize, change: impl FnOnce(&mut [File], Seq)) {
        let (last, seq) = (&self.states[self.latest()], self.states.len());
        let (mut files, mut heads) = (last.files.clone(), last.heads);
        change(&mut files, seq);
        heads[repo] = seq;
        self.add(scenario, files, heads);
    }

    /// Gives a repository what it held in an earlier state: by a new commit, or by force, as the very commit of then.
    pub fn go_back(&mut self, scenario: &Scenario, repo: usize, to: Seq, by_force: bool) {
        let (last, then) = (&self.states[self.latest()], &self.states[to]);
        let file = |object: usize| {
            let from = |holder: Option<usize>| if holder == Some(repo) { then } else { last }.files[object];
            let (own, owners) = (from(Some(scenario.objects[object].repo)), from(scenario.owners_repo(object)));
            File { spec: owners.spec, exists: owners.exists, ..own }
        };
        let (files, mut heads) = ((0..last.files.len()).map(file).collect(), last.heads);
        heads[repo] = if by_force { then.heads[repo] } else { self.states.len() };
        self.has_gone_back = true;
        self.add(scenario, files, heads);
    }

    fn add(&mut self, scenario: &Scenario, files: Vec<File>, heads: [Seq; 2]) {
        self.states.push(State { files, heads, wanted: Vec::new() });
        let state = self.latest();
        let wanted = |(index, object): (usize, &Object)| {
            // An owner's own spec is an input to its children's, as a chart's version or values are.
            let family = std::iter::successors(Some(index), |child| scenario.objects[*child].owner);
            let spec = family.map(|it| self.file(state, it).spec).max().unwrap_or(0);
            let revision = if object.is_pinned { self.pin(spec, object.repo) } else { heads[object.repo] };
            let source = Source { spec, revision };
            Wanted { exists: self.file(state, index).exists, source, content: self.content(source, index) }
        };
        self.states[state].wanted = scenario.objects.iter().enumerate().map(wanted).collect();
    }
}
