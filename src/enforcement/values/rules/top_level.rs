//! Slips at the top of the values, each of which would render too little and look like success.

use super::Rules;
use crate::document::{Code, Json, JsonExt, KeyPath, Problem, Step};
use crate::enforcement::values::types::{ROOT_KEY, Values};

impl Rules<'_> {
    pub(super) fn top_level(&mut self, values: &Values) {
        let (layered, root) = (self.layered, KeyPath::from([ROOT_KEY]));
        for (key, value) in layered.merged.as_object().into_iter().flatten() {
            let place = layered.key_place(&KeyPath::ROOT.key(key));
            if is_slip_for_root(key) {
                let help = if key.contains('.') {
                    "nest the keys: a dot does not do that in a file"
                } else {
                    "did you mean `gitopsEnforcement`?"
                };
                self.errors.push(
                    Problem::error(Code::UnknownKey, format!("unknown key `{key}`"))
                        .at(place)
                        .help(help),
                );
            } else if values.enabled && has_slipped(key, value, &layered.merged[ROOT_KEY]) {
                let warning = Problem::warning(
                    Code::MisplacedKey,
                    format!("`{key}` stands outside `{ROOT_KEY}`, so it has no effect here"),
                );
                self.warnings.push(
                    warning
                        .at(place)
                        .help("indent it, unless it belongs to the product's chart"),
                );
            }
        }
        self.warnings.extend(
            layered
                .flags()
                .filter_map(|(path, place)| Some(buried_by_flag(path)?.at(place.clone()))),
        );
        if !layered.is_given(&root) && layered.unread.is_empty() {
            let message = format!("no values set `{ROOT_KEY}`, so enforcement is off");
            self.warn(
                Code::NoValues,
                &root,
                message,
                "give your values file with `-f`",
            );
        } else if layered.is_given(&root)
            && !layered.is_given(&root.key("enabled"))
            && layered.unread.is_empty()
        {
            let message = format!("no values set `{ROOT_KEY}.enabled`, so enforcement is off");
            self.warn(
                Code::NoValues,
                &root,
                message,
                "give the file that turns it on too, or say `enabled: false`",
            );
        }
    }
}

/// As in `--set spec.values.gitopsEnforcement.action=warn`.
fn buried_by_flag(path: &KeyPath) -> Option<Problem> {
    let is_root = |step: &Step| matches!(step, Step::Key(key) if key == ROOT_KEY);
    path.steps()
        .iter()
        .position(is_root)
        .filter(|depth| *depth > 0)?;
    let warning = Problem::warning(
        Code::MisplacedKey,
        format!("`{path}` is not under the top-level `{ROOT_KEY}`, so it has no effect"),
    );
    Some(warning.help(format!("start the key with `{ROOT_KEY}.`")))
}

fn is_slip_for_root(key: &str) -> bool {
    let first_step = key.split('.').next().unwrap_or_default();
    let letters = first_step[..first_step.floor_char_boundary(40)]
        .to_lowercase()
        .replace(['-', '_', ' '], "");
    key != ROOT_KEY && strsim::damerau_levenshtein(&letters, &ROOT_KEY.to_lowercase()) <= 3
}

fn has_slipped(key: &str, given: &Json, ours: &Json) -> bool {
    looks_like_ours(key, given, ours) || looks_like_ours(key, given, &ours["classes"])
}

/// Whether `given` has the shape of what `ours` holds under `key`.
fn looks_like_ours(key: &str, given: &Json, ours: &Json) -> bool {
    match (ours.at(&[key]), given) {
        // The product's chart may well have one of its own, but would not be off.
        (own, given) if key == "enabled" => *own == true && *given == false,
        (Json::Object(own), Json::Object(given)) => {
            !given.is_empty()
                && (key == "guardrails" || given.keys().all(|inner| own.contains_key(inner)))
        }
        (own, given) => !own.is_null() && own.described() == given.described(),
    }
}
