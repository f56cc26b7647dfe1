//! Go's regular expressions, rewritten for the `regex` crate.
//!
//! They differ in small ways: in Go `\d`, `\w`, `\s` and `\b` are ASCII, `[` and `&&` are plain inside a class,
//! a `{` that starts no count is plain, `\Q..\E` exists, and a count stops at 1000.

use std::fmt::Write;

use crate::cel::error::Error;

pub(super) const MAX_NESTING: u32 = 1000;
const MAX_COUNT: u64 = 1000;
const POSIX_CLASSES: &[&str] = &[
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
    "space", "upper", "word", "xdigit",
];

pub(super) struct Translated {
    pub(super) pattern: String,
    /// Roughly how many states it has once its counts are unrolled.
    pub(super) states: u64,
}

pub(super) fn translate(pattern: &str) -> Result<Translated, Error> {
    let mut translator = Translator {
        rest: pattern,
        out: String::new(),
        in_quote: false,
    };
    let size = translator.alternatives(0)?;
    if !translator.rest.is_empty() {
        return Err(invalid("unexpected )"));
    }
    Ok(Translated {
        pattern: translator.out,
        states: size.states,
    })
}

fn invalid(why: &str) -> Error {
    Error::bad_argument(format!("error parsing regexp: {why}"))
}

#[derive(Clone, Copy)]
struct Size {
    states: u64,
    /// The largest product of nested counts, which Go also holds to 1000.
    repeats: u64,
}

const ATOM: Size = Size {
    states: 1,
    repeats: 1,
};

struct Translator<'a> {
    rest: &'a str,
    out: String,
    in_quote: bool,
}

