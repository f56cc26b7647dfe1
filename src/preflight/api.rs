//! The cluster's API. Nothing here can store anything: it reads, asks access reviews and sends dry runs.

use std::path::PathBuf;
use std::time::Duration;

use http::{Method, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::json;

use crate::cel::ResourceAccess;
use crate::document::{Json, JsonExt, Problem};
use crate::kubernetes::{GroupResource, User};

const PAGE_SIZE: usize = 250;

pub(crate) struct Connection {
    pub(crate) kubeconfig: Option<PathBuf>,
    pub(crate) context: Option<String>,
    /// For each request.
    pub(crate) timeout: Duration,
}

pub(super) struct Api {
    runtime: tokio::runtime::Runtime,
    client: Client,
    timeout: Duration,
    pub(super) server: String,
}

/// Why a question has no answer.
#[derive(Clone, Debug)]
pub(super) enum Obstacle {
    /// With the permission that is missing.
    Forbidden(String),
    /// The server answered with some other error.
    Refused(String),
    Unreachable(Problem),
}

pub(super) type Asked<T> = Result<T, Obstacle>;

pub(super) struct Reply {
    pub(super) code: u16,
    pub(super) body: Json,
    pub(super) warnings: Vec<String>,
}

/// Where the objects of one resource are.
#[derive(Clone, Debug)]
pub(super) struct Collection {
    root: String,
    resource: GroupResource,
    namespace: String,
}

impl Collection {
    /// In every namespace.
    pub(super) fn of(resource: &str, version: &str) -> Self {
        let resource = GroupResource::from(resource);
        let root = if resource.group.is_empty() {
            format!("/api/{version}")
        } else {
            format!("/apis/{}/{version}", resource.group)
        };
        Self { root, resource, namespace: String::new() }
    }

    pub(super) fn within(self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self }
    }

    fn path(&self, name: &str) -> String {
        let scope =
            if self.namespace.is_empty() { String::new() } else { format!("/namespaces/{}", encoded(&self.namespace)) };
        format!("{}{scope}/{}/{}", self.root, self.resource.resource, encoded(name)).trim_end_matches('/').to_owned()
    }

    fn permission(&self, verb: &str) -> String {
        let scope = if self.namespace.is_empty() { String::new() } else { format!(" in {}", self.namespace) };
        format!("{verb} {}{scope}", self.resource)
    }
}

fn encoded(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}

