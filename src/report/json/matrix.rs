//! Who may write what, and how that changes.

use serde::Serialize;

use super::with_problems;
use crate::document::Problem;
use crate::matrix::{Cell, Comparison, Matrix, Requester};
use crate::server::GroupResource;

#[derive(Serialize)]
struct Tables<'m> {
    tables: Vec<Table<'m>>,
}

#[derive(Serialize)]
struct Table<'m> {
    resources: &'m [GroupResource],
    rows: Vec<Row<'m>>,
}

#[derive(Serialize)]
struct Row<'m> {
    requester: &'m Requester,
    create: &'m Cell,
    update: &'m Cell,
    delete: &'m Cell,
}

pub(crate) fn matrix(matrix: &Matrix, problems: &[Problem]) -> String {
    let mut tables = Vec::new();
    for table in &matrix.tables {
        let mut rows = Vec::new();
        for (requester, [create, update, delete]) in matrix.requesters.iter().zip(&table.rows) {
            rows.push(Row {
                requester,
                create,
                update,
                delete,
            });
        }
        tables.push(Table {
            resources: &table.resources,
            rows,
        });
    }
    with_problems(&Tables { tables }, problems)
}

pub(crate) fn comparison(comparison: &Comparison, problems: &[Problem]) -> String {
    with_problems(comparison, problems)
}
