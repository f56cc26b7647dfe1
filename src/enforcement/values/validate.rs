//! From merged values to typed ones, or to every problem in them.

use super::layers::Layered;
use super::rules::Rules;
use super::schema::STRICT;
use super::types::{ROOT_KEY, Values};
use crate::document::schema::{self, Fault};
use crate::document::{
    Code, JsonExt, KeyPath, Placeholder, Problem, Problems, Result, Severity, Step,
};
use crate::server::Profile;

/// Keys whose text may well hold a `${...}` that is meant as it stands.
const FREE_TEXT: [&str; 5] = [
    "expression",
    "message",
    "messageExpression",
    "reason",
    "denialHint",
];

impl Layered {
    pub(crate) fn validate(
        &self,
        profile: &'static Profile,
        warnings: &mut Problems,
    ) -> Result<Values> {
        let root = KeyPath::from([ROOT_KEY]);
        let mut value = self.merged.at(&[ROOT_KEY]).clone();
        let (mut errors, mut mended) = (Problems::default(), Vec::new());
        self.report_unread(&mut errors, warnings);
        for placeholder in Placeholder::all_in(&value, &root) {
            match self.problem_of_placeholder(&placeholder) {
                Some(error) if error.severity == Severity::Error => {
                    errors.push(error);
                    mended.push(placeholder.path);
                }
                warning => warnings.extend(warning),
            }
        }

        let mut faults = Vec::new();
        schema::conform(&mut value, &STRICT, &root, &mut faults);
        faults.retain(|fault| !mended.contains(&fault.path));
        let values: Values = serde_json::from_value(value).map_err(|error| {
            Problem::error(
                Code::InvalidValue,
                format!("cannot read `{ROOT_KEY}`: {error}"),
            )
            .at(self.place(&root))
        })?;
        for fault in faults {
            errors.push(self.problem_of_fault(&fault));
            mended.push(fault.path);
        }
        Rules {
            layered: self,
            profile,
            mended,
            errors: &mut errors,
            warnings,
        }
        .check(&values);
        errors.or(values)
    }

    /// If nothing that was read says on or off, then "off" would be a guess, and the worst one.
    fn report_unread(&self, errors: &mut Problems, warnings: &mut Problems) {
        if self.is_given(&[ROOT_KEY, "enabled"].into()) {
            return warnings.extend(self.unread.clone());
        }
        errors.extend(self.unread.iter().map(|warning| Problem {
            severity: Severity::Error,
            ..warning.clone()
        }));
    }

    fn problem_of_placeholder(&self, placeholder: &Placeholder) -> Option<Problem> {
        let path = &placeholder.path;
        let is_free_text =
            matches!(path.steps().last(), Some(Step::Key(key)) if FREE_TEXT.contains(&&**key));
        let error = Problem::error(placeholder.code(), placeholder.message())
            .at(self.place(path))
            .help(placeholder.mend());
        if placeholder.variable.is_none() {
            return Some(error);
        }
        match (self.is_applied_by_flux(path), is_free_text) {
            (true, false) => Some(error),
            (false, true) => None,
            _ => Some(error.into_warning()),
        }
    }

    fn problem_of_fault(&self, fault: &Fault) -> Problem {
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
        Problem::error(fault.code, &fault.message)
            .at(place)
            .help(help)
    }
}
