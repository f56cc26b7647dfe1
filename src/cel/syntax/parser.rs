//! Recursive descent over CEL's grammar, with the server's limits on size and depth.

use std::ops::Range;

use super::lexer::{Token, tokens};
use super::{Call, Expr, Item, Kind, Lookup, RESERVED};
use crate::cel::CompileError;
use crate::cel::value::Value;

const MAX_CHARACTERS: usize = 100_000;
const MAX_DEPTH: usize = 250;

pub(super) type Parsed<T = Expr> = Result<T, CompileError>;

/// The tree, and how many node ids it uses.
pub(in crate::cel) fn parse(source: &str, kubernetes_minor: u32) -> Parsed<(Expr, usize)> {
    if source.len() > MAX_CHARACTERS && source.chars().count() > MAX_CHARACTERS {
        let message = format!(
            "the expression is longer than the server's limit of {MAX_CHARACTERS} characters"
        );
        return Err(CompileError::new(0..0, message).help("split it into variables"));
    }
    let mut parser = Parser {
        tokens: tokens(source)?,
        at: 0,
        node_count: 0,
        nesting: [0; 3],
        kubernetes_minor,
    };
    let root = parser.expression()?;
    match parser.peek() {
        Token::End => Ok((root, parser.node_count)),
        _ => Err(parser.unexpected("an operator")),
    }
}

/// The server limits how deep each of these grammar rules nests.
#[derive(Clone, Copy)]
enum Rule {
    Expression,
    Relation,
    Arithmetic,
}

