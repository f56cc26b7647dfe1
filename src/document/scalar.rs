//! What an unquoted YAML scalar means, by the rules of go-yaml, which Helm and kubectl use.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::Json;

/// A scalar before it becomes JSON, where the difference between `1` and `1.0` is lost.
#[derive(Debug, PartialEq)]
pub(super) enum Scalar {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
}

impl Scalar {
    pub(super) fn plain(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
                Self::Bool(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off"
            | "OFF" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ => number(text).unwrap_or_else(|| Self::Text(text.to_owned())),
        }
    }

    /// A scalar under a `!!` tag; `None` when the text is not of that type.
    pub(super) fn tagged(tag: &str, text: &str) -> Option<Self> {
        match (tag, Self::plain(text)) {
            ("null", found @ Self::Null)
            | ("bool", found @ Self::Bool(_))
            | ("int", found @ Self::Integer(_))
            | ("float", found @ Self::Float(_)) => Some(found),
            ("float", Self::Integer(whole)) => Some(Self::Float(whole as f64)),
            ("null" | "bool" | "int" | "float", _) => None,
            ("binary", _) => {
                let bytes = STANDARD.decode(text.replace(['\n', '\r'], "")).ok()?;
                Some(Self::Text(String::from_utf8_lossy(&bytes).into_owned()))
            }
            _ => Some(Self::Text(text.to_owned())),
        }
    }

    /// `None` for infinities and NaN, which JSON cannot hold.
    pub(super) fn into_json(self) -> Option<Json> {
        match self {
            Self::Null => Some(Json::Null),
            Self::Bool(value) => Some(value.into()),
            Self::Integer(value) => serde_json::Number::from_i128(value).map(Json::Number),
            Self::Float(value) => value.is_finite().then(|| number_from_float(value)),
            Self::Text(text) => Some(text.into()),
        }
    }

    /// `None` for null, which JSON cannot have as a key.
    pub(super) fn into_key(self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Bool(value) => Some(value.to_string()),
            Self::Integer(value) => Some(value.to_string()),
            Self::Float(value) => Some(float_key(value as f32)),
            Self::Text(text) => Some(text),
        }
    }
}

/// The number that Go's JSON encoder writes for a float: a whole one has no fraction.
pub(crate) fn number_from_float(value: f64) -> Json {
    let whole = (value.fract() == 0.0 && value.abs() < 2e19)
        .then(|| value.to_string().parse().ok())
        .flatten();
    whole
        .and_then(serde_json::Number::from_i128)
        .map_or_else(|| value.into(), Json::Number)
}

fn float_key(value: f32) -> String {
    let scientific = format!("{value:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        Some(_) => value.to_string(),
        None => scientific
            .to_lowercase()
            .replace("inf", ".inf")
            .replace("nan", ".nan"),
    }
}

fn number(text: &str) -> Option<Scalar> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '+' | '-' | '.')) {
        return None;
    }
    let digits = if text.starts_with('.') {
        text.to_owned()
    } else {
        text.replace('_', "")
    };
    integer(&digits).map(Scalar::Integer).or_else(|| {
        let decimal = digits
            .bytes()
            .all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
        digits
            .parse()
            .ok()
            .filter(|value: &f64| decimal && value.is_finite())
            .map(Scalar::Float)
    })
}

fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = i128::from(
        u64::from_str_radix(digits, radix)
            .ok()
            .filter(|_| !digits.starts_with('+'))?,
    );
    let value = if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    };
    (value >= i64::MIN.into()).then_some(value)
}
