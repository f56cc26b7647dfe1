//! Finds the resource of a kind, and never guesses it.

use crate::document::{Problem, did_you_mean};
use crate::kubernetes::kinds::Definition;
use crate::kubernetes::{Cluster, GroupVersionKind, Served};

/// The resources that the policies name.
pub(crate) trait NamedInRules: Sync {
    /// Those that rules name in `group`, `*` included; none when no rule covers the group.
    fn resources_in(&self, group: &str) -> Vec<&str>;
}

impl Cluster {
    /// From its CRD, from the built-in table, or from the one rule in its group that fits it.
    pub(crate) fn resolve(&self, kind: &GroupVersionKind, rules: &dyn NamedInRules) -> Result<Served, Problem> {
        if let Some(served) = self.kinds.find(kind) {
            return Ok(served.clone());
        }
        let (api_version, name) = (kind.api_version(), &kind.kind);
        let others = self.kinds.of_kind(kind).iter().filter(|served| served.subresource.is_empty());
        let others: Vec<_> = others.map(|served| format!("`{}`", served.kind.api_version())).collect();
        if !others.is_empty() {
            let message = format!("`{name}` is not served as `{api_version}`");
            return Err(Problem::error(message).help(format!("use {}", others.join(" or "))));
        }
        // A custom group always has a dot.
        if !kind.group.contains('.') {
            let message = format!("the server has no kind `{name}` in `{api_version}`");
            return Err(Problem::error(message).help(match name.as_str() {
                "Scale" => "for a subresource, give its parent as the stored object".to_owned(),
                _ => did_you_mean(name, &self.kinds.kinds_in(&kind.group)),
            }));
        }
        let (named, singular) = (rules.resources_in(&kind.group), name.to_lowercase());
        let plural = match named.iter().filter(|resource| could_be_plural(resource, &singular)).collect::<Vec<_>>()[..]
        {
            [only] => only,
            // No rule can match, so this name is only ever shown.
            [] if named.is_empty() => name.as_str(),
            _ => {
                let message =
                    format!("a policy covers the group `{}`, and the plural of `{name}` is not known", kind.group);
                return Err(Problem::error(message).help("give its CRD with `--crds` or `--state`"));
            }
        };
        let (resource, definition) = (kind.with_plural(plural), Definition::Unknown);
        Ok(Served { resource, subresource: "", kind: kind.clone(), is_namespaced: true, definition })
    }
}

fn could_be_plural(plural: &str, singular: &str) -> bool {
    const ENDINGS: [(&str, &str); 9] = [
        ("", ""),
        ("", "s"),
        ("", "es"),
        ("y", "ies"),
        ("is", "es"),
        ("f", "ves"),
        ("fe", "ves"),
        ("ex", "ices"),
        ("ix", "ices"),
    ];
    ENDINGS
        .iter()
        .any(|(one, many)| singular.strip_suffix(one).is_some_and(|stem| plural.strip_suffix(many) == Some(stem)))
}
