//! One of a policy's four phases: its bound variables, its cache of lazy ones and its cost budget.

use std::cell::{Cell, OnceCell, RefCell};

use super::context::Context;
use super::environment::Role;
use super::outcome::{Evaluation, Step};
use super::policy::{Expression, Policy};
use crate::cel::{self, Activation, Check, Effort, Failure, Trace, Unknown, Value};
use crate::document::{Code, Json, JsonExt, Problem};
use crate::server::request::Body;
use crate::server::variable::RequestVariable;

/// Variables that read variables recurse on our stack.
const MAX_VARIABLE_DEPTH: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Inputs<'a> {
    /// The new object and the old.
    pub(super) objects: [&'a Body; 2],
    /// `request` for conditions, and for the rest.
    pub(super) requests: [&'a RequestVariable<'a>; 2],
    pub(super) params: &'a Body,
}

impl<'a> Inputs<'a> {
    pub(super) fn new(objects: [&'a Body; 2], requests: [&'a RequestVariable<'a>; 2]) -> Self {
        Self {
            objects,
            requests,
            params: &Body {
                json: Json::Null,
                unseen: None,
            },
        }
    }
}

/// Why a phase gave no results.
pub(super) enum Halt {
    OutOfBudget,
    Undecided(Unknown),
}

pub(super) struct Phase<'a, 'c, 'p> {
    context: &'a Context<'c, 'p>,
    policy: &'p Policy,
    inputs: Inputs<'a>,
    role: Role,
    trimmed_namespace: &'a OnceCell<Body>,
    /// The few variables that were read, by position.
    cache: RefCell<Vec<(usize, cel::Outcome<'a>)>>,
    depth: Cell<usize>,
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
        let (cache, depth, spent, effort) = Default::default();
        Self {
            context,
            policy,
            inputs,
            role,
            trimmed_namespace,
            cache,
            depth,
            spent,
            effort,
        }
    }

    /// Evaluates within what is left of `budget`.
    pub(super) fn evaluate(
        &self,
        expression: &'p Expression,
        budget: &mut u64,
    ) -> Result<cel::Outcome<'a>, Halt> {
        let outcome = self.run(expression);
        *budget = budget
            .checked_sub(self.spent.take())
            .ok_or(Halt::OutOfBudget)?;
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
        if self.role == Role::Condition || !self.context.request.is_namespaced() {
            return Value::Null;
        }
        let namespace = self.context.namespace(true);
        if self.role == Role::Annotation {
            return namespace.value();
        }
        // Validations and messages see only these parts.
        let trimmed = self.trimmed_namespace.get_or_init(|| {
            let mut trimmed = namespace.clone();
            trimmed
                .json
                .map_at(&[])
                .retain(|key, _| ["metadata", "spec", "status"].contains(&key.as_str()));
            trimmed
                .json
                .map_at(&["metadata"])
                .retain(|key, _| key != "managedFields" && key != "ownerReferences");
            trimmed
        });
        trimmed.value()
    }

    fn authorizer(&self, for_request_resource: bool) -> Value<'a> {
        let (rbac, request) = (&self.context.cluster.rbac, self.context.request);
        if !rbac.has_given_bindings() {
            let message = "a policy asks the authorizer, and only Kubernetes' built-in roles are taken to be bound";
            self.context.assume(
                Problem::warning(Code::AssumedRbac, message)
                    .help("add your roles and bindings with `--state`"),
            );
        }
        let check = Check::new(rbac, request.user.subject());
        if for_request_resource {
            check.on_resource(request.access()).into()
        } else {
            check.into()
        }
    }
}

impl<'a, 'p: 'a> Activation<'a> for Phase<'a, '_, 'p> {
    fn global(&self, name: &str) -> cel::Outcome<'a> {
        Ok(match name {
            "variables" => Value::Lazy,
            "request" => {
                Value::of_fields(self.inputs.requests[usize::from(self.role != Role::Condition)])
            }
            "object" => self.inputs.objects[0].value(),
            "oldObject" => self.inputs.objects[1].value(),
            "params" => self.inputs.params.value(),
            "namespaceObject" => self.namespace_object(),
            _ if matches!(self.role, Role::Condition | Role::Validation) => {
                self.authorizer(name != "authorizer")
            }
            _ => return Err(Failure::NoSuchAttribute(name.to_owned()).into()),
        })
    }

    fn lazy_field(&self, name: &str) -> Option<cel::Outcome<'a>> {
        let variables = &self.policy.variables;
        let name = if name.contains('_') {
            &unescaped(name)
        } else {
            name
        };
        let index = variables
            .iter()
            .rposition(|variable| variable.name == name)?;
        if let Some((_, known)) = self.cache.borrow().iter().find(|(own, _)| *own == index) {
            return Some(known.clone());
        }
        if self.depth.get() >= MAX_VARIABLE_DEPTH {
            let cause = format!(
                "variables refer to each other more than {MAX_VARIABLE_DEPTH} deep, the limit of this tool"
            );
            return Some(Err(cel::Error::unsupported(cause)));
        }
        self.depth.update(|depth| depth + 1);
        let outcome = self.run(&variables[index]).map_err(|error| match error {
            cel::Error::Failed(cause) => Failure::InVariable {
                name: name.to_owned(),
                cause: cause.into(),
            }
            .into(),
            unknown @ cel::Error::Unknown(_) => unknown,
        });
        self.depth.update(|depth| depth - 1);
        self.cache.borrow_mut().push((index, outcome.clone()));
        Some(outcome)
    }

    fn effort(&self) -> &Effort {
        &self.effort
    }
}

/// The server undoes a CRD's escapes in a variable's name, so one that holds them cannot be read.
fn unescaped(name: &str) -> String {
    let escapes = [
        ("__dot__", "."),
        ("__dash__", "-"),
        ("__slash__", "/"),
        ("__underscores__", "__"),
    ];
    escapes
        .iter()
        .fold(name.to_owned(), |name, (escape, plain)| {
            name.replace(escape, plain)
        })
}
