//! Runs a policy for one binding and param: conditions, validations, messages, annotations.

use std::cell::OnceCell;

use super::context::Context;
use super::environment::Role;
use super::outcome::Failure;
use super::phase::{Halt, Inputs, Phase};
use super::policy::{Binding, Expression, Policy, Reason, Validation};
use crate::cel::{self, Unknown, Value};
use crate::server::request::Body;

const CONDITIONS_BUDGET: u64 = 2_500_000;
const BUDGET: u64 = 10_000_000;
const OUT_OF_BUDGET: &str =
    "validation failed due to running out of cost budget, no further validation rules will be run";
const MAX_MESSAGE_BYTES: usize = 5 << 10;
const MAX_ANNOTATION_BYTES: usize = 10 << 10;

pub(super) fn validate<'p>(
    context: &Context<'_, 'p>,
    policy: &'p Policy,
    binding: &'p Binding,
    inputs: Inputs<'_>,
) -> Result<(), Unknown> {
    let run = Run {
        context,
        policy,
        binding,
        inputs,
        trimmed_namespace: OnceCell::new(),
    };
    match run.all_phases() {
        Ok(()) => {}
        Err(Halt::OutOfBudget) => run.fail_with_error(0, OUT_OF_BUDGET.to_owned()),
        Err(Halt::Undecided(cause)) => return Err(cause),
    }
    Ok(())
}

struct Run<'r, 'c, 'p> {
    context: &'r Context<'c, 'p>,
    policy: &'p Policy,
    binding: &'p Binding,
    inputs: Inputs<'r>,
    trimmed_namespace: OnceCell<Body>,
}

impl<'p> Run<'_, '_, 'p> {
    /// Evaluates every expression of a phase. A gap gives null.
    fn phase(
        &self,
        role: Role,
        expressions: impl Iterator<Item = Option<&'p Expression>>,
        budget: &mut u64,
    ) -> Result<Vec<cel::Outcome<'_>>, Halt> {
        let phase = Phase::new(
            self.context,
            self.policy,
            self.inputs,
            role,
            &self.trimmed_namespace,
        );
        expressions
            .map(|found| {
                found.map_or(Ok(Ok(Value::Null)), |expression| {
                    phase.evaluate(expression, budget)
                })
            })
            .collect()
    }

    fn all_phases(&self) -> Result<(), Halt> {
        if !self.conditions_hold()? {
            return Ok(());
        }
        let (validations, mut budget) = (&self.policy.validations, BUDGET);
        let results = self.phase(
            Role::Validation,
            validations.iter().map(|one| Some(&one.test)),
            &mut budget,
        )?;
        let messages = self.phase(
            Role::Message,
            validations
                .iter()
                .map(|one| one.message_expression.as_ref()),
            &mut budget,
        );
        let annotations = self.phase(
            Role::Annotation,
            self.policy.annotations.iter().map(Some),
            &mut { BUDGET },
        )?;
        self.context.mark_matched(self.policy);
        let mut decided = Ok(());
        for (index, (validation, result)) in validations.iter().zip(results).enumerate() {
            match (result, &messages) {
                (Err(cel::Error::Unknown(cause)), _) => {
                    decided = decided.and(Err(Halt::Undecided(cause)))
                }
                (Err(cel::Error::Failed(error)), _) => {
                    self.fail_with_error(index, in_expression(&validation.test, &error))
                }
                (_, Err(_)) => self
                    .fail_with_error(index, format!("failed messageExpression: {OUT_OF_BUDGET}")),
                (Ok(Value::Bool(true)), _) => {}
                (Ok(_), Ok(messages)) => {
                    let failure = self.failure(index, message(validation, &messages[index]));
                    self.context.outcome.borrow_mut().failures.push(Failure {
                        reason: validation.reason,
                        is_error: false,
                        ..failure
                    });
                }
            }
        }
        decided.and(self.publish(annotations))
    }

    fn conditions_hold(&self) -> Result<bool, Halt> {
        let conditions = &self.policy.conditions;
        let results = self.phase(Role::Condition, conditions.iter().map(Some), &mut {
            CONDITIONS_BUDGET
        })?;
        if let Some(index) = results
            .iter()
            .position(|result| matches!(result, Ok(Value::Bool(false))))
        {
            self.context.skip(
                self.policy,
                Some(self.binding),
                &format!("its condition `{}` is false", conditions[index].name),
            );
            return Ok(false);
        }
        let mut errors = Vec::new();
        for (condition, result) in conditions.iter().zip(results) {
            let message = match result {
                Ok(_) => continue,
                Err(cel::Error::Unknown(cause)) => return Err(Halt::Undecided(cause)),
                Err(cel::Error::Failed(error)) => in_expression(condition, &error),
            };
            if !errors.contains(&message) {
                errors.push(message);
            }
        }
        match errors.as_slice() {
            [] => return Ok(true),
            [only] => self.fail_with_error(0, only.clone()),
            several => self.fail_with_error(0, format!("[{}]", several.join(", "))),
        }
        Ok(false)
    }

    fn publish(&self, results: Vec<cel::Outcome<'_>>) -> Result<(), Halt> {
        for (annotation, result) in self.policy.annotations.iter().zip(results) {
            let text = match &result {
                Err(cel::Error::Unknown(cause)) => return Err(Halt::Undecided(cause.clone())),
                Err(cel::Error::Failed(error)) => {
                    self.context.deny_with_error(
                        self.policy,
                        Some(self.binding),
                        in_expression(annotation, error),
                    );
                    continue;
                }
                Ok(value) => value.as_str().unwrap_or_default().trim(),
            };
            if !text.is_empty() {
                let text = text[..text.floor_char_boundary(MAX_ANNOTATION_BYTES)].to_owned();
                let mut outcome = self.context.outcome.borrow_mut();
                let values = outcome
                    .annotations
                    .entry(format!("{}/{}", self.policy.name, annotation.name))
                    .or_default();
                values.extend((!values.contains(&text)).then_some(text));
            }
        }
        Ok(())
    }

    fn failure(&self, expression_index: usize, message: String) -> Failure<'p> {
        let (policy, binding, actions) = (
            self.policy,
            Some(self.binding),
            self.binding.actions.as_slice(),
        );
        Failure {
            policy,
            binding,
            actions,
            message,
            reason: Reason::Invalid,
            expression_index,
            is_error: true,
        }
    }

    fn fail_with_error(&self, expression_index: usize, message: String) {
        self.context
            .fail_with_error(self.failure(expression_index, message));
    }
}

fn message(validation: &Validation, computed: &cel::Outcome<'_>) -> String {
    let computed = computed
        .as_ref()
        .ok()
        .and_then(Value::as_str)
        .map(str::trim);
    let usable = computed
        .filter(|text| !text.is_empty() && text.len() <= MAX_MESSAGE_BYTES && !text.contains('\n'));
    let fallback = || {
        format!(
            "failed expression: {}",
            validation.test.program.source().trim()
        )
    };
    usable
        .or(validation.message.as_deref())
        .map_or_else(fallback, str::to_owned)
}

fn in_expression(expression: &Expression, error: &cel::Failure) -> String {
    format!(
        "expression '{}' resulted in error: {error}",
        expression.program.source()
    )
}
