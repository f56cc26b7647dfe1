//! Who may write what, and how that changes.

use serde_json::json;

use super::document;
use crate::matrix::{Matrix, Shift, Table};

pub(crate) fn matrix(matrix: &Matrix) -> String {
    let table = |table: &Table| {
        let rows = matrix.requesters.iter().zip(&table.rows);
        let rows = rows.map(|(who, [create, update, delete])| json!({"requester": who, "create": create, "update": update, "delete": delete}));
        json!({"resources": table.resources, "rows": rows.collect::<Vec<_>>()})
    };
    document(&json!({"tables": matrix.tables.iter().map(table).collect::<Vec<_>>()}))
}

pub(crate) fn shifts(shifts: &[Shift]) -> String {
    document(&json!({"changes": shifts}))
}
