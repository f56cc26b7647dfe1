//! Runs a policy for one binding and param: conditions, validations, messages, annotations.
//!
//! Follows `k8s.io/apiserver/pkg/admission/plugin/policy/validating/validator.go`, and
//! `k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions/matcher.go`.

use std::cell::OnceCell;

use super::context::Context;
use super::environment::Role;
use super::outcome::Failure;
use super::phase::{Inputs, OutOfBudget, Phase};
use super::policy::{Binding, Expression, Policy, Validation};
use crate::cel::{self, Unknown, Value};
use crate::server::request::Body;
use crate::server::status::{Reason, aggregate};

const CONDITIONS_BUDGET: u64 = 2_500_000;
pub(in crate::server::stages) const BUDGET: u64 = 10_000_000;
pub(in crate::server::stages) const OUT_OF_BUDGET: &str =
    "validation failed due to running out of cost budget, no further validation rules will be run";
const MAX_MESSAGE_BYTES: usize = 5 << 10;
const MAX_ANNOTATION_BYTES: usize = 10 << 10;

pub(super) fn validate<'p>(
    context: &Context<'_, 'p>,
    policy: &'p Policy,
    binding: &'p Binding,
    inputs: Inputs<'_>,
) -> Result<(), Unknown> {
    let run = Run::new(context, policy, binding, inputs);
    run.conclude(run.all_phases())
}

/// False too when they fail, which is recorded.
pub(super) fn conditions_hold<'p>(
    context: &Context<'_, 'p>,
    policy: &'p Policy,
    binding: &'p Binding,
    inputs: Inputs<'_>,
) -> Result<bool, Unknown> {
    let run = Run::new(context, policy, binding, inputs);
    run.conclude(run.conditions_hold())
}

/// Why a run ended early.
enum Halt {
    OutOfBudget,
    Undecided(Unknown),
}

impl From<OutOfBudget> for Halt {
    fn from(_: OutOfBudget) -> Self {
        Self::OutOfBudget
    }
}

/// By validation: what its `messageExpression` gave, if it has one.
type Messages<'a> = Result<Vec<Option<cel::Outcome<'a>>>, OutOfBudget>;

struct Run<'r, 'c, 'p> {
    context: &'r Context<'c, 'p>,
    policy: &'p Policy,
    binding: &'p Binding,
    inputs: Inputs<'r>,
    trimmed_namespace: OnceCell<Body>,
}

impl<'r, 'c, 'p> Run<'r, 'c, 'p> {
    fn new(
        context: &'r Context<'c, 'p>,
        policy: &'p Policy,
        binding: &'p Binding,
        inputs: Inputs<'r>,
    ) -> Self {
        Self {
            context,
            policy,
            binding,
            inputs,
            trimmed_namespace: OnceCell::new(),
        }
    }

    fn conclude<T: Default>(&self, result: Result<T, Halt>) -> Result<T, Unknown> {
        match result {
            Ok(value) => Ok(value),
            Err(Halt::Undecided(cause)) => Err(cause),
            Err(Halt::OutOfBudget) => {
                self.fail_as_a_whole(OUT_OF_BUDGET.to_owned());
                Ok(T::default())
            }
        }
    }

    fn all_phases(&self) -> Result<(), Halt> {
        if !self.conditions_hold()? {
            return Ok(());
        }
        // Messages get what the validations leave of one budget. Annotations get a fresh one.
        let (mut shared_budget, mut own_budget) = (BUDGET, BUDGET);
        let tests = self.policy.validations.iter().map(|one| &one.test);
        let results = self.evaluate(Role::Validation, tests, &mut shared_budget)?;
        let messages = self.messages(&mut shared_budget);
        let annotations =
            self.evaluate(Role::Annotation, &self.policy.annotations, &mut own_budget)?;
        self.context.mark_matched(self.policy);
        // What follows an unknown is still recorded, since a certain denial settles the request.
        let mut decided = Ok(());
        for (index, result) in results.into_iter().enumerate() {
            decided = decided.and(self.judge(index, result, &messages));
        }
        decided
            .and(self.publish(annotations))
            .map_err(Halt::Undecided)
    }

