//! Label selectors.
//!
//! Follows `k8s.io/apimachinery/pkg/labels/selector.go`, and `ValidateLabelSelector` in
//! `k8s.io/apimachinery/pkg/apis/meta/v1/validation/validation.go`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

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
        let mut reader = Reader { document, errors };
        let mut requirements = Vec::new();
        for (key, value) in selector.match_labels.iter().flatten() {
            requirements.push(reader.label(&path.key("matchLabels").key(key), key, value));
        }
        for (index, expression) in selector.match_expressions.iter().flatten().enumerate() {
            let path = path.key("matchExpressions").index(index);
            requirements.push(reader.expression(&path, expression));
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
        let mut outcome = Ok(true);
        for requirement in &self.0 {
            if labels.get(&requirement.key).is_none() {
                outcome = Err(unseen);
            } else if !requirement.holds(labels) {
                return Ok(false);
            }
        }
        outcome
    }
}

impl Requirement {
    /// `NotIn` holds where the label is absent.
    fn holds(&self, labels: &Json) -> bool {
        let found = match (labels.get(&self.key).and_then(Json::as_str), &self.values) {
            (None, _) => false,
            (Some(_), None) => true,
            (Some(label), Some(values)) => values.iter().any(|value| value == label),
        };
        found != self.negated
    }
}

struct Reader<'r> {
    document: &'r Document,
    errors: &'r mut Problems,
}

impl Reader<'_> {
    fn label(&mut self, path: &KeyPath, key: &str, value: &str) -> Requirement {
        self.complain(path, names::qualified_name(key));
        self.complain(path, names::label_value(value));
        Requirement {
            key: key.to_owned(),
            values: Some(vec![value.to_owned()]),
            negated: false,
        }
    }

    fn expression(&mut self, path: &KeyPath, given: &LabelSelectorRequirement) -> Requirement {
        let values = given.values.clone().filter(|values| !values.is_empty());
        self.complain(&path.key("key"), names::qualified_name(&given.key));
        for value in values.iter().flatten() {
            self.complain(&path.key("values"), names::label_value(value));
        }
        self.check_operator(path, &given.operator, values.is_some());
        Requirement {
            key: given.key.clone(),
            values,
            negated: matches!(given.operator.as_str(), "NotIn" | "DoesNotExist"),
        }
    }

    fn check_operator(&mut self, path: &KeyPath, operator: &str, has_values: bool) {
        let (key, why) = match operator {
            "In" | "NotIn" if !has_values => ("values", format!("`{operator}` needs values")),
            "Exists" | "DoesNotExist" if has_values => {
                ("values", format!("`{operator}` takes no values"))
            }
            _ if OPERATORS.contains(&operator) => return,
            _ => ("operator", did_you_mean(operator, OPERATORS)),
        };
        self.complain(&path.key(key), vec![why]);
    }

    fn complain(&mut self, path: &KeyPath, complaints: Vec<String>) {
        for why in complaints {
            let message = format!("`{path}` is invalid");
            let error = self.document.error(Code::InvalidObject, path, message);
            self.errors.push(error.help(why));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::server::namespace::NAME_LABEL;

    fn read(selector: Json) -> (Selector, Problems) {
        let mut errors = Problems::default();
        let documents = Document::parse_all("test", &selector.to_string(), &mut errors).unwrap();
        let typed = serde_json::from_value(selector).unwrap();
        let selector = Selector::read(&typed, &documents[0], &KeyPath::ROOT, &mut errors);
        (selector, errors)
    }

    fn labelled(labels: Json) -> Json {
        json!({"metadata": {"labels": labels}})
    }

    #[test]
    fn a_negation_holds_where_the_label_is_absent_and_needs_values() {
        let mut requirement = json!({"key": "a", "operator": "NotIn", "values": ["x"]});
        let (selector, errors) = read(json!({"matchExpressions": [requirement]}));
        assert!(errors.is_empty());
        assert!(selector.matches(&labelled(json!({}))));
        assert!(!selector.matches(&labelled(json!({"a": "x"}))));
        requirement["values"] = json!([]);
        let (_, errors) = read(json!({"matchExpressions": [requirement]}));
        assert!(!errors.is_empty());
    }

    #[test]
    fn a_known_mismatch_settles_it_whatever_is_unseen() {
        let (selector, _) = read(json!({"matchLabels": {"a": "x", NAME_LABEL: "plant"}}));
        let [plant, other] = ["plant", "other"].map(|name| Body::unseen_namespace(name, "absent"));
        assert!(selector.matches_body(&plant).is_err());
        assert!(matches!(selector.matches_body(&other), Ok(false)));
    }
}
