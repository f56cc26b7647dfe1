#!/usr/bin/env python3
"""Record the tables under src/server/profile/1.34 from a throwaway kube-apiserver.

    record_tables.py OUTPUT_DIR        KUBECONFIG must name a server on 127.0.0.1; kubectl must be on PATH

kinds.tsv    what discovery serves, and each kind's rules for names and finalizers
roles.jsonl  the roles and bindings that the server creates for itself
fields.tsv   for each built-in type, what decoding does to each field, and how it merges

The server should have MutatingAdmissionPolicy turned on: its types are recorded, though it is not served by default.

OpenAPI does not say which zero values survive decoding, nor most defaults. So each kind is sent with
its scalars left out and with them zero, to a mutating webhook that sees it decoded but not yet validated.
"""
import base64
import collections
import http.server
import json
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

SCALARS = {"string": ("string", ""), "integer": ("int", 0), "number": ("number", 0), "boolean": ("bool", False)}
SPECIAL = {"Quantity": "quantity", "IntOrString": "intOrString", "Time": "time", "MicroTime": "time"}
ZERO = dict(SCALARS.values())
# Defaults that hang on other fields. src/server/stages/decode/defaults.rs applies these.
CONDITIONAL = {
    "imagePullPolicy", "pullPolicy", "targetPort", "enableServiceLinks", "completions", "backoffLimit",
    "podReplacementPolicy", "internalTrafficPolicy", "policyTypes", "apiGroup", "partition",
    "maxUnavailable", "maxSurge", "labels", "metrics", "scaleUp", "scaleDown", "policies", "selectPolicy",
    "stabilizationWindowSeconds", "storedVersions", "managedFields", "namespace", "allocatable", "timeAdded",
}


def kubectl(*args, body=None, check=True):
    done = subprocess.run(["kubectl", *args], input=body and json.dumps(body), capture_output=True, text=True)
    if check and done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def get(path):
    return json.loads(kubectl("get", "--raw", path))


def resources():
    roots = [("", "v1", "/api/v1")]
    roots += [(g["name"], v["version"], "/apis/" + v["groupVersion"]) for g in get("/apis")["groups"] for v in g["versions"]]
    for group, version, root in sorted(roots):
        for found in sorted(get(root)["resources"], key=lambda r: r["name"]):
            yield group, version, root, found


def short(name):
    return ".".join(name.split("/")[-1].split(".")[-3:])


def shape(schema, schemas):
    ref = schema.get("$ref") or schema.get("allOf", [{}])[0].get("$ref")
    if ref:
        name = ref.split("/")[-1]
        opaque = "properties" not in schemas[name] or name.endswith("JSONSchemaProps")
        return SPECIAL.get(name.split(".")[-1]) or ("any" if opaque else short(name))
    if schema.get("type") == "array":
        return "[]" + shape(schema["items"], schemas)
    if "additionalProperties" in schema:
        return "{}" + shape(schema["additionalProperties"], schemas)
    return SCALARS.get(schema.get("type"), ("any",))[0]


def traits(schema, schemas):
    """What an apply, a strategic patch and the decoder make of a field, as words."""
    def is_atomic(part):
        ref = part.get("$ref") or part.get("allOf", [{}])[0].get("$ref")
        inherited = schemas[ref.split("/")[-1]].get("x-kubernetes-map-type") if ref else None
        return part.get("x-kubernetes-map-type", inherited) == "atomic"

    leaf = schema.get("items") or schema.get("additionalProperties") or schema
    strategies = [word for word in schema.get("x-kubernetes-patch-strategy", "").split(",") if word in ("merge", "replace")]
    merge_key, list_type = schema.get("x-kubernetes-patch-merge-key"), schema.get("x-kubernetes-list-type")
    keys = schema.get("x-kubernetes-list-map-keys")
    if not list_type and "merge" in strategies:
        list_type, keys = ("map", [merge_key]) if merge_key else ("set", None)
    words = [
        leaf.get("format") in ("int32", "byte") and leaf["format"],
        is_atomic(schema) and "atomic",
        leaf is not schema and is_atomic(leaf) and "atomic-items",
        list_type == "set" and "set",
        list_type == "map" and "keys=" + ",".join(keys),
        "merge" in strategies and schema.get("type") == "array" and f"merge={merge_key or ''}",
        "replace" in strategies and "replace",
    ]
    return " ".join(filter(None, words))


