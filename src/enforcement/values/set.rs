//! The `--set` flags, by Helm's grammar: `a.b[0].c=x,d={y,z}`.

use std::io::Read;

use super::merge::{overlay, through_floats};
use crate::document::{
    Code, Input, Json, JsonExt, JsonMap, KeyPath, MAX_DOCUMENT_BYTES, Place, Problem, Source,
};

const MAX_INDEX: usize = 65_536;
const MAX_DOTS: usize = 30;
const MAX_STEPS: usize = 100;

/// In Helm's order of precedence, lowest first, wherever they stand on the command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SetFlag {
    Json,
    Typed,
    String,
    File,
    Literal,
}

impl SetFlag {
    fn name(self) -> &'static str {
        match self {
            Self::Json => "--set-json",
            Self::Typed => "--set",
            Self::String => "--set-string",
            Self::File => "--set-file",
            Self::Literal => "--set-literal",
        }
    }
}

/// Applies one flag. Gives each path that it set, and where.
pub(super) fn apply(
    flag: SetFlag,
    text: &str,
    values: &mut JsonMap,
) -> Result<Vec<(KeyPath, Place)>, Problem> {
    let mut parser = Parser {
        flag,
        text,
        at: 0,
        start: 0,
        dots: 0,
        path: KeyPath::ROOT,
    };
    let source = Source::new(flag.name().into(), 1, text.to_owned());
    let place = |parser: &Parser<'_>| {
        Place::new(
            source.clone(),
            parser.start..text[..parser.at].trim_end_matches(',').len(),
        )
    };
    let failure = |parser: &Parser<'_>, Refusal(why, help)| {
        Problem::error(
            Code::InvalidSet,
            format!("invalid `{}`: {why}", flag.name()),
        )
        .at(place(parser))
        .help(help)
    };
    let mut assigned = Vec::new();
    if flag == SetFlag::Json && text.trim_start().starts_with('{') {
        parser.at = text.len();
        let layer: JsonMap =
            serde_json::from_str(text).map_err(|error| failure(&parser, Refusal::json(&error)))?;
        overlay(values, &layer);
        for (path, _) in KeyPath::ROOT.leaves(&layer) {
            assigned.push((path, place(&parser)));
        }
    }
    while parser.at < text.len() {
        (parser.start, parser.dots, parser.path) = (parser.at, 0, KeyPath::ROOT);
        parser
            .entry(values)
            .map_err(|refusal| failure(&parser, refusal))?;
        assigned
            .extend((parser.path != KeyPath::ROOT).then(|| (parser.path.clone(), place(&parser))));
    }
    Ok(assigned)
}

/// What is wrong, and the mend.
struct Refusal(String, &'static str);

impl Refusal {
    fn json(error: &serde_json::Error) -> Self {
        Self(
            format!("this is not JSON: {error}"),
            "put text in double quotes, as in `--set-json 'key=\"text\"'`",
        )
    }
}

/// Helm treats running out of text as success, yet loses a list item that was being built.
#[derive(PartialEq)]
enum Ending {
    Complete,
    RanOut,
}

struct Parser<'t> {
    flag: SetFlag,
    text: &'t str,
    at: usize,
    // Of the assignment being read:
    start: usize,
    dots: usize,
    path: KeyPath,
}

