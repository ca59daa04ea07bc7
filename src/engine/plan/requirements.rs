//! What a wave's `requires` holds it for.

use crate::api::{Requirement, keys};
use crate::engine::requires::{find, key_of, unmet};
use crate::engine::standing::{CheckHold, Obstacle};
use crate::engine::view::View;
use crate::model::{Answer, Digest, Required, Subject, clip};

pub fn obstacle_of(view: &View<'_>, requirement: &Requirement) -> Option<Obstacle> {
    let (gate, known) = (&view.rules.gate, view.facts.required);
    let Some(text) = &requirement.expression else { return unmet(requirement, gate, known).map(Obstacle::Requirement) };
    let key = key_of(requirement, gate);
    let found = find(&key, known, |namespaced| key.needs_consent(namespaced, &gate.namespace).then_some(keys::CHECK));
    // What was said of an object is not said of one that comes in its place.
    let probe = Digest::of([format!("{key:?} {} {text}", found.is_ok())]);
    let subject = || Subject::Expression { text: text.clone(), object: found.is_ok().then(|| key.clone()) };
    let answer = view.follow(probe, found.as_ref().map_or(0, |object| object.version), subject);

    let is_invalid =
        matches!(answer, Some(Answer::Invalid(_))) || matches!(known.get(&key), Some(Required::Forbidden(_)));
    let why = match (answer, found) {
        (Some(Answer::Invalid(why)), _) => why.to_string(),
        (_, Err(why)) => why,
        (Some(Answer::Yes), _) => return None,
        (Some(Answer::No(why) | Answer::Unknown(why)), _) => why.to_string(),
        _ => "that has not been evaluated yet".to_owned(),
    };
    let message = format!("it requires {} {:?} to meet {:?}, but {why}", key.kind, key.name, clip(text, 200));
    Some(if is_invalid {
        Obstacle::Check(Box::new(CheckHold::invalid("", message)))
    } else {
        Obstacle::Requirement(message)
    })
}
