//! go-yaml takes a line inside `[ ]` or `{ }` that is indented with tabs. The standard, and so our parser, does not.

use std::sync::Arc;

use granit_parser::{Event, StructureStyle};

use super::{Source, yaml};

/// Every offset stays as it was.
pub(super) fn with_spaces_in_brackets(source: Arc<Source>) -> Arc<Source> {
    let text = source.text();
    if !text.contains('\t') {
        return source;
    }
    let untabbed: String = text
        .split_inclusive('\n')
        .map(without_leading_tabs)
        .collect();
    let (mut mended, mut depth) = (String::new(), 0);
    for (event, span) in yaml::events(&untabbed).map_while(Result::ok) {
        let end = yaml::byte_range(span).end.max(mended.len());
        let taken = if depth == 0 { text } else { &untabbed };
        mended += &taken[mended.len()..end];
        match event {
            Event::SequenceStart { style, .. } | Event::MappingStart { style, .. }
                if depth > 0 || style == StructureStyle::Flow =>
            {
                depth += 1
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } if depth > 0 => depth -= 1,
            _ => {}
        }
    }
    mended += &text[mended.len()..];
    source.with_text(mended)
}

fn without_leading_tabs(line: &str) -> String {
    let content = line.trim_start_matches([' ', '\t']);
    " ".repeat(line.len() - content.len()) + content
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tabs_that_indent_inside_brackets_become_spaces() {
        let text = "a: |\n  x\n  \ty\nb: [\n\t'c\td',\n\t{e: f}\n\t]\ng:\n\th: i\n";
        let mended = with_spaces_in_brackets(Source::new("a".into(), 1, text.to_owned()));
        assert_eq!(
            mended.text(),
            "a: |\n  x\n  \ty\nb: [\n 'c\td',\n {e: f}\n ]\ng:\n\th: i\n"
        );
    }
}
