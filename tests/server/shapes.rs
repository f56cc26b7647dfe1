//! Seeded random schemas, and values that mostly fit them.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::support::{pick, some};

/// A schema, values that fit it, and values that do not.
const SCALARS: [(&str, &str, &str); 22] = [
    (
        r#"{"type": "string"}"#,
        r#"["a", "b", "", "é"]"#,
        "[1, true]",
    ),
    (
        r#"{"type": "string", "default": "d"}"#,
        r#"["a", "d"]"#,
        "[[]]",
    ),
    (
        r#"{"type": "string", "nullable": true}"#,
        r#"["a", null]"#,
        "[{}]",
    ),
    (
        r#"{"type": "string", "enum": ["on", "off"]}"#,
        r#"["on", "off"]"#,
        r#"["On", 0]"#,
    ),
    (
        r#"{"type": "string", "minLength": 1, "maxLength": 2}"#,
        r#"["a", "éé"]"#,
        r#"["", "abc"]"#,
    ),
    (
        r#"{"type": "string", "pattern": "^[a-c]+$"}"#,
        r#"["a", "cab"]"#,
        r#"["d", "a\n"]"#,
    ),
    (
        r#"{"type": "string", "format": "date-time"}"#,
        r#"["2026-01-02T03:04:05Z", "2026-01-02T03:04:05.5+01:00"]"#,
        r#"["2026-01-02", "2026-13-02T03:04:05Z"]"#,
    ),
    (
        r#"{"type": "string", "format": "date"}"#,
        r#"["2026-01-02"]"#,
        r#"["2026-02-30", "today"]"#,
    ),
    (
        r#"{"type": "string", "format": "duration"}"#,
        r#"["1h30m", "3 days"]"#,
        r#"["soon", "5"]"#,
    ),
    (
        r#"{"type": "string", "format": "ipv4"}"#,
        r#"["10.0.0.1", "010.0.0.1"]"#,
        r#"["10.0.0", "::1"]"#,
    ),
    (
        r#"{"type": "string", "format": "cidr"}"#,
        r#"["10.0.0.0/8", "::/0"]"#,
        r#"["10.0.0.0", "10.0.0.0/33"]"#,
    ),
    (
        r#"{"type": "string", "format": "hostname"}"#,
        r#"["plc.example.com", "a"]"#,
        r#"["-a", "a..b", "a.1"]"#,
    ),
    (
        r#"{"type": "string", "format": "byte"}"#,
        r#"["YQ==", "YWJj"]"#,
        r#"["YQ", "", "!"]"#,
    ),
    (r#"{"type": "integer"}"#, "[0, 1, -7]", r#"[1.5, "1"]"#),
    (
        r#"{"type": "integer", "format": "int32", "default": 3}"#,
        "[3, 2147483647]",
        "[2147483648]",
    ),
    (
        r#"{"type": "integer", "minimum": 1, "maximum": 9, "exclusiveMaximum": true}"#,
        "[1, 8]",
        "[0, 9]",
    ),
    (r#"{"type": "integer", "multipleOf": 5}"#, "[0, 15]", "[7]"),
    (
        r#"{"type": "number", "minimum": 0.5}"#,
        "[0.5, 2, 1e21]",
        r#"[0, -0.25, "1"]"#,
    ),
    (r#"{"type": "boolean"}"#, "[true, false]", r#"["true"]"#),
    (
        r#"{"x-kubernetes-int-or-string": true}"#,
        r#"[1, "50%"]"#,
        "[true, 1.5]",
    ),
    (
        r#"{"type": "string", "anyOf": [{"maxLength": 1}, {"pattern": "^x"}], "not": {"enum": ["q"]}}"#,
        r#"["a", "xyz"]"#,
        r#"["abc", "q"]"#,
    ),
    (
        r#"{"type": "object", "x-kubernetes-preserve-unknown-fields": true}"#,
        r#"[{}, {"a": 1}, {"a": {"b": [1]}, "c": null}, {"a": {"d": 2}}]"#,
        "[1]",
    ),
];

const FIELDS: [&str; 4] = ["a", "b", "max-flow", "if"];
const KEYS: [&str; 3] = ["x", "y", "z.io/w"];

/// One value in this many is wrong on purpose.
const ODDS_OF_A_SLIP: u32 = 25;

pub struct Shape {
    pub schema: Value,
    parts: Parts,
}

enum Parts {
    Scalar {
        right: Vec<Value>,
        wrong: Vec<Value>,
    },
    Object(Vec<(&'static str, Shape)>),
    Map(Box<Shape>),
    List(Box<Shape>),
    /// A list of objects, told apart by their `name`.
    KeyedList(Box<Shape>),
}

impl Shape {
    pub fn object(random: &mut Rng, depth: u32) -> Self {
        let fields: Vec<_> = FIELDS[..random.usize(2..=FIELDS.len())]
            .iter()
            .map(|name| (*name, Self::any(random, depth)))
            .collect();
        let mut schema = json!({"type": "object", "properties": {}});
        for (name, shape) in &fields {
            schema["properties"][name] = shape.schema.clone();
        }
        sometimes(random, &mut schema, "required", json!(["a"]));
        sometimes(
            random,
            &mut schema,
            "x-kubernetes-map-type",
            json!("atomic"),
        );
        let rule = pick(
            random,
            &[
                json!({"rule": "has(self.a) || !has(self.b)", "message": "b needs a", "fieldPath": ".b"}),
                json!({"rule": "has(self.a)", "reason": "FieldValueRequired", "messageExpression": "'no a, and b: ' + string(has(self.b))"}),
            ],
        );
        sometimes(
            random,
            &mut schema,
            "x-kubernetes-validations",
            json!([rule]),
        );
        Self {
            schema,
            parts: Parts::Object(fields),
        }
    }

    fn any(random: &mut Rng, depth: u32) -> Self {
        if depth == 0 {
            return Self::scalar(random);
        }
        match random.u32(..8) {
            0 => Self::object(random, depth - 1),
            1 => Self::map(random, depth - 1),
            2 => Self::list(random, depth - 1),
            3 => Self::set(random),
            4 => Self::keyed_list(random, depth - 1),
            _ => Self::scalar(random),
        }
    }

    fn scalar(random: &mut Rng) -> Self {
        Self::of_row(pick(random, &SCALARS))
    }

    fn of_row((schema, right, wrong): (&str, &str, &str)) -> Self {
        let [right, wrong] = [right, wrong].map(|list| serde_json::from_str(list).unwrap());
        Self {
            schema: serde_json::from_str(schema).unwrap(),
            parts: Parts::Scalar { right, wrong },
        }
    }

    fn map(random: &mut Rng, depth: u32) -> Self {
        let value = Self::any(random, depth);
        let mut schema = json!({"type": "object", "additionalProperties": value.schema, "maxProperties": random.u32(2..5)});
        sometimes(
            random,
            &mut schema,
            "x-kubernetes-map-type",
            json!("atomic"),
        );
        sometimes(
            random,
            &mut schema,
            "x-kubernetes-validations",
            json!([{"rule": "!('y' in self) || 'x' in self"}]),
        );
        Self {
            schema,
            parts: Parts::Map(Box::new(value)),
        }
    }

    fn list(random: &mut Rng, depth: u32) -> Self {
        let item = Self::any(random, depth);
        let mut schema = list_schema(random, &item);
        sometimes(random, &mut schema, "minItems", json!(1));
        Self {
            schema,
            parts: Parts::List(Box::new(item)),
        }
    }

    fn set(random: &mut Rng) -> Self {
        let item = Self::of_row(SCALARS[0]);
        let mut schema = list_schema(random, &item);
        schema["x-kubernetes-list-type"] = json!("set");
        Self {
            schema,
            parts: Parts::List(Box::new(item)),
        }
    }

    fn keyed_list(random: &mut Rng, depth: u32) -> Self {
        let mut item = Self::object(random, depth);
        item.schema["properties"]["name"] = json!({"type": "string"});
        item.schema["required"] = json!(["name"]);
        let mut schema = list_schema(random, &item);
        schema["x-kubernetes-list-type"] = json!("map");
        schema["x-kubernetes-list-map-keys"] = json!(["name"]);
        Self {
            schema,
            parts: Parts::KeyedList(Box::new(item)),
        }
    }

    /// Puts a transition rule on some fields of an object that is in no list.
    pub fn with_transition_rules(mut self, random: &mut Rng) -> Self {
        for field in self.schema["properties"]
            .as_object_mut()
            .unwrap()
            .values_mut()
        {
            let rule = pick(
                random,
                &[
                    json!({"rule": "self == oldSelf", "message": "is immutable"}),
                    json!({"rule": "oldSelf.hasValue()", "optionalOldSelf": true, "reason": "FieldValueForbidden"}),
                ],
            );
            if random.u32(..8) == 0 {
                field["x-kubernetes-validations"] = json!([rule]);
            }
        }
        self
    }

    pub fn value(&self, random: &mut Rng) -> Value {
        if random.u32(..ODDS_OF_A_SLIP) == 0 {
            return self.slip(random);
        }
        match &self.parts {
            Parts::Scalar { right, .. } => pick(random, right),
            Parts::Object(fields) => {
                let mut object = Map::new();
                for (name, shape) in fields {
                    if random.u32(..4) != 0 {
                        object.insert((*name).to_owned(), shape.value(random));
                    }
                }
                object.into()
            }
            Parts::Map(value) => some(random, &KEYS)
                .into_iter()
                .map(|key| (key, value.value(random)))
                .collect(),
            Parts::List(item) => (0..random.u32(..4)).map(|_| item.value(random)).collect(),
            Parts::KeyedList(item) => {
                let mut names = some(random, &KEYS);
                random.shuffle(&mut names);
                names
                    .into_iter()
                    .map(|name| item.named(name, random))
                    .collect()
            }
        }
    }

    fn named(&self, name: &str, random: &mut Rng) -> Value {
        let mut item = self.value(random);
        if item.is_object() {
            item["name"] = json!(name);
        }
        item
    }

    fn slip(&self, random: &mut Rng) -> Value {
        if random.u32(..4) == 0 {
            return Value::Null;
        }
        match &self.parts {
            Parts::Scalar { wrong, .. } => pick(random, wrong),
            Parts::Object(_) => pick(random, &[json!({"typo": 1}), json!("text")]),
            Parts::Map(_) => json!([]),
            Parts::List(_) => json!({}),
            Parts::KeyedList(_) => pick(
                random,
                &[json!([{"name": "x"}, {"name": "x"}]), json!([{}])],
            ),
        }
    }
}

fn list_schema(random: &mut Rng, item: &Shape) -> Value {
    let mut schema = json!({"type": "array", "items": item.schema, "maxItems": random.u32(2..6)});
    sometimes(
        random,
        &mut schema,
        "x-kubernetes-validations",
        json!([{"rule": "size(self) != 2"}]),
    );
    schema
}

fn sometimes(random: &mut Rng, schema: &mut Value, keyword: &str, value: Value) {
    if random.u32(..5) == 0 {
        schema[keyword] = value;
    }
}
