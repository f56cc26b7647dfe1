//! Whether an object can be merged at all: its fields are declared, and its items have identities.
//!
//! Follows `typed/validate.go` of structured-merge-diff, and `findAtomics` in
//! `k8s.io/apiserver/pkg/admission/plugin/policy/mutating/patch/smd.go`.

use std::collections::HashSet;

use super::parts::{Form, form_of, identity};
use crate::document::{Json, JsonExt, KeyPath, Step, did_you_mean};
use crate::server::schema::{Misfit, Topology, Type, View};

/// A stored object `may_repeat` an item, and an applied one may not.
pub(in crate::server) fn first_misfit(
    object: &Json,
    view: View<'_>,
    may_repeat: bool,
) -> Option<Misfit> {
    let mut misfit = check(object, view, may_repeat).err()?;
    misfit.steps.reverse();
    let separator = if misfit.name.is_empty() { "" } else { ": " };
    Some(Misfit {
        path: KeyPath::ROOT.then(&misfit.steps),
        is_unknown: misfit.is_unknown,
        message: format!("{}{separator}{}", misfit.name, misfit.why),
        help: misfit.help,
    })
}

/// Its path grows as it is handed up.
#[derive(Default)]
struct Found {
    /// Innermost first.
    steps: Vec<Step>,
    name: String,
    why: String,
    help: String,
    is_unknown: bool,
}

impl Found {
    fn new(why: String, help: impl Into<String>) -> Box<Self> {
        Box::new(Self {
            why,
            help: help.into(),
            ..Self::default()
        })
    }

    fn within(mut self: Box<Self>, step: Step, name: &str) -> Box<Self> {
        self.steps.push(step);
        self.name.insert_str(0, name);
        self
    }
}

fn check(value: &Json, view: View<'_>, may_repeat: bool) -> Result<(), Box<Found>> {
    let (wanted, described) = match (view.of(), value) {
        (_, Json::Null) => return Ok(()),
        (Type::Any | Type::Object, Json::Object(_)) => return check_map(value, view, may_repeat),
        (Type::Any | Type::Array, Json::Array(items)) => {
            return check_list(items, view, may_repeat);
        }
        (Type::Any | Type::IntOrString | Type::Quantity, _)
        | (Type::Boolean, Json::Bool(_))
        | (Type::Integer | Type::Number, Json::Number(_))
        | (Type::String, Json::String(_)) => return Ok(()),
        (Type::Boolean, _) => ("boolean", "true or false"),
        (Type::Integer | Type::Number, _) => ("numeric (int or float)", "a number"),
        (Type::String, _) => ("string", "text, in quotes"),
        (Type::Array, _) => ("list", "a list"),
        (Type::Object | Type::Go(_), _) => ("map", "a map"),
    };
    Err(Found::new(
        format!("expected {wanted}, got {}", value.described()),
        format!("write {described}"),
    ))
}

fn check_map(map: &Json, view: View<'_>, may_repeat: bool) -> Result<(), Box<Found>> {
    for (name, value) in map.entries_at(&[]) {
        let checked = match view.entry(name) {
            Some(view) => check(value, view, may_repeat),
            None => Err(Box::new(Found {
                why: "field not declared in schema".to_owned(),
                help: did_you_mean(name, &view.property_names()),
                is_unknown: true,
                ..Found::default()
            })),
        };
        checked.map_err(|found| found.within(Step::Key(name.clone()), &format!(".{name}")))?;
    }
    Ok(())
}

fn check_list(items: &[Json], view: View<'_>, may_repeat: bool) -> Result<(), Box<Found>> {
    let is_associative = matches!(view.topology(), Topology::Set | Topology::Keyed(_));
    let mut seen = HashSet::new();
    for (index, item) in items.iter().enumerate() {
        let mut name = format!("[{index}]");
        if is_associative {
            let element = identity(item, view).map_err(|why| {
                Found::new(
                    format!("element {index}: {why}"),
                    "give the item what tells it from the others",
                )
                .within(Step::Index(index), "")
            })?;
            name = element.to_string();
            if !seen.insert(element) && !may_repeat {
                let twice = Found::new(
                    format!("duplicate entries for key {name}"),
                    "keep one of them",
                );
                return Err(twice.within(Step::Index(index), ""));
            }
        }
        check(item, view.item(), may_repeat)
            .map_err(|found| found.within(Step::Index(index), &name))?;
    }
    Ok(())
}

/// The path of each atomic list or map. The server looks only below fields that the schema names.
pub(in crate::server) fn atomic_parts(
    value: &Json,
    view: View<'_>,
    path: &str,
    found: &mut Vec<String>,
) {
    if (value.is_array() || value.is_object()) && form_of(value, view) == Form::Leaf {
        found.push(path.to_owned());
    }
    for (name, field) in value.entries_at(&[]) {
        if let Some(view) = view.property(name) {
            atomic_parts(field, view, &format!("{path}.{name}"), found);
        }
    }
    for (index, item) in value.items_at(&[]).iter().enumerate() {
        atomic_parts(item, view.item(), &format!("{path}[{index}]"), found);
    }
}
