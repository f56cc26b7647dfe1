//! Label selectors.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::request::Body;
use crate::cel::{Unseen, names};
use crate::document::{Code, Document, Json, JsonExt, KeyPath, Problems, did_you_mean};

#[derive(Clone, Debug, Default)]
pub(crate) struct Selector(Vec<Requirement>);

#[derive(Clone, Debug)]
struct Requirement {
    key: String,
    /// `None` takes any value.
    values: Option<Vec<String>>,
    negated: bool,
}

const OPERATORS: &[&str] = &["In", "NotIn", "Exists", "DoesNotExist"];

impl Selector {
    /// What the server would refuse in it goes to `errors`.
    pub(crate) fn read(
        selector: &LabelSelector,
        document: &Document,
        path: &KeyPath,
        errors: &mut Problems,
    ) -> Self {
        let mut complain = |path: KeyPath, complaints: Vec<String>| {
            errors.extend(complaints.into_iter().map(|why| {
                document
                    .error(Code::InvalidObject, &path, format!("`{path}` is invalid"))
                    .help(why)
            }));
        };
        let mut requirements = Vec::new();
        for (key, value) in selector.match_labels.iter().flatten() {
            complain(
                path.key("matchLabels").key(key),
                [names::qualified_name(key), names::label_value(value)].concat(),
            );
            requirements.push(Requirement {
                key: key.clone(),
                values: Some(vec![value.clone()]),
                negated: false,
            });
        }
        for (index, expression) in selector.match_expressions.iter().flatten().enumerate() {
            let (path, operator) = (
                path.key("matchExpressions").index(index),
                expression.operator.as_str(),
            );
            let values = expression
                .values
                .clone()
                .filter(|values| !values.is_empty());
            complain(path.key("key"), names::qualified_name(&expression.key));
            complain(
                path.key("values"),
                values
                    .iter()
                    .flatten()
                    .flat_map(|value| names::label_value(value))
                    .collect(),
            );
            if !OPERATORS.contains(&operator) {
                complain(
                    path.key("operator"),
                    vec![did_you_mean(operator, OPERATORS)],
                );
            } else if operator.ends_with("In") != values.is_some() {
                let needs = if values.is_some() {
                    "takes no"
                } else {
                    "needs"
                };
                complain(
                    path.key("values"),
                    vec![format!("`{operator}` {needs} values")],
                );
            }
            requirements.push(Requirement {
                key: expression.key.clone(),
                values,
                negated: operator.contains("Not"),
            });
        }
        Self(requirements)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn reads_more_than(&self, key: &str) -> bool {
        self.0.iter().any(|requirement| requirement.key != key)
    }

    pub(crate) fn matches(&self, object: &Json) -> bool {
        let labels = object.at(&["metadata", "labels"]);
        self.0.iter().all(|requirement| requirement.holds(labels))
    }

    /// An error when the answer hangs on a label that was not seen.
    pub(crate) fn matches_body<'b>(&self, body: &'b Body) -> Result<bool, &'b Unseen> {
        let Some(unseen) = &body.unseen else {
            return Ok(self.matches(&body.json));
        };
        let labels = body.json.at(&["metadata", "labels"]);
        let (known, unknown): (Vec<_>, Vec<_>) = self
            .0
            .iter()
            .partition(|needed| labels.get(&needed.key).is_some());
        match known.iter().all(|requirement| requirement.holds(labels)) {
            true if !unknown.is_empty() => Err(unseen),
            holds => Ok(holds),
        }
    }
}

impl Requirement {
    fn holds(&self, labels: &Json) -> bool {
        let value = labels.get(&self.key).and_then(Json::as_str);
        let found = value.is_some_and(|value| {
            self.values
                .as_ref()
                .is_none_or(|all| all.iter().any(|one| one == value))
        });
        found != self.negated
    }
}
