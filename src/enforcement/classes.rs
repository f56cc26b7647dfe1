//! Which resource is in which ownership class, from the CRDs' labels and from the values.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::document::{Code, KeyPath, Place, Problem, Problems, did_you_mean, nearest};
use crate::enforcement::values::{Layered, Mode, ROOT_KEY, Values};
use crate::server::{Crd, GroupResource};

pub(crate) const CLASS_LABEL: &str = "dcs.io/ownership-class";
const KNOWN_BY_NAME: &str = "masterrecipes.recipe.dcs.io";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Class {
    Engineering,
    Hybrid,
    Operational,
}

impl Class {
    const ALL: [Self; 3] = [Self::Engineering, Self::Hybrid, Self::Operational];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Engineering => "engineering",
            Self::Hybrid => "hybrid",
            Self::Operational => "operational",
        }
    }

    fn path(self) -> KeyPath {
        [ROOT_KEY, "classes", self.name()].into()
    }
}

fn label_path() -> KeyPath {
    ["metadata", "labels", CLASS_LABEL].into()
}

/// `None` for a CRD without the label.
pub(crate) fn labelled_class(crd: &Crd) -> Result<Option<Class>, Problem> {
    let Some(label) = label_path().find(&crd.document.value) else {
        return Ok(None);
    };
    let text = label
        .as_str()
        .map_or_else(|| label.to_string(), str::to_owned);
    Class::ALL
        .into_iter()
        .find(|class| class.name() == text)
        .map(Some)
        .ok_or_else(|| {
            let error = crd.document.error(
                Code::InvalidClass,
                label_path(),
                format!(
                    "`{}` has the unknown ownership class `{text}`",
                    crd.resource
                ),
            );
            error.help(did_you_mean(&text, &Class::ALL.map(Class::name)))
        })
}

fn is_of_product(resource: &GroupResource) -> bool {
    resource.group == "dcs.io" || resource.group.ends_with(".dcs.io")
}

#[derive(Default)]
pub(super) struct Sorted {
    /// Each enforced class that has resources, then the ChangeRequests, with no class, if they are closed.
    pub(super) gated: Vec<Gated>,
    pub(super) lacks_crds: bool,
}

pub(super) struct Gated {
    pub(super) class: Option<Class>,
    pub(super) mode: Mode,
    pub(super) resources: Vec<GroupResource>,
}

struct Sorter<'s> {
    layered: &'s Layered,
    crds: Option<&'s [Crd]>,
    classes: BTreeMap<GroupResource, Class>,
    errors: &'s mut Problems,
    warnings: &'s mut Problems,
}

pub(super) fn sort(
    layered: &Layered,
    values: &Values,
    crds: Option<&[Crd]>,
    errors: &mut Problems,
    warnings: &mut Problems,
) -> Sorted {
    let mut sorter = Sorter {
        layered,
        crds,
        classes: BTreeMap::new(),
        errors,
        warnings,
    };
    let (engineering, hybrid) = (&values.classes.engineering, &values.classes.hybrid);
    let classes = [
        (Class::Engineering, engineering.mode, &engineering.resources),
        (Class::Hybrid, hybrid.mode, &hybrid.resources),
    ];
    sorter.read_labels(values);
    classes
        .iter()
        .for_each(|(class, _, listed)| sorter.read_list(*class, listed));
    let mut sorted = Sorted::default();
    if !values.enabled {
        return sorted;
    }
    for (class, mode, listed) in classes
        .into_iter()
        .filter(|(_, mode, _)| *mode != Mode::DirectWrite)
    {
        sorted.lacks_crds |= crds.is_none() && listed.is_empty();
        let resources = sorter.members(class);
        sorted
            .gated
            .extend((!resources.is_empty()).then_some(Gated {
                class: Some(class),
                mode,
                resources,
            }));
    }
    if engineering.mode == Mode::ReadOnly {
        sorted
            .gated
            .extend(sorter.change_requests().map(|resources| Gated {
                class: None,
                mode: Mode::ReadOnly,
                resources,
            }));
    }
    hybrid
        .mutable
        .fields
        .keys()
        .filter(|_| hybrid.mode != Mode::DirectWrite)
        .for_each(|resource| sorter.require_hybrid(resource));
    for (name, guardrail) in &values.guardrails {
        let path = KeyPath::from([ROOT_KEY, "guardrails", name, "resources"]);
        guardrail
            .resources
            .iter()
            .enumerate()
            .for_each(|(index, resource)| sorter.warn_if_unknown(resource, &path.index(index)));
    }
    sorted
}

