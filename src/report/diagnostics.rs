//! Problems for a person, through miette.

use std::fmt::{self, Display};

use miette::{
    Diagnostic, GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError,
    MietteSpanContents, SourceCode, SourceSpan, SpanContents,
};

use super::{inert, is_unsafe_to_show};
use crate::document::{Place, Problem, Severity};

pub(crate) fn render(problem: &Problem, coloured: bool) -> String {
    let theme = if coloured {
        GraphicalTheme::unicode()
    } else {
        GraphicalTheme::unicode_nocolor()
    };
    let (shown, mut text) = (
        Shown {
            problem,
            excerpt: problem.place.as_ref().map(Excerpt::new),
        },
        String::new(),
    );
    // Unwrapped, so that a message can be searched for.
    let handler = GraphicalReportHandler::new_themed(theme)
        .with_wrap_lines(false)
        .with_links(false);
    if handler.render_report(&mut text, &shown).is_err() {
        return format!("{shown}\n");
    }
    text
}

/// The line of a place, cut to what a screen can show.
#[derive(Debug)]
pub(super) struct Excerpt {
    name: String,
    line: usize,
    column: usize,
    pub(super) text: String,
    /// In bytes of `text`.
    pub(super) span: std::ops::Range<usize>,
}

impl Excerpt {
    pub(super) fn new(place: &Place) -> Self {
        const AROUND: usize = 100;
        let (text, span) = (place.source().text(), place.span());
        let line_start = place.source().line_at(span.start).1;
        let start = text
            .ceil_char_boundary(span.start.saturating_sub(AROUND))
            .max(line_start);
        let limit = text.floor_char_boundary(span.start + 2 * AROUND);
        let end = text[span.start..limit]
            .find(['\r', '\n'])
            .map_or(limit, |length| span.start + length);
        let shown = |part: &str| {
            part.replace('\t', " ")
                .replace(is_unsafe_to_show, "\u{fffd}")
        };
        let before = format!(
            "{}{}",
            if start > line_start { "…" } else { "" },
            shown(&text[start..span.start])
        );
        let (marked, after) = (
            shown(&text[span.start..span.end.min(end)]),
            shown(&text[span.end.min(end)..end]),
        );
        let rest = if end == limit && limit < text.len() {
            "…"
        } else {
            ""
        };
        Self {
            name: inert(place.source().name()).into_owned(),
            line: place.line(),
            column: place.column(),
            span: before.len()..before.len() + marked.len(),
            text: format!("{before}{marked}{after}{rest}"),
        }
    }
}

impl SourceCode for Excerpt {
    fn read_span<'a>(
        &'a self,
        _: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let (name, whole) = (self.name.clone(), (0..self.text.len()).into());
        Ok(Box::new(MietteSpanContents::new_named(
            name,
            self.text.as_bytes(),
            whole,
            self.line - 1,
            self.column - 1,
            1,
        )))
    }
}

#[derive(Debug)]
struct Shown<'p> {
    problem: &'p Problem,
    excerpt: Option<Excerpt>,
}

/// A message may quote an input of any length.
fn clipped(text: &str) -> String {
    const MOST_BYTES: usize = 1000;
    format!(
        "{}{}",
        inert(&text[..text.floor_char_boundary(MOST_BYTES)]),
        if text.len() > MOST_BYTES { "…" } else { "" }
    )
}

impl Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = match self.problem.severity {
            Severity::Error => "",
            Severity::Warning => "warning: ",
            Severity::Note => "note: ",
        };
        write!(
            f,
            "{label}{} [{}]",
            clipped(&self.problem.message),
            self.problem.code
        )
    }
}

impl std::error::Error for Shown<'_> {}

impl Diagnostic for Shown<'_> {
    fn severity(&self) -> Option<miette::Severity> {
        Some(match self.problem.severity {
            Severity::Error => miette::Severity::Error,
            Severity::Warning => miette::Severity::Warning,
            Severity::Note => miette::Severity::Advice,
        })
    }

    fn help<'a>(&'a self) -> Option<Box<dyn Display + 'a>> {
        Some(Box::new(clipped(self.problem.help.as_ref()?)))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self.excerpt.as_ref()?)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(std::iter::once(LabeledSpan::underline(
            self.excerpt.as_ref()?.span.clone(),
        ))))
    }
}
