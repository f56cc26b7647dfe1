//! The stage that reads the stored object of an update or a delete. Here it is given, and not read
//! from etcd.
//!
//! Follows `Update` and `Delete` in `k8s.io/apiserver/pkg/registry/generic/registry/store.go`.

use super::decode::Body;
use super::mutate;
use super::prepare::Storage;
use super::write::{Passed, Write};
use crate::document::{Document, Json, JsonExt, Problems, Result};
use crate::server::decision::Decision;
use crate::server::kinds::Kinds;
use crate::server::request::Operation;
use crate::server::served::Served;

pub(super) fn run<'s>(write: &mut Write<'s, '_>) -> Passed<'s> {
    if !matches!(
        write.request.operation,
        Operation::Update | Operation::Delete
    ) {
        return Ok(());
    }
    let object = stored(
        write.draft.target(),
        &write.parent,
        &write.cluster.kinds,
        write.warnings,
    );
    write.request.old_object = object.map_err(Decision::undecided)?.into();
    Ok(())
}

/// An object that exists. One with no `uid` was typed by hand, and gets what the server would have
/// added.
pub(in crate::server) fn stored(
    written: &Document,
    served: &Served,
    kinds: &Kinds,
    warnings: &mut Problems,
) -> Result<Json> {
    let mut object = written.value.clone();
    let body = Body {
        written,
        served,
        kinds,
    };
    let misfits = body.decode(&mut object);
    let mut errors = Problems::from_iter(body.name_problem());
    for misfit in misfits {
        if misfit.is_unknown {
            warnings.push_once(body.dropped_field(misfit));
        } else {
            errors.push(body.problem(misfit));
        }
    }
    errors.or(())?;
    let storage = Storage::new(served, kinds);
    if object.at(&["metadata", "uid"]).is_null() {
        mutate::as_stored(&mut object, served);
        storage.as_created(&mut object, written.value.get("status").is_some());
    }
    storage.as_stored(&mut object);
    Ok(object)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::GroupVersionKind;
    use crate::server::stages::testing::{document, manifest, value};

    #[test]
    fn only_an_object_typed_by_hand_gets_what_the_server_would_have_added() {
        let claim = manifest("v1", "PersistentVolumeClaim", "{}");
        let kinds = Kinds::default();
        let served = kinds
            .find(&GroupVersionKind::new("v1", "PersistentVolumeClaim"))
            .unwrap();
        let mut written = document(&claim);
        let by_hand = stored(&written, served, &kinds, &mut Problems::default()).unwrap();
        assert_eq!(
            by_hand["metadata"]["finalizers"],
            value("[kubernetes.io/pvc-protection]")
        );
        written.value["metadata"]["uid"] = "1".into();
        let exported = stored(&written, served, &kinds, &mut Problems::default()).unwrap();
        assert_eq!(exported["metadata"].get("finalizers"), None);
    }
}
