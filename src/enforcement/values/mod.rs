//! Helm values: layering, `--set`, the typed schema and its rules.

mod carriers;
mod field_path;
mod layers;
mod rules;
mod schema;
mod set;
mod types;

pub(crate) use carriers::Destination;
pub(crate) use field_path::{FieldPath, Segment};
pub(crate) use layers::{DEFAULTS, Layered, Layers, ROOT_KEY, SetFlag};
pub(crate) use rules::audit_linkage_gap;
pub(crate) use schema::published as json_schema;
pub(crate) use types::*;

use crate::document::{self, Code, Json, KeyPath, Problem, Problems, Result};
use crate::server::Profile;

impl Layered {
    /// The typed values, or every problem in them.
    pub(crate) fn validate(
        &self,
        profile: &'static Profile,
        warnings: &mut Problems,
    ) -> Result<Values> {
        let (mut faults, root) = (Vec::new(), KeyPath::from([ROOT_KEY]));
        let mut value = self.merged.get(ROOT_KEY).cloned().unwrap_or(Json::Null);
        document::schema::conform(
            &mut value,
            &document::schema::of::<Values>(),
            &root,
            &mut faults,
        );
        let values: Values = serde_json::from_value(value).map_err(|error| {
            Problem::error(
                Code::InvalidValue,
                format!("cannot read `{ROOT_KEY}`: {error}"),
            )
            .at(self.place(&root))
        })?;
        let mut errors = Problems::default();
        for fault in &faults {
            let place = if fault.is_in_key() {
                self.key_place(&fault.path)
            } else {
                self.place(&fault.path)
            };
            let is_in_set = place
                .as_ref()
                .is_some_and(|place| matches!(place.source().name(), "--set" | "--set-string"));
            let help = if is_in_set && fault.message.contains("must be a list") {
                "in `--set`, a list is written `{a,b}`"
            } else {
                &fault.help
            };
            errors.push(
                Problem::error(fault.code, &fault.message)
                    .at(place)
                    .help(help),
            );
        }
        let mended = faults.into_iter().map(|fault| fault.path).collect();
        rules::Rules {
            layered: self,
            profile,
            mended,
            errors: &mut errors,
            warnings,
        }
        .check(&values);
        errors.or(values)
    }
}

#[cfg(test)]
mod tests;
