//! Whether the field paths in the values exist in their resources. A guardrail takes an absent list as empty, so a
//! misspelt path would check nothing; and a misspelt mutable field would lock the real one.

use serde_json::json;

use super::plan::Plan;
use crate::document::{Code, Json, KeyPath, Problem, Problems};
use crate::enforcement::values::{FieldPath, Layered, OneOrMany, ROOT_KEY, Segment};
use crate::server::{GroupResource, Kinds, Misfit};

impl Plan {
    /// Silent where a schema is not known, or is open.
    pub(crate) fn warn_of_absent_fields(
        &self,
        layered: &Layered,
        kinds: &Kinds,
        warnings: &mut Problems,
    ) {
        if !self.values.enabled {
            return;
        }
        let mut warn = |at: KeyPath, resource: &str, text: &str, misfit: Misfit| {
            let message = format!("`{resource}` has no `{text}`: {}", misfit.message);
            let help = if misfit.is_unknown {
                misfit.help
            } else {
                "write `[*]` after each list, and only there".into()
            };
            warnings.push(
                Problem::warning(Code::UnknownField, message)
                    .at(layered.place(&at))
                    .help(help),
            );
        };
        for (resource, texts) in &self.values.classes.hybrid.mutable.fields {
            let list =
                KeyPath::from([ROOT_KEY, "classes", "hybrid", "mutable", "fields", resource]);
            for (index, text) in texts.iter().enumerate() {
                misfit(kinds, resource, text)
                    .into_iter()
                    .for_each(|why| warn(list.index(index), resource, text, why));
            }
        }
        for (name, guardrail) in &self.values.guardrails {
            let rules = [
                (
                    "resourceLimits",
                    guardrail.resource_limits.as_ref().map(|rule| &rule.field),
                ),
                (
                    "approvedRegistries",
                    guardrail
                        .approved_registries
                        .as_ref()
                        .map(|rule| &rule.field),
                ),
            ];
            for (rule, field) in rules
                .into_iter()
                .filter_map(|(rule, field)| Some((rule, field?)))
            {
                let list = KeyPath::from([ROOT_KEY, "guardrails", name, rule, "field"]);
                for (index, resource, why) in unserved(kinds, &guardrail.resources, field.all()) {
                    let at = if matches!(field, OneOrMany::Many(_)) {
                        list.index(index)
                    } else {
                        list.clone()
                    };
                    warn(at, resource, &field.all()[index], why);
                }
            }
        }
    }
}

/// Each path that no resource has, and the first path for each resource that has none. One rule may rightly hold a
/// path for Pods and another for Deployments.
fn unserved<'r>(
    kinds: &Kinds,
    resources: &'r [String],
    texts: &[String],
) -> Vec<(usize, &'r str, Misfit)> {
    let fits = |resource: &String, text: &String| misfit(kinds, resource, text).is_none();
    let useless = (0..texts.len()).filter(|index| {
        !resources
            .iter()
            .any(|resource| fits(resource, &texts[*index]))
    });
    let unchecked = resources
        .iter()
        .filter(|resource| !texts.iter().any(|text| fits(resource, text)));
    let pairs = useless
        .filter_map(|index| Some((index, resources.first()?)))
        .chain(unchecked.map(|one| (0, one)));
    let pairs: std::collections::BTreeSet<_> = pairs.collect();
    pairs
        .into_iter()
        .filter_map(|(index, one)| {
            Some((index, one.as_str(), misfit(kinds, one, texts.get(index)?)?))
        })
        .collect()
}

/// Why no version of `resource` has a place for the path.
fn misfit(kinds: &Kinds, resource: &str, text: &str) -> Option<Misfit> {
    let nest = |inner, segment: &Segment| match segment {
        Segment::Key(key) => json!({key: inner}),
        Segment::EachItem => json!([inner]),
    };
    let probe = text
        .parse::<FieldPath>()
        .ok()?
        .0
        .iter()
        .rev()
        .fold(Json::Null, nest);
    let versions = kinds
        .of_resource(&GroupResource::from(resource))
        .iter()
        .filter(|one| one.subresource.is_empty());
    versions
        .map(|served| kinds.decode(served, &mut probe.clone()).pop())
        .collect::<Option<Vec<_>>>()?
        .pop()
}
