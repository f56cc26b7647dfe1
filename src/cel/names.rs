//! Kubernetes' rules for names. Each gives the server's complaints, none for a valid name.
//!
//! CEL's `format` library shows these texts to policies, so they are kept to the letter.

const LABEL_PATTERN: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const QUALIFIED_PATTERN: &str = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]";
const ALPHANUMERIC_ENDS: &str = "must start and end with an alphanumeric character";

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
    let mut complaints = too_long(text, 63);
    if is_subdomain(text) && !is_label(text) {
        complaints.push("must not contain dots".to_owned());
    } else if !is_label(text) {
        let rule =
            "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-'";
        complaints.push(explain(
            &format!("{rule}, and {ALPHANUMERIC_ENDS}"),
            &["my-name", "123-abc"],
            LABEL_PATTERN,
        ));
    }
    complaints
}

pub(crate) fn dns_subdomain(text: &str) -> Vec<String> {
    let mut complaints = too_long(text, 253);
    if !is_subdomain(text) {
        let rule = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.'";
        let pattern = format!("{LABEL_PATTERN}(\\.{LABEL_PATTERN})*");
        complaints.push(explain(
            &format!("{rule}, and {ALPHANUMERIC_ENDS}"),
            &["example.com"],
            &pattern,
        ));
    }
    complaints
}

pub(crate) fn dns_1035_label(text: &str) -> Vec<String> {
    let mut complaints = too_long(text, 63);
    if !is_label(text) || text.starts_with(|first: char| first.is_ascii_digit()) {
        let rule = "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an \
                    alphabetic character, and end with an alphanumeric character";
        complaints.push(explain(
            rule,
            &["my-name", "abc-123"],
            "[a-z]([-a-z0-9]*[a-z0-9])?",
        ));
    }
    complaints
}

/// The key of a label or an annotation.
pub(crate) fn qualified_name(text: &str) -> Vec<String> {
    let form = || {
        let rule = format!(
            "must consist of alphanumeric characters, '-', '_' or '.', and {ALPHANUMERIC_ENDS}"
        );
        explain(&rule, &["MyName", "my.name", "123-abc"], QUALIFIED_PATTERN)
    };
    let (mut complaints, name) = match text.split_once('/') {
        None => (Vec::new(), text),
        Some((_, name)) if name.contains('/') => {
            let prefix =
                "with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')";
            return vec![format!("a qualified name {} {prefix}", form())];
        }
        Some(("", name)) => (vec!["prefix part must be non-empty".to_owned()], name),
        Some((prefix, name)) => (
            dns_subdomain(prefix)
                .iter()
                .map(|why| format!("prefix part {why}"))
                .collect(),
            name,
        ),
    };
    let of_name = too_long(name, 63)
        .into_iter()
        .chain(name.is_empty().then(|| "must be non-empty".to_owned()));
    complaints.extend(
        of_name
            .chain((!is_name_part(name)).then(form))
            .map(|why| format!("name part {why}")),
    );
    complaints
}

pub(crate) fn label_value(text: &str) -> Vec<String> {
    let mut complaints = too_long(text, 63);
    if !text.is_empty() && !is_name_part(text) {
        let rule = "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.'";
        let (examples, pattern) = (
            ["MyValue", "my_value", "12345"],
            format!("({QUALIFIED_PATTERN})?"),
        );
        complaints.push(explain(
            &format!("{rule}, and {ALPHANUMERIC_ENDS}"),
            &examples,
            &pattern,
        ));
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
