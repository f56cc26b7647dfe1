//! CEL that reads a path and cannot fail, whatever the object holds.

use crate::cel::{is_identifier, quote};

/// The value under `keys`, or null. `.?` alone is not enough: on a list it is an error.
pub(super) fn read(base: &str, keys: &[&str], base_is_map: bool) -> String {
    let reach = |depth: usize| match depth {
        0 => base.to_owned(),
        _ => {
            let step = |key: &&str| {
                if is_identifier(key) {
                    format!(".?{key}")
                } else {
                    format!("[?{}]", quote(key))
                }
            };
            format!(
                "{base}{}.orValue(null)",
                keys[..depth].iter().map(step).collect::<String>()
            )
        }
    };
    let known_maps = if base_is_map {
        1 + usize::from(keys.first() == Some(&"metadata"))
    } else {
        0
    };
    let guards: Vec<_> = (known_maps..keys.len())
        .map(|depth| format!("type({}) == map", reach(depth)))
        .collect();
    if guards.is_empty() {
        reach(keys.len())
    } else {
        format!("({} ? {} : null)", guards.join(" && "), reach(keys.len()))
    }
}

/// With `dyn`, the server's type check against the CRD has nothing to warn of.
pub(super) fn read_object(variable: &str, keys: &[&str]) -> String {
    read(&format!("dyn({variable})"), keys, true)
}
