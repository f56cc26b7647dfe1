//! The pull policy that an image gets by default.
//!
//! Follows `k8s.io/kubernetes/pkg/util/parsers/parsers.go`.

/// `Always` for `latest`, which a reference with no tag and no digest means too.
pub(super) fn default_pull_policy(image: &str) -> &'static str {
    match Reference::parse(image) {
        Some(
            Reference {
                tag: Some("latest"),
                ..
            }
            | Reference {
                tag: None,
                digest: None,
            },
        ) => "Always",
        // The server ignores the error of a reference that it cannot parse.
        _ => "IfNotPresent",
    }
}

/// What follows the name in `name:tag@digest`.
struct Reference<'i> {
    tag: Option<&'i str>,
    digest: Option<&'i str>,
}

impl<'i> Reference<'i> {
    fn parse(image: &'i str) -> Option<Self> {
        let (tagged, digest) = match image.split_once('@') {
            Some((tagged, digest)) => (tagged, Some(digest)),
            None => (image, None),
        };
        let (name, tag) = match tagged.rsplit_once(':') {
            // A colon before a slash starts the registry's port.
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (tagged, None),
        };
        let path = match name.split_once('/') {
            Some((registry, path)) if !registry.is_empty() => path,
            _ => name,
        };
        let is_valid = path.split('/').all(is_component) && digest.is_none_or(is_digest);
        is_valid.then_some(Self { tag, digest })
    }
}

fn is_component(part: &str) -> bool {
    part.starts_with(is_letter)
        && part.ends_with(is_letter)
        && part.split(is_letter).all(is_separator)
}

fn is_letter(character: char) -> bool {
    character.is_ascii_lowercase() || character.is_ascii_digit()
}

fn is_separator(run: &str) -> bool {
    matches!(run, "." | "_" | "__") || run.bytes().all(|byte| byte == b'-')
}

fn is_digest(digest: &str) -> bool {
    digest
        .strip_prefix("sha256:")
        .is_some_and(|hex| hex.len() == 64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_valid_reference_to_latest_is_always_pulled() {
        let digest = format!("sha256:{}", "0".repeat(64));
        for image in [
            "pump",
            "Plant:5000/a/b__c",
            &format!("pump:latest@{digest}"),
        ] {
            assert_eq!(default_pull_policy(image), "Always", "{image}");
        }
        for image in ["pump:1", "Pump", "a..b", "", &format!("pump@{digest}")] {
            assert_eq!(default_pull_policy(image), "IfNotPresent", "{image}");
        }
    }
}
