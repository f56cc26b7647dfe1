//! A guardrail, as its template needs it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Header, Plan, paths, unique};
use crate::cel::quote;
use crate::kubernetes::GroupResource;
use crate::values::{self, FieldPath, OneOrMany};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Guardrail {
    /// Its key in the values.
    pub(crate) name: String,
    pub(crate) header: Header,
    pub(crate) resources: BTreeSet<GroupResource>,
    /// Its action is its own, and not the rehearsal of a denial.
    #[serde(skip)]
    pub(crate) has_own_action: bool,
    excluded_namespaces: Vec<String>,
    exempt_users: Vec<String>,
    exempt_groups: Vec<String>,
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
    pub(super) fn new(plan: &Plan, name: &str, given: &values::Guardrail) -> Self {
        let inherited = plan.header(&format!("guardrail-{name}"));
        let (limits, approved) = (given.resource_limits.as_ref(), given.approved_registries.as_ref());
        let once = |texts: &[String]| unique(texts).into_iter().cloned().collect();
        Self {
            name: name.to_owned(),
            header: Header {
                action: given.action.unwrap_or(inherited.action),
                failure_policy: given.failure_policy.unwrap_or(inherited.failure_policy),
                ..inherited
            },
            resources: given.resources.iter().map(|name| name.as_str().into()).collect(),
            has_own_action: given.action.is_some(),
            excluded_namespaces: once(&given.excluded_namespaces),
            exempt_users: once(&given.exempt_users),
            exempt_groups: once(&given.exempt_groups),
            maximums: limits
                .iter()
                .flat_map(|limits| &limits.max)
                .map(|(name, max)| (name.clone(), max.to_string()))
                .collect(),
            limit_fields: walks("limits", limits.map(|limits| &limits.field)),
            registries: approved
                .iter()
                .flat_map(|approved| &approved.registries)
                .map(|one| one.trim_end_matches('/').to_owned())
                .collect(),
            image_fields: walks("images", approved.map(|approved| &approved.field)),
            required_labels: once(&given.required_labels),
            validations: given.validations.iter().map(Validation::new).collect(),
        }
    }
}

impl Guardrail {
    /// The rule behind a validation, by its position in the rendered policy.
    pub(crate) fn rule_name(&self, index: usize) -> String {
        let limits = self.limit_fields.iter().map(|_| "resourceLimits".to_owned());
        let images = self.image_fields.iter().map(|_| "approvedRegistries".to_owned());
        let labels = self.required_labels.first().map(|_| "requiredLabels".to_owned());
        let own = (0..).map(|own| format!("validations[{own}]"));
        format!("{}/{}", self.name, limits.chain(images).chain(labels).chain(own).nth(index).unwrap_or_default())
    }
}

impl Validation {
    fn new(given: &values::OwnValidation) -> Self {
        // The server's own fallback would show the expression with our exemptions around it.
        let fallback =
            || format!("failed expression: {}", given.expression.split_whitespace().collect::<Vec<_>>().join(" "));
        Self {
            expression: given.expression.trim().to_owned(),
            message: given.message.as_ref().map_or_else(fallback, |message| message.trim().to_owned()),
            message_expression: given.message_expression.as_ref().map(|source| source.trim().to_owned()),
        }
    }
}

fn walks(stem: &str, fields: Option<&OneOrMany>) -> Vec<Walk> {
    let paths = fields.into_iter().flat_map(OneOrMany::all).filter_map(|text| text.parse::<FieldPath>().ok());
    paths.zip(1..).map(|(path, number)| Walk::new(&path, format!("{stem}{number}"))).collect()
}

impl Walk {
    fn new(path: &FieldPath, variable: String) -> Self {
        let runs = path.runs();
        let absent = quote(&format!("must specify {path}"));
        let (mut found, mut open, mut close) = (format!("variables.{variable}"), String::new(), String::new());
        for (depth, keys) in runs.iter().enumerate().skip(1) {
            let item = if depth == 1 { "item".to_owned() } else { format!("item{depth}") };
            open += &format!("{found} == null ? [] :\ntype({found}) != list ? [{absent}] :\n{found}.map({item}, ");
            found = paths::read(&item, keys, false);
            if depth + 1 < runs.len() {
                open += "(\n";
                close += ").filter(problem, problem != '')[?0].orValue(''))";
            }
        }
        open += &if runs.len() == 1 { format!("[{found}].map(value,") } else { format!("{found}).map(value,") };
        Self {
            path: path.to_string(),
            variable,
            start: paths::read_object("object", &runs[0]),
            open,
            close: format!("){close}"),
        }
    }
}
