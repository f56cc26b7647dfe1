//! A stale folder, as a unified diff.

use similar::TextDiff;

use super::inert;
use crate::enforcement::render::Change;

pub(crate) fn changes(changes: &[Change]) -> String {
    let mut text = String::new();
    for change in changes {
        for line in unified(change).lines() {
            text.extend([&inert(line), "\n"]);
        }
    }
    text
}

fn unified(change: &Change) -> String {
    let path = change.path.to_string_lossy();
    let sides = [&change.before, &change.after];
    let [old_name, new_name] = sides.map(|side| if side.is_some() { &path } else { "/dev/null" });
    let [before, after] = sides.map(|side| side.as_deref().unwrap_or_default());
    TextDiff::from_lines(before, after)
        .unified_diff()
        .header(old_name, new_name)
        .to_string()
}
