//! What a wave asks of the Applications that it does not name.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector};

use super::effort::Effort;
use super::globs::Globs;
use crate::api::Wave;
use crate::model::{App, GateKey, Term, TermId, clip};

pub struct Criteria {
    pub namespaces: Option<Box<Globs>>,
    clusters: Option<Box<Globs>>,
    selector: Box<[LabelTest]>,
    pub sync_wave: Option<i64>,
}

/// One part of a selector. Most ask for one value, and take half the memory of an [`Expression`] that way.
enum LabelTest {
    Equal { key_and_value: Box<str>, key_length: u32 },
    Other(Box<Expression>),
}

impl LabelTest {
    fn of(expression: Expression) -> Self {
        match expression {
            Expression::Equal(key, value) => {
                Self::Equal { key_length: key.len() as u32, key_and_value: [key, value].concat().into() }
            }
            other => Self::Other(Box::new(other)),
        }
    }

    fn holds(&self, app: &App) -> bool {
        match self {
            Self::Equal { key_and_value, key_length } => {
                let (key, value) = key_and_value.split_at(*key_length as usize);
                app.shape.label(key) == Some(value)
            }
            Self::Other(expression) => holds(expression, app),
        }
    }

    /// Terms of which one is true of every Application that passes, if there are such.
    fn terms(&self) -> Option<Vec<TermId>> {
        match self {
            Self::Equal { key_and_value, key_length } => {
                let (key, value) = key_and_value.split_at(*key_length as usize);
                Some(vec![Term::Label(key, value).id()])
            }
            Self::Other(expression) => match &**expression {
                Expression::In(key, values) => Some(values.iter().map(|value| Term::Label(key, value).id()).collect()),
                _ => None,
            },
        }
    }
}

impl Criteria {
    pub fn of(wave: &Wave) -> Result<Option<Self>, String> {
        let (namespaces, clusters) =
            (Globs::of("namespaces", &wave.namespaces)?, Globs::of("clusters", &wave.clusters)?);
        if namespaces.is_none() && clusters.is_none() && wave.selector.is_none() && wave.sync_wave.is_none() {
            return Ok(None);
        }
        let selector = wave.selector.as_ref().map(expressions).transpose()?.unwrap_or_default();
        Ok(Some(Self { namespaces, clusters, selector, sync_wave: wave.sync_wave }))
    }

    pub fn admit(&self, app: &App, effort: &Effort) -> bool {
        let (shape, destination) = (&app.shape, &app.shape.destination);
        let names_cluster = |globs: &Globs| {
            [&destination.name, &destination.server].into_iter().any(|it| !it.is_empty() && globs.admit(it, effort))
        };
        effort.spend(1 + self.selector.len() * (1 + shape.labels.len() / 4))
            && self.sync_wave.zip(shape.sync_wave.number()).is_none_or(|(wanted, found)| wanted == found)
            && self.namespaces.as_ref().is_none_or(|globs| globs.admit(destination.namespace_or_scope(), effort))
            && self.clusters.as_deref().is_none_or(names_cluster)
            && self.selector.iter().all(|test| test.holds(app))
    }

    pub fn terms(&self, gate: &GateKey) -> Vec<TermId> {
        if let Some(globs) = self.namespaces.as_ref().filter(|globs| !globs.has_patterns()) {
            return globs.literals().map(|namespace| Term::BoundFor(namespace).id()).collect();
        }
        let by_label = self.selector.iter().find_map(LabelTest::terms);
        by_label.unwrap_or_else(|| vec![Term::LivesIn(&gate.namespace).id(), Term::Visible.id()])
    }
}

/// Refuses what Kubernetes refuses in its own selectors, where kube's parser is more lenient.
fn expressions(selector: &LabelSelector) -> Result<Box<[LabelTest]>, String> {
    for requirement in selector.match_expressions.iter().flatten() {
        let has_values = requirement.values.as_ref().is_some_and(|values| !values.is_empty());
        let fault = match requirement.operator.as_str() {
            "In" | "NotIn" if !has_values => "needs values",
            "Exists" | "DoesNotExist" if has_values => "takes no values",
            "In" | "NotIn" | "Exists" | "DoesNotExist" => continue,
            _ => "is none of In, NotIn, Exists and DoesNotExist",
        };
        let (operator, key) = (clip(&requirement.operator, 100), clip(&requirement.key, 320));
        return Err(format!("the selector is malformed: the operator {operator:?} on {key:?} {fault}"));
    }
    let parsed = Selector::try_from(selector.clone()).map_err(|error| format!("the selector is malformed: {error}"))?;
    Ok(parsed.into_iter().map(LabelTest::of).collect())
}

fn holds(expression: &Expression, app: &App) -> bool {
    let label = |key: &str| app.shape.label(key);
    match expression {
        Expression::Equal(key, value) => label(key) == Some(value),
        Expression::NotEqual(key, value) => label(key) != Some(value),
        Expression::In(key, values) => label(key).is_some_and(|found| values.contains(found)),
        Expression::NotIn(key, values) => label(key).is_none_or(|found| !values.contains(found)),
        Expression::Exists(key) => label(key).is_some(),
        Expression::DoesNotExist(key) => label(key).is_none(),
    }
}
