//! One of a policy's four phases: its bound variables, its cache of lazy ones and its cost budget.
//!
//! Follows `activation.go`, `composition.go` and `ForInput` in `condition.go`, in
//! `k8s.io/apiserver/pkg/admission/plugin/cel`.

use std::cell::{Cell, OnceCell, RefCell};

use smallvec::SmallVec;

use super::context::Context;
use super::environment::Role;
use super::outcome::{Evaluation, Step};
use super::policy::{Expression, Policy};
use crate::cel::{self, Activation, Check, Effort, Failure, Trace, Value};
use crate::document::{Code, JsonExt, Problem};
use crate::server::request::Body;
use crate::server::variable::RequestVariable;

/// Variables that read variables recurse on our stack.
const MAX_VARIABLE_DEPTH: usize = 64;

/// What differs from one policy, binding or param to the next.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a> {
    pub(super) object: &'a Body,
    pub(super) old_object: &'a Body,
    /// After a conversion, conditions still see the resource that was asked for.
    pub(super) request_of_conditions: &'a RequestVariable<'a>,
    pub(super) request: &'a RequestVariable<'a>,
    pub(super) params: &'a Body,
}

/// The expressions of a phase have together cost more than the server allows.
pub(super) struct OutOfBudget;

pub(super) struct Phase<'a, 'c, 'p> {
    context: &'a Context<'c, 'p>,
    policy: &'p Policy,
    inputs: Inputs<'a>,
    role: Role,
    trimmed_namespace: &'a OnceCell<Body>,
    /// The few variables that were read, by position.
    cache: RefCell<SmallVec<[(usize, cel::Outcome<'a>); 8]>>,
    /// How many variables are being evaluated.
    depth: Cell<usize>,
    /// By the expression under way, with the variables that it was first to read.
    spent: Cell<u64>,
    effort: Effort,
}

impl<'a, 'c, 'p: 'a> Phase<'a, 'c, 'p> {
    pub(super) fn new(
        context: &'a Context<'c, 'p>,
        policy: &'p Policy,
        inputs: Inputs<'a>,
        role: Role,
        trimmed_namespace: &'a OnceCell<Body>,
    ) -> Self {
        Self {
            context,
            policy,
            inputs,
            role,
            trimmed_namespace,
            cache: RefCell::default(),
            depth: Cell::default(),
            spent: Cell::default(),
            effort: Effort::default(),
        }
    }

    /// Evaluates within what is left of `budget`.
    pub(super) fn evaluate(
        &self,
        expression: &'p Expression,
        budget: &mut u64,
    ) -> Result<cel::Outcome<'a>, OutOfBudget> {
        let outcome = self.run(expression);
        *budget = budget.checked_sub(self.spent.take()).ok_or(OutOfBudget)?;
        Ok(outcome)
    }

    fn run(&self, expression: &'p Expression) -> cel::Outcome<'a> {
        if !self.context.is_traced {
            return expression.program.evaluate(self, &self.spent, None);
        }
        let mut trace = Trace::new(&expression.program);
        let outcome = expression
            .program
            .evaluate(self, &self.spent, Some(&mut trace));
        let result = Evaluation::from(&outcome);
        self.context.step(|| Step::Evaluated {
            expression,
            result,
            trace,
        });
        outcome
    }

    fn namespace_object(&self) -> Value<'a> {
        // The server evaluates conditions before it has looked the namespace up.
        if self.role == Role::Condition || !self.context.request.is_namespaced() {
            return Value::Null;
        }
        let namespace = self.context.namespace(true);
        // It trims the namespace for validations and messages, and passes it whole to the others.
        if self.role == Role::Annotation || self.role.is_mutation() {
            return namespace.value();
        }
        self.trimmed_namespace
            .get_or_init(|| trimmed(namespace))
            .value()
    }

    /// Messages and annotations are given no authorizer, though they or their variables compile.
    fn authorizer(&self, name: &str) -> Result<Check<'a>, cel::Error> {
        if matches!(self.role, Role::Message | Role::Annotation) {
            return Err(Failure::NoSuchAttribute(name.to_owned()).into());
        }
        let rbac = &self.context.cluster.rbac;
        if !rbac.has_given_bindings() {
            let message = "a policy asks the authorizer, \
                and only Kubernetes' built-in roles are taken to be bound";
            let warning = Problem::warning(Code::AssumedRbac, message);
            self.context
                .assume(warning.help("add your roles and bindings with `--state`"));
        }
        Ok(Check::new(rbac, self.context.request.user.subject()))
    }

    /// The variable at `index`, which is evaluated once in a phase, and only if it is read.
    fn variable(&self, index: usize) -> cel::Outcome<'a> {
        if let Some((_, known)) = self.cache.borrow().iter().find(|(own, _)| *own == index) {
            return known.clone();
        }
        if self.depth.get() >= MAX_VARIABLE_DEPTH {
            return Err(cel::Error::unsupported(format!(
                "variables refer to each other more than {MAX_VARIABLE_DEPTH} deep, \
                 the limit of this tool"
            )));
        }
        let variable = &self.policy.variables[index];
        self.depth.update(|depth| depth + 1);
        let outcome = self
            .run(variable)
            .map_err(|error| in_variable(&variable.name, error));
        self.depth.update(|depth| depth - 1);
        self.cache.borrow_mut().push((index, outcome.clone()));
        outcome
    }
}