# Part of the complaint about a name, and the rule that it stands for.
NAME_RULES = {"DNS-1035 label": "letter-label", "RFC 1123 label": "label", "RFC 1123 subdomain": "subdomain"}


def metadata_rules(root, found):
    """The rule for names and the one for finalizers, from the complaints about an object that breaks them all."""
    if "/" in found["name"] or "create" not in found["verbs"] or found["kind"].endswith("Review") or found["kind"] == "Binding":
        return ["-", "-"]
    body = {"apiVersion": root.removeprefix("/api/").removeprefix("/apis/"), "kind": found["kind"],
            "metadata": {"name": "A_b", "finalizers": ["plain"]}}
    scope = "/namespaces/default" if found["namespaced"] else ""
    said = subprocess.run(["kubectl", "create", "--raw", f"{root}{scope}/{found['name']}?dryRun=All", "-f", "-"],
                          input=json.dumps(body), capture_output=True, text=True).stderr
    about_name = said.partition('metadata.name: Invalid value: "A_b": ')[2][:40]
    names = [rule for complaint, rule in NAME_RULES.items() if complaint in about_name] + ["segment"]
    return [names[0], "qualified" if "nor is it fully qualified" in said else "any"]


def start_webhook():
    seen = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen.append(review["request"]["object"])
            review["response"] = {"uid": review.pop("request")["uid"], "allowed": False}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review).encode())

        def log_message(self, *_):
            pass

    listener = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    with tempfile.TemporaryDirectory() as folder:
        key, certificate = f"{folder}/key", f"{folder}/certificate"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate,
                        "-subj", "/CN=tables", "-addext", "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        bundle = base64.b64encode(Path(certificate).read_bytes()).decode()
    listener.socket = context.wrap_socket(listener.socket, server_side=True)
    threading.Thread(target=listener.serve_forever, daemon=True).start()
    everything = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]}
    kubectl("create", "-f", "-", body={
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": {"name": "tables"},
        "webhooks": [{"name": "tables.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": [everything],
                      "matchConditions": [{"name": "dry-run", "expression": "request.dryRun"}],
                      "clientConfig": {"url": f"https://127.0.0.1:{listener.server_port}", "caBundle": bundle}}]})
    time.sleep(3)
    return seen


def skeleton(name, types, zeros, list_depth):
    """An object with every nested type present once, its scalars zero or absent, and lists down to a depth."""
    made = {}
    for field, of in types[name].items():
        inner = of.removeprefix("[]")
        if of in types:
            made[field] = skeleton(of, types, zeros, list_depth)
        elif inner in types and list_depth and field != "managedFields":
            made[field] = [skeleton(inner, types, zeros, list_depth - 1)]
        elif zeros and of in ZERO:
            made[field] = ZERO[of]
    return made


def observe(name, value, types, into):
    for field, of in types[name].items():
        inner, got = of.removeprefix("[]"), value.get(field, ...)
        if inner not in types or got is None:
            into[name, field].add("" if got is ... else json.dumps(got, separators=(",", ":")))
        elif got is not ... and field != "managedFields":
            observe(inner, got if inner == of else got[0], types, into)


