//! Checks a custom resource against its OpenAPI schema.
//!
//! Follows `k8s.io/kube-openapi/pkg/validation/validate`, and `ratcheting.go` in
//! `k8s.io/apiextensions-apiserver/pkg/apiserver/validation`.

use std::collections::HashSet;

use super::correlation::Correlation;
use super::scalars::{self, in_body};
use crate::cel::{Unknown, go_quote};
use crate::document::{Json, JsonMap};
use crate::server::field::{Field, FieldError};
use crate::server::schema::{Constraints, Count, Schema, Type};

pub(super) fn check(
    value: &Json,
    schema: &Schema,
    old: Option<&Correlation<'_>>,
) -> Result<Vec<FieldError>, Unknown> {
    let mut errors = of_value(value, schema, &Field::Root, old)?.errors;
    let mut seen = HashSet::new();
    errors.retain(|error| seen.insert(error.to_string()));
    Ok(errors)
}

#[derive(Default)]
struct Findings {
    errors: Vec<FieldError>,
    /// How many checks ran. Of alternatives that all fail, the server reports the one with the most.
    score: usize,
}

impl Findings {
    fn add(&mut self, other: Self) {
        self.errors.extend(other.errors);
        self.score += other.score;
    }
}

fn of_value(
    value: &Json,
    schema: &Schema,
    at: &Field<'_>,
    old: Option<&Correlation<'_>>,
) -> Result<Findings, Unknown> {
    let wrong_type = scalars::wrong_type(value, schema, at);
    let type_score = usize::from(wrong_type.is_none());
    let mut found = Findings {
        errors: Vec::from_iter(wrong_type),
        score: type_score,
    };
    if !value.is_null() {
        let is_typed = schema.of != Type::Any || scalars::format_of(schema).is_some();
        // Upstream counts each validator that applies, and some count themselves too.
        found.score = if is_typed { type_score + 1 } else { 0 } + 5;
        if let Some(constraints) = &schema.constraints {
            found.add(of_alternatives(value, constraints, at)?);
        }
        found.add(by_type(value, schema, at, old)?);
    }
    found.errors.extend(scalars::not_listed(value, schema, at));
    if !found.errors.is_empty() && old.is_some_and(Correlation::is_unchanged) {
        found.errors.clear();
    }
    Ok(found)
}

fn by_type(
    value: &Json,
    schema: &Schema,
    at: &Field<'_>,
    old: Option<&Correlation<'_>>,
) -> Result<Findings, Unknown> {
    Ok(match value {
        Json::String(text) => Findings {
            errors: scalars::of_text(text, schema, at)?,
            score: 1 + usize::from(scalars::format_of(schema).is_some()),
        },
        Json::Number(number) => Findings {
            errors: scalars::of_number(number, schema, at),
            score: 2,
        },
        Json::Array(items) => of_list(items, schema, at, old)?,
        Json::Object(map) => of_map(map, schema, at, old)?,
        Json::Null | Json::Bool(_) => Findings::default(),
    })
}

fn of_list(
    items: &[Json],
    schema: &Schema,
    at: &Field<'_>,
    old: Option<&Correlation<'_>>,
) -> Result<Findings, Unknown> {
    let mut found = Findings {
        errors: Vec::new(),
        score: 2,
    };
    if let Some(of_items) = &schema.items {
        for (index, item) in items.iter().enumerate() {
            let old = old.and_then(|old| old.index(index));
            found.add(of_value(item, of_items, &at.index(index), old.as_ref())?);
        }
    }
    if let Some(constraints) = &schema.constraints {
        found
            .errors
            .extend(miscounted(items.len(), constraints.items, "items", at));
    }
    Ok(found)
}

