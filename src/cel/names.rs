//! Kubernetes' rules for names. Each gives the server's complaints, none for a valid name.
//!
//! CEL's `format` library shows these texts to policies, so they are kept to the letter.
//!
//! Follows `k8s.io/apimachinery/pkg/util/validation/validation.go`.

const LABEL_PATTERN: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const QUALIFIED_PATTERN: &str = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]";

fn has_form(text: &str, is_end: fn(&u8) -> bool, also_inside: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(is_end)
        && bytes.last().is_some_and(is_end)
        && bytes
            .iter()
            .all(|byte| is_end(byte) || also_inside.contains(byte))
}

fn is_label(text: &str) -> bool {
    has_form(
        text,
        |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(),
        b"-",
    )
}

fn is_subdomain(text: &str) -> bool {
    text.split('.').all(is_label)
}

fn is_name_part(text: &str) -> bool {
    has_form(text, u8::is_ascii_alphanumeric, b"-_.")
}

fn too_long(text: &str, most: usize) -> Vec<String> {
    if text.len() > most {
        vec![format!("must be no more than {most} characters")]
    } else {
        Vec::new()
    }
}

/// Two spaces come before each `or`, as in the server's `RegexError`.
fn explain(rule: &str, examples: &[&str], pattern: &str) -> String {
    let examples: Vec<_> = examples
        .iter()
        .map(|example| format!("'{example}', "))
        .collect();
    format!(
        "{rule} (e.g. {}regex used for validation is '{pattern}')",
        examples.join(" or ")
    )
}

pub(crate) fn dns_label(text: &str) -> Vec<String> {
    const RULE: &str = "a lowercase RFC 1123 label must consist of lower case alphanumeric \
        characters or '-', and must start and end with an alphanumeric character";
    let mut complaints = too_long(text, 63);
    if is_subdomain(text) && !is_label(text) {
        complaints.push("must not contain dots".to_owned());
    } else if !is_label(text) {
        complaints.push(explain(RULE, &["my-name", "123-abc"], LABEL_PATTERN));
    }
    complaints
}

pub(crate) fn dns_subdomain(text: &str) -> Vec<String> {
    const RULE: &str = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric \
        characters, '-' or '.', and must start and end with an alphanumeric character";
    let mut complaints = too_long(text, 253);
    if !is_subdomain(text) {
        let pattern = format!("{LABEL_PATTERN}(\\.{LABEL_PATTERN})*");
        complaints.push(explain(RULE, &["example.com"], &pattern));
    }
    complaints
}

pub(crate) fn dns_1035_label(text: &str) -> Vec<String> {
    const RULE: &str = "a DNS-1035 label must consist of lower case alphanumeric characters or \
        '-', start with an alphabetic character, and end with an alphanumeric character";
    const PATTERN: &str = "[a-z]([-a-z0-9]*[a-z0-9])?";
    let mut complaints = too_long(text, 63);
    if !is_label(text) || text.starts_with(|first: char| first.is_ascii_digit()) {
        complaints.push(explain(RULE, &["my-name", "abc-123"], PATTERN));
    }
    complaints
}

/// The key of a label or an annotation.
pub(crate) fn qualified_name(text: &str) -> Vec<String> {
    let Some((prefix, name)) = text.split_once('/') else {
        return name_part(text);
    };
    if name.contains('/') {
        return vec![format!(
            "a qualified name {} with an optional DNS subdomain prefix and '/' \
             (e.g. 'example.com/MyName')",
            name_part_rule()
        )];
    }
    [prefix_part(prefix), name_part(name)].concat()
}

fn prefix_part(prefix: &str) -> Vec<String> {
    if prefix.is_empty() {
        return vec!["prefix part must be non-empty".to_owned()];
    }
    let complaints = dns_subdomain(prefix).into_iter();
    complaints.map(|why| format!("prefix part {why}")).collect()
}

fn name_part(name: &str) -> Vec<String> {
    let mut complaints = too_long(name, 63);
    if name.is_empty() {
        complaints.push("must be non-empty".to_owned());
    }
    if !is_name_part(name) {
        complaints.push(name_part_rule());
    }
    let complaints = complaints.into_iter();
    complaints.map(|why| format!("name part {why}")).collect()
}

fn name_part_rule() -> String {
    const RULE: &str = "must consist of alphanumeric characters, '-', '_' or '.', \
        and must start and end with an alphanumeric character";
    explain(RULE, &["MyName", "my.name", "123-abc"], QUALIFIED_PATTERN)
}

pub(crate) fn label_value(text: &str) -> Vec<String> {
    const RULE: &str = "a valid label must be an empty string or consist of alphanumeric \
        characters, '-', '_' or '.', and must start and end with an alphanumeric character";
    let mut complaints = too_long(text, 63);
    if !text.is_empty() && !is_name_part(text) {
        let pattern = format!("({QUALIFIED_PATTERN})?");
        complaints.push(explain(RULE, &["MyValue", "my_value", "12345"], &pattern));
    }
    complaints
}

/// The name of a role, and anything else that only has to fit in a URL.
pub(crate) fn path_segment(text: &str) -> Vec<String> {
    if matches!(text, "." | "..") {
        return vec![format!("may not be '{text}'")];
    }
    ['/', '%']
        .iter()
        .filter(|banned| text.contains(**banned))
        .map(|banned| format!("may not contain '{banned}'"))
        .collect()
}
