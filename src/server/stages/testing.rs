//! A server and its writes from a few lines of YAML, for the unit tests. It follows nothing
//! upstream.

use serde_json::json;

use super::admit::Policies;
use super::{Asking, Depth, Draft, Server};
use crate::document::{Document, Json, JsonExt, Problems};
use crate::server::{Answer, Cluster, Crd, Operation, User};

pub(super) const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: plant},
    spec: {containers: [{name: c, image: i}]}}";

const PUMPS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pumps.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Pump, plural: pumps}
  versions:
    - name: v1
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.count, statusReplicasPath: .status.count}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              properties:
                count: {type: integer, default: 1}
                note: {type: string, nullable: true}
                mode: {type: string}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
";

pub(super) fn document(yaml: &str) -> Document {
    let parsed = Document::parse_all("test", yaml, &mut Problems::default());
    parsed.unwrap().remove(0)
}

pub(super) fn value(yaml: &str) -> Json {
    document(yaml).value
}

/// An object named `a` in `plant`, with the fields of the map `rest`.
pub(super) fn manifest(api_version: &str, kind: &str, rest: &str) -> String {
    let mut object = value(rest);
    let metadata = json!({"name": "a", "namespace": "plant"});
    object.fill(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}));
    object.to_string()
}

/// Of the custom kind that every server here has.
pub(super) fn pump(rest: &str) -> String {
    manifest("example.com/v1", "Pump", rest)
}

/// A policy and its binding. Unless `spec` says otherwise, it is on Pods.
pub(super) fn policy(name: &str, action: &str, spec: &str) -> [Document; 2] {
    let rule = "{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [pods]}";
    let mut spec = value(spec);
    spec.fill(json!({"matchConstraints": {"resourceRules": [value(rule)]}}));
    let binding = json!({"policyName": name, "validationActions": [action]});
    [
        ("ValidatingAdmissionPolicy", spec),
        ("ValidatingAdmissionPolicyBinding", binding),
    ]
    .map(|(kind, spec)| {
        let rest = json!({"metadata": {"name": name}, "spec": spec}).to_string();
        document(&manifest("admissionregistration.k8s.io/v1", kind, &rest))
    })
}

pub(super) fn load(policies: &[Document]) -> Result<Policies, Problems> {
    Policies::load(policies, Default::default(), &mut Problems::default())
}

pub(super) fn server(policies: &[Document]) -> Server {
    let mut cluster = Cluster::default();
    for crd in Crd::find_all([document(PUMPS)]).unwrap() {
        cluster.kinds.add(crd);
    }
    Server {
        cluster,
        policies: load(policies).unwrap(),
    }
}

/// With no policy, and the kind `Valve`, whose `spec` has this schema.
pub(super) fn server_with_schema(spec: &str) -> Server {
    let mut crd = document(&PUMPS.replace("Pump", "Valve").replace("pumps", "valves"));
    crd.value["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] =
        value(spec);
    let mut server = server(&[]);
    server
        .cluster
        .kinds
        .add(Crd::find_all([crd]).unwrap().remove(0));
    server
}

/// The whole path of a create or, with `old`, an update.
pub(super) fn ask<'s>(server: &'s Server, old: Option<&str>, new: &str) -> Answer<'s> {
    let (old, new, user) = (old.map(document), document(new), User::in_no_group("mara"));
    let operation = if old.is_some() {
        Operation::Update
    } else {
        Operation::Create
    };
    let draft = Draft {
        old: old.as_ref(),
        operation,
        ..Draft::create(&new, &user)
    };
    let asking = Asking {
        depth: Depth::Whole,
        ..Asking::default()
    };
    server
        .write(draft, asking, &mut Problems::default())
        .unwrap()
}

/// By `mara`, who is in the group `sre`.
pub(super) fn create<'s>(server: &'s Server, manifest: &str, asking: Asking) -> Answer<'s> {
    let (manifest, user) = (document(manifest), User::impersonated("mara", ["sre"]));
    let draft = Draft::create(&manifest, &user);
    server
        .write(draft, asking, &mut Problems::default())
        .unwrap()
}

/// The `object` that a policy would see.
pub(super) fn created(manifest: &str) -> Json {
    create(&server(&[]), manifest, Asking::default())
        .request
        .object
        .json
        .take()
}

/// The same, for an update.
pub(super) fn updated(old: &str, new: &str, subresource: &str) -> Json {
    let (old, new, user) = (document(old), document(new), User::in_no_group("mara"));
    let draft = Draft {
        old: Some(&old),
        operation: Operation::Update,
        subresource,
        ..Draft::create(&new, &user)
    };
    let server = server(&[]);
    let answer = server.write(draft, Asking::default(), &mut Problems::default());
    answer.unwrap().request.object.json.take()
}
