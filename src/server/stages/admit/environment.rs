//! The variables that a policy's expressions see, and the type that each must have.

use std::sync::LazyLock;

use crate::cel::{Check, CompileError, Dialect, Environment, Program, Record, Type};
use crate::server::profile::Profile;

/// What an expression is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Condition,
    Variable,
    Validation,
    Message,
    Annotation,
}

/// What a policy has declared so far.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    dialect: Dialect,
    pub(super) has_params: bool,
    /// `None` in a policy with no variables, where the name itself is undeclared.
    pub(super) variables: Option<Vec<(String, Type)>>,
}

impl Scope {
    pub(crate) fn new(profile: &Profile) -> Self {
        Self {
            dialect: profile.cel,
            has_params: false,
            variables: None,
        }
    }

    /// The server keeps only plain types, lists and maps.
    pub(super) fn declare(&mut self, name: &str, of: &Type) {
        fn kept(of: &Type) -> Type {
            match of {
                Type::List(item) => Type::list(kept(item)),
                Type::Map(key, value) => Type::map(kept(key), kept(value)),
                Type::Optional(_) | Type::Meta(_) | Type::Named(_) | Type::Record(_) => Type::Dyn,
                plain => plain.clone(),
            }
        }
        self.variables
            .get_or_insert_default()
            .push((name.to_owned(), kept(of)));
    }
}

pub(crate) fn compile(
    source: &str,
    role: Role,
    scope: &Scope,
) -> Result<Program, Vec<CompileError>> {
    let mut globals = COMMON.to_vec();
    globals.extend(scope.has_params.then_some(("params", Type::Dyn)));
    if role != Role::Message {
        globals.extend([
            ("authorizer", Check::AUTHORIZER_TYPE),
            ("authorizer.requestResource", Check::RESOURCE_TYPE),
        ]);
    }
    if let Some(fields) = scope.variables.clone().filter(|_| role != Role::Condition) {
        globals.push((
            "variables",
            Type::Record(
                Record {
                    name: "kubernetes.variables",
                    fields,
                }
                .into(),
            ),
        ));
    }
    let program = Program::compile(
        source,
        &Environment {
            dialect: scope.dialect,
            globals,
        },
    )?;
    let (wanted, mend) = match (role, program.result_type()) {
        (Role::Condition | Role::Validation, Type::Bool)
        | (Role::Message | Role::Annotation, Type::String)
        | (Role::Annotation, Type::Null)
        | (Role::Variable, _) => return Ok(program),
        (Role::Condition | Role::Validation, _) => ("bool", "compare it, as in `... == true`"),
        (Role::Message | Role::Annotation, _) => ("string", "wrap it in `string(...)`"),
    };
    let message = format!(
        "the expression must evaluate to {wanted}, not {}",
        program.result_type()
    );
    let span = source.len() - source.trim_start().len()..source.trim_end().len();
    Err(vec![CompileError {
        message,
        help: Some(mend.to_owned()),
        span,
    }])
}

static COMMON: LazyLock<[(&str, Type); 4]> = LazyLock::new(|| {
    [
        ("object", Type::Dyn),
        ("oldObject", Type::Dyn),
        ("request", request_type()),
        ("namespaceObject", namespace_type()),
    ]
});

const TEXT: Type = Type::String;

fn request_type() -> Type {
    let kind = Type::record(
        "kubernetes.GroupVersionKind",
        [("group", TEXT), ("version", TEXT), ("kind", TEXT)],
    );
    let resource = Type::record(
        "kubernetes.GroupVersionResource",
        [("group", TEXT), ("version", TEXT), ("resource", TEXT)],
    );
    let extra = Type::map(TEXT, Type::list(TEXT));
    let user = Type::record(
        "kubernetes.UserInfo",
        [
            ("username", TEXT),
            ("uid", TEXT),
            ("groups", Type::list(TEXT)),
            ("extra", extra),
        ],
    );
    Type::record(
        "kubernetes.AdmissionRequest",
        [
            ("kind", kind.clone()),
            ("resource", resource.clone()),
            ("subResource", TEXT),
            ("requestKind", kind),
            ("requestResource", resource),
            ("requestSubResource", TEXT),
            ("name", TEXT),
            ("namespace", TEXT),
            ("operation", TEXT),
            ("userInfo", user),
            ("dryRun", Type::Bool),
            ("options", Type::Dyn),
        ],
    )
}

fn namespace_type() -> Type {
    let metadata = Type::record(
        "kubernetes.NamespaceMetadata",
        [
            ("name", TEXT),
            ("generateName", TEXT),
            ("namespace", TEXT),
            ("labels", Type::map(TEXT, TEXT)),
            ("annotations", Type::map(TEXT, TEXT)),
            // Declared in capitals and stored in lower case, so it can never be read.
            ("UID", TEXT),
            ("creationTimestamp", Type::Timestamp),
            ("deletionGracePeriodSeconds", Type::Int),
            ("deletionTimestamp", Type::Timestamp),
            ("generation", Type::Int),
            ("resourceVersion", TEXT),
            ("finalizers", Type::list(TEXT)),
        ],
    );
    let condition = Type::record(
        "kubernetes.NamespaceCondition",
        [
            ("status", TEXT),
            ("type", TEXT),
            ("lastTransitionTime", Type::Timestamp),
            ("message", TEXT),
            ("reason", TEXT),
        ],
    );
    let spec = Type::record(
        "kubernetes.NamespaceSpec",
        [("finalizers", Type::list(TEXT))],
    );
    let status = Type::record(
        "kubernetes.NamespaceStatus",
        [("conditions", Type::list(condition)), ("phase", TEXT)],
    );
    Type::record(
        "kubernetes.Namespace",
        [("metadata", metadata), ("spec", spec), ("status", status)],
    )
}
