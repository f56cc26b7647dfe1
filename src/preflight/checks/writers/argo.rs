//! As whom Argo CD writes. Follows `argoproj/argo-cd`, `util/settings/impersonation.go` and `controller/sync.go`.

use std::collections::BTreeSet;

use super::{Stake, Writer, is_protected, policy_against};
use crate::document::{Json, JsonExt};
use crate::preflight::api::{Asked, Collection, name_of, namespace_of, title_of};
use crate::preflight::context::Context;
use crate::preflight::workloads::{self, Workload};
use crate::server::ServiceAccount;

const IN_CLUSTER: &str = "https://kubernetes.default.svc";

/// One installation of Argo CD.
struct Instance<'i> {
    context: &'i Context<'i>,
    namespace: &'i str,
    /// The account of its application controller.
    own: Option<ServiceAccount>,
    impersonates: bool,
    /// Whether it refuses to sync when a project names no account.
    insists: bool,
}

fn projects(context: &Context<'_>) -> Asked<Vec<Json>> {
    context
        .api
        .list_if_served(&"appprojects.argoproj.io".into())
}

/// The namespaces that Argo CD is installed in. The reconciler's account may be one that it impersonates, elsewhere.
pub(super) fn instances(context: &Context<'_>) -> Asked<Vec<String>> {
    let mut namespaces: BTreeSet<_> = projects(context)?
        .iter()
        .map(|project| namespace_of(project).to_owned())
        .collect();
    if namespaces.is_empty() {
        namespaces.insert(context.reconciler().namespace.clone());
    }
    Ok(namespaces.into_iter().collect())
}

pub(super) fn controller(context: &Context<'_>, namespace: &str) -> Asked<Option<Workload>> {
    let running = workloads::within(context.api, namespace)?;
    Ok(running
        .into_iter()
        .find(|workload| workload.name().ends_with("application-controller")))
}

pub(super) fn writers(context: &Context<'_>) -> Asked<Vec<Writer>> {
    let (namespaces, projects) = (instances(context)?, projects(context)?);
    let mut writers = Vec::new();
    for namespace in &namespaces {
        let instance = Instance::read(context, namespace)?;
        if !instance.may_be_refused() {
            continue;
        }
        let mut applications = context
            .api
            .list_if_served(&"applications.argoproj.io".into())?;
        applications.retain(|application| instance.manages(application, &namespaces));
        let own_projects: Vec<_> = projects
            .iter()
            .filter(|project| namespace_of(project) == namespace)
            .collect();
        writers.extend(instance.writers(&own_projects, &applications)?);
    }
    Ok(writers)
}

impl<'i> Instance<'i> {
    fn read(context: &'i Context<'i>, namespace: &'i str) -> Asked<Self> {
        let settings = context
            .api
            .get(&Collection::v1("configmaps").within(namespace), "argocd-cm")?
            .unwrap_or_default();
        Ok(Self {
            context,
            namespace,
            own: controller(context, namespace)?
                .as_ref()
                .map(Workload::account),
            impersonates: settings.text_at(&["data", "application.sync.impersonation.enabled"])
                == "true",
            insists: settings.text_at(&["data", "application.sync.impersonation.enforced"])
                != "false",
        })
    }

    fn may_be_refused(&self) -> bool {
        self.impersonates
            || self
                .own
                .as_ref()
                .is_some_and(|own| policy_against(self.context, own).is_some())
    }

    /// An Application outside every installation may belong to any of them.
    fn manages(&self, application: &Json, installations: &[String]) -> bool {
        let home = match application.text_at(&["status", "controllerNamespace"]) {
            "" => namespace_of(application),
            named => named,
        };
        home == self.namespace || !installations.iter().any(|namespace| namespace == home)
    }

    fn writers(&self, projects: &[&Json], applications: &[Json]) -> Asked<Vec<Writer>> {
        let mut writers = Vec::new();
        for project in projects {
            let name = project.text_at(&["metadata", "name"]);
            let mut members = applications
                .iter()
                .filter(|one| one.text_at(&["spec", "project"]) == name)
                .peekable();
            if members.peek().is_none() && self.impersonates {
                writers.extend(self.of_unused_project(project)?);
            }
            writers.extend(
                members.filter_map(|application| self.of_application(project, application)),
            );
        }
        let names_none = projects.iter().all(|project| entries(project).is_empty());
        if self.impersonates && self.insists && names_none && applications.is_empty() {
            let description =
                "with impersonation on and no AppProject that names an account, Argo CD";
            writers.push(self.writer(description.to_owned(), None, Stake::Yes));
        }
        Ok(writers)
    }

    /// `None` for one that writes to another cluster, or as a controller that runs elsewhere.
    fn of_application(&self, project: &Json, application: &Json) -> Option<Writer> {
        let destination = application.at(&["spec", "destination"]);
        let server = match destination.text_at(&["name"]) {
            "in-cluster" => IN_CLUSTER,
            _ => destination.text_at(&["server"]),
        };
        if !self.servers().contains(&server.trim_end_matches('/')) {
            return None;
        }
        let target = destination.text_at(&["namespace"]);
        let entry = entries(project).iter().find(|entry| {
            self.is_for(entry, &[server]) && matches(entry.text_at(&["namespace"]), target)
        });
        let account = match entry.filter(|_| self.impersonates) {
            Some(entry) => Some(account_of(
                entry,
                if target.is_empty() {
                    namespace_of(application)
                } else {
                    target
                },
            )),
            None if self.impersonates && self.insists => None,
            None => Some(self.own.clone()?),
        };
        Some(self.writer(title_of(application), account, self.stake_of(application)))
    }