    fn phase(&self, role: Role) -> Phase<'_, 'c, 'p> {
        Phase::new(
            self.context,
            self.policy,
            self.inputs,
            role,
            &self.trimmed_namespace,
        )
    }

    /// All of them, whatever the earlier ones give.
    fn evaluate(
        &self,
        role: Role,
        expressions: impl IntoIterator<Item = &'p Expression>,
        budget: &mut u64,
    ) -> Result<Vec<cel::Outcome<'_>>, OutOfBudget> {
        let phase = self.phase(role);
        expressions
            .into_iter()
            .map(|expression| phase.evaluate(expression, budget))
            .collect()
    }

    /// The server computes, and charges for, the messages of validations that pass too.
    fn messages(&self, budget: &mut u64) -> Messages<'_> {
        let phase = self.phase(Role::Message);
        let mut messages = Vec::with_capacity(self.policy.validations.len());
        for validation in &self.policy.validations {
            messages.push(match &validation.message_expression {
                Some(expression) => Some(phase.evaluate(expression, budget)?),
                None => None,
            });
        }
        Ok(messages)
    }

    /// One false condition skips the policy, whatever errors the others give.
    fn conditions_hold(&self) -> Result<bool, Halt> {
        let (conditions, mut budget) = (&self.policy.conditions, CONDITIONS_BUDGET);
        let results = self.evaluate(Role::Condition, conditions, &mut budget)?;
        if let Some(index) = results.iter().position(is_false) {
            let why = format!("its condition `{}` is false", conditions[index].name);
            self.context.skip(self.policy, Some(self.binding), &why);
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
        if !errors.is_empty() {
            self.fail_as_a_whole(aggregate(&errors));
        }
        Ok(errors.is_empty())
    }

    /// Records the failure, if any, of the validation at `index`.
    fn judge(
        &self,
        index: usize,
        result: cel::Outcome<'_>,
        messages: &Messages<'_>,
    ) -> Result<(), Unknown> {
        let validation = &self.policy.validations[index];
        match (result, messages) {
            (Err(cel::Error::Unknown(cause)), _) => return Err(cause),
            (Err(cel::Error::Failed(error)), _) => {
                self.fail_with_error(index, in_expression(&validation.test, &error))
            }
            // The server fails even a validation that passed.
            (Ok(_), Err(OutOfBudget)) => {
                self.fail_with_error(index, format!("failed messageExpression: {OUT_OF_BUDGET}"))
            }
            (Ok(Value::Bool(true)), _) => {}
            (Ok(_), Ok(messages)) => {
                let message = message(validation, messages[index].as_ref());
                self.context.outcome.borrow_mut().failures.push(Failure {
                    reason: validation.reason,
                    is_error: false,
                    ..self.failure(index, message)
                });
            }
        }
        Ok(())
    }

    fn publish(&self, results: Vec<cel::Outcome<'_>>) -> Result<(), Unknown> {
        for (annotation, result) in self.policy.annotations.iter().zip(results) {
            match result {
                Ok(Value::String(text)) => self.annotate(annotation, text.trim()),
                Ok(_) => {}
                Err(cel::Error::Unknown(_)) if self.policy.has_sound_annotations => {}
                Err(cel::Error::Unknown(cause)) => return Err(cause),
                Err(cel::Error::Failed(error)) => {
                    let message = in_expression(annotation, &error);
                    self.context
                        .deny_with_error(self.policy, Some(self.binding), message);
                }
            }
        }
        Ok(())
    }

    fn annotate(&self, annotation: &Expression, text: &str) {
        if text.is_empty() {
            return;
        }
        let text = text[..text.floor_char_boundary(MAX_ANNOTATION_BYTES)].to_owned();
        let key = format!("{}/{}", self.policy.name, annotation.name);
        let mut outcome = self.context.outcome.borrow_mut();
        let values = outcome.annotations.entry(key).or_default();
        if !values.contains(&text) {
            values.push(text);
        }
    }

    fn failure(&self, expression_index: usize, message: String) -> Failure<'p> {
        Failure {
            policy: self.policy,
            binding: Some(self.binding),
            actions: &self.binding.actions,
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

    /// The server gives a list of one decision, so the audit log blames the first expression.
    fn fail_as_a_whole(&self, message: String) {
        self.fail_with_error(0, message);
    }
}

fn is_false(result: &cel::Outcome<'_>) -> bool {
    matches!(result, Ok(Value::Bool(false)))
}

fn message(validation: &Validation, computed: Option<&cel::Outcome<'_>>) -> String {
    if let Some(text) = computed.and_then(fit_message) {
        return text;
    }
    if let Some(fixed) = &validation.message {
        return fixed.clone();
    }
    let source = validation.test.program.source();
    format!("failed expression: {}", source.trim())
}

/// The server passes over a `messageExpression` that fails, or that gives no single line of text.
pub(in crate::server::stages) fn fit_message(computed: &cel::Outcome<'_>) -> Option<String> {
    let text = computed.as_ref().ok()?.as_str()?.trim();
    (!text.is_empty() && text.len() <= MAX_MESSAGE_BYTES && !text.contains('\n'))
        .then(|| text.to_owned())
}

pub(super) fn in_expression(expression: &Expression, error: &cel::Failure) -> String {
    format!(
        "expression '{}' resulted in error: {error}",
        expression.program.source()
    )
}

#[cfg(test)]
mod tests {
    use crate::server::Asking;
    use crate::server::stages::testing::{POD, create, policy, server};

    /// The message of each failure that the policy finds in a Pod.
    fn failures(spec: &str) -> Vec<String> {
        let server = server(&policy("p", "Deny", spec));
        let failures = create(&server, POD, Asking::default()).outcome.failures;
        failures.into_iter().map(|one| one.message).collect()
    }

    #[test]
    fn a_message_falls_back_to_the_fixed_one_and_then_to_the_expression() {
        let spec = "validations: [
            {expression: 'false', message: a, messageExpression: 'string(object.kind)'},
            {expression: 'false', message: b, messageExpression: 'string(object.absent)'},
            {expression: ' 1 > 2 '}]";
        assert_eq!(failures(spec), ["Pod", "b", "failed expression: 1 > 2"]);
    }

    #[test]
    fn a_false_condition_outweighs_one_that_fails() {
        let spec = "{validations: [{expression: 'false'}], matchConditions: [
            {name: a, expression: object.absent == 1}, {name: b, expression: 1 < 2}]}";
        assert_eq!(
            failures(spec),
            ["expression 'object.absent == 1' resulted in error: no such key: absent"]
        );
        assert!(failures(&spec.replace('<', ">")).is_empty());
    }

    #[test]
    fn ignoring_errors_does_not_ignore_a_false_validation() {
        let spec = "{failurePolicy: Ignore, validations: [
            {expression: object.absent == 1}, {expression: 'false', message: a}]}";
        assert_eq!(failures(spec), ["a"]);
    }

    #[test]
    fn running_out_of_budget_is_one_failure_in_place_of_all() {
        let costly = r#"{expression: "authorizer.path('/').check('get').allowed()"},"#;
        assert_eq!(
            failures(&format!("validations: [{}]", costly.repeat(28))).len(),
            28
        );
        assert_eq!(
            failures(&format!("validations: [{}]", costly.repeat(29))),
            [super::OUT_OF_BUDGET]
        );
    }
}
