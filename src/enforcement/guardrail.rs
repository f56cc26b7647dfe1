//! A guardrail, as its template needs it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::access::Settings;
use super::header::Header;
use super::paths;
use super::values::{self, FieldPath, OneOrMany};
use crate::cel::quote;
use crate::server::GroupResource;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Guardrail {
    /// Its key in the values.
    pub(crate) name: String,
    pub(crate) header: Header,
    pub(crate) resources: BTreeSet<GroupResource>,
    pub(crate) excluded_namespaces: Vec<String>,
    pub(crate) exempt_users: Vec<String>,
    pub(crate) exempt_groups: Vec<String>,
    /// Name and amount.
    maximums: Vec<(String, String)>,
    limit_fields: Vec<Walk>,
    registries: Vec<String>,
    image_fields: Vec<Walk>,
    required_labels: Vec<String>,
    validations: Vec<Validation>,
}

#[derive(Clone, Debug, Serialize)]
struct Validation {
    expression: String,
    message: String,
    message_expression: Option<String>,
}

/// CEL that visits each value at a path. Between `open` and `close` the template says what is wrong with `value`,
/// or `''`; the whole gives a list of those texts.
#[derive(Clone, Debug, Serialize)]
struct Walk {
    path: String,
    /// The variable that holds `start`.
    variable: String,
    /// The value at the path, or the first list on the way.
    start: String,
    open: String,
    close: String,
}

impl Guardrail {
    pub(super) fn new(name: &str, given: &values::Guardrail, settings: Settings<'_>) -> Self {
        let (limits, approved) = (
            given.resource_limits.as_ref(),
            given.approved_registries.as_ref(),
        );
        Self {
            name: name.to_owned(),
            header: header(name, given, settings),
            resources: given
                .resources
                .iter()
                .map(|name| name.as_str().into())
                .collect(),
            excluded_namespaces: first_of_each(&given.excluded_namespaces),
            exempt_users: first_of_each(&given.exempt_users),
            exempt_groups: first_of_each(&given.exempt_groups),
            maximums: limits.map(maximums).unwrap_or_default(),
            limit_fields: walks("limits", limits.map(|limits| &limits.field)),
            registries: approved.map(registries).unwrap_or_default(),
            image_fields: walks("images", approved.map(|approved| &approved.field)),
            required_labels: first_of_each(&given.required_labels),
            validations: given.validations.iter().map(Validation::new).collect(),
        }
    }

    /// The rule behind each validation of the rendered policy, in the template's order.
    pub(crate) fn rule_names(&self) -> Vec<String> {
        let mut rules = vec!["resourceLimits".to_owned(); self.limit_fields.len()];
        rules.extend(vec![
            "approvedRegistries".to_owned();
            self.image_fields.len()
        ]);
        if !self.required_labels.is_empty() {
            rules.push("requiredLabels".to_owned());
        }
        rules.extend((0..self.validations.len()).map(|index| format!("validations[{index}]")));
        rules
            .iter()
            .map(|rule| format!("{}/{rule}", self.name))
            .collect()
    }
}

fn header(name: &str, given: &values::Guardrail, settings: Settings<'_>) -> Header {
    let inherited = Header::new(&format!("guardrail-{name}"), settings);
    Header {
        action: given.action.unwrap_or(inherited.action),
        failure_policy: given.failure_policy.unwrap_or(inherited.failure_policy),
        ..inherited
    }
}

fn first_of_each(texts: &[String]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    texts
        .iter()
        .filter(|text| seen.insert(*text))
        .cloned()
        .collect()
}

fn maximums(limits: &values::ResourceLimits) -> Vec<(String, String)> {
    limits
        .max
        .iter()
        .map(|(name, amount)| (name.clone(), amount.to_string()))
        .collect()
}

/// The CEL adds the slash itself, so that `ghcr.io/plant` does not approve `ghcr.io/plant-evil`.
fn registries(approved: &values::ApprovedRegistries) -> Vec<String> {
    approved
        .registries
        .iter()
        .map(|registry| registry.trim_end_matches('/').to_owned())
        .collect()
}

impl Validation {
    fn new(given: &values::OwnValidation) -> Self {
        // The server's own fallback would show the expression with our exemptions around it.
        let fallback = || {
            format!(
                "failed expression: {}",
                given
                    .expression
                    .split_whitespace()
                    .collect::<Vec<_>>()
                    .join(" ")
            )
        };
        Self {
            expression: given.expression.trim().to_owned(),
            message: given
                .message
                .as_ref()
                .map_or_else(fallback, |message| message.trim().to_owned()),
            message_expression: given
                .message_expression
                .as_ref()
                .map(|source| source.trim().to_owned()),
        }
    }
}

fn walks(stem: &str, fields: Option<&OneOrMany>) -> Vec<Walk> {
    let paths = fields
        .into_iter()
        .flat_map(OneOrMany::all)
        .filter_map(|text| text.parse::<FieldPath>().ok());
    paths
        .zip(1..)
        .map(|(path, number)| Walk::new(&path, format!("{stem}{number}")))
        .collect()
}

impl Walk {
    fn new(path: &FieldPath, variable: String) -> Self {
        let runs = path.runs();
        let absent = quote(&format!("must specify {path}"));
        let (mut found, mut open, mut close) = (
            format!("variables.{variable}"),
            String::new(),
            String::new(),
        );
        for (depth, keys) in runs.iter().enumerate().skip(1) {
            let item = if depth == 1 {
                "item".to_owned()
            } else {
                format!("item{depth}")
            };
            open += &format!(
                "{found} == null ? [] :\ntype({found}) != list ? [{absent}] :\n{found}.map({item}, "
            );
            found = paths::read(&item, keys, false);
            if depth + 1 < runs.len() {
                open += "(\n";
                close += ").filter(problem, problem != '')[?0].orValue(''))";
            }
        }
        open += &if runs.len() == 1 {
            format!("[{found}].map(value,")
        } else {
            format!("{found}).map(value,")
        };
        Self {
            path: path.to_string(),
            variable,
            start: paths::read_object("object", &runs[0]),
            open,
            close: format!("){close}"),
        }
    }
}