    /// With no Application to go by, an entry counts where it names a namespace, or matches one that holds protected objects.
    fn of_unused_project(&self, project: &Json) -> Asked<Vec<Writer>> {
        let description = format!("with impersonation on, the AppProject {}", name_of(project));
        let mut accounts = BTreeSet::new();
        let mut unclaimed: BTreeSet<_> = self
            .context
            .census()?
            .namespaces
            .values()
            .flatten()
            .map(String::as_str)
            .collect();
        for entry in entries(project)
            .iter()
            .filter(|entry| self.is_for(entry, &self.servers()))
        {
            let pattern = entry.text_at(&["namespace"]);
            let mut targets: Vec<_> = unclaimed
                .extract_if(.., |namespace| matches(pattern, namespace))
                .collect();
            if !pattern.is_empty() && !pattern.contains(['*', '?', '[', '{']) {
                targets.push(pattern);
            }
            accounts.extend(targets.into_iter().map(|target| account_of(entry, target)));
        }
        Ok(accounts
            .into_iter()
            .map(|account| self.writer(description.clone(), Some(account), Stake::Yes))
            .collect())
    }

    fn stake_of(&self, application: &Json) -> Stake {
        let Some(resources) = application.at(&["status", "resources"]).as_array() else {
            return Stake::Yes;
        };
        let ships = resources.iter().any(|one| {
            is_protected(
                self.context,
                one.text_at(&["group"]),
                one.text_at(&["kind"]),
            )
        });
        if ships { Stake::Yes } else { Stake::No }
    }

    /// The names by which Argo CD may know this cluster.
    fn servers(&self) -> [&str; 2] {
        [IN_CLUSTER, self.context.api.address().trim_end_matches('/')]
    }

    fn is_for(&self, entry: &Json, servers: &[&str]) -> bool {
        let pattern = entry.at(&["server"]).as_str().unwrap_or("*");
        servers.iter().any(|server| matches(pattern, server))
    }

    fn writer(&self, description: String, account: Option<ServiceAccount>, stake: Stake) -> Writer {
        Writer {
            description,
            account,
            stake,
            home: self.namespace.to_owned(),
        }
    }
}

fn entries(project: &Json) -> &[Json] {
    project.items_at(&["spec", "destinationServiceAccounts"])
}

/// A bare name is of an account in the namespace written to.
fn account_of(entry: &Json, target: &str) -> ServiceAccount {
    let named = entry.text_at(&["defaultServiceAccount"]);
    let (namespace, name) = named.split_once(':').unwrap_or((target, named));
    ServiceAccount::new(namespace, name)
}

/// Argo CD finds no account through a pattern that it cannot read.
fn matches(pattern: &str, text: &str) -> bool {
    globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(text))
}

#[cfg(test)]
mod tests {
    use crate::preflight::Status::{Fail, Pass};
    use crate::preflight::fake::Fake;

    const ENABLED: &str = "application.sync.impersonation.enabled: 'true'";

    /// The values admit `plant/deployer`, and Argo CD runs in `argocd`.
    fn argo(settings: &str, entries: &str) -> Fake {
        let mut cluster = Fake::healthy();
        cluster.values = "{reconciler: {acknowledgeNoAuditLinkage: true, engine: argocd, serviceAccount: {namespace: plant, name: deployer}}}";
        cluster.run_as("argocd", "argocd-application-controller");
        cluster.add(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: argocd-cm, namespace: argocd}}, data: {{{settings}}}}}"));
        cluster.add(&format!(
            "{{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {{name: p, namespace: argocd}}, spec: {{destinationServiceAccounts: [{entries}]}}}}"
        ));
        cluster
    }

    fn deploying_to(namespace: &str, mut cluster: Fake) -> Fake {
        cluster.add(&format!(
            "{{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {{name: a, namespace: argocd}}, spec: {{project: p, destination: {{name: in-cluster, namespace: {namespace}}}}}}}"
        ));
        cluster
    }

    #[test]
    fn a_pattern_gives_an_account_in_the_namespace_written_to() {
        let anywhere = "{server: '*', namespace: '*', defaultServiceAccount: deployer}";
        argo(ENABLED, anywhere).expect("real-writer", Pass, "");
        deploying_to("plant", argo(ENABLED, anywhere)).expect(
            "reconciler-controller",
            Pass,
            "argocd-application-controller",
        );
        deploying_to("line-2", argo(ENABLED, anywhere)).expect(
            "real-writer",
            Fail,
            "writes as line-2/deployer",
        );
    }

    #[test]
    fn an_entry_for_another_cluster_does_not_count() {
        let entry = "{server: 'https://other', namespace: plant, defaultServiceAccount: far}";
        argo(ENABLED, entry).expect("real-writer", Pass, "");
        argo(ENABLED, &entry.replace("other", "*")).expect("real-writer", Fail, "plant/far");
    }

    #[test]
    fn with_no_entry_it_writes_as_itself_only_if_it_may() {
        let itself = "writes as argocd/argocd-application-controller";
        let lenient = format!("{ENABLED}, application.sync.impersonation.enforced: 'false'");
        deploying_to("plant", argo(ENABLED, "")).expect(
            "real-writer",
            Fail,
            "has no account to write as",
        );
        deploying_to("plant", argo(&lenient, "")).expect("real-writer", Fail, itself);
        deploying_to("plant", argo("", "")).expect("real-writer", Fail, itself);
    }
}
