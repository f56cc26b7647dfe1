//! The stage that records who set which field, for any write but an apply, which does so itself.
//!
//! Follows `Update` in `k8s.io/apimachinery/pkg/util/managedfields/internal/fieldmanager.go`.

use serde_json::json;

use super::decode::typed::zero_struct;
use super::prepare::Storage;
use super::write::{Passed, Sending, Write};
use crate::document::{Json, JsonExt};
use crate::server::managed::{Manager, Managers, Updater};
use crate::server::request::Operation;
use crate::server::served::Definition;

const MANAGED_FIELDS: &[&str] = &["metadata", "managedFields"];

pub(super) fn run<'s>(write: &mut Write<'s, '_>) -> Passed<'s> {
    let (client, request) = (write.draft.client, &write.request);
    let is_tracked = match request.operation {
        Operation::Create => request.subresource.is_empty(),
        Operation::Update => request.subresource != "scale",
        Operation::Delete | Operation::Connect => false,
    };
    if !is_tracked || matches!(client.sending, Sending::Apply { .. }) {
        return Ok(());
    }
    let (new, stored) = (&request.object.json, &request.old_object.json);
    let Some(name) = client.manager() else {
        let kept = json!({"metadata": {"managedFields": stored.at(MANAGED_FIELDS)}});
        write.request.object.json.fill(kept);
        return Ok(());
    };
    let mut managers = managers_before(write);
    // An object that has lost its managers is not tracked again until someone applies.
    if stored.is_null() || !managers.is_empty() {
        let updater = updater(write);
        let before = if stored.is_null() {
            blank(write)
        } else {
            without_managers(stored)
        };
        let writer = Manager {
            name: name.to_owned(),
            updated: Some(updater.api_version.clone()),
            subresource: request.subresource.clone(),
        };
        updater.update(&before, &without_managers(new), &mut managers, &writer);
    }
    managers.write_into(&mut write.request.object.json);
    Ok(())
}

/// A client may send its own, and clears them with one empty entry.
fn managers_before(write: &Write<'_, '_>) -> Managers {
    let (new, stored) = (&write.request.object.json, &write.request.old_object.json);
    let of_stored = Managers::of(stored).unwrap_or_default();
    if !write.request.subresource.is_empty() {
        return of_stored;
    }
    if *new.at(MANAGED_FIELDS) == json!([{}]) {
        return Managers::default();
    }
    Managers::of(new)
        .filter(|sent| !sent.is_empty())
        .unwrap_or(of_stored)
}

pub(super) fn updater<'w>(write: &'w Write<'_, '_>) -> Updater<'w> {
    let kinds = &write.cluster.kinds;
    let out_of_reach: &[_] = match write.request.subresource.as_str() {
        "status" => &["spec"],
        _ if Storage::new(&write.served, kinds).separates_status() => &["status"],
        _ => &[],
    };
    Updater {
        view: kinds.view(&write.served),
        api_version: write.served.kind.api_version(),
        out_of_reach,
    }
}

/// What a create is compared with.
pub(super) fn blank(write: &Write<'_, '_>) -> Json {
    match write.served.definition {
        Definition::BuiltIn(go_type) => zero_struct(go_type, write.cluster.kinds.profile.built_in),
        _ => json!({}),
    }
}

pub(super) fn without_managers(object: &Json) -> Json {
    let mut object = object.clone();
    object.map_at(&["metadata"]).remove("managedFields");
    object
}
