//! A JSON patch as the server applies it, which is looser than RFC 6902: a missing key reads as null,
//! `replace` adds one, and an index may count from the end.
//!
//! Follows `patch.go` of `gopkg.in/evanphx/json-patch.v4`.

use crate::document::{Json, JsonExt};

/// The server's limit on what `copy` may add, without which a short patch could fill the memory.
const MOST_BYTES_COPIED: usize = 3 << 20;
/// No object that the server takes is as deep, and ours are walked on the stack.
const DEEPEST: usize = 1000;

pub(in crate::server::stages) struct Failed {
    /// Of the operation.
    pub(in crate::server::stages) index: usize,
    pub(in crate::server::stages) why: String,
    /// A `test` did not hold.
    pub(in crate::server::stages) is_test: bool,
}

/// After an error, `object` is half patched.
pub(in crate::server::stages) fn apply(
    object: &mut Json,
    operations: &[Json],
) -> Result<(), Failed> {
    let mut copied = 0;
    for (index, operation) in operations.iter().enumerate() {
        let path = operation.text_at(&["path"]);
        match run(object, operation, &mut copied) {
            Ok(true) => {}
            Ok(false) => {
                return Err(Failed {
                    index,
                    why: format!("testing value {path} failed: test failed"),
                    is_test: true,
                });
            }
            Err(why) => {
                return Err(Failed {
                    index,
                    why,
                    is_test: false,
                });
            }
        }
    }
    Ok(())
}

/// Whether it holds, as all but a `test` do.
fn run(object: &mut Json, operation: &Json, copied: &mut usize) -> Result<bool, String> {
    let (name, value) = (operation.text_at(&["op"]), operation.at(&["value"]));
    let path = operation
        .at(&["path"])
        .as_str()
        .ok_or(format!("{name} operation has no path"))?;
    let from = operation.text_at(&["from"]);
    let done = match name {
        "test" if path.is_empty() => return Ok(object == value),
        "test" => {
            return get(object, path)
                .map(|found| found == *value)
                .ok_or_else(|| missing(name, path));
        }
        "replace" if path.is_empty() && value.is_object() => {
            *object = value.clone();
            Some(())
        }
        "replace" => replace(object, path, value.clone()),
        "add" => add(object, path, value.clone()),
        "remove" => remove(object, path).map(drop),
        "move" => {
            let moved = remove(object, from).ok_or_else(|| missing(name, from))?;
            add(object, path, moved)
        }
        "copy" => {
            let copy = get(object, from).ok_or_else(|| missing(name, from))?;
            *copied += copy.to_string().len();
            if *copied > MOST_BYTES_COPIED {
                return Err(format!(
                    "the copies come to more than {MOST_BYTES_COPIED} bytes"
                ));
            }
            add(object, path, copy)
        }
        _ => return Err(format!("Unexpected kind: {name}")),
    };
    done.map(|()| true).ok_or_else(|| missing(name, path))
}

fn missing(operation: &str, path: &str) -> String {
    format!("{operation} operation does not apply: doc is missing path: {path}: missing value")
}

/// The list or map that holds the path's last step, and that step.
fn parent<'o>(object: &'o mut Json, path: &str) -> Option<(&'o mut Json, String)> {
    let mut steps: Vec<_> = path
        .split('/')
        .skip(1)
        .map(|step| step.replace("~1", "/").replace("~0", "~"))
        .collect();
    let (last, mut within) = (steps.pop()?, object);
    for step in steps {
        within = match within {
            Json::Array(items) => items.get_mut(step.parse::<usize>().ok()?)?,
            other => other.get_mut(&step)?,
        };
    }
    Some((within, last))
}

/// Of `count` places.
fn position(step: &str, count: usize) -> Option<usize> {
    let index: isize = step.parse().ok()?;
    let index = if index < 0 {
        count.checked_add_signed(index)?
    } else {
        index.unsigned_abs()
    };
    (index < count).then_some(index)
}

fn get(object: &mut Json, path: &str) -> Option<Json> {
    match parent(object, path)? {
        (Json::Object(map), key) => Some(map.get(&key).cloned().unwrap_or_default()),
        (Json::Array(items), step) => Some(items[position(&step, items.len())?].clone()),
        _ => None,
    }
}

fn add(object: &mut Json, path: &str, value: Json) -> Option<()> {
    if path.matches('/').count() + depth(&value) > DEEPEST {
        return None;
    }
    match parent(object, path)? {
        (Json::Object(map), key) => drop(map.insert(key, value)),
        (Json::Array(items), step) if step == "-" => items.push(value),
        (Json::Array(items), step) => items.insert(position(&step, items.len() + 1)?, value),
        _ => return None,
    }
    Some(())
}

fn replace(object: &mut Json, path: &str, value: Json) -> Option<()> {
    let (Json::Array(items), step) = parent(object, path)? else {
        return add(object, path, value);
    };
    let index = position(&step, items.len())?;
    items[index] = value;
    Some(())
}

fn remove(object: &mut Json, path: &str) -> Option<Json> {
    match parent(object, path)? {
        (Json::Object(map), key) => map.remove(&key),
        (Json::Array(items), step) => Some(items.remove(position(&step, items.len())?)),
        _ => None,
    }
}

fn depth(value: &Json) -> usize {
    let parts = value
        .items_at(&[])
        .iter()
        .chain(value.entries_at(&[]).map(|(_, field)| field));
    parts.map(|part| 1 + depth(part)).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn patched(operation: Json) -> Option<Json> {
        let mut object = json!({"a/b": 1, "list": [1, 2]});
        apply(&mut object, &[operation]).ok().map(|()| object)
    }

    #[test]
    fn it_is_as_loose_as_the_server() {
        assert_eq!(
            patched(json!({"op": "replace", "path": "/new", "value": 2})).unwrap()["new"],
            2
        );
        assert_eq!(
            patched(json!({"op": "remove", "path": "/list/-1"})).unwrap()["list"],
            json!([1])
        );
        assert_eq!(
            patched(json!({"op": "move", "from": "/a~1b", "path": "/list/-"})),
            Some(json!({"list": [1, 2, 1]}))
        );
        assert!(patched(json!({"op": "test", "path": "/new", "value": null})).is_some());
        assert!(patched(json!({"op": "remove", "path": "/new"})).is_none());
        assert!(patched(json!({"op": "add", "path": "/new/deeper", "value": 1})).is_none());
    }

    #[test]
    fn copies_cannot_fill_the_memory() {
        let doubling = vec![json!({"op": "copy", "from": "/list", "path": "/list/-"}); 60];
        let failed = apply(&mut json!({"list": [1]}), &doubling).err().unwrap();
        assert!(
            failed.why.starts_with("the copies come to"),
            "{}",
            failed.why
        );
    }
}