fn of_map(
    map: &JsonMap,
    schema: &Schema,
    at: &Field<'_>,
    old: Option<&Correlation<'_>>,
) -> Result<Findings, Unknown> {
    let mut found = Findings {
        errors: Vec::new(),
        score: 1,
    };
    let constraints = schema.constraints.as_deref();
    if let Some(constraints) = constraints {
        found.errors.extend(miscounted(
            map.len(),
            constraints.properties,
            "properties",
            at,
        ));
    }
    for (name, value) in map {
        let field = at.child(name);
        if constraints.is_some_and(|own| own.is_closed) && !schema.properties.contains_key(name) {
            let detail = format!("{}.{name} in body is a forbidden property", at.name());
            found
                .errors
                .push(at.invalid(name.as_str(), &detail).at_key(name));
        } else if let Some(schema) = schema.field(name) {
            let old = old.and_then(|old| old.key(name));
            found.add(of_value(value, schema, &field, old.as_ref())?);
        }
    }
    for name in constraints.iter().flat_map(|own| &own.required) {
        if !map.contains_key(name) {
            found
                .errors
                .push(at.child(name).required("").help(format!("add `{name}`")));
        }
    }
    Ok(found)
}

fn miscounted(count: usize, allowed: Count, unit: &str, at: &Field<'_>) -> Option<FieldError> {
    if let Some(least) = allowed.least.filter(|least| count < *least) {
        return Some(at.invalid(
            count,
            &in_body(at, &format!("should have at least {least} {unit}")),
        ));
    }
    allowed
        .most
        .filter(|most| count > *most)
        .map(|most| at.too_many(count, most))
}

/// Nothing ratchets inside an alternative.
fn of_alternatives(
    value: &Json,
    constraints: &Constraints,
    at: &Field<'_>,
) -> Result<Findings, Unknown> {
    let mut found = Findings::default();
    let any_of = of_each(value, &constraints.any_of, at)?;
    if !any_of.is_empty() {
        if valid_count(&any_of) == 0 {
            found
                .errors
                .push(as_a_whole(at, "must validate at least one schema (anyOf)"));
        }
        found.add(best(any_of));
    }

    let one_of = of_each(value, &constraints.one_of, at)?;
    let complaint = "must validate one and only one schema (oneOf).";
    match valid_count(&one_of) {
        _ if one_of.is_empty() => {}
        0 => {
            found
                .errors
                .push(as_a_whole(at, &format!("{complaint} Found none valid")));
            found.add(best(one_of));
        }
        1 => found.add(best(one_of)),
        count => found.errors.push(as_a_whole(
            at,
            &format!("{complaint} Found {count} valid alternatives"),
        )),
    }

    let all_of = of_each(value, &constraints.all_of, at)?;
    let (valid, count) = (valid_count(&all_of), all_of.len());
    all_of.into_iter().for_each(|one| found.add(one));
    if valid < count {
        let none = if valid == 0 { ". None validated" } else { "" };
        found.errors.push(as_a_whole(
            at,
            &format!("must validate all the schemas (allOf){none}"),
        ));
    }

    if valid_count(&of_each(value, constraints.not.as_slice(), at)?) > 0 {
        found
            .errors
            .push(as_a_whole(at, "must not validate the schema (not)"));
    }
    Ok(found)
}

fn of_each(value: &Json, schemas: &[Schema], at: &Field<'_>) -> Result<Vec<Findings>, Unknown> {
    schemas
        .iter()
        .map(|schema| of_value(value, schema, at, None))
        .collect()
}

fn valid_count(alternatives: &[Findings]) -> usize {
    alternatives
        .iter()
        .filter(|one| one.errors.is_empty())
        .count()
}

/// The first that is valid, or else the first of those with the highest score.
fn best(alternatives: Vec<Findings>) -> Findings {
    let rank = |one: &Findings| {
        if one.errors.is_empty() {
            usize::MAX
        } else {
            one.score
        }
    };
    alternatives
        .into_iter()
        .rev()
        .max_by_key(rank)
        .unwrap_or_default()
}

/// The server gives these no field.
fn as_a_whole(at: &Field<'_>, complaint: &str) -> FieldError {
    let detail = format!("{} {complaint}", go_quote(&at.name()));
    FieldError {
        path: Some(at.path()),
        ..Field::Root.invalid("", &detail)
    }
}
