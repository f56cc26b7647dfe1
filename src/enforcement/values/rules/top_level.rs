//! Slips at the top of the values, each of which would render too little and look like success.

use super::Rules;
use crate::document::{Code, Json, JsonExt, KeyPath, Problem};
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
            } else if values.enabled && looks_like_ours(key, value, &layered.merged[ROOT_KEY]) {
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

fn is_slip_for_root(key: &str) -> bool {
    let first_step = key.split('.').next().unwrap_or_default();
    let letters = first_step[..first_step.floor_char_boundary(40)]
        .to_lowercase()
        .replace(['-', '_', ' '], "");
    key != ROOT_KEY && strsim::damerau_levenshtein(&letters, &ROOT_KEY.to_lowercase()) <= 3
}

/// Whether `given` has the shape of what `ours` holds under `key`.
fn looks_like_ours(key: &str, given: &Json, ours: &Json) -> bool {
    match (ours.at(&[key]), given) {
        // The product's chart may well have one of its own.
        _ if key == "enabled" => false,
        (Json::Object(own), Json::Object(given)) => {
            !given.is_empty()
                && (key == "guardrails" || given.keys().all(|inner| own.contains_key(inner)))
        }
        (own, given) => !own.is_null() && own.described() == given.described(),
    }
}