impl Sorter<'_> {
    fn read_labels(&mut self, values: &Values) {
        let listed = [
            &values.classes.engineering.resources,
            &values.classes.hybrid.resources,
        ];
        let is_listed = |crd: &Crd| {
            listed
                .iter()
                .any(|names| names.contains(&crd.resource.to_string()))
        };
        for crd in self.crds.unwrap_or_default() {
            match self.errors.keep(labelled_class(crd)) {
                Some(Some(class)) => self.assign(&crd.resource, class, || {
                    Some(crd.document.origin.value(&label_path()))
                }),
                Some(None) if is_of_product(&crd.resource) && !is_listed(crd) => {
                    self.warnings.push(
                        Problem::warning(
                            Code::UnlabelledCrd,
                            format!(
                                "`{}` has no `{CLASS_LABEL}` label, so it is not protected",
                                crd.resource
                            ),
                        )
                        .at(crd.document.origin.value(&["metadata", "name"].into()))
                        .help("label it `engineering`, `hybrid` or `operational`"),
                    )
                }
                _ => {}
            }
        }
    }

    fn read_list(&mut self, class: Class, listed: &[String]) {
        for (index, name) in listed.iter().enumerate() {
            let (path, layered) = (class.path().key("resources").index(index), self.layered);
            self.assign(&name.as_str().into(), class, || layered.place(&path));
            self.warn_if_unknown(name, &path);
        }
    }

    fn assign(
        &mut self,
        resource: &GroupResource,
        class: Class,
        place: impl Fn() -> Option<Place>,
    ) {
        let first = *self.classes.entry(resource.clone()).or_insert(class);
        if first != class {
            let message = format!(
                "`{resource}` is in two classes: {} and {}",
                first.name(),
                class.name()
            );
            self.errors.push(
                Problem::error(Code::InvalidClass, message)
                    .at(place())
                    .help("keep it in one, by its label or by the values"),
            );
        }
    }

    /// A misspelt resource matches nothing, and the server does not mind.
    fn warn_if_unknown(&mut self, name: &str, path: &KeyPath) {
        let (resource, Some(crds)) = (GroupResource::from(name), self.crds) else {
            return;
        };
        let should_be_there =
            is_of_product(&resource) || crds.iter().any(|crd| crd.resource.group == resource.group);
        if should_be_there && crds.iter().all(|crd| crd.resource != resource) {
            let known: Vec<_> = crds.iter().map(|crd| crd.resource.to_string()).collect();
            let near = nearest(name, known.iter().map(String::as_str));
            let help = near.map_or("check its spelling".to_owned(), |near| {
                format!("did you mean `{near}`?")
            });
            self.warnings.push(
                Problem::warning(
                    Code::UnknownResource,
                    format!("no given CRD is named `{name}`"),
                )
                .at(self.layered.place(path))
                .help(help),
            );
        }
    }

    fn members(&mut self, class: Class) -> Vec<GroupResource> {
        let members: Vec<_> = self
            .classes
            .iter()
            .filter(|(_, own)| **own == class)
            .map(|(resource, _)| resource.clone())
            .collect();
        let (name, help) = (
            class.name(),
            format!(
                "give the product's CRDs with `--crds`, or list `classes.{}.resources`",
                class.name()
            ),
        );
        match self.crds {
            _ if !members.is_empty() => {}
            Some(_) => self.errors.push(
                Problem::error(Code::ProtectsNothing, format!(
                    "the {name} class is enforced, and no given CRD is labelled `{CLASS_LABEL}: {name}`"
                ))
                .at(self.layered.place(&class.path().key("mode")))
                .help(help),
            ),
            None if class == Class::Engineering && !self.classes.contains_key(&KNOWN_BY_NAME.into()) => {
                self.warnings.push(
                    Problem::warning(Code::MissingCrds, format!("with no CRDs given, only `{KNOWN_BY_NAME}` is protected")).help(help),
                );
                return vec![KNOWN_BY_NAME.into()];
            }
            None => self
                .warnings
                .push(Problem::warning(Code::MissingCrds, format!("with no CRDs given, the {name} class protects nothing")).help(help)),
        }
        members
    }

    fn change_requests(&mut self) -> Option<Vec<GroupResource>> {
        let found = self
            .crds
            .unwrap_or_default()
            .iter()
            .filter(|crd| crd.kind == "ChangeRequest" && is_of_product(&crd.resource));
        let resources: std::collections::BTreeSet<_> =
            found.map(|crd| crd.resource.clone()).collect();
        if resources.is_empty() {
            let warning = Problem::warning(
                Code::MissingCrds,
                "`read-only` cannot close ChangeRequests, because their CRD is not given",
            );
            self.warnings.push(
                warning
                    .at(self.layered.place(&Class::Engineering.path().key("mode")))
                    .help("give it with `--crds`"),
            );
        }
        (!resources.is_empty()).then(|| resources.into_iter().collect())
    }

    /// Without CRDs the resource may yet be labelled hybrid, so that is only a warning.
    fn require_hybrid(&mut self, name: &str) {
        let class = self.classes.get(&name.into());
        if class == Some(&Class::Hybrid) {
            return;
        }
        let message = format!("`{name}` has mutable fields and is not in the hybrid class");
        let place = self
            .layered
            .key_place(&Class::Hybrid.path().key("mutable").key("fields").key(name));
        let help = "check its spelling, and label its CRD `hybrid` or list it in `classes.hybrid.resources`";
        if self.crds.is_some() || class.is_some() {
            self.errors.push(
                Problem::error(Code::InvalidClass, message)
                    .at(place)
                    .help(help),
            );
        } else {
            self.warnings.push(
                Problem::warning(Code::MissingCrds, message)
                    .at(place)
                    .help(help),
            );
        }
    }
}
