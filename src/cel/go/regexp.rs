//! Go's regular expressions, rewritten for the `regex` crate.
//!
//! They differ in small ways: in Go `\d`, `\w`, `\s` and `\b` are ASCII, `[` and `&&` are plain
//! inside a class, a `{` that starts no count is plain, `\Q..\E` exists, and a count stops at 1000.
//!
//! Follows `regexp/syntax/parse.go` of Go.

use super::fmt::control_character;
use super::strconv::{is_plain_number, parse_uint};
use crate::cel::error::Error;

pub(in crate::cel) const MAX_NESTING: u32 = 1000;
const MAX_COUNT: u64 = 1000;
const POSIX_CLASSES: &[&str] = &[
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
    "space", "upper", "word", "xdigit",
];

pub(in crate::cel) struct Translated {
    pub(in crate::cel) pattern: String,
    /// Roughly how many states it has once its counts are unrolled.
    pub(in crate::cel) states: u64,
}

pub(in crate::cel) fn translate(pattern: &str) -> Result<Translated, Error> {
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

/// A repetition operator, such as `*` or `{2,5}`.
struct Count {
    /// In bytes of the pattern.
    length: usize,
    least: u64,
    most: Option<u64>,
}

impl Count {
    /// The one that `text` starts with.
    fn read(text: &str) -> Option<Self> {
        let (least, most) = match text.chars().next()? {
            '*' => (0, None),
            '+' => (1, None),
            '?' => (0, Some(1)),
            '{' => return Self::read_braced(&text[1..]),
            _ => return None,
        };
        Some(Self {
            length: 1,
            least,
            most,
        })
    }

    fn read_braced(after_brace: &str) -> Option<Self> {
        let end = after_brace.find(|next: char| !next.is_ascii_digit() && next != ',')?;
        let (inside, after) = after_brace.split_at(end);
        if !after.starts_with('}') {
            return None;
        }
        let (least, most) = inside.split_once(',').unwrap_or((inside, inside));
        let most = match most {
            "" => None,
            digits => Some(Self::bound(digits)?),
        };
        Some(Self {
            length: inside.len() + "{}".len(),
            least: Self::bound(least)?,
            most,
        })
    }

    /// A number too large to hold is still a count, to be refused as one.
    fn bound(digits: &str) -> Option<u64> {
        is_plain_number(digits).then(|| digits.parse().unwrap_or(u64::MAX))
    }
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    /// Between `\Q` and `\E`, where every character is plain.
    in_quote: bool,
}

impl Translator<'_> {
    fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else {
            return false;
        };
        self.rest = rest;
        true
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    /// By its code, which means the same in every position.
    fn literal(&mut self, character: char) {
        self.out.push_str("\\x");
        // `escape_unicode` gives `\u{61}`.
        self.out.extend(character.escape_unicode().skip(2));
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
        if !self.in_quote
            && self.eat("(?")
            && let Ok(flags) = self.flags()
            && self.eat(")")
        {
            // Go allows `(?)`, and the crate does not.
            return Some(if flags.is_empty() {
                flags
            } else {
                format!("(?{flags})")
            });
        }
        // Anything else is a group, which reports its own faults.
        self.rest = before;
        None
    }

    fn quote_marks(&mut self) {
        while self.eat(if self.in_quote { "\\E" } else { "\\Q" }) {
            self.in_quote = !self.in_quote;
        }
    }

    fn atom(&mut self, depth: u32) -> Result<Size, Error> {
        if !self.in_quote && Count::read(self.rest).is_some() {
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

    fn repetition(&mut self, atom: Size) -> Result<Size, Error> {
        let Some(Count {
            length,
            least,
            most,
        }) = Count::read(self.rest)
        else {
            return Ok(atom);
        };
        let times = most.unwrap_or(least).max(1);
        if most.is_some_and(|most| most < least) || times.saturating_mul(atom.repeats) > MAX_COUNT {
            return Err(invalid(&format!(
                "invalid repeat count: `{}`",
                &self.rest[..length]
            )));
        }
        let is_lazy = self.rest[length..].starts_with('?');
        let length = length + usize::from(is_lazy);
        self.out.push_str(&self.rest[..length]);
        self.rest = &self.rest[length..];
        if Count::read(self.rest).is_some() {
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
        let is_lookbehind = self.rest.starts_with("?<=") || self.rest.starts_with("?<!");
        if self.eat("?P<") || !is_lookbehind && self.eat("?<") {
            self.skip_group_name()?;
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

    /// No function of CEL reads a capture, so its name is only checked.
    fn skip_group_name(&mut self) -> Result<(), Error> {
        match self.rest.split_once('>') {
            Some((name, rest)) if is_word(name) => self.rest = rest,
            _ => return Err(invalid("invalid named capture")),
        }
        Ok(())
    }

    /// Each flag once, since Go allows `(?ii)` and `(?i-i)`.
    fn flags(&mut self) -> Result<String, Error> {
        let end = self.rest.find(|next| !"imsU-".contains(next));
        let (written, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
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
        let Some(letter @ ('d' | 'D' | 's' | 'S' | 'w' | 'W' | 'p' | 'P')) =
            self.rest.chars().next()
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
                let one_letter = self.rest.split_at(self.rest.ceil_char_boundary(1));
                let (name, rest) = split_braced(self.rest).unwrap_or(one_letter);
                self.rest = rest;
                negated ^= name.starts_with('^');
                unicode_class(name.strip_prefix('^').unwrap_or(name))?
            }
        };
        self.out
            .extend(["[", if negated { "^" } else { "" }, &members, "]"]);
        Ok(true)
    }

    /// After a backslash.
    fn escaped_character(&mut self) -> Result<char, Error> {
        // One digit alone, but for 0, would be a back reference, which Go does not have.
        let octal_digits = self.rest.bytes().take(3).take_while(is_octal).count();
        if self.rest.starts_with('0') || octal_digits > 1 {
            let (digits, rest) = self.rest.split_at(octal_digits);
            self.rest = rest;
            return coded_character(digits, 8);
        }
        match self.next() {
            None => Err(invalid("trailing backslash at end of expression")),
            Some('x') => self.hexadecimal_character(),
            Some(mark) if mark.is_ascii() && !mark.is_ascii_alphanumeric() => Ok(mark),
            // `\b` is never a backspace here, not even inside a class.
            Some(letter) => control_character(letter)
                .filter(|_| letter != 'b')
                .ok_or_else(|| invalid(&format!("invalid escape sequence: `\\{letter}`"))),
        }
    }

    fn hexadecimal_character(&mut self) -> Result<char, Error> {
        let Some((digits, rest)) = split_braced(self.rest).or(self.rest.split_at_checked(2)) else {
            return Err(invalid("invalid escape sequence"));
        };
        self.rest = rest;
        coded_character(digits, 16)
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
        if let Some(inside) = self.rest.strip_prefix("[:")
            && let Some((name, rest)) = inside.split_once(":]")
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
            let high = self.class_character()?;
            if high < low {
                return Err(invalid("invalid character class range"));
            }
            self.out.push('-');
            self.literal(high);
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

fn is_word(name: &str) -> bool {
    !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn is_octal(byte: &u8) -> bool {
    (b'0'..=b'7').contains(byte)
}

/// What is inside the braces that `text` starts with, and what follows them.
fn split_braced(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix('{')?.split_once('}')
}

fn coded_character(digits: &str, radix: u32) -> Result<char, Error> {
    match parse_uint(digits, radix) {
        // No string holds a surrogate; a noncharacter stands in for it.
        Some(code @ ..=0x10ffff) => Ok(char::from_u32(code as u32).unwrap_or('\u{10ffff}')),
        _ => Err(invalid("invalid escape sequence")),
    }
}

/// A general category or a script. Since Go 1.25, their case does not matter.
fn unicode_class(name: &str) -> Result<String, Error> {
    let properties: &[&str] = match name.to_ascii_lowercase().as_str() {
        "cs" => return Ok(r"\x{10ffff}".to_owned()),
        "any" | "ascii" | "assigned" => &[""],
        _ => &["gc=", "sc="],
    };
    let is_name = name
        .bytes()
        .all(|byte| byte.is_ascii_alphabetic() || b"_- ".contains(&byte));
    let mut classes = properties
        .iter()
        .map(|property| format!(r"\p{{{property}{name}}}"));
    classes
        .find(|class| is_name && regex_syntax::parse(class).is_ok())
        .ok_or_else(|| invalid("invalid character class range"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_go_refuses_is_refused() {
        for (pattern, why) in [
            ("a{1001}", "invalid repeat count"),
            ("(a{40}){40}", "invalid repeat count"),
            ("a**", "invalid nested repetition"),
            ("*a", "missing argument"),
            ("(?=a)", "unsupported Perl syntax"),
            (r"(a)\1", "invalid escape sequence"),
            (r"[\b]", "invalid escape sequence"),
            ("[b-a]", "invalid character class range"),
            ("a)", "unexpected )"),
        ] {
            let error = translate(pattern).err().unwrap().to_string();
            assert!(error.contains(why), "{pattern}: {error}");
        }
    }

    #[test]
    fn counts_multiply_the_states() {
        assert_eq!(translate("(ab{3}){10}").unwrap().states, 40);
    }
}
