//! All that a part of an expression may be, by the schemas. It follows nothing upstream.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::cel::syntax::Lookup;
use crate::cel::value::{Entries, Value};

/// Past so many forms, it is given up as not known.
const MOST_FORMS: usize = 256;

/// A schema, as far as a survey needs it.
pub(crate) trait Model: Clone {
    fn outline(&self) -> Outline<Self>;
    /// Of a map or a struct.
    fn field(&self, name: &str) -> Option<Self>;
    fn field_names(&self) -> Vec<&str>;
}

pub(crate) enum Outline<M> {
    Any,
    OneOf(&'static [Plain]),
    List(M),
    /// With any keys.
    Map(M),
    Struct,
}

/// What JSON can be. Values of two of these are never equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Plain {
    Bool,
    Number,
    Text,
    List,
    Map,
}

/// The default is "not known", of which nothing is ever said.
#[derive(Clone)]
pub(crate) struct Possible<M> {
    forms: Option<Rc<[Form<M>]>>,
    is_optional: bool,
}

#[derive(Clone)]
enum Form<M> {
    Declared(M),
    Plain(Plain),
    List(Possible<M>),
}

impl<M> Default for Possible<M> {
    fn default() -> Self {
        Self {
            forms: None,
            is_optional: false,
        }
    }
}

impl<M: Model> FromIterator<M> for Possible<M> {
    fn from_iter<I: IntoIterator<Item = M>>(models: I) -> Self {
        Self::of(models.into_iter().map(Form::Declared).collect())
    }
}

impl<M: Model> Possible<M> {
    fn of(forms: Vec<Form<M>>) -> Self {
        let is_open = forms.len() > MOST_FORMS || forms.iter().any(Form::is_any);
        Self {
            forms: (!is_open).then(|| forms.into()),
            is_optional: false,
        }
    }

    /// As an item of an empty list is.
    pub(super) fn nothing() -> Self {
        Self::of(Vec::new())
    }

    pub(super) fn plain(plain: Plain) -> Self {
        Self::of(vec![Form::Plain(plain)])
    }

    pub(super) fn list_of(items: Self) -> Self {
        Self::of(vec![Form::List(items)])
    }

    pub(super) fn of_constant(value: &Value<'_>) -> Self {
        match value {
            Value::Bool(_) => Self::plain(Plain::Bool),
            Value::Int(_) | Value::Uint(_) | Value::Double(_) => Self::plain(Plain::Number),
            Value::String(_) => Self::plain(Plain::Text),
            Value::List(list) => {
                let items = list.iter().map(|item| Self::of_constant(&item));
                Self::list_of(items.fold(Self::nothing(), |all, item| all.or(&item)))
            }
            // It is a fallback for what is absent, and says nothing of what is present.
            Value::Map(map) if map.len() == 0 => Self::nothing(),
            Value::Null => Self::nothing(),
            _ => Self::default(),
        }
    }

    pub(super) fn or(&self, other: &Self) -> Self {
        let (Some(own), Some(others)) = (&self.forms, &other.forms) else {
            return Self::default();
        };
        Self {
            is_optional: self.is_optional || other.is_optional,
            ..Self::of([&**own, others].concat())
        }
    }

    pub(super) fn unwrapped(&self) -> Self {
        Self {
            is_optional: false,
            ..self.clone()
        }
    }

    /// The result of a step into `within` that finds this.
    pub(super) fn looked_up(self, lookup: Lookup, within: &Self) -> Self {
        if lookup == Lookup::Presence {
            return Self::plain(Plain::Bool);
        }
        let is_optional = self.is_optional || within.is_optional || lookup == Lookup::Optional;
        Self {
            is_optional,
            ..self
        }
    }

    /// Joins what `step` makes of each form; `None` if it makes nothing of any.
    fn each(&self, step: impl Fn(&Form<M>) -> Option<Self>) -> Option<Self> {
        match self.forms.as_deref() {
            None => Some(Self::default()),
            Some([]) => Some(Self::nothing()),
            Some(forms) => forms
                .iter()
                .filter_map(step)
                .reduce(|all, one| all.or(&one)),
        }
    }

