//! CEL that reads a path and cannot fail, whatever the object holds.

use crate::cel::{is_identifier, quote};

/// The value under `keys`, or null.
pub(super) fn read(base: &str, keys: &[&str]) -> String {
    guarded(base, keys, 0)
}

/// The same, of `object` or `oldObject`. With `dyn`, the server's type check against the CRD has nothing to warn of.
pub(super) fn read_object(variable: &str, keys: &[&str]) -> String {
    let known_maps = if keys.first() == Some(&"metadata") {
        2
    } else {
        1
    };
    guarded(&format!("dyn({variable})"), keys, known_maps)
}

/// `.?` on a list is an error, so each step after the first `known_maps` asks for a map first.
fn guarded(base: &str, keys: &[&str], known_maps: usize) -> String {
    let guards: Vec<_> = (known_maps..keys.len())
        .map(|depth| format!("type({}) == map", unguarded(base, &keys[..depth])))
        .collect();
    let value = unguarded(base, keys);
    if guards.is_empty() {
        return value;
    }
    format!("({} ? {value} : null)", guards.join(" && "))
}

fn unguarded(base: &str, keys: &[&str]) -> String {
    if keys.is_empty() {
        return base.to_owned();
    }
    let steps: String = keys.iter().copied().map(optional_step).collect();
    format!("{base}{steps}.orValue(null)")
}

fn optional_step(key: &str) -> String {
    if is_identifier(key) {
        format!(".?{key}")
    } else {
        format!("[?{}]", quote(key))
    }
}
