//! What the server's decoder does to each field of a built-in type, from `tables/fields.tsv`.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use crate::cel::Quantity;
use crate::document::{Json, JsonExt, JsonMap, KeyPath, did_you_mean};

/// A row: name, shape, whether a zero survives, and the JSON that an absent field becomes.
struct Field {
    name: &'static str,
    shape: &'static str,
    drops_zero: bool,
    default: Option<Json>,
}

/// A type's rows as text, and as parsed when it is first met.
type Rows = (&'static str, OnceLock<Vec<Field>>);

static TYPES: LazyLock<BTreeMap<&str, Rows>> = LazyLock::new(|| {
    const TABLE: &str = include_str!("tables/fields.tsv");
    // Every run comes here, and `split` is slow.
    let ends = memchr::memmem::find_iter(TABLE.as_bytes(), "\n\n").chain([TABLE.len()]);
    let blocks = ends.scan(0, |start, end| TABLE.get(std::mem::replace(start, end + 2)..end));
    blocks.filter_map(|block| block.split_once('\n')).map(|(name, rows)| (name, (rows, OnceLock::new()))).collect()
});

fn fields_of(type_name: &str) -> Option<&'static [Field]> {
    let (rows, parsed) = TYPES.get(type_name)?;
    let field = |row: &'static str| {
        let mut columns = row.split('\t');
        let (name, shape, zero) = (columns.next()?, columns.next()?, columns.next()?);
        let default = columns.next().and_then(|json| serde_json::from_str(json).ok());
        Some(Field { name, shape, drops_zero: zero == "drop", default })
    };
    Some(parsed.get_or_init(|| rows.lines().filter_map(field).collect()))
}

/// Something in an object that its type has no place for.
#[derive(Debug)]
pub(crate) struct Misfit {
    pub(crate) path: KeyPath,
    /// An unknown field, which the server drops unless asked to be strict. Anything else it refuses.
    pub(crate) is_unknown: bool,
    pub(crate) message: String,
    pub(crate) help: String,
}

/// Called for each struct once its fields are decoded, with the name of its type.
pub(super) type Finish = fn(&str, &mut Json);

/// Drops unknown and empty fields, fills in defaults and makes quantities canonical.
pub(crate) fn decode(value: &mut Json, shape: &str, path: &KeyPath, finish: Finish) -> Vec<Misfit> {
    let mut decoder = Decoder { misfits: Vec::new(), finish };
    decoder.value(value, shape, &|| path.clone());
    decoder.misfits
}

/// A path is built only when there is something to report.
type LazyPath<'p> = &'p dyn Fn() -> KeyPath;

struct Decoder {
    misfits: Vec<Misfit>,
    finish: Finish,
}

impl Decoder {
    fn value(&mut self, value: &mut Json, shape: &str, path: LazyPath<'_>) {
        if value.is_null() {
            *value = zero(shape);
        }
        let (container, inner) = shape.split_at_checked(2).unwrap_or_default();
        match (shape, &mut *value) {
            ("any", _) | (_, Json::Null) | ("bool", Json::Bool(_)) | ("number", Json::Number(_)) => {}
            ("string" | "time" | "intOrString", Json::String(_)) => {}
            ("int" | "intOrString", Json::Number(number)) if number.is_i64() => {}
            ("quantity", Json::String(_) | Json::Number(_)) => self.quantity(value, path),
            (_, Json::Array(items)) if container == "[]" => {
                items.iter_mut().enumerate().for_each(|(index, item)| self.value(item, inner, &|| path().index(index)));
            }
            (_, Json::Object(map)) if container == "{}" => {
                map.iter_mut().for_each(|(key, item)| self.value(item, inner, &|| path().key(key)));
            }
            (_, Json::Object(map)) if shape.contains('.') && container != "[]" => {
                self.fields(map, fields_of(shape).unwrap_or_default(), path);
                (self.finish)(shape, value);
            }
            _ => {
                let wanted = if shape.starts_with("int") { "a whole number" } else { zero(shape).described() };
                let wanted = if container == "[]" {
                    "a list"
                } else if container == "{}" {
                    "a map"
                } else {
                    wanted
                };
                let help =
                    if wanted == "text" { "put it in quotes".to_owned() } else { format!("write {wanted} here") };
                self.refuse(path, format!("must be {wanted}, not {}", value.described()), help);
            }
        }
    }

    fn refuse(&mut self, path: LazyPath<'_>, what: String, help: String) {
        self.misfits.push(Misfit { message: format!("`{}` {what}", path()), path: path(), is_unknown: false, help });
    }

    fn quantity(&mut self, value: &mut Json, path: LazyPath<'_>) {
        match parse_quantity(value) {
            Some(quantity) => *value = quantity.to_string().into(),
            None => self.refuse(path, "is not a quantity".into(), "write it like `500m`, `2` or `8Gi`".into()),
        }
    }

    fn fields(&mut self, map: &mut JsonMap, fields: &[Field], path: LazyPath<'_>) {
        let mut given = std::mem::take(map);
        for field in fields {
            let value = given.remove(field.name).filter(|value| !is_dropped(field, value));
            if let Some(mut value) = value.or_else(|| field.default.clone()) {
                if !value.is_null() {
                    self.value(&mut value, field.shape, &|| path().key(field.name));
                }
                map.insert(field.name.to_owned(), value);
            }
        }
        for key in given.keys() {
            let (path, help) = (path().key(key), did_you_mean(key, &fields.iter().map(|f| f.name).collect::<Vec<_>>()));
            self.misfits.push(Misfit { message: format!("unknown field `{path}`"), path, is_unknown: true, help });
        }
    }
}

pub(super) fn parse_quantity(value: &Json) -> Option<Quantity> {
    Quantity::parse(value.as_str().map_or_else(|| value.to_string(), str::to_owned).trim()).ok()
}

/// Go omits an empty list or map, unless it shows the field as null when absent.
fn is_dropped(field: &Field, value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::Array(items) => items.is_empty() && field.shape.starts_with("[]") && field.default != Some(Json::Null),
        Json::Object(map) => map.is_empty() && field.shape.starts_with("{}"),
        scalar => field.drops_zero && *scalar == zero(field.shape),
    }
}

/// What Go makes of a null inside a list or a map.
fn zero(shape: &str) -> Json {
    match shape {
        "string" | "time" => "".into(),
        "quantity" => "0".into(),
        "int" | "number" | "intOrString" => 0.into(),
        "bool" => false.into(),
        _ if shape.starts_with(['[', '{']) || shape == "any" => Json::Null,
        _ => JsonMap::new().into(),
    }
}

pub(super) fn has_field(type_name: &str, name: &str) -> bool {
    fields_of(type_name).is_some_and(|fields| fields.iter().any(|field| field.name == name))
}
