//! `matches`, `find` and `findAll`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::{Regex, RegexBuilder};

use super::Shape::{Bool, Int, List, Text};
use super::{Cost, Function, Run, Signature, function, go_regex, method, scan, size_of, strings};
use crate::cel::error::Error;
use crate::cel::value::{Outcome, Value, Value as V};

const MATCHES: Run =
    run!([V::String(text), V::String(pattern)] => compiled(pattern)?.regex.is_match(text));
const TEST: &[Signature] = &[(&[Text, Text], Bool)];

pub(super) const FUNCTIONS: &[Function] = &[
    function("matches", TEST, MATCHES).effort(effort),
    method("matches", TEST, MATCHES).cost(Cost::WhenResolved(cost)).effort(effort),
    method("find", &[(&[Text, Text], Text)], run! {
        [V::String(text), V::String(pattern)] => V::text(compiled(pattern)?.regex.find(text).map_or("", |m| m.as_str())),
    })
    .cost(Cost::Library(cost))
    .effort(effort),
    method("findAll", &[(&[Text, Text], List(&Text)), (&[Text, Text, Int], List(&Text))], run! {
        [V::String(text), V::String(pattern)] => find_all(text, pattern, usize::MAX)?,
        [V::String(text), V::String(pattern), V::Int(most)] => find_all(text, pattern, strings::limit(*most))?,
    })
    .cost(Cost::Library(cost))
    .effort(|arguments| effort(arguments).saturating_add(64 * super::byte_length(&arguments[0]))),
];

pub(super) fn matching_cost(text_size: u64, pattern_size: u64) -> u64 {
    scan(1 + text_size) * pattern_size.div_ceil(4)
}

fn cost(arguments: &[Value<'_>], _: &Outcome<'_>) -> u64 {
    matching_cost(size_of(arguments, 0), size_of(arguments, 1))
}

/// At worst every state is live at every byte. A pattern that is not a literal may have to be compiled too.
fn effort(arguments: &[Value<'_>]) -> u64 {
    const COMPILING_ONE_STATE: u64 = 500;
    let [V::String(text), V::String(pattern), ..] = arguments else {
        return 0;
    };
    match COMPILED.with_borrow(|cache| cache.get(&**pattern).map(|known| known.states)) {
        Some(states) => states.saturating_mul(text.len() as u64),
        None => go_regex::translate(pattern).map_or(pattern.len() as u64, |translated| {
            (translated.states + 20).saturating_mul(text.len() as u64 + COMPILING_ONE_STATE)
        }),
    }
}

struct Compiled {
    regex: Regex,
    states: u64,
}

thread_local! {
    static COMPILED: RefCell<HashMap<String, Rc<Compiled>>> = RefCell::default();
}

/// Whether Go would compile `pattern`.
pub(in crate::cel) fn check(pattern: &str) -> Result<(), Error> {
    go_regex::translate(pattern).map(drop)
}

fn compiled(pattern: &str) -> Result<Rc<Compiled>, Error> {
    const MOST_KEPT: usize = 128;
    if let Some(known) = COMPILED.with_borrow(|cache| cache.get(pattern).cloned()) {
        return Ok(known);
    }
    let translated = go_regex::translate(pattern)?;
    let regex = RegexBuilder::new(&translated.pattern)
        .nest_limit(2 * go_regex::MAX_NESTING)
        .build()
        .map_err(|_| {
            Error::unsupported(format!(
                "the regular expression {} is too large for this tool",
                V::from(pattern).brief()
            ))
        })?;
    let compiled = Rc::new(Compiled {
        regex,
        states: translated.states,
    });
    COMPILED.with_borrow_mut(|cache| {
        if cache.len() >= MOST_KEPT {
            cache.clear();
        }
        cache.insert(pattern.to_owned(), compiled.clone());
    });
    Ok(compiled)
}

fn find_all(text: &str, pattern: &str, most: usize) -> Outcome<'static> {
    Ok(compiled(pattern)?
        .regex
        .find_iter(text)
        .take(most)
        .map(|found| V::text(found.as_str()))
        .collect())
}
