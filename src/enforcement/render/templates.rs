//! The embedded templates, and the two filters through which every value reaches YAML or CEL.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, ValueKind, merge_maps};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value, context};
use serde::Serialize;

use super::labels::COMPONENT;
use crate::cel;
use crate::document::{Code, Problem, yaml_scalar};
use crate::enforcement::access::{BREAK_GLASS, ways};
use crate::enforcement::plan::Plan;

macro_rules! embedded {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../../../templates/manifests/", $name)))),+] };
}

const SOURCES: &[(&str, &str)] = &embedded![
    "_access.yaml.j2",
    "_bypass.yaml.j2",
    "_changes.yaml.j2",
    "_head.yaml.j2",
    "_metadata.yaml.j2",
    "_mutable.yaml.j2",
    "_requester.yaml.j2",
    "binding.yaml.j2",
    "definitions.yaml.j2",
    "gate.yaml.j2",
    "guardrail.yaml.j2",
    "kustomization.yaml.j2",
    "on-call-binding.yaml.j2",
    "role.yaml.j2"
];

pub(super) struct Templates {
    environment: Environment<'static>,
    /// What every template may read.
    shared: Value,
}

pub(super) fn serialized<T: Serialize + ?Sized>(value: &T) -> Value {
    Serde(value).into()
}

fn failure(error: Error) -> Problem {
    Problem::error(Code::InternalFault, format!("cannot render: {error}"))
        .help("this is a fault in dcs-gitops: please report it, with your values")
}

impl Templates {
    pub(super) fn new(plan: &Plan) -> Result<Self, Problem> {
        let mut environment = Environment::new();
        environment.set_syntax(
            SyntaxConfig::builder()
                .trim_blocks(true)
                .lstrip_blocks(true)
                .keep_trailing_newline(true)
                .build()
                .map_err(failure)?,
        );
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_loader(|name| {
            Ok(SOURCES
                .iter()
                .find(|(own, _)| *own == name)
                .map(|(_, source)| (*source).to_owned()))
        });
        environment.add_filter("yaml", to_yaml);
        environment.add_filter("cel", to_cel);
        let shared = context! {
            release => serialized(&plan.release),
            component => COMPONENT,
            break_glass => BREAK_GLASS,
            role_name => plan.values.break_glass_role.as_str(),
            changes_only_mutable => ways::MUTABLE_FIELDS.variable,
            is_exempt => ways::EXEMPT.variable,
            skips_content_rules => ways::METADATA_ONLY.variable,
        };
        Ok(Self {
            environment,
            shared,
        })
    }

    pub(super) fn render(&self, name: &str, own: Value) -> Result<String, Problem> {
        self.environment
            .get_template(name)
            .and_then(|template| template.render(merge_maps([self.shared.clone(), own])))
            .map_err(failure)
    }
}

fn text_of(value: &Value) -> Result<&str, Error> {
    value.as_str().ok_or_else(|| {
        Error::new(
            ErrorKind::InvalidOperation,
            format!("expected text, found {}", value.kind()),
        )
    })
}

/// With an indent, a literal block where that keeps the text exactly.
fn to_yaml(value: &Value, indent: Option<usize>) -> Result<String, Error> {
    let text = text_of(value)?;
    let is_plain_line = |line: &str| {
        !line.is_empty()
            && !line.ends_with(' ')
            && !yaml_scalar(&line.replace('\\', "")).contains("\\u")
    };
    Ok(
        match indent.filter(|_| !text.starts_with(' ') && text.split('\n').all(is_plain_line)) {
            Some(indent) => text.split('\n').fold("|-".to_owned(), |block, line| {
                format!("{block}\n{:indent$}{line}", "")
            }),
            None => yaml_scalar(text),
        },
    )
}

/// A string or a list of strings. It comes out printable and on one line, so it is safe inside a YAML block too.
fn to_cel(value: &Value) -> Result<String, Error> {
    if !matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable) {
        return text_of(value).map(cel::quote);
    }
    Ok(format!(
        "[{}]",
        value
            .try_iter()?
            .map(|item| to_cel(&item))
            .collect::<Result<Vec<_>, _>>()?
            .join(", ")
    ))
}
