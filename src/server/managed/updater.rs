//! An apply or an update, and what it does to everyone's ownership.
//!
//! Follows `merge/update.go` of structured-merge-diff, and `stripmeta.go`, `managedfieldsupdater.go`
//! and `lastappliedmanager.go` in `k8s.io/apimachinery/pkg/util/managedfields/internal`.

use super::compare::Comparison;
use super::field_set::{Element, FieldSet, path_text};
use super::managers::{Holding, Manager, Managers};
use super::merge::merge;
use super::owned::{fields_of, up_to_an_atom, with_named_parents, without};
use super::parts::{form_of, parts};
use crate::document::{Json, JsonExt, KeyPath};
use crate::server::schema::View;
use crate::server::stand_ins::NOW;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The metadata that nobody owns.
const UNOWNED: [&str; 8] = [
    "name",
    "namespace",
    "creationTimestamp",
    "selfLink",
    "uid",
    "generation",
    "managedFields",
    "resourceVersion",
];

/// The writer of one endpoint.
pub(in crate::server) struct Updater<'u> {
    pub(in crate::server) view: View<'u>,
    pub(in crate::server) api_version: String,
    /// The top-level fields that this endpoint cannot change.
    pub(in crate::server) out_of_reach: &'u [&'u str],
}

/// A field that an apply would change, and someone else owns.
#[derive(Debug)]
pub(in crate::server) struct Conflict {
    pub(in crate::server) owner: Manager,
    pub(in crate::server) field: String,
    /// In the applied object, as far as it has the field.
    pub(in crate::server) path: KeyPath,
}

