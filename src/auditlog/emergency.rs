//! Follows each emergency write until the reconciler is seen to have overwritten it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::fields::{self, Field, Reconciliation};
use super::write::{ObjectKey, Write};
use crate::document::KeyPath;
use crate::server::{Operation, Request};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub(crate) enum Emergency {
    Outstanding {
        /// Empty when the log does not show them.
        fields: Vec<String>,
        /// The reconciler has written the object since, and the log does not show what that left.
        #[serde(rename = "notCompared", skip_serializing_if = "std::ops::Not::not")]
        not_compared: bool,
    },
    Overwritten {
        /// The reconciler's write.
        #[serde(rename = "auditID")]
        audit_id: String,
        time: String,
        /// False when the reconciler made the object anew or deleted it, which leaves no field to compare.
        #[serde(rename = "fieldsCompared")]
        fields_compared: bool,
    },
}

/// An emergency write is known by the position of its change in the trail.
type Position = usize;

#[derive(Default)]
pub(super) struct Emergencies {
    objects: HashMap<ObjectKey, Pending>,
    overwritten: Vec<(Position, Emergency)>,
}

/// The outstanding writes to one object. They are held by field, so that a reconciliation compares each field once,
/// however many writes changed it.
#[derive(Default)]
struct Pending {
    /// With the fields that still stand.
    writes: BTreeMap<Position, BTreeSet<KeyPath>>,
    by_field: BTreeMap<Field, Vec<Position>>,
    /// Those whose fields the log does not show.
    opaque: Vec<Position>,
    /// Those that changed nothing which Git could name.
    idle: Vec<Position>,
    /// The newest when the reconciler last wrote.
    reconciled: Option<Position>,
    /// Whether the log shows the result of that write.
    is_result_shown: bool,
}

impl Emergencies {
    pub(super) fn add(
        &mut self,
        position: Position,
        key: ObjectKey,
        write: &Write,
        request: &Request,
    ) {
        let pending = self.objects.entry(key).or_default();
        pending.add(position, fields::changed_by(write, request));
    }

    /// After a write by the reconciler.
    pub(super) fn reconcile(&mut self, key: &ObjectKey, write: &Write, request: &Request) {
        let Some(pending) = self.objects.get_mut(key) else {
            return;
        };
        let fields_compared = !replaces_object(write);
        let settled = if fields_compared {
            pending.compare(&Reconciliation::new(write, request))
        } else {
            std::mem::take(pending).writes.into_keys().collect()
        };
        for position in settled {
            let state = Emergency::Overwritten {
                audit_id: write.audit_id.clone(),
                time: write.time.clone(),
                fields_compared,
            };
            self.overwritten.push((position, state));
        }
    }

    /// What has become of each, at the end of the log.
    pub(super) fn into_states(self) -> impl Iterator<Item = (Position, Emergency)> {
        let outstanding = self.objects.into_values().flat_map(Pending::into_states);
        self.overwritten.into_iter().chain(outstanding)
    }
}

/// A delete with no body in the log may have been a dry run.
fn replaces_object(write: &Write) -> bool {
    match write.operation {
        Operation::Create => true,
        Operation::Delete => write.request_body.is_some() || write.response_body.is_some(),
        Operation::Update | Operation::Connect => false,
    }
}

impl Pending {
    fn add(&mut self, position: Position, fields: Option<Vec<Field>>) {
        let standing = self.writes.entry(position).or_default();
        match fields {
            None => self.opaque.push(position),
            Some(fields) if fields.is_empty() => self.idle.push(position),
            Some(fields) => {
                for field in fields {
                    standing.insert(field.path.clone());
                    self.by_field.entry(field).or_default().push(position);
                }
            }
        }
    }

    /// Gives the writes of which nothing is left.
    fn compare(&mut self, reconciliation: &Reconciliation<'_>) -> Vec<Position> {
        self.reconciled = self.writes.keys().next_back().copied();
        self.is_result_shown = reconciliation.shows_result();
        if !reconciliation.shows_anything() {
            return Vec::new();
        }
        let mut settled = std::mem::take(&mut self.idle);
        if !self.opaque.is_empty() && reconciliation.settles_all() {
            settled.append(&mut self.opaque);
        }
        let fields = self
            .by_field
            .extract_if(.., |field, _| reconciliation.settles(field));
        for (field, positions) in fields {
            for position in positions {
                let standing = self.writes.entry(position).or_default();
                standing.remove(&field.path);
                if standing.is_empty() {
                    settled.push(position);
                }
            }
        }
        for position in &settled {
            self.writes.remove(position);
        }
        settled
    }

    fn into_states(self) -> impl Iterator<Item = (Position, Emergency)> {
        self.writes.into_iter().map(move |(position, standing)| {
            let is_reconciled = Some(position) <= self.reconciled;
            let state = Emergency::Outstanding {
                fields: standing.iter().map(KeyPath::to_string).collect(),
                not_compared: is_reconciled && (standing.is_empty() || !self.is_result_shown),
            };
            (position, state)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::auditlog::fixture::{recipe, write};
    use crate::document::Json;

    /// The state of an emergency write after one by the reconciler.
    fn state(emergency: Json, reconciler: Json) -> Json {
        let [(emergency, first), (reconciler, second)] = [emergency, reconciler].map(|changes| {
            let request = Request {
                object: changes["responseObject"].clone().into(),
                ..Request::default()
            };
            (write(changes), request)
        });
        let (mut emergencies, key) = (Emergencies::default(), emergency.key("saline"));
        emergencies.add(0, key.clone(), &emergency, &first);
        emergencies.reconcile(&key, &reconciler, &second);
        json!(emergencies.into_states().next().unwrap().1)
    }

    fn apply(sent: Json, result: Json) -> Json {
        json!({"requestObject": recipe(sent), "responseObject": recipe(result)})
    }

    #[test]
    fn a_reconciliation_without_bodies_overwrites_nothing() {
        let hold = json!({"requestObject": {"spec": {"hold": 5}}});
        for reconciler in [json!({}), json!({"verb": "delete"})] {
            assert_eq!(
                state(hold.clone(), reconciler),
                json!({"state": "outstanding", "fields": ["spec.hold"], "notCompared": true})
            );
        }
    }

    #[test]
    fn a_write_without_bodies_is_overwritten_once_the_object_equals_git() {
        let git = json!({"revision": 2});
        let equal = state(json!({}), apply(git.clone(), git.clone()));
        assert_eq!(equal["state"], "overwritten");
        assert_eq!(
            state(json!({}), apply(git, json!({"revision": 2, "hold": 5}))),
            json!({"state": "outstanding", "fields": [], "notCompared": true})
        );
    }

    #[test]
    fn a_delete_is_overwritten_when_the_reconciler_makes_the_object_again() {
        let created = json!({"responseStatus": {"code": 201}});
        assert_eq!(
            state(json!({"verb": "delete"}), created)["state"],
            "overwritten"
        );
    }
}