impl Parser<'_> {
    fn next(&mut self) -> Option<char> {
        self.text[self.at..]
            .chars()
            .next()
            .inspect(|character| self.at += character.len_utf8())
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.text[self.at..].starts_with(wanted) && self.next().is_some()
    }

    /// The text up to one of `stops`, and which it was.
    fn until(&mut self, stops: &str) -> (String, Option<char>) {
        let mut taken = String::new();
        loop {
            match self.next() {
                Some('\\') if self.flag != SetFlag::Literal => taken.extend(self.next()),
                Some(character) if !stops.contains(character) => taken.push(character),
                stop => return (taken, stop),
            }
        }
    }

    fn entry(&mut self, map: &mut JsonMap) -> Result<Ending, Refusal> {
        let (key, stop) = self.until(if self.flag == SetFlag::Literal {
            "=[."
        } else {
            "=[.,"
        });
        if stop.is_none() && key.is_empty() {
            return Ok(Ending::RanOut);
        }
        self.path = self.path.key(&key);
        let (value, ending) = match (stop, map.remove(&key)) {
            (Some('='), _) => self.value()?,
            (Some('['), existing) => self.list(existing)?,
            (Some('.'), None) => self.map(JsonMap::new())?,
            (Some('.'), Some(Json::Object(existing))) => self.map(existing)?,
            (Some('.'), Some(other)) => return Err(self.is_already(&other)),
            _ => {
                return Err(Refusal(
                    format!("`{}` has no value", self.path),
                    "write `key=value`, and a comma in a value as `\\,`",
                ));
            }
        };
        if stop == Some('.') && value.as_object().is_some_and(JsonMap::is_empty) {
            let no_key = Refusal(
                "a key is empty".to_owned(),
                "remove the stray dot, or write it as `\\.`",
            );
            return if ending == Ending::Complete {
                Err(no_key)
            } else {
                Ok(ending)
            };
        }
        map.extend((!key.is_empty()).then_some((key, value)));
        Ok(ending)
    }

    fn is_already(&self, existing: &Json) -> Refusal {
        Refusal(
            format!("`{}` is already {}", self.path, existing.described()),
            "set the whole value with `--set-json`",
        )
    }

    fn map(&mut self, mut map: JsonMap) -> Result<(Json, Ending), Refusal> {
        self.dots += 1;
        if self.dots > MAX_DOTS {
            return Err(Refusal(
                format!("a key nests deeper than Helm's limit of {MAX_DOTS}"),
                "use a values file",
            ));
        }
        self.entry(&mut map).map(|ending| (map.into(), ending))
    }

    /// After a `[`.
    fn list(&mut self, existing: Option<Json>) -> Result<(Json, Ending), Refusal> {
        let mut items = match existing {
            None => Vec::new(),
            Some(Json::Array(items)) => items,
            Some(other) => return Err(self.is_already(&other)),
        };
        let (digits, stop) = self.until("]");
        let index = digits.parse().ok().filter(|index| {
            *index <= MAX_INDEX && stop.is_some() && self.path.steps().len() < MAX_STEPS
        });
        let index = index.ok_or_else(|| {
            Refusal(
                format!("`{digits}` is not an index from 0 to {MAX_INDEX}"),
                "write it like `list[0]`",
            )
        })?;
        self.path = self.path.index(index);
        let existing = items.get(index).cloned().filter(|item| !item.is_null());
        let (item, ending) = match (self.until("[.="), existing) {
            ((stray, _), _) if !stray.is_empty() => {
                return Err(Refusal(
                    format!("`{stray}` follows an index"),
                    "put `.` before it",
                ));
            }
            ((_, None), _) => return Ok((items.into(), Ending::RanOut)),
            ((_, Some('=')), _) => (self.value()?.0, Ending::Complete),
            ((_, Some('[')), existing) => self.list(existing)?,
            (_, existing) => {
                let mut map = if let Some(Json::Object(map)) = existing {
                    map
                } else {
                    JsonMap::new()
                };
                self.entry(&mut map).map(|ending| (map.into(), ending))?
            }
        };
        if ending == Ending::Complete || index < items.len() {
            items.resize(items.len().max(index + 1), Json::Null);
            items[index] = item;
        }
        Ok((items.into(), ending))
    }

    /// After a `=`.
    fn value(&mut self) -> Result<(Json, Ending), Refusal> {
        let flag = self.flag;
        let value = match flag {
            SetFlag::Literal => self.until("").0.into(),
            SetFlag::Json => self.json()?,
            _ if self.at == self.text.len() => return Ok(("".into(), Ending::RanOut)),
            _ if self.eat('{') => self.braced_list()?,
            _ => {
                let text = self.until(",").0;
                self.scalar(text)?
            }
        };
        Ok((value, Ending::Complete))
    }

    fn braced_list(&mut self) -> Result<Json, Refusal> {
        let mut items = Vec::new();
        loop {
            let (text, stop) = self.until(",}");
            let stop =
                stop.ok_or_else(|| Refusal("a list is not closed".to_owned(), "end it with `}`"))?;
            items.push(self.scalar(text)?);
            if stop == '}' {
                self.eat(',');
                return Ok(items.into());
            }
        }
    }

    /// Skips blanks, and a comma after them. True if the value ended there.
    fn at_separator(&mut self) -> bool {
        self.at = self.text.len() - self.text[self.at..].trim_start().len();
        self.at == self.text.len() || self.eat(',')
    }

    fn json(&mut self) -> Result<Json, Refusal> {
        if self.at_separator() {
            return Ok(Json::Null);
        }
        let mut stream =
            serde_json::Deserializer::from_str(&self.text[self.at..]).into_iter::<Json>();
        let parsed = stream.next().transpose();
        self.at = if parsed.is_ok() {
            self.at + stream.byte_offset()
        } else {
            self.text.len()
        };
        self.at_separator();
        Ok(through_floats(
            &parsed
                .map_err(|error| Refusal::json(&error))?
                .unwrap_or_default(),
        ))
    }

    fn scalar(&self, text: String) -> Result<Json, Refusal> {
        Ok(match (self.flag, text.to_ascii_lowercase().as_str()) {
            (SetFlag::File, _) => read_file(&text)?.into(),
            (SetFlag::Typed, "true") => true.into(),
            (SetFlag::Typed, "false") => false.into(),
            (SetFlag::Typed, "null") => Json::Null,
            (SetFlag::Typed, digits) if digits == "0" || !digits.starts_with('0') => {
                digits.parse::<i64>().map_or(text.into(), Json::from)
            }
            _ => text.into(),
        })
    }
}

/// The bytes as they are: Helm decodes nothing here.
fn read_file(path: &str) -> Result<String, Refusal> {
    let (input, mut bytes) = (Input::named(path), Vec::new());
    let unreadable =
        |why: String| Refusal(why, "check the path, and that the file is at most 64 MiB");
    let reader = input
        .open()
        .map_err(|problems| unreadable(problems.to_string()))?;
    match reader
        .take(MAX_DOCUMENT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
    {
        Ok(size) if size <= MAX_DOCUMENT_BYTES => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Ok(_) => Err(unreadable(format!("`{path}` is too large"))),
        Err(error) => Err(unreadable(input.unreadable(&error).message)),
    }
}
