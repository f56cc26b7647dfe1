//! Which fields differ between two objects.
//!
//! Follows `typed/compare.go` of structured-merge-diff.

use std::collections::BTreeMap;

use super::field_set::{FieldSet, Path};
use super::parts::{Form, form_of, parts};
use crate::document::Json;
use crate::server::schema::View;

#[derive(Default)]
pub(super) struct Comparison {
    /// Added or modified.
    pub(super) written: FieldSet,
    pub(super) removed: FieldSet,
    path: Path,
}

/// The values that one element has before and after. A stored list may hold an item twice.
struct Sides<'v, 's> {
    before: Vec<&'v Json>,
    after: Vec<&'v Json>,
    view: View<'s>,
}

impl Comparison {
    pub(super) fn new(before: &Json, after: &Json, view: View<'_>) -> Self {
        let mut comparison = Self::default();
        comparison.value(Some(before), Some(after), view);
        comparison
    }

    fn value(&mut self, before: Option<&Json>, after: Option<&Json>, view: View<'_>) {
        if before == after {
            return;
        }
        let [old_form, new_form] = [before, after].map(|side| Some(form_of(side?, view)));
        // Where the form changes, the parts of the old one are removed.
        if let Some(form) = old_form.filter(|_| old_form != new_form) {
            self.parts(before, after, form, view);
        }
        if let Some(form) = new_form {
            self.parts(before, after, form, view);
        }
        match (before, after) {
            (None, _) => self.mark_written(),
            (_, None) => self.mark_removed(),
            _ => {}
        }
    }

    fn mark_written(&mut self) {
        self.written.insert(self.path.clone());
    }

    fn mark_removed(&mut self) {
        self.removed.insert(self.path.clone());
    }

    fn parts(&mut self, before: Option<&Json>, after: Option<&Json>, form: Form, view: View<'_>) {
        let mut all = BTreeMap::new();
        for (side, is_before) in [(before, true), (after, false)] {
            for part in parts(side, form, view) {
                let empty = Sides {
                    before: Vec::new(),
                    after: Vec::new(),
                    view: part.view,
                };
                let sides = all.entry(part.element).or_insert(empty);
                if is_before {
                    &mut sides.before
                } else {
                    &mut sides.after
                }
                .push(part.value);
            }
        }
        if all.is_empty() && before.is_some() && after.is_some() {
            self.mark_written();
        }
        for (element, sides) in all {
            self.path.push(element);
            self.sides(&sides);
            self.path.pop();
        }
    }

    /// The copies of an item count as one leaf.
    fn sides(
        &mut self,
        Sides {
            before,
            after,
            view,
        }: &Sides<'_, '_>,
    ) {
        let (old, new) = (before.first().copied(), after.first().copied());
        match (before.len() > 1, after.len() > 1) {
            (false, false) => self.value(old, new, *view),
            (true, true) if before == after => {}
            (true, true) => self.mark_written(),
            (true, false) => {
                self.value(None, new, *view);
                self.mark_removed();
            }
            (false, true) => {
                self.value(old, None, *view);
                self.mark_written();
            }
        }
    }
}
