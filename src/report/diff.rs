//! Unified diffs: of a stale folder, and of what a mutation does to an object.

use similar::TextDiff;

use super::inert;
use crate::document::{Json, to_yaml};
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

/// As YAML, with two lines around each change and no line numbers.
pub(super) fn of_objects(before: &Json, after: &Json) -> String {
    let (before, after) = (to_yaml(before), to_yaml(after));
    let diff = TextDiff::from_lines(&before, &after);
    let mut hunks = Vec::new();
    for hunk in diff.unified_diff().context_radius(2).iter_hunks() {
        hunks.push(String::from_iter(
            hunk.iter_changes()
                .map(|line| format!("{} {line}", line.tag())),
        ));
    }
    hunks.join("  …\n")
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
