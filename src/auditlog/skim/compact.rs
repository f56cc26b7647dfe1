//! Checks an object that has no blanks between its tokens, a block at a time, and finds its members.
//!
//! serde_json takes twice as long. What is accepted here is JSON; what is declined may be.

use super::tokens::{BLOCK_BYTES, Lexer, Places, Shift, Tokens, positions};

/// Gives `take` each key, as written between its quotes, and value. After `None`, forget what it was given.
#[inline(always)]
pub(super) fn each_member<'t>(
    object: &'t str,
    mut take: impl FnMut(&'t str, &'t str) -> Option<()>,
) -> Option<()> {
    let text = object.starts_with('{').then_some(object.as_bytes())?;
    let (mut lexer, mut nesting, mut grammar) =
        (Lexer::default(), Nesting::OUTSIDE, Grammar::new());
    // A member runs from the brace or comma before it, over its colon, to its end.
    let (mut before, mut colon) = (0, 0);
    let mut member = |before: usize, colon: usize, end: usize| {
        take(
            object.get(before + 2..colon - 1)?,
            object.get(colon + 1..end)?,
        )
    };
    for start in (0..text.len()).step_by(BLOCK_BYTES) {
        let tokens = lexer.tokens(text, start)?;
        let within = nesting.follow(&tokens, text, start)?;
        grammar.check(&tokens, within.objects)?;
        for at in positions(start, (tokens.colons | tokens.commas) & within.outermost) {
            if text[at] == b':' {
                colon = at;
            } else {
                member(before, colon, at)?;
                before = at;
            }
        }
    }
    // An empty object has no colon, and is left to serde_json.
    if nesting != Nesting::OUTSIDE || colon == 0 {
        return None;
    }
    member(before, colon, text.len() - 1)
}

/// The open brackets, as bits after a leading 1: the innermost is last, and is 1 for a brace.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Nesting(u64);

/// The places of a block whose innermost open bracket is…
struct Within {
    /// A brace.
    objects: Places,
    /// The first one.
    outermost: Places,
}

impl Nesting {
    const OUTSIDE: Self = Self(0b1);
    const IN_OUTERMOST: Self = Self(0b11);

    fn is_in_object(self) -> bool {
        self.0 & 1 == 1
    }

    /// `None` if a bracket closes one of the other kind, or the first before the end, or lies too deep.
    #[inline(always)]
    fn follow(&mut self, tokens: &Tokens, text: &[u8], start: usize) -> Option<Within> {
        let mut within = Within {
            objects: 0,
            outermost: 0,
        };
        within.set(Places::MAX, *self);
        for at in positions(start, tokens.opening_brackets | tokens.closing_brackets) {
            let is_brace = matches!(text[at], b'{' | b'}');
            if tokens.opening_brackets >> (at - start) & 1 == 1 {
                self.0 = self.0.checked_mul(2)? | u64::from(is_brace);
            } else {
                let is_its_match = is_brace == self.is_in_object();
                self.0 >>= 1;
                if !is_its_match || self.0 <= Self::OUTSIDE.0 && at + 1 != text.len() {
                    return None;
                }
            }
            within.set(Places::MAX << (at - start), *self);
        }
        Some(within)
    }
}

impl Within {
    #[inline(always)]
    fn set(&mut self, places: Places, nesting: Nesting) {
        let set_if = |all: Places, holds| if holds { all | places } else { all & !places };
        self.objects = set_if(self.objects, nesting.is_in_object());
        self.outermost = set_if(self.outermost, nesting == Nesting::IN_OUTERMOST);
    }
}

/// The order of tokens, and what one block leaves of it for the next.
struct Grammar {
    openings: Shift,
    separators: Shift,
    quotes: Shift,
    /// Carries a key that is still to get its colon too.
    before_keys: Shift,
}

impl Grammar {
    fn new() -> Self {
        // A value starts the text, as if after a separator.
        Self {
            openings: Shift(0),
            separators: Shift(1),
            quotes: Shift(0),
            before_keys: Shift(0),
        }
    }

    #[inline(always)]
    fn check(&mut self, tokens: &Tokens, in_objects: Places) -> Option<()> {
        let after_openings = self.openings.after(tokens.opening_brackets);
        let ends_of_empty = after_openings & tokens.closing_brackets;
        let due_starts =
            after_openings & !ends_of_empty | self.separators.after(tokens.colons | tokens.commas);
        let due_colons = self.marks_after_keys(tokens, in_objects) & !ends_of_empty;
        let after_quotes = self.quotes.after(tokens.quotes);
        (tokens.starts == due_starts
            && tokens.colons == due_colons
            && tokens.colons & !after_quotes == 0)
            .then_some(())
    }

    /// The first bracket, comma or colon after each place where a key is due. Adding carries a bit along to it.
    #[inline(always)]
    fn marks_after_keys(&mut self, tokens: &Tokens, in_objects: Places) -> Places {
        let marks =
            tokens.opening_brackets | tokens.closing_brackets | tokens.colons | tokens.commas;
        let keys = self
            .before_keys
            .after((tokens.opening_brackets | tokens.commas) & in_objects);
        let (carried, runs_on) = keys.overflowing_add(!marks);
        self.before_keys.0 |= Places::from(runs_on);
        carried & marks
    }
}
