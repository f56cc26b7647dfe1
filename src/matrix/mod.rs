//! Who may write what, and how a change of the values moves that.

mod cell;
mod compare;
mod requesters;
mod settings;
mod survey;

use std::collections::HashMap;

pub(crate) use cell::{Access, Cell, MustPass, Names};
pub(crate) use compare::{Comparison, Shift, compare};
pub(crate) use requesters::Requester;

use crate::inputs::Inputs;
use crate::server::{GroupResource, User};
use survey::Survey;

pub(crate) struct Matrix {
    pub(crate) requesters: Vec<Requester>,
    pub(crate) tables: Vec<Table>,
}

/// Resources that have the same cells.
pub(crate) struct Table {
    pub(crate) resources: Vec<GroupResource>,
    /// By requester.
    pub(crate) rows: Vec<Row>,
}

/// Create, update, delete.
pub(crate) type Row = [Cell; 3];

pub(crate) fn matrix(inputs: &Inputs, named: Vec<User>) -> Matrix {
    let survey = Survey::new(&[inputs], named);
    let side = survey.side(inputs);
    let rows = survey
        .resources
        .iter()
        .map(|resource| (side.rows(resource), resource.clone()));
    let tables = grouped(rows).into_iter();
    Matrix {
        tables: tables
            .map(|(rows, resources)| Table { resources, rows })
            .collect(),
        requesters: survey.requesters,
    }
}

/// The values of each key, in the order in which the keys first come.
pub(crate) fn grouped<K: Eq + std::hash::Hash, V>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> Vec<(K, Vec<V>)> {
    let mut groups = HashMap::new();
    for (position, (key, value)) in pairs.into_iter().enumerate() {
        let (_, values) = groups.entry(key).or_insert((position, Vec::new()));
        values.push(value);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, (position, _))| *position);
    groups
        .into_iter()
        .map(|(key, (_, values))| (key, values))
        .collect()
}