pub(super) struct Parser<'a> {
    tokens: Vec<(Token<'a>, Range<usize>)>,
    at: usize,
    node_count: usize,
    nesting: [usize; 3],
    pub(super) kubernetes_minor: u32,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &Token<'a> {
        &self.tokens[self.at].0
    }

    fn here(&self) -> Range<usize> {
        self.tokens[self.at].1.clone()
    }

    fn sees(&self, symbol: &str) -> bool {
        matches!(self.peek(), Token::Symbol(found) if *found == symbol)
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let found = self.sees(symbol);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, symbol: &str) -> Parsed<()> {
        if self.eat(symbol) {
            Ok(())
        } else {
            Err(self.unexpected(&format!("`{symbol}`")))
        }
    }

    fn unexpected(&self, wanted: &str) -> CompileError {
        let (found, help) = match self.peek() {
            Token::End => (
                "the end".to_owned(),
                "finish the expression, and close every bracket",
            ),
            Token::Word(word @ ("and" | "or" | "not")) => {
                (format!("`{word}`"), "the operators are `&&`, `||` and `!`")
            }
            Token::Word(text) | Token::Symbol(text) => {
                (format!("`{text}`"), "check the operators and brackets here")
            }
            Token::Integer(_) | Token::Literal(_) => {
                ("a value".to_owned(), "check the operators and quotes here")
            }
        };
        CompileError::new(self.here(), format!("expected {wanted}, found {found}")).help(help)
    }

    /// A node that runs from `start` to the last token taken.
    pub(super) fn node(&mut self, start: usize, kind: Kind) -> Parsed {
        let counts = match &kind {
            Kind::Call(call) => {
                call.is_method || call.arguments.len() == 2 && is_operator(&call.name)
            }
            other => matches!(
                other,
                Kind::Select(..) | Kind::Index(..) | Kind::Conditional(_) | Kind::Loop(_)
            ),
        };
        let depth = kind
            .children()
            .iter()
            .map(|child| child.depth)
            .max()
            .unwrap_or(0)
            + usize::from(counts);
        if depth > MAX_DEPTH {
            return Err(self.too_deep());
        }
        self.node_count += 1;
        Ok(Expr {
            id: self.node_count - 1,
            span: start..self.tokens[self.at - 1].1.end,
            kind,
            depth,
        })
    }

    fn too_deep(&self) -> CompileError {
        CompileError::new(
            self.here(),
            format!("the expression nests deeper than the server's limit of {MAX_DEPTH}"),
        )
        .help("split it into variables")
    }

    fn nested(&mut self, rule: Rule, parse: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        self.nesting[rule as usize] += 1;
        if self.nesting[rule as usize] > MAX_DEPTH {
            return Err(self.too_deep());
        }
        let parsed = parse(self);
        self.nesting[rule as usize] -= 1;
        parsed
    }

    fn expression(&mut self) -> Parsed {
        self.nested(Rule::Expression, |parser| {
            let start = parser.here().start;
            let condition = parser.or()?;
            if !parser.eat("?") {
                return Ok(condition);
            }
            let if_true = parser.or()?;
            parser.expect(":")?;
            let if_false = parser.expression()?;
            parser.node(
                start,
                Kind::Conditional(Box::new([condition, if_true, if_false])),
            )
        })
    }

    fn or(&mut self) -> Parsed {
        self.chain("||", Kind::Or, |parser| {
            parser.chain("&&", Kind::And, Self::relation)
        })
    }

    fn chain(
        &mut self,
        symbol: &str,
        make: fn(Vec<Expr>) -> Kind,
        operand: fn(&mut Self) -> Parsed,
    ) -> Parsed {
        let start = self.here().start;
        let first = operand(self)?;
        if !self.sees(symbol) {
            return Ok(first);
        }
        let mut operands = vec![first];
        while self.eat(symbol) {
            operands.push(operand(self)?);
        }
        self.node(start, make(operands))
    }

    fn relation(&mut self) -> Parsed {
        self.nested(Rule::Relation, |parser| {
            parser.binary(
                &["==", "!=", "<", "<=", ">", ">=", "in"],
                Rule::Relation,
                Self::sum,
            )
        })
    }

    fn sum(&mut self) -> Parsed {
        self.nested(Rule::Arithmetic, |parser| {
            parser.binary(&["+", "-"], Rule::Arithmetic, Self::product)
        })
    }

    fn product(&mut self) -> Parsed {
        self.binary(&["*", "/", "%"], Rule::Arithmetic, Self::unary)
    }

    fn binary(&mut self, symbols: &[&str], rule: Rule, operand: fn(&mut Self) -> Parsed) -> Parsed {
        let start = self.here().start;
        let mut left = operand(self)?;
        while let Some(symbol) = symbols.iter().find(|symbol| self.sees(symbol)) {
            let name_span = self.here();
            self.at += 1;
            let right = self.nested(rule, operand)?;
            left = self.node(
                start,
                Call::kind(symbol, name_span, false, vec![left, right]),
            )?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        let first = self.here();
        let symbol = if self.sees("!") { "!" } else { "-" };
        let mut count = 0;
        while (count > 0 || !self.sees_negative_number()) && self.eat(symbol) {
            count += 1;
        }
        let operand = self.member()?;
        if count % 2 == 0 {
            return Ok(operand);
        }
        self.node(first.start, Call::kind(symbol, first, false, vec![operand]))
    }

    fn sees_negative_number(&self) -> bool {
        self.sees("-")
            && matches!(
                self.tokens[self.at + 1].0,
                Token::Integer(_) | Token::Literal(Value::Double(_))
            )
    }

    fn member(&mut self) -> Parsed {
        let start = self.here().start;
        let mut operand = self.primary()?;
        loop {
            let kind = if self.eat(".") {
                let lookup = self.lookup();
                let (name, name_span) = self.word("a field name")?;
                if lookup == Lookup::Required && self.eat("(") {
                    let arguments = self.arguments()?;
                    self.method(operand, name, name_span, arguments)?
                } else {
                    Kind::Select(Box::new(operand), name.to_owned(), lookup)
                }
            } else if self.eat("[") {
                let lookup = self.lookup();
                let index = self.expression()?;
                self.expect("]")?;
                Kind::Index(Box::new([operand, index]), lookup)
            } else if self.sees("{") && operand.dotted_name().is_some() {
                return Err(CompileError::new(
                    operand.span,
                    "a message cannot be constructed here",
                )
                .help("use a map"));
            } else {
                return Ok(operand);
            };
            operand = self.node(start, kind)?;
        }
    }

    fn lookup(&mut self) -> Lookup {
        if self.eat("?") {
            Lookup::Optional
        } else {
            Lookup::Required
        }
    }

    fn word(&mut self, wanted: &str) -> Parsed<(&'a str, Range<usize>)> {
        let (Token::Word(word), span) = self.tokens[self.at].clone() else {
            return Err(self.unexpected(wanted));
        };
        self.at += 1;
        Ok((word, span))
    }

    fn primary(&mut self) -> Parsed {
        let start = self.here().start;
        let negative = self.sees_negative_number() && self.eat("-");
        let kind = if let Some(value) = self.literal(start, negative)? {
            self.at += 1;
            Kind::Constant(value)
        } else if self.eat("(") {
            let inner = self.expression()?;
            self.expect(")")?;
            return Ok(inner);
        } else if self.eat("[") {
            Kind::List(self.separated("]", |parser| {
                Ok(Item {
                    optional: parser.eat("?"),
                    value: parser.expression()?,
                })
            })?)
        } else if self.eat("{") {
            Kind::Map(self.separated("}", |parser| {
                let (optional, key) = (parser.eat("?"), parser.expression()?);
                parser.expect(":")?;
                Ok((
                    key,
                    Item {
                        optional,
                        value: parser.expression()?,
                    },
                ))
            })?)
        } else {
            self.name_or_call()?
        };
        self.node(start, kind)
    }

    fn literal(&self, start: usize, negative: bool) -> Parsed<Option<Value<'static>>> {
        Ok(Some(match self.peek() {
            Token::Literal(Value::Double(value)) if negative => Value::Double(-value),
            Token::Literal(value) => value.clone(),
            Token::Integer(magnitude) => {
                let value = i64::try_from(i128::from(*magnitude) * if negative { -1 } else { 1 });
                Value::Int(value.map_err(|_| {
                    CompileError::new(start..self.here().end, "invalid int literal")
                })?)
            }
            _ => return Ok(None),
        }))
    }

    fn name_or_call(&mut self) -> Parsed<Kind> {
        self.eat(".");
        let (name, span) = self.word("a value")?;
        if RESERVED.contains(&name) {
            return Err(
                CompileError::new(span, format!("`{name}` is a reserved word"))
                    .help("use another name"),
            );
        }
        if !self.eat("(") {
            return Ok(Kind::Name(name.to_owned()));
        }
        let arguments = self.arguments()?;
        Self::function(name, span, arguments)
    }

    fn arguments(&mut self) -> Parsed<Vec<Expr>> {
        let mut arguments = Vec::new();
        while if arguments.is_empty() {
            !self.sees(")")
        } else {
            self.eat(",")
        } {
            arguments.push(self.expression()?);
        }
        self.expect(")").map(|()| arguments)
    }

    /// The entries of a list or map, which may end with a comma.
    fn separated<T>(&mut self, close: &str, entry: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut entries = Vec::new();
        if !self.eat(",") {
            while !self.sees(close) {
                entries.push(entry(self)?);
                if !self.eat(",") {
                    break;
                }
            }
        }
        self.expect(close).map(|()| entries)
    }
}

fn is_operator(name: &str) -> bool {
    name == "in" || name.starts_with(|first: char| first.is_ascii_punctuation())
}

impl Call {
    pub(super) fn kind(
        name: &str,
        name_span: Range<usize>,
        is_method: bool,
        arguments: Vec<Expr>,
    ) -> Kind {
        let name = name.to_owned();
        Kind::Call(Box::new(Self {
            name,
            name_span,
            is_method,
            arguments,
            candidates: Vec::new(),
            is_resolved: false,
        }))
    }
}