impl<'a, 'p: 'a> Activation<'a> for Phase<'a, '_, 'p> {
    fn global(&self, name: &str) -> cel::Outcome<'a> {
        let inputs = &self.inputs;
        Ok(match name {
            "variables" => Value::Lazy,
            "request" if self.role == Role::Condition => {
                Value::of_fields(inputs.request_of_conditions)
            }
            "request" => Value::of_fields(inputs.request),
            "object" => inputs.object.value(),
            "oldObject" => inputs.old_object.value(),
            "params" => inputs.params.value(),
            "namespaceObject" => self.namespace_object(),
            "authorizer" => self.authorizer(name)?.into(),
            "authorizer.requestResource" => {
                let resource = self.context.request.access();
                self.authorizer(name)?.on_resource(resource).into()
            }
            _ => return Err(Failure::NoSuchAttribute(name.to_owned()).into()),
        })
    }

    fn lazy_field(&self, name: &str) -> Option<cel::Outcome<'a>> {
        let name = if name.contains('_') {
            &unescaped(name)
        } else {
            name
        };
        // Of two variables with one name, the later stands.
        let mut variables = self.policy.variables.iter();
        let index = variables.rposition(|variable| variable.name == name)?;
        Some(self.variable(index))
    }

    fn effort(&self) -> &Effort {
        &self.effort
    }

    fn meet_unknown(&self) {
        self.context.outcome.borrow_mut().has_met_unknown = true;
    }
}

fn trimmed(namespace: &Body) -> Body {
    let mut trimmed = namespace.clone();
    let parts = trimmed.json.map_at(&[]);
    parts.retain(|key, _| ["metadata", "spec", "status"].contains(&key.as_str()));
    let metadata = trimmed.json.map_at(&["metadata"]);
    metadata.remove("managedFields");
    metadata.remove("ownerReferences");
    trimmed
}

/// The server names the variable in its own errors. An unknown stays as it is.
fn in_variable(name: &str, error: cel::Error) -> cel::Error {
    let cel::Error::Failed(cause) = error else {
        return error;
    };
    let (name, cause) = (name.to_owned(), cause.into());
    Failure::InVariable { name, cause }.into()
}

/// The server undoes a CRD's escapes in a variable's name, so one that holds them cannot be read.
fn unescaped(name: &str) -> String {
    name.replace("__dot__", ".")
        .replace("__dash__", "-")
        .replace("__slash__", "/")
        .replace("__underscores__", "__")
}

#[cfg(test)]
mod tests {
    use crate::server::Asking;
    use crate::server::stages::testing::{POD, create, policy, server};

    fn denial(spec: &str) -> Option<String> {
        let server = server(&policy("p", "Deny", spec));
        let mut failures = create(&server, POD, Asking::default()).outcome.failures;
        failures.pop().map(|failure| failure.message)
    }

    #[test]
    fn a_variable_fails_only_when_it_is_read_and_is_then_named() {
        let spec = "{variables: [{name: a, expression: object.absent}],
            validations: [{expression: 1 < 2 || variables.a == 1}]}";
        assert_eq!(denial(spec), None);
        let message = denial(&spec.replace('<', ">")).unwrap();
        assert!(message.ends_with(r#"variable "a" fails to evaluate: no such key: absent"#));
    }

    #[test]
    fn a_variable_is_paid_for_once() {
        let reads = "{expression: variables.a || true},".repeat(29);
        let variable = r#"{name: a, expression: "authorizer.path('/').check('get').allowed()"}"#;
        assert_eq!(
            denial(&format!(
                "{{variables: [{variable}], validations: [{reads}]}}"
            )),
            None
        );
    }

    #[test]
    fn a_condition_does_not_see_the_namespace() {
        let spec = "{matchConditions: [{name: a, expression: namespaceObject == null}],
            validations: [{expression: 'false',
                messageExpression: namespaceObject.metadata.name}]}";
        assert_eq!(denial(spec).unwrap(), "plant");
    }
}
