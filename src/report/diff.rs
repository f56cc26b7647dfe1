//! A stale folder, as a unified diff.

use similar::TextDiff;

use super::inert;
use crate::enforcement::render::Change;

pub(crate) fn changes(changes: &[Change]) -> String {
    let of_change = |change: &Change| {
        let name = |side: &Option<String>| {
            side.as_ref()
                .map_or("/dev/null".into(), |_| change.path.to_string_lossy())
        };
        let diff = TextDiff::from_lines(
            change.before.as_deref().unwrap_or_default(),
            change.after.as_deref().unwrap_or_default(),
        );
        let text = diff
            .unified_diff()
            .header(&name(&change.before), &name(&change.after))
            .to_string();
        text.lines()
            .map(|line| format!("{}\n", inert(line)))
            .collect::<String>()
    };
    changes.iter().map(of_change).collect()
}
