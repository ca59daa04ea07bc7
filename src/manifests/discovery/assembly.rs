//! Keeping what Argo CD would come to, and bundling it by sync.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use super::file_gaps::{self, Use};
use super::graph::{Graph, Reached};
use super::part::{Form, Part};
use crate::manifests::{Bundle, Contents, File, Found, Gap, GapKind, Hides, Manifests, Reach};

/// Drops the other objects from the manifests, and leaves the gaps that count.
pub fn assemble(manifests: &mut Manifests, graph: &Graph) -> Contents {
    let reached = graph.reached();
    let mut indices: Vec<usize> = reached.owned.iter().copied().collect();
    indices.sort_unstable();
    let parts: Vec<&Part> = indices.iter().chain(&reached.unclaimed).map(|part| &graph.parts[*part]).collect();
    for file in parts.iter().flat_map(|part| &part.files) {
        if manifests.files[*file].found == Found::Glanced {
            manifests.files[*file].found = Found::Followed;
        }
    }
    let uses = uses(manifests, &parts, reached.owned.len());
    let is_kept = |index: &usize| {
        let object = &manifests.objects[*index];
        reached.objects.contains(index) && !(object.is_patch && uses[object.file].form == Some(Form::Rendered))
    };
    let kept: Vec<usize> = (0..manifests.objects.len()).filter(is_kept).collect();

    let written = std::mem::take(&mut manifests.gaps).into_iter();
    let files = &manifests.files;
    let mut gaps: Vec<Gap> =
        written.filter_map(|gap| file_gaps::judge(gap.clone(), &files[gap.place.file], uses[gap.place.file])).collect();
    gaps.extend(files.iter().enumerate().filter_map(|(index, file)| file_gaps::template(index, file, uses[index])));
    gaps.extend(parts.iter().flat_map(|part| part.gaps.iter().cloned()));
    gaps.extend(kept.iter().filter_map(|it| graph.outcomes.get(it)).flat_map(|outcome| outcome.gaps.iter().cloned()));
    gaps.extend(give_namespaces(manifests, &parts));
    let mut seen = HashSet::new();
    gaps.retain(|gap| seen.insert((gap.place, gap.message.clone())));
    gaps.sort_by_key(|gap| gap.place);
    manifests.gaps = gaps;

    let contents = bundle(manifests, graph, &reached, &kept);
    renumber(manifests, contents, &kept, &uses)
}

/// By file. The first `owned` parts are Applications'.
fn uses(manifests: &Manifests, parts: &[&Part], owned: usize) -> Vec<Use> {
    // Until a source has been found, nothing says what a sync reads.
    let is_known = parts[..owned].iter().any(|part| !part.files.is_empty());
    let otherwise = if is_known { Reach::Loose } else { Reach::Read };
    let folders: HashSet<&Path> = parts.iter().flat_map(|part| &part.folders).map(|folder| &**folder).collect();
    let passed_over: HashSet<usize> = parts.iter().flat_map(|part| &part.passed_over).copied().collect();
    let reach = |(index, file): (usize, &File)| match file.found {
        Found::Named => Reach::Read,
        _ if passed_over.contains(&index) || file.folder().is_some_and(|it| folders.contains(it)) => Reach::LeftOut,
        _ => otherwise,
    };
    let mut uses: Vec<Use> =
        manifests.files.iter().enumerate().map(|it| Use { reach: reach(it), form: None }).collect();
    // An Application's part has the last word.
    for (index, part) in parts.iter().enumerate().rev() {
        for file in &part.files {
            let is_read = index < owned || manifests.files[*file].found == Found::Named;
            let form = uses[*file].form.filter(|form| *form == Form::Plain).unwrap_or(part.form);
            uses[*file] = Use { reach: if is_read { Reach::Read } else { otherwise }, form: Some(form) };
        }
    }
    uses
}

/// An object stands once however many overlays use it, so it cannot be in the namespace of each.
fn give_namespaces(manifests: &mut Manifests, parts: &[&Part]) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for (object, namespace) in parts.iter().flat_map(|part| &part.namespaces) {
        let object = &mut manifests.objects[*object];
        if object.given_namespace.get_or_insert_with(|| namespace.clone()) != namespace && object.is_ordering() {
            let message = format!("Kustomize puts {object} into several namespaces, and only one is shown");
            gaps.push(
                Gap::new(GapKind::Unrendered, object.place(), message).hiding(Hides::Anything).caused_by("namespace"),
            );
        }
    }
    gaps
}

fn bundle(manifests: &Manifests, graph: &Graph, reached: &Reached, kept: &[usize]) -> Contents {
    let join = |parts: &[usize]| {
        let parts = || parts.iter().map(|part| &graph.parts[*part]);
        let mut objects: Vec<usize> = parts().flat_map(|part| &part.objects).copied().collect();
        objects.retain(|object| !manifests.objects[*object].is_patch);
        objects.sort_unstable();
        objects.dedup();
        let (is_inexact, is_partial) = (parts().any(|it| it.is_inexact), parts().any(|it| it.is_partial));
        Bundle { objects, owners: Vec::new(), is_inexact, is_partial }
    };
    let (mut contents, mut known) = (Contents::default(), HashMap::new());
    let outcomes = kept.iter().filter_map(|object| Some((*object, graph.outcomes.get(object)?)));
    for (application, outcome) in outcomes.filter(|(_, outcome)| !outcome.parts.is_empty()) {
        let index = *known.entry((&outcome.parts, outcome.is_partial)).or_insert_with(|| {
            contents.bundles.push(join(&outcome.parts));
            contents.bundles.len() - 1
        });
        contents.bundles[index].is_partial |= outcome.is_partial;
        contents.bundles[index].owners.push(application);
        contents.bundle_of.insert(application, index);
    }
    let mut taken: HashSet<usize> = contents.bundles.iter().flat_map(|bundle| &bundle.objects).copied().collect();
    let mut unclaimed: Vec<Bundle> = reached.unclaimed.iter().map(|part| join(&[*part])).collect();
    unclaimed.retain(|bundle| bundle.objects.iter().any(|object| !taken.contains(object)));
    taken.extend(unclaimed.iter().flat_map(|bundle| &bundle.objects));
    let mut by_folder = BTreeMap::<_, Bundle>::new();
    for (index, object) in kept.iter().map(|index| (*index, &manifests.objects[*index])) {
        if !taken.contains(&index) && !object.is_patch && object.set.is_none() {
            by_folder.entry(manifests.files[object.file].folder()).or_default().objects.push(index);
        }
    }
    contents.bundles.extend(unclaimed.into_iter().chain(by_folder.into_values()));
    contents
}

fn renumber(manifests: &mut Manifests, mut contents: Contents, kept: &[usize], uses: &[Use]) -> Contents {
    let mut numbers = vec![None; manifests.objects.len()];
    kept.iter().enumerate().for_each(|(new, old)| numbers[*old] = Some(new));
    let mut old = numbers.iter();
    manifests.objects.retain(|_| old.next().is_some_and(Option::is_some));
    for object in &mut manifests.objects {
        object.set = object.set.and_then(|set| numbers[set]);
        object.reach = uses[object.file].reach;
        object.is_kustomized = uses[object.file].form == Some(Form::Kustomization);
    }
    for indices in contents.bundles.iter_mut().flat_map(|bundle| [&mut bundle.objects, &mut bundle.owners]) {
        *indices = indices.iter().filter_map(|old| numbers[*old]).collect();
    }
    contents.bundle_of =
        contents.bundle_of.into_iter().filter_map(|(old, bundle)| Some((numbers[old]?, bundle))).collect();
    contents
}