fn causes(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

impl Api {
    pub(super) fn connect(connection: &Connection) -> Result<Self, Problem> {
        let failure = |error: &dyn std::error::Error| {
            Problem::error(format!("cannot use the kubeconfig: {error}"))
                .help("check `--kubeconfig`, `KUBECONFIG` and `--context`")
        };
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| failure(&error))?;
        let (client, server) = runtime.block_on(async {
            let options = KubeConfigOptions { context: connection.context.clone(), ..KubeConfigOptions::default() };
            let config = match connection.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
                Ok(kubeconfig) => {
                    Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| failure(&error))?
                }
                // As in kubectl, a Pod's own account serves only when nothing else was asked for.
                Err(error)
                    if connection.kubeconfig.is_none()
                        && connection.context.is_none()
                        && std::env::var_os("KUBECONFIG").is_none() =>
                {
                    Config::incluster().map_err(|_| failure(&error))?
                }
                Err(error) => return Err(failure(&error)),
            };
            let server = config.cluster_url.to_string();
            Ok((Client::try_from(config).map_err(|error| failure(&error))?, server))
        })?;
        Ok(Self { runtime, client, timeout: connection.timeout, server })
    }

    fn send(&self, request: http::request::Builder, body: Option<&Json>) -> Asked<Reply> {
        let unreachable = |why: String| {
            let problem = Problem::error(format!("cannot reach {}: {why}", self.server));
            Obstacle::Unreachable(problem.help("check the kubeconfig and the network; `kubectl version` should work"))
        };
        let bytes = body.map(Json::to_string).unwrap_or_default().into_bytes();
        let request = request
            .body(bytes.into())
            .map_err(|error| Obstacle::Refused(format!("the request cannot be sent: {error}")))?;
        let exchange = async {
            let (head, body) = self.client.send(request).await?.into_parts();
            let warnings = head
                .headers
                .get_all(header::WARNING)
                .iter()
                .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
            let body = serde_json::from_slice(&body.collect_bytes().await?).unwrap_or_default();
            Ok::<_, kube::Error>(Reply { code: head.status.as_u16(), body, warnings: warnings.collect() })
        };
        match self.runtime.block_on(async { tokio::time::timeout(self.timeout, exchange).await }) {
            Err(_) => Err(unreachable(format!("no answer in {} s", self.timeout.as_secs()))),
            Ok(Err(error)) => Err(unreachable(causes(&error))),
            Ok(Ok(reply)) if reply.code == 401 => Err(unreachable("it does not accept the credentials".to_owned())),
            Ok(Ok(reply)) => Ok(reply),
        }
    }

    /// `None` when there is no such thing.
    pub(super) fn read(&self, path: &str, permission: &str) -> Asked<Option<Json>> {
        self.send(http::Request::get(path), None)?.found(permission)
    }

    pub(super) fn get(&self, collection: &Collection, name: &str) -> Asked<Option<Json>> {
        self.read(&collection.path(name), &collection.permission("get"))
    }

    /// Page by page. The items of a list lack their kind, so it is put back.
    pub(super) fn each(&self, collection: &Collection, mut visit: impl FnMut(Json)) -> Asked<()> {
        let mut token = String::new();
        loop {
            let path = format!("{}?limit={PAGE_SIZE}&continue={}", collection.path(""), encoded(&token));
            let Some(mut page) = self.read(&path, &collection.permission("list"))? else { return Ok(()) };
            let identity = json!({"apiVersion": page.at(&["apiVersion"]), "kind": page.text_at(&["kind"]).trim_end_matches("List")});
            for item in page.get_mut("items").and_then(Json::as_array_mut).into_iter().flatten() {
                json_patch::merge(item, &identity);
                visit(item.take());
            }
            page.text_at(&["metadata", "continue"]).clone_into(&mut token);
            if token.is_empty() {
                return Ok(());
            }
        }
    }

    pub(super) fn list(&self, collection: &Collection) -> Asked<Vec<Json>> {
        let mut items = Vec::new();
        self.each(collection, |item| items.push(item)).map(|()| items)
    }

    /// In a version that serves it; `None` when the cluster has no such resource.
    pub(super) fn discover(&self, resource: &GroupResource) -> Asked<Option<Collection>> {
        if resource.group.is_empty() {
            return Ok(Some(Collection::of(&resource.resource, "v1")));
        }
        let group = self.read(&format!("/apis/{}", resource.group), "get /apis")?.unwrap_or_default();
        for version in group.items_at(&["versions"]) {
            let collection = Collection::of(&resource.to_string(), version.text_at(&["version"]));
            let offered = self.read(&collection.root, "get /apis")?.unwrap_or_default();
            if offered.items_at(&["resources"]).iter().any(|found| found.text_at(&["name"]) == resource.resource) {
                return Ok(Some(collection));
            }
        }
        Ok(None)
    }

    /// An access review, which the server answers and does not keep.
    pub(super) fn may(&self, user: &User, verb: &str, access: &ResourceAccess) -> Asked<bool> {
        let attributes = json!({"verb": verb, "group": access.group, "resource": access.resource, "namespace": access.namespace, "name": access.name});
        let spec = json!({"user": user.username, "groups": user.groups, "resourceAttributes": attributes});
        let reviews = Collection::of("subjectaccessreviews.authorization.k8s.io", "v1");
        let request = http::Request::post(reviews.path("")).header(header::CONTENT_TYPE, "application/json");
        let reply = self.send(
            request,
            Some(&json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec})),
        )?;
        Ok(reply.found(&reviews.permission("create"))?.is_some_and(|review| review.at(&["status", "allowed"]) == true))
    }

    pub(super) fn dry_run_patch(&self, collection: &Collection, name: &str, patch: &Json, user: &User) -> Asked<Reply> {
        let request =
            http::Request::builder().method(Method::PATCH).uri(format!("{}?dryRun=All", collection.path(name)));
        let mut request = request
            .header(header::CONTENT_TYPE, "application/merge-patch+json")
            .header("Impersonate-User", user.username.as_bytes());
        // The server adds these by itself, and asking for them would need more permission.
        let implied = User::in_no_group(&user.username).groups;
        for group in user.groups.iter().filter(|group| user.groups != implied && *group != "system:authenticated") {
            request = request.header("Impersonate-Group", group.as_bytes());
        }
        for (key, value) in user.extra.iter().flat_map(|(key, values)| values.iter().map(move |value| (key, value))) {
            request = request.header(format!("Impersonate-Extra-{}", encoded(key)), value.as_bytes());
        }
        self.send(request, Some(patch))
    }
}

impl Reply {
    pub(super) fn message(&self) -> &str {
        self.body.text_at(&["message"])
    }

    fn found(self, permission: &str) -> Asked<Option<Json>> {
        match self.code {
            200..300 => Ok(Some(self.body)),
            404 => Ok(None),
            403 => Err(Obstacle::Forbidden(permission.to_owned())),
            code => Err(Obstacle::Refused(format!("the server answered {code}: {}", self.message()))),
        }
    }
}
