//! The steps that led to a verdict, with the deciding part of each expression underlined.

use super::Page;
use crate::cel::Trace;
use crate::report::diagnostics::Excerpt;
use crate::report::diff;
use crate::server::admit::{Expression, Outcome, Role, Step};

pub(crate) fn steps(outcome: &Outcome<'_>) -> String {
    let mut page = Page::default();
    // A phase's variables, until the expression that read them is done.
    let mut variables: Vec<(&Expression, &Trace)> = Vec::new();
    for step in &outcome.steps {
        match step {
            Step::Skipped {
                policy,
                binding: None,
                why,
            } => page.line(2, format!("policy {} does not apply: {why}", policy.name)),
            Step::Skipped {
                policy,
                binding: Some(binding),
                why,
            } => {
                page.line(
                    2,
                    format!(
                        "policy {} with binding {} does not apply: {why}",
                        policy.name, binding.name
                    ),
                );
            }
            Step::Started {
                policy,
                binding,
                param,
            } => {
                let param = param
                    .as_ref()
                    .map(|name| format!(" and param {name}"))
                    .unwrap_or_default();
                page.line(
                    2,
                    format!(
                        "policy {} with binding {}{param} matches",
                        policy.name, binding.name
                    ),
                );
                variables.clear();
            }
            Step::Evaluated {
                expression,
                result,
                trace,
            } => {
                let is_known = variables
                    .iter()
                    .any(|(known, _)| std::ptr::eq(*known, *expression));
                let label = label(expression.role);
                if !is_known {
                    page.line(4, format!("{label}{} = {result}", expression.name));
                }
                match expression.role {
                    Role::Variable => variables.push((expression, trace)),
                    Role::Condition | Role::Validation => {
                        underline(&mut page, expression, trace, &variables)
                    }
                    _ => {}
                }
            }
            Step::Mutated { before, after, .. } => {
                for line in diff::of_objects(before, after).lines() {
                    page.line(6, line);
                }
            }
        }
    }
    for ignored in &outcome.ignored_errors {
        page.line(
            2,
            format!(
                "`failurePolicy: Ignore` drops an error of {}: {}",
                ignored.policy.name, ignored.message
            ),
        );
    }
    page.0
}

fn label(role: Role) -> &'static str {
    match role {
        Role::Condition => "condition ",
        Role::Variable => "variables.",
        Role::Validation => "validation ",
        Role::Message => "message of validation ",
        Role::Annotation => "annotation ",
        Role::ApplyConfiguration | Role::JsonPatch => "mutation ",
    }
}

/// Follows a variable that decided into its own expression.
fn underline(
    page: &mut Page,
    expression: &Expression,
    trace: &Trace,
    variables: &[(&Expression, &Trace)],
) {
    let decisive = trace.decisive(&expression.program);
    let earlier = variables
        .iter()
        .rposition(|(variable, _)| Some(&variable.name) == decisive.variable.as_ref());
    if let Some(index) = earlier {
        return underline(
            page,
            variables[index].0,
            variables[index].1,
            &variables[..index],
        );
    }
    let place = expression.place(decisive.span);
    page.line(6, format!("decided at {place}"));
    let written = &place.source().text()[place.span()];
    let (mut start, margin) = (place.span().start, margin_of(&place));
    for line in written.split_inclusive('\n').take(12) {
        let indent = line.len() - line.trim_start().len();
        let excerpt = Excerpt::new(&crate::document::Place::new(
            place.source().clone(),
            start + indent..start + line.trim_end().len(),
        ));
        let hidden = excerpt
            .text
            .bytes()
            .take(margin)
            .take_while(|byte| *byte == b' ')
            .count()
            .min(excerpt.span.start);
        let width = |text: &str| text.chars().count();
        page.line(8, &excerpt.text[hidden..]);
        page.line(
            8 + width(&excerpt.text[hidden..excerpt.span.start]),
            "^".repeat(width(&excerpt.text[excerpt.span])),
        );
        start += line.len();
    }
    decisive
        .operands
        .iter()
        .for_each(|operand| page.line(6, format!("where {operand}")));
}

/// The indentation of the line where `place` starts.
fn margin_of(place: &crate::document::Place) -> usize {
    place.source().text()[place.source().line_at(place.span().start).1..]
        .bytes()
        .take_while(|byte| *byte == b' ')
        .count()
}
