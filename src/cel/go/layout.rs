//! What Go says of text that does not fit a layout of time. A CRD's rule quotes it.
//!
//! Follows `parse` in `time/format.go` of Go.

use super::fmt::go_quote;

pub(in crate::cel) const DATE: &[&str] = &["2006", "-", "01", "-", "02"];
pub(in crate::cel) const LOCAL_TIME: &[&str] = &[
    "2006", "-", "01", "-", "02", "T", "15", ":", "04", ":", "05",
];

/// `text` is known not to fit.
pub(in crate::cel) fn complaint(text: &str, layout: &[&str]) -> String {
    let (lead, mut rest) = (format!("parsing time {}", go_quote(text)), text);
    for element in layout {
        let Some((taken, after)) = take(element, rest) else {
            let (layout, rest, element) = (
                go_quote(&layout.concat()),
                go_quote(rest),
                go_quote(element),
            );
            return format!("{lead} as {layout}: cannot parse {rest} as {element}");
        };
        if let Some(unit) = out_of_range(element, taken.parse().unwrap_or_default()) {
            return format!("{lead}: {unit} out of range");
        }
        rest = after;
    }
    if layout == LOCAL_TIME {
        rest = after_fraction(rest);
    }
    if rest.is_empty() {
        return format!("{lead}: day out of range");
    }
    format!("{lead}: extra text: {}", go_quote(rest))
}

fn take<'t>(element: &'t str, text: &'t str) -> Option<(&'t str, &'t str)> {
    if element.len() == 1 {
        return Some((element, text.strip_prefix(element)?));
    }
    let digits = text
        .bytes()
        .take(element.len())
        .take_while(u8::is_ascii_digit)
        .count();
    // Only an hour may be short.
    (digits == element.len() || element == "15" && digits == 1).then(|| text.split_at(digits))
}

fn out_of_range(element: &str, number: u32) -> Option<&'static str> {
    match (element, number) {
        ("01", 0 | 13..) => Some("month"),
        ("15", 24..) => Some("hour"),
        ("04", 60..) => Some("minute"),
        ("05", 60..) => Some("second"),
        _ => None,
    }
}

fn after_fraction(text: &str) -> &str {
    let digits = text.strip_prefix(['.', ',']).unwrap_or_default();
    let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    if rest.len() < digits.len() {
        rest
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_names_the_first_element_that_does_not_fit() {
        assert!(
            complaint("2026-1-01", DATE)
                .ends_with(r#"as "2006-01-02": cannot parse "1-01" as "01""#)
        );
        assert!(complaint("2026-13-01", DATE).ends_with(": month out of range"));
        assert!(complaint("2026-02-30", DATE).ends_with(": day out of range"));
        assert!(complaint("2026-01-01T00:00:00.5z", LOCAL_TIME).ends_with(r#"extra text: "z""#));
    }
}