impl Translator<'_> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn literal(&mut self, character: char) {
        let _ = write!(self.out, "\\x{{{:x}}}", u32::from(character));
    }

    fn alternatives(&mut self, depth: u32) -> Result<Size, Error> {
        let mut total = Size {
            states: 0,
            repeats: 1,
        };
        loop {
            self.quote_marks();
            if self.rest.is_empty() || !self.in_quote && self.rest.starts_with(')') {
                return Ok(total);
            }
            if !self.in_quote && self.eat("|") {
                self.out.push('|');
            } else if let Some(flags) = self.bare_flags() {
                self.out.push_str(&flags);
            } else {
                let size = self.repeated_atom(depth)?;
                total = Size {
                    states: total.states + size.states,
                    repeats: total.repeats.max(size.repeats),
                };
            }
        }
    }

    /// A change of flags is no atom, so in `a(?i)*` it is `a` that repeats.
    fn repeated_atom(&mut self, depth: u32) -> Result<Size, Error> {
        let (mut size, mut later_flags) = (self.atom(depth)?, String::new());
        loop {
            self.quote_marks();
            if !self.in_quote {
                size = self.repetition(size)?;
            }
            let Some(flags) = self.bare_flags() else {
                break;
            };
            later_flags.push_str(&flags);
        }
        self.out.push_str(&later_flags);
        Ok(size)
    }

    /// Takes `(?i)` and its like, if that stands next.
    fn bare_flags(&mut self) -> Option<String> {
        let before = self.rest;
        let flags = (!self.in_quote && self.eat("(?"))
            .then(|| self.flags().ok())
            .flatten()
            .filter(|_| self.eat(")"));
        if flags.is_none() {
            self.rest = before;
        }
        flags.map(|flags| {
            if flags.is_empty() {
                flags
            } else {
                format!("(?{flags})")
            }
        })
    }

    fn quote_marks(&mut self) {
        while self.eat(if self.in_quote { "\\E" } else { "\\Q" }) {
            self.in_quote = !self.in_quote;
        }
    }

    fn atom(&mut self, depth: u32) -> Result<Size, Error> {
        if !self.in_quote && self.count().is_some() {
            return Err(invalid("missing argument to repetition operator"));
        }
        match self.next().unwrap_or_default() {
            quoted if self.in_quote => self.literal(quoted),
            '(' => return self.group(depth),
            '[' => self.class()?,
            '\\' => self.escape_outside_class()?,
            special @ ('.' | '^' | '$') => self.out.push(special),
            plain => self.literal(plain),
        }
        Ok(ATOM)
    }

    /// The repetition that stands next: its length, least count and greatest count.
    fn count(&self) -> Option<(usize, u64, Option<u64>)> {
        let number = |text: &str| {
            let plain = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
            (plain && (text == "0" || !text.starts_with('0')))
                .then(|| text.parse().unwrap_or(u64::MAX))
        };
        match self.rest.chars().next()? {
            '*' => Some((1, 0, None)),
            '+' => Some((1, 1, None)),
            '?' => Some((1, 0, Some(1))),
            '{' => {
                let end = self.rest[1..]
                    .find(|character: char| !character.is_ascii_digit() && character != ',')?
                    + 1;
                let inside = self.rest[end..]
                    .starts_with('}')
                    .then(|| &self.rest[1..end])?;
                let (least, most) = inside.split_once(',').unwrap_or((inside, inside));
                Some((
                    end + 1,
                    number(least)?,
                    if most.is_empty() {
                        None
                    } else {
                        Some(number(most)?)
                    },
                ))
            }
            _ => None,
        }
    }

    fn repetition(&mut self, atom: Size) -> Result<Size, Error> {
        let Some((length, least, most)) = self.count() else {
            return Ok(atom);
        };
        let times = most.unwrap_or(least).max(1);
        if most.is_some_and(|most| most < least) || times.saturating_mul(atom.repeats) > MAX_COUNT {
            return Err(invalid(&format!(
                "invalid repeat count: `{}`",
                &self.rest[..length]
            )));
        }
        let length = length + usize::from(self.rest[length..].starts_with('?'));
        self.out.push_str(&self.rest[..length]);
        self.rest = &self.rest[length..];
        if self.count().is_some() {
            return Err(invalid("invalid nested repetition operator"));
        }
        Ok(Size {
            states: atom.states * times,
            repeats: if most == Some(0) {
                1
            } else {
                atom.repeats * times
            },
        })
    }

    fn group(&mut self, depth: u32) -> Result<Size, Error> {
        if depth >= MAX_NESTING {
            return Err(invalid("expression nests too deeply"));
        }
        let mut flags = String::new();
        if self.eat("?P<")
            || !self.rest.starts_with("?<=") && !self.rest.starts_with("?<!") && self.eat("?<")
        {
            let is_word = |name: &str| {
                !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
            };
            let named = self.rest.split_once('>').filter(|(name, _)| is_word(name));
            self.rest = named.ok_or_else(|| invalid("invalid named capture"))?.1;
        } else if self.eat("?") {
            flags = self.flags()?;
            self.eat(":");
        }
        self.out.extend(["(?", &flags, ":"]);
        let size = self.alternatives(depth + 1)?;
        self.out.push(')');
        if self.eat(")") {
            Ok(size)
        } else {
            Err(invalid("missing closing )"))
        }
    }

    /// Each flag once, since Go allows `(?ii)` and `(?i-i)`.
    fn flags(&mut self) -> Result<String, Error> {
        let (written, rest) = self.rest.split_at(
            self.rest
                .find(|c| !"imsU-".contains(c))
                .unwrap_or(self.rest.len()),
        );
        let (on, off) = written.split_once('-').unwrap_or((written, ""));
        if !rest.starts_with([':', ')']) || written.ends_with('-') || off.contains('-') {
            return Err(invalid("invalid or unsupported Perl syntax"));
        }
        self.rest = rest;
        let on: String = "imsU"
            .chars()
            .filter(|flag| on.contains(*flag) && !off.contains(*flag))
            .collect();
        let off: String = "imsU".chars().filter(|flag| off.contains(*flag)).collect();
        Ok(if off.is_empty() {
            on
        } else {
            format!("{on}-{off}")
        })
    }

    fn escape_outside_class(&mut self) -> Result<(), Error> {
        let anchors = [
            ("A", r"\A"),
            ("z", r"\z"),
            ("b", r"(?-u:\b)"),
            ("B", r"(?-u:\B)"),
        ];
        if let Some((_, anchor)) = anchors.into_iter().find(|(letter, _)| self.eat(letter)) {
            self.out.push_str(anchor);
        } else if !self.named_class()? {
            let character = self.escaped_character()?;
            self.literal(character);
        }
        Ok(())
    }

    /// After a backslash: `\d`, `\pL` and their like.
    fn named_class(&mut self) -> Result<bool, Error> {
        let Some(letter) = self
            .rest
            .chars()
            .next()
            .filter(|letter| "dDsSwWpP".contains(*letter))
        else {
            return Ok(false);
        };
        self.next();
        let mut negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r ".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            _ => {
                let braced = self
                    .rest
                    .strip_prefix('{')
                    .and_then(|rest| rest.split_once('}'));
                let (name, rest) =
                    braced.unwrap_or(self.rest.split_at(self.rest.ceil_char_boundary(1)));
                self.rest = rest;
                negated ^= name.starts_with('^');
                unicode_class(name.strip_prefix('^').unwrap_or(name))?
            }
        };
        self.out
            .extend(["[", if negated { "^" } else { "" }, &members, "]"]);
        Ok(true)
    }

    fn escaped_character(&mut self) -> Result<char, Error> {
        let rest = self.rest;
        let first = self
            .next()
            .ok_or_else(|| invalid("trailing backslash at end of expression"))?;
        let octal_digits = rest
            .bytes()
            .take(3)
            .take_while(|byte| (b'0'..=b'7').contains(byte))
            .count();
        let (digits, radix, after) = match first {
            _ if first == '0' || octal_digits > 1 => {
                (&rest[..octal_digits], 8, &rest[octal_digits..])
            }
            'x' => {
                let braced = self
                    .rest
                    .strip_prefix('{')
                    .and_then(|rest| rest.split_once('}'));
                let (digits, after) = braced.or(self.rest.split_at_checked(2)).unwrap_or_default();
                (digits, 16, after)
            }
            _ if first.is_ascii() && !first.is_ascii_alphanumeric() => return Ok(first),
            _ => {
                let control = "atnvfr"
                    .find(first)
                    .map(|at| char::from(b"\x07\t\n\x0b\x0c\r"[at]));
                return control
                    .ok_or_else(|| invalid(&format!("invalid escape sequence: `\\{first}`")));
            }
        };
        self.rest = after;
        let code = u32::from_str_radix(digits, radix)
            .ok()
            .filter(|code| *code <= 0x10ffff && !digits.starts_with('+'));
        // No string holds a surrogate; a noncharacter stands in for it.
        code.map(|code| char::from_u32(code).unwrap_or('\u{10ffff}'))
            .ok_or_else(|| invalid("invalid escape sequence"))
    }

    fn class(&mut self) -> Result<(), Error> {
        self.out.push('[');
        if self.eat("^") {
            self.out.push('^');
        }
        loop {
            self.class_member()?;
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn class_member(&mut self) -> Result<(), Error> {
        if let Some((name, rest)) = self
            .rest
            .strip_prefix("[:")
            .and_then(|rest| rest.split_once(":]"))
        {
            if !POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name)) {
                return Err(invalid("invalid character class range"));
            }
            self.out.extend(["[:", name, ":]"]);
            self.rest = rest;
            return Ok(());
        }
        let before = self.rest;
        if self.eat("\\") && self.named_class()? {
            return Ok(());
        }
        self.rest = before;
        let low = self.class_character()?;
        self.literal(low);
        if self.rest.len() > 1 && !self.rest.starts_with("-]") && self.eat("-") {
            let high = Some(self.class_character()?).filter(|high| *high >= low);
            self.out.push('-');
            self.literal(high.ok_or_else(|| invalid("invalid character class range"))?);
        }
        Ok(())
    }

    fn class_character(&mut self) -> Result<char, Error> {
        match self.next().ok_or_else(|| invalid("missing closing ]"))? {
            '\\' => self.escaped_character(),
            plain => Ok(plain),
        }
    }
}

/// A general category or a script. Since Go 1.25, their case does not matter.
fn unicode_class(name: &str) -> Result<String, Error> {
    let properties: &[&str] = match name.to_ascii_lowercase().as_str() {
        "cs" => return Ok(r"\x{10ffff}".to_owned()),
        "any" | "ascii" | "assigned" => &[""],
        _ => &["gc=", "sc="],
    };
    let is_word = name
        .bytes()
        .all(|byte| byte.is_ascii_alphabetic() || b"_- ".contains(&byte));
    let mut classes = properties
        .iter()
        .map(|property| format!(r"\p{{{property}{name}}}"));
    classes
        .find(|class| is_word && regex_syntax::parse(class).is_ok())
        .ok_or_else(|| invalid("invalid character class range"))
}
