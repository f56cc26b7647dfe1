//! The variables that a policy's expressions see, and the type that each must have.
//!
//! Follows `compile.go` and `composition.go` in `k8s.io/apiserver/pkg/admission/plugin/cel`.

use super::globals::COMMON;
use crate::cel::{
    Check, CompileError, Dialect, Environment, JSON_PATCH, OBJECT, Program, Record, Type,
};
use crate::server::profile::Profile;

/// What an expression is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Condition,
    Variable,
    Validation,
    Message,
    Annotation,
    ApplyConfiguration,
    JsonPatch,
}

impl Role {
    pub(super) fn is_mutation(self) -> bool {
        matches!(self, Self::ApplyConfiguration | Self::JsonPatch)
    }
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

    pub(super) fn declare(&mut self, name: &str, of: &Type) {
        let variables = self.variables.get_or_insert_default();
        variables.push((name.to_owned(), as_declared(of)));
    }

    fn environment(&self, role: Role) -> Environment {
        let mut globals = COMMON.to_vec();
        if self.has_params {
            globals.push(("params", Type::Dyn));
        }
        if role != Role::Message {
            globals.push(("authorizer", Check::AUTHORIZER_TYPE));
            globals.push(("authorizer.requestResource", Check::RESOURCE_TYPE));
        }
        if role != Role::Condition
            && let Some(fields) = self.variables.clone()
        {
            let name = "kubernetes.variables";
            globals.push(("variables", Type::Record(Record { name, fields }.into())));
        }
        Environment {
            dialect: self.dialect,
            globals,
            is_for_mutation: role.is_mutation(),
        }
    }
}

/// Of a variable's type, the server keeps only plain types, lists and maps.
fn as_declared(of: &Type) -> Type {
    match of {
        Type::List(item) => Type::list(as_declared(item)),
        Type::Map(key, value) => Type::map(as_declared(key), as_declared(value)),
        Type::Optional(_) | Type::Meta(_) | Type::Named(_) | Type::Record(_) | Type::Message(_) => {
            Type::Dyn
        }
        plain => plain.clone(),
    }
}

/// The server wants the role's very type, so it refuses a `dyn` such as `object.spec.paused`.
pub(crate) fn compile(
    source: &str,
    role: Role,
    scope: &Scope,
) -> Result<Program, Vec<CompileError>> {
    let program = Program::compile(source, &scope.environment(role))?;
    let (wanted, mend) = match (role, program.result_type()) {
        (Role::Condition | Role::Validation, Type::Bool)
        | (Role::Message | Role::Annotation, Type::String)
        | (Role::Annotation, Type::Null)
        | (Role::Variable, _) => return Ok(program),
        (Role::ApplyConfiguration, Type::Message(name)) if &**name == OBJECT => return Ok(program),
        (Role::JsonPatch, Type::List(item)) if **item == Type::Message(JSON_PATCH.into()) => {
            return Ok(program);
        }
        (Role::ApplyConfiguration, _) => (OBJECT, "write it as `Object{...}`"),
        (Role::JsonPatch, _) => ("list(JSONPatch)", "write it as `[JSONPatch{...}]`"),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_role_has_its_own_names_and_its_own_type() {
        let mut scope = Scope::new(Default::default());
        scope.declare("a", &Type::Bool);
        for (source, role, compiles) in [
            ("variables.a", Role::Validation, true),
            ("variables.a", Role::Condition, false),
            ("params == null", Role::Validation, false),
            ("object.spec.paused", Role::Validation, false),
            ("object.spec.paused", Role::Variable, true),
            ("null", Role::Annotation, true),
            ("null", Role::Message, false),
            (
                "authorizer.path('/').check('get').reason()",
                Role::Message,
                false,
            ),
        ] {
            assert_eq!(
                compile(source, role, &scope).is_ok(),
                compiles,
                "{source} as {role:?}"
            );
        }
    }
}
