//! Text that was read, and places in it.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// A stretch of text from one input.
pub(crate) struct Source {
    name: Arc<str>,
    first_line: usize,
    /// The characters of its first line that stand before it.
    indent: usize,
    text: String,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    pub(crate) fn new(name: Arc<str>, first_line: usize, text: String) -> Arc<Self> {
        Self::indented(name, first_line, 0, text)
    }

    pub(super) fn indented(
        name: Arc<str>,
        first_line: usize,
        indent: usize,
        text: String,
    ) -> Arc<Self> {
        Arc::new(Self {
            name,
            first_line,
            indent,
            text,
            line_starts: OnceLock::new(),
        })
    }

    pub(super) fn with_text(&self, text: String) -> Arc<Self> {
        Self::indented(self.name.clone(), self.first_line, self.indent, text)
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// The number of the line that holds `offset`, and where that line starts.
    pub(crate) fn line_at(&self, offset: usize) -> (usize, usize) {
        let starts = self.line_starts.get_or_init(|| {
            std::iter::once(0)
                .chain(memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|at| at + 1))
                .collect()
        });
        let index = starts.partition_point(|start| *start <= offset) - 1;
        (self.first_line + index, starts[index])
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.name, self.first_line)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Place {
    source: Arc<Source>,
    span: Range<usize>,
}

impl Place {
    pub(crate) fn new(source: Arc<Source>, span: Range<usize>) -> Self {
        let start = source.text.floor_char_boundary(span.start);
        let end = source.text.ceil_char_boundary(span.end).max(start);
        Self {
            source,
            span: start..end,
        }
    }

    pub(crate) fn source(&self) -> &Arc<Source> {
        &self.source
    }

    pub(crate) fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    pub(crate) fn holds(&self, inner: &Self) -> bool {
        Arc::ptr_eq(&self.source, &inner.source) && self.span.contains(&inner.span.start)
    }

    pub(crate) fn line(&self) -> usize {
        self.source.line_at(self.span.start).0
    }

    /// Counted in characters, from 1.
    pub(crate) fn column(&self) -> usize {
        let (_, line_start) = self.source.line_at(self.span.start);
        let indent = if line_start == 0 {
            self.source.indent
        } else {
            0
        };
        indent
            + self.source.text[line_start..self.span.start]
                .chars()
                .count()
            + 1
    }
}

/// The same file may have been read twice.
impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.span == other.span
            && self.source.first_line == other.source.first_line
            && self.source.indent == other.source.indent
            && self.source.name == other.source.name
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.source.name, self.line(), self.column())
    }
}