    /// `None` if no form has it.
    pub(super) fn field(&self, name: &str) -> Option<Self> {
        self.each(|form| match form {
            Form::Declared(model) => Some(Self::from_iter([model.field(name)?])),
            Form::Plain(_) | Form::List(_) => None,
        })
    }

    pub(super) fn field_names(&self) -> Vec<&str> {
        let mut names = BTreeSet::new();
        for form in self.forms.as_deref().unwrap_or_default() {
            if let Form::Declared(model) = form {
                names.extend(model.field_names());
            }
        }
        names.into_iter().collect()
    }

    /// The items of a list, or the values of a map.
    pub(super) fn values(&self) -> Self {
        self.each(Form::values).unwrap_or_default()
    }

    /// What a loop with one variable goes over: the items of a list, or the keys of a map.
    pub(super) fn items(&self) -> Self {
        let items = self.each(|form| match form.plains() {
            [Plain::Map] => Some(Self::plain(Plain::Text)),
            _ => form.values(),
        });
        items.unwrap_or_default()
    }

    /// Through a list or a map, to the structs in it.
    pub(super) fn or_its_values(self) -> Self {
        if self.field_names().is_empty() {
            self.values()
        } else {
            self
        }
    }

    /// `None` where it is not known, or could be nothing at all.
    fn plains(&self) -> Option<BTreeSet<Plain>> {
        let forms = self
            .forms
            .as_deref()
            .filter(|forms| !forms.is_empty() && !self.is_optional)?;
        Some(forms.iter().flat_map(Form::plains).copied().collect())
    }

    pub(super) fn is_list(&self) -> bool {
        self.plains() == Some([Plain::List].into())
    }

    pub(super) fn is_map(&self) -> bool {
        self.plains() == Some([Plain::Map].into())
    }

    pub(super) fn never_equals(&self, other: &Self) -> bool {
        self.plains()
            .zip(other.plains())
            .is_some_and(|(own, others)| own.is_disjoint(&others))
    }

    /// One value of each type that it may have.
    pub(super) fn samples(&self) -> Option<Vec<Value<'static>>> {
        Some(
            self.plains()?
                .into_iter()
                .flat_map(Plain::samples)
                .collect(),
        )
    }

    pub(super) fn described(&self) -> String {
        let plains = self.unwrapped().plains().unwrap_or_default();
        plains
            .into_iter()
            .map(Plain::described)
            .collect::<Vec<_>>()
            .join(" or ")
    }
}

impl<M: Model> Form<M> {
    fn is_any(&self) -> bool {
        matches!(self, Self::Declared(model) if matches!(model.outline(), Outline::Any))
    }

    fn values(&self) -> Option<Possible<M>> {
        match self {
            Self::Plain(_) => None,
            Self::List(items) => Some(items.clone()),
            Self::Declared(model) => match model.outline() {
                Outline::List(inner) | Outline::Map(inner) => Some(Possible::from_iter([inner])),
                Outline::Any | Outline::Struct => Some(Possible::default()),
                Outline::OneOf(_) => None,
            },
        }
    }

    fn plains(&self) -> &[Plain] {
        match self {
            Self::Plain(plain) => std::slice::from_ref(plain),
            Self::List(_) => &[Plain::List],
            Self::Declared(model) => match model.outline() {
                Outline::OneOf(plains) => plains,
                Outline::List(_) => &[Plain::List],
                Outline::Any | Outline::Map(_) | Outline::Struct => &[Plain::Map],
            },
        }
    }
}

impl Plain {
    fn samples(self) -> Vec<Value<'static>> {
        match self {
            Self::Bool => vec![Value::Bool(true)],
            Self::Number => vec![Value::Int(0), Value::Uint(0), Value::Double(0.0)],
            Self::Text => vec!["".into()],
            Self::List => vec![Value::from_iter([])],
            Self::Map => vec![Entries::default().into()],
        }
    }

    fn described(self) -> &'static str {
        match self {
            Self::Bool => "true or false",
            Self::Number => "a number",
            Self::Text => "text",
            Self::List => "a list",
            Self::Map => "a map",
        }
    }
}
