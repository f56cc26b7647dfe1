//! Whether text is one mail address, with or without a name.
//!
//! Follows `ParseAddress` in `net/mail` of Go. A group is taken only if it holds one address.

use std::net::IpAddr;

pub(in crate::cel) fn is_address(text: &str) -> bool {
    address(text, true).and_then(after_comments) == Some("")
}

// Each of these gives what follows the thing that it names.

fn address(text: &str, may_be_group: bool) -> Option<&str> {
    let text = after_spaces(text);
    if let Some(rest) = bare_address(text) {
        return Some(rest);
    }
    let rest = if text.starts_with('<') {
        text
    } else {
        phrase(text)?
    };
    match rest.strip_prefix(':') {
        Some(member) if may_be_group => after_comments(address(member, false)?)?.strip_prefix(';'),
        _ => bare_address(rest.strip_prefix('<')?)?.strip_prefix('>'),
    }
}

fn bare_address(text: &str) -> Option<&str> {
    let text = after_spaces(text);
    let rest = quoted(text)
        .filter(|rest| text.len() - rest.len() > 2)
        .or_else(|| dot_atom(text))?;
    let domain = after_spaces(rest.strip_prefix('@')?);
    let Some(literal) = domain.strip_prefix('[') else {
        return dot_atom(domain);
    };
    let (address, rest) = literal.split_once(']')?;
    address.parse::<IpAddr>().ok().map(|_| rest)
}

fn phrase(text: &str) -> Option<&str> {
    let mut rest = word(text)?;
    while let Some(next) = word(after_comments(rest)?) {
        rest = next;
    }
    after_comments(rest)
}

fn word(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(is_in_atom);
    quoted(text).or((rest.len() < text.len()).then_some(rest))
}

fn dot_atom(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(is_in_atom);
    let mut parts = text[..text.len() - rest.len()].split('.');
    parts.all(|part| !part.is_empty()).then_some(rest)
}

fn is_in_atom(character: char) -> bool {
    !character.is_ascii() || character.is_ascii_graphic() && !r#"()<>[]:;@\,""#.contains(character)
}

fn quoted(text: &str) -> Option<&str> {
    let mut characters = text.strip_prefix('"')?.chars();
    loop {
        match characters.next()? {
            '"' => return Some(characters.as_str()),
            '\\' => drop(characters.next()?),
            other if other.is_ascii_control() && other != '\t' => return None,
            _ => {}
        }
    }
}

fn after_spaces(text: &str) -> &str {
    text.trim_start_matches([' ', '\t'])
}

/// Comments nest. `None` if one is not closed.
fn after_comments(text: &str) -> Option<&str> {
    let (mut rest, mut depth) = (after_spaces(text), 0);
    while depth > 0 || rest.starts_with('(') {
        let mut characters = rest.chars();
        match characters.next()? {
            '(' => depth += 1,
            ')' => depth -= 1,
            '\\' => drop(characters.next()),
            _ => {}
        }
        rest = after_spaces(characters.as_str());
    }
    Some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_have_a_name_and_comments() {
        for good in [
            "a@b",
            "\"a b\"@c",
            "A. B <a@b> (night (shift))",
            "shift: a@b;",
        ] {
            assert!(is_address(good), "{good}");
        }
        for bad in ["", "a", "a..b@c", "a@b, c@d", "A <a@b", "a@b (", "\"\"@b"] {
            assert!(!is_address(bad), "{bad}");
        }
    }
}
