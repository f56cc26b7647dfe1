//! Cuts an expression into tokens.

use std::ops::Range;

use crate::cel::CompileError;
use crate::cel::value::Value;

#[derive(Clone, Debug)]
pub(super) enum Token<'a> {
    Word(&'a str),
    Symbol(&'static str),
    /// Without its sign, which the parser adds before it checks the range.
    Integer(u64),
    Literal(Value<'static>),
    End,
}

const SYMBOLS: &[&str] = &[
    "==", "!=", "<=", ">=", "&&", "||", "<", ">", "(", ")", "[", "]", "{", "}", ".", ",", "-", "!",
    "?", ":", "+", "*", "/", "%",
];

pub(super) fn tokens(source: &str) -> Result<Vec<(Token<'_>, Range<usize>)>, CompileError> {
    let mut lexer = Lexer {
        source,
        at: 0,
        start: 0,
    };
    let mut tokens = Vec::new();
    loop {
        lexer.skip_blanks();
        lexer.start = lexer.at;
        if lexer.rest().is_empty() {
            let end = tokens
                .last()
                .map_or(0, |(_, span): &(_, Range<usize>)| span.end);
            tokens.push((Token::End, end..end));
            return Ok(tokens);
        }
        tokens.push((lexer.token()?, lexer.start..lexer.at));
    }
}

struct Lexer<'a> {
    source: &'a str,
    start: usize,
    at: usize,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest
            .find(|character| !wanted(character))
            .unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text);
        self.at += if found { text.len() } else { 0 };
        found
    }

    fn error(&self, message: &str) -> CompileError {
        CompileError::new(self.start..self.at, message)
    }

    fn skip_blanks(&mut self) {
        self.take_while(|character| character.is_ascii_whitespace());
        while self.eat("//") {
            self.take_while(|character| character != '\n');
            self.take_while(|character| character.is_ascii_whitespace());
        }
    }

    fn token(&mut self) -> Result<Token<'a>, CompileError> {
        if let [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] = self.rest().as_bytes() {
            return self.number();
        }
        let word =
            self.take_while(|character| character.is_ascii_alphanumeric() || character == '_');
        if self.rest().starts_with(['"', '\''])
            && ["", "r", "b", "br"]
                .iter()
                .any(|p| word.eq_ignore_ascii_case(p))
        {
            return self
                .string(word.contains(['r', 'R']), word.contains(['b', 'B']))
                .map(Token::Literal);
        }
        match word {
            "" => SYMBOLS
                .iter()
                .find(|symbol| self.eat(symbol))
                .map(|symbol| Token::Symbol(symbol))
                .ok_or_else(|| self.stray()),
            "true" | "false" => Ok(Token::Literal(Value::Bool(word == "true"))),
            "null" => Ok(Token::Literal(Value::Null)),
            "in" => Ok(Token::Symbol("in")),
            _ => Ok(Token::Word(word)),
        }
    }

    fn stray(&self) -> CompileError {
        let character = self.rest().chars().next().unwrap_or_default();
        let error = CompileError::new(
            self.at..self.at + character.len_utf8(),
            format!("unexpected `{character}`"),
        );
        error.help(match character {
            '=' => "compare with `==`",
            '&' | '|' => "the operators are `&&` and `||`",
            '#' => "a CEL comment starts with `//`",
            '`' => "read such a key with brackets, as in `object['a-b']`",
            '‘' | '’' | '“' | '”' => "use straight quotes",
            _ => "remove it, or put it inside quotes",
        })
    }

    fn number(&mut self) -> Result<Token<'a>, CompileError> {
        let is_hex =
            matches!(self.rest().as_bytes(), [b'0', b'x', digit, ..] if digit.is_ascii_hexdigit());
        let radix = if is_hex && self.eat("0x") { 16 } else { 10 };
        let digits = self.take_while(|character| character.is_digit(radix));
        if !is_hex && self.fraction_or_exponent() {
            let value = self.source[self.start..self.at]
                .parse()
                .ok()
                .filter(|value: &f64| value.is_finite());
            return value
                .map(|value| Token::Literal(Value::Double(value)))
                .ok_or_else(|| self.error("invalid double literal"));
        }
        let value = u64::from_str_radix(digits, radix)
            .map_err(|_| self.error("the number does not fit in 64 bits"))?;
        Ok(if self.eat("u") || self.eat("U") {
            Token::Literal(Value::Uint(value))
        } else {
            Token::Integer(value)
        })
    }

    fn fraction_or_exponent(&mut self) -> bool {
        let whole_end = self.at;
        if let [b'.', b'0'..=b'9', ..] = self.rest().as_bytes() {
            self.at += 1;
            self.take_while(|character| character.is_ascii_digit());
        }
        if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] =
            self.rest().as_bytes()
        {
            self.at += 2;
            self.take_while(|character| character.is_ascii_digit());
        }
        self.at > whole_end
    }

    fn string(&mut self, is_raw: bool, is_bytes: bool) -> Result<Value<'static>, CompileError> {
        let delimiter = ["'''", "\"\"\"", "'", "\""]
            .into_iter()
            .find(|delimiter| self.eat(delimiter))
            .unwrap_or("'");
        let mut bytes = Vec::new();
        while !self.eat(delimiter) {
            let next = self
                .rest()
                .chars()
                .next()
                .filter(|next| delimiter.len() == 3 || !matches!(next, '\n' | '\r'));
            let Some(mut character) = next else {
                return Err(self
                    .error("the string is not closed")
                    .help("close it on the same line, or write `\\n`"));
            };
            self.at += character.len_utf8();
            if character == '\r' {
                self.eat("\n");
                character = '\n';
            } else if character == '\\' && !is_raw {
                character = self.escape(is_bytes)?;
                if let (true, Ok(byte)) = (is_bytes, u8::try_from(character)) {
                    bytes.push(byte);
                    continue;
                }
            }
            bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
        }
        Ok(if is_bytes {
            Value::Bytes(bytes.into())
        } else {
            Value::text(&String::from_utf8_lossy(&bytes))
        })
    }

    fn escape(&mut self, is_bytes: bool) -> Result<char, CompileError> {
        let rest = self.rest();
        let coded = |digits: Range<usize>, radix| {
            let text = rest
                .get(digits.clone())
                .filter(|text| !text.starts_with('+'))?;
            Some((
                char::from_u32(u32::from_str_radix(text, radix).ok()?)?,
                digits.end,
            ))
        };
        let found = match rest.chars().next().unwrap_or_default() {
            same @ ('\\' | '\'' | '"' | '`' | '?') => Some((same, 1)),
            'x' | 'X' => coded(1..3, 16),
            'u' if !is_bytes => coded(1..5, 16),
            'U' if !is_bytes => coded(1..9, 16),
            '0'..='3' => coded(0..3, 8),
            letter => "abtnvfr"
                .find(letter)
                .map(|at| (char::from(b"\x07\x08\t\n\x0b\x0c\r"[at]), 1)),
        };
        let (character, length) = found.ok_or_else(|| {
            CompileError::new(
                self.at - 1..self.at + rest.ceil_char_boundary(1),
                "unknown escape in a string",
            )
            .help("double the backslash, or use a raw string such as `r'\\d+'`")
        })?;
        self.at += length;
        Ok(character)
    }
}