impl Updater<'_> {
    /// The writer takes every field that it changes.
    pub(in crate::server) fn update(
        &self,
        stored: &Json,
        new: &Json,
        managers: &mut Managers,
        writer: &Manager,
    ) {
        self.fit_to_schema(managers);
        let mut changes = self.compare(stored, new);
        for holding in managers.0.values_mut() {
            yield_to(&changes, holding);
        }
        changes.written.retain(|path| can_be_owned(path));
        if !changes.written.is_empty() {
            let holding = managers.0.entry(writer.clone()).or_default();
            holding.fields.extend(changes.written);
            holding.api_version.clone_from(&self.api_version);
            holding.time = NOW.to_owned();
        }
        managers.drop_empty();
        managers.roll_up_oldest();
    }

    /// The merged object, with its `managedFields`.
    pub(in crate::server) fn apply(
        &self,
        stored: &Json,
        applied: &Json,
        mut managers: Managers,
        writer: &Manager,
        is_forced: bool,
    ) -> Result<Json, Vec<Conflict>> {
        self.fit_to_schema(&mut managers);
        let last = managers.0.remove(writer).unwrap_or_default();
        let mut fields = fields_of(applied, self.view);
        fields.retain(|path| self.is_in_reach(path));

        let mut owned = fields.clone();
        owned.extend(
            managers
                .0
                .values()
                .flat_map(|holding| holding.fields.iter().cloned()),
        );
        let mut object = self.prune(
            merge(Some(stored), applied, self.view),
            &last.fields,
            &owned,
        );
        let changes = self.compare(stored, &object);
        let is_kubectl = writer.name == "kubectl";
        if !is_forced {
            let inherited = if is_kubectl {
                self.last_applied(stored)
            } else {
                FieldSet::new()
            };
            self.refuse_conflicts(&managers, &(&changes.written - &inherited), applied)?;
        }
        for holding in managers.0.values_mut() {
            yield_to(&changes, holding);
        }

        fields.retain(|path| can_be_owned(path));
        let time = if object == *stored {
            last.time
        } else {
            NOW.to_owned()
        };
        managers.0.insert(
            writer.clone(),
            Holding {
                fields,
                api_version: self.api_version.clone(),
                time,
            },
        );
        managers.drop_empty();
        managers.write_into(&mut object);
        if is_kubectl {
            renew_last_applied(&mut object, applied);
        }
        Ok(object)
    }

    fn fit_to_schema(&self, managers: &mut Managers) {
        for holding in managers.0.values_mut() {
            holding.fields = holding
                .fields
                .iter()
                .map(|path| up_to_an_atom(path, self.view))
                .collect();
        }
    }

    fn is_in_reach(&self, path: &[Element]) -> bool {
        !matches!(path.first(), Some(Element::Field(name)) if self.out_of_reach.contains(&&**name))
    }

    fn compare(&self, before: &Json, after: &Json) -> Comparison {
        let mut changes = Comparison::new(before, after, self.view);
        changes.written.retain(|path| self.is_in_reach(path));
        changes.removed.retain(|path| self.is_in_reach(path));
        changes
    }

    /// Removes what the writer applied `last` time and nobody has `owned` now.
    fn prune(&self, merged: Json, last: &FieldSet, owned: &FieldSet) -> Json {
        if last.is_empty() {
            return merged;
        }
        let (last, all) = (
            with_named_parents(last, self.view),
            self.all_fields(&merged),
        );
        let untouched = self.all_fields(&without(&merged, &last, self.view));
        let orphans = &(&all - &untouched) - &with_named_parents(owned, self.view);
        // What nobody ever owned, such as a default, goes only with the item that holds it.
        let kept = self.all_fields(&without(&merged, &orphans, self.view));
        without(&merged, &(&(&all - &kept) & &last), self.view)
    }

    fn all_fields(&self, object: &Json) -> FieldSet {
        with_named_parents(&fields_of(object, self.view), self.view)
    }

    fn refuse_conflicts(
        &self,
        others: &Managers,
        written: &FieldSet,
        applied: &Json,
    ) -> Result<(), Vec<Conflict>> {
        let mut conflicts = Vec::new();
        for (owner, holding) in &others.0 {
            for path in holding.fields.intersection(written) {
                conflicts.push(Conflict {
                    owner: owner.clone(),
                    field: path_text(path),
                    path: self.locate(path, applied),
                });
            }
        }
        if conflicts.is_empty() {
            Ok(())
        } else {
            Err(conflicts)
        }
    }

    fn locate(&self, path: &[Element], object: &Json) -> KeyPath {
        let (mut located, mut value, mut view) = (KeyPath::ROOT, object, self.view);
        for element in path {
            if let Element::Field(name) = element {
                (located, value, view) = (
                    located.key(name),
                    value.at(&[name]),
                    view.entry_or_any(name),
                );
                continue;
            }
            let items = parts(Some(value), form_of(value, view), view);
            let Some(index) = items.iter().position(|item| item.element == *element) else {
                break;
            };
            (located, value, view) = (located.index(index), items[index].value, view.item());
        }
        located
    }

    /// What a client-side `kubectl apply` set and nobody has changed since. kubectl may take it over.
    fn last_applied(&self, stored: &Json) -> FieldSet {
        let text = stored.text_at(&["metadata", "annotations", LAST_APPLIED]);
        let last = serde_json::from_str::<Json>(text).ok();
        let Some(last) = last.filter(|last| last.text_at(&["apiVersion"]) == self.api_version)
        else {
            return FieldSet::new();
        };
        let changes = Comparison::new(&last, stored, self.view);
        &(&fields_of(&last, self.view) - &changes.written) - &changes.removed
    }
}

fn yield_to(changes: &Comparison, holding: &mut Holding) {
    holding
        .fields
        .retain(|path| !changes.written.contains(path) && !changes.removed.contains(path));
}

fn can_be_owned(path: &[Element]) -> bool {
    match path {
        [] => false,
        [Element::Field(name)] => !["apiVersion", "kind", "metadata"].contains(&&**name),
        [Element::Field(parent), Element::Field(name)] => {
            &**parent != "metadata" || !UNOWNED.contains(&&**name)
        }
        _ => true,
    }
}

/// So that a client-side apply can follow.
fn renew_last_applied(object: &mut Json, applied: &Json) {
    if object
        .text_at(&["metadata", "annotations", LAST_APPLIED])
        .is_empty()
    {
        return;
    }
    let mut applied = applied.clone();
    if let Some(Json::Object(annotations)) = applied.pointer_mut("/metadata/annotations") {
        annotations.remove(LAST_APPLIED);
    }
    let text = crate::server::field::escaped_for_html(format!("{applied}\n"));
    object
        .map_at(&["metadata", "annotations"])
        .insert(LAST_APPLIED.to_owned(), text.into());
}