def fields_table(served, schemas, kinds):
    types = {short(n): {f: shape(p, schemas) for f, p in s["properties"].items()} for n, s in schemas.items() if "properties" in s}
    declared = {short(n): s for n, s in schemas.items()}
    seen, absent, zero = start_webhook(), collections.defaultdict(set), collections.defaultdict(set)
    for group, version, root, found in served:
        if "/" in found["name"] or "create" not in found["verbs"]:
            continue
        name = kinds[group, version, found["kind"]]
        for zeros, list_depth, into in [(False, depth, absent) for depth in (0, 1, 2, 99)] + [(True, 99, zero)]:
            body = skeleton(name, types, zeros, list_depth)
            body.update(apiVersion=f"{group}/{version}".lstrip("/"), kind=found["kind"])
            is_pod = found["name"] == "pods"
            if is_pod:
                del body["spec"]  # Its mutating plugins would pass for defaults; a PodTemplate shows the same types.
            seen.clear()
            scope = "/namespaces/default" if found["namespaced"] else ""
            kubectl("create", "--raw", f"{root}{scope}/{found['name']}?dryRun=All", "-f", "-", body=body, check=False)
            if seen and is_pod:
                observe(types[name]["status"], seen[-1]["status"], types, into)
            elif seen:
                observe(name, seen[-1], types, into)
    wanted, queue = set(), [kinds[key] for key in map(kind_of, served) if key in kinds]
    while queue:
        name = queue.pop()
        if name in types and name not in wanted:
            wanted.add(name)
            queue += [of.lstrip("[]{}") for of in types[name].values()]
    blocks = []
    for name in sorted(wanted):
        rows = [name]
        for field, of in sorted(types[name].items()):
            defaults, zeros = absent[name, field], zero[name, field]
            default = next(iter(defaults)) if len(defaults) == 1 else ""
            if of in types and declared[name]["properties"][field].get("default") == {}:
                default = "{}"
            elif field in ("apiVersion", "kind") and "metadata" in types[name]:
                default = ""
            elif (field in CONDITIONAL or name == "apps.v1.StatefulSetUpdateStrategy") and default not in ('""', "0"):
                default = ""
            kept = of in ZERO and (json.dumps(ZERO[of]) in zeros or not zeros)
            columns = [field, of, "keep" if kept else "drop" if of in ZERO else "-", default]
            rows.append("\t".join([*columns, traits(declared[name]["properties"][field], schemas)]).rstrip("\t"))
        blocks.append("\n".join(rows))
    return "\n\n".join(blocks) + "\n"


def kind_of(row):
    group, version, _, found = row
    return found.get("group", group), found.get("version", version), found["kind"]


def roles_table():
    lines = []
    for item in json.loads(kubectl("get", "clusterroles,clusterrolebindings,roles,rolebindings", "-A", "-o", "json"))["items"]:
        metadata = {k: v for k, v in item["metadata"].items() if k in ("name", "namespace", "labels")}
        lines.append(json.dumps({**item, "metadata": metadata}, sort_keys=True, separators=(",", ":")))
    return "\n".join(sorted(lines)) + "\n"


def main(output):
    if not kubectl("config", "view", "--minify", "-o", "jsonpath={.clusters[0].cluster.server}").startswith("https://127.0.0.1:"):
        sys.exit("KUBECONFIG must name a throwaway server on 127.0.0.1")
    served, schemas = list(resources()), {}
    for root in {row[2] for row in served}:
        schemas |= get("/openapi/v3" + root)["components"]["schemas"]
    kinds = {(k["group"], k["version"], k["kind"]): short(name)
             for name, schema in schemas.items() for k in schema.get("x-kubernetes-group-version-kind", [])}
    rows = [[row[0], row[1], row[3]["name"], "Namespaced" if row[3]["namespaced"] else "Cluster", *kind_of(row),
             kinds.get(kind_of(row), "any"), *metadata_rules(row[2], row[3])] for row in served if "beta" not in row[1]]
    (output / "kinds.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    (output / "roles.jsonl").write_text(roles_table())
    (output / "fields.tsv").write_text(fields_table(served, schemas, kinds))


main(Path(sys.argv[1]))
