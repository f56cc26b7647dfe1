//! Who may write what, and who gains or loses.

use super::Page;
use crate::matrix::{Access, Cell, Matrix, Shift};
use crate::server::Operation;

pub(in crate::report) const NO_SHIFT: &str = "Nobody gains or loses access.";

/// One table, with its head as the first row.
pub(in crate::report) struct Grid {
    pub(in crate::report) resources: Vec<String>,
    pub(in crate::report) rows: Vec<Vec<String>>,
    pub(in crate::report) notes: Vec<String>,
}

fn described(cell: &Cell) -> String {
    let listed = |texts: &std::collections::BTreeSet<String>| {
        texts
            .iter()
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let only = (!cell.only.is_empty()).then(|| format!("only: {}", listed(&cell.only)));
    let must_pass = (!cell.must_pass.is_empty())
        .then(|| format!("if the object passes {}", listed(&cell.must_pass)));
    match cell.access {
        Access::Allowed => "yes".to_owned(),
        Access::Denied => "no".to_owned(),
        Access::Warned => "yes, warned".to_owned(),
        Access::Audited => "yes, audited".to_owned(),
        Access::Unprotected => "no policy".to_owned(),
        Access::Depends => only
            .into_iter()
            .chain(must_pass)
            .collect::<Vec<_>>()
            .join("; "),
    }
}

pub(in crate::report) fn grids(matrix: &Matrix) -> Vec<Grid> {
    let grid = |table: &crate::matrix::Table| {
        let mut conditions = Vec::new();
        let mut shown = |cell: &Cell| {
            let text = described(cell);
            if cell.access != Access::Depends {
                return text;
            }
            conditions.extend((!conditions.contains(&text)).then(|| text.clone()));
            format!(
                "depends ({})",
                conditions
                    .iter()
                    .take_while(|known| **known != text)
                    .count()
                    + 1
            )
        };
        let mut rows = vec![
            ["who"]
                .into_iter()
                .chain(Operation::WRITES.map(Operation::verb))
                .map(String::from)
                .collect(),
        ];
        rows.extend(
            matrix
                .requesters
                .iter()
                .zip(&table.rows)
                .map(|(who, cells)| {
                    [who.label.clone()]
                        .into_iter()
                        .chain(cells.iter().map(&mut shown))
                        .collect()
                }),
        );
        let notes = conditions
            .iter()
            .zip(1..)
            .map(|(text, number)| format!("({number}) {text}"))
            .collect();
        Grid {
            resources: table.resources.iter().map(ToString::to_string).collect(),
            rows,
            notes,
        }
    };
    matrix.tables.iter().map(grid).collect()
}

pub(crate) fn matrix(matrix: &Matrix) -> String {
    let section = |grid: Grid| {
        let mut page = Page::default();
        grid.resources
            .chunks(3)
            .for_each(|names| page.line(0, names.join("  ")));
        page.table(2, &grid.rows);
        grid.notes.iter().for_each(|note| page.line(2, note));
        page.0
    };
    grids(matrix)
        .into_iter()
        .map(section)
        .collect::<Vec<_>>()
        .join("\n")
}

/// With its head. Operations that shift alike share a row.
pub(in crate::report) fn shift_rows(shifts: &[Shift]) -> Vec<Vec<String>> {
    const VERBS: usize = 2;
    let mut rows = vec![
        ["who", "access", "to", "on", "before", "after"]
            .map(String::from)
            .to_vec(),
    ];
    for shift in shifts {
        let resources = shift
            .resources
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ");
        let (direction, verb) = (
            format!("{:?}", shift.direction).to_lowercase(),
            shift.operation.verb().to_owned(),
        );
        let row = vec![
            shift.requester.label.clone(),
            direction,
            verb,
            resources,
            described(&shift.before),
            described(&shift.after),
        ];
        match rows
            .iter_mut()
            .find(|known| known[..VERBS] == row[..VERBS] && known[VERBS + 1..] == row[VERBS + 1..])
        {
            Some(known) => known[VERBS] += &format!(", {}", row[VERBS]),
            None => rows.push(row),
        }
    }
    rows
}

pub(crate) fn shifts(shifts: &[Shift]) -> String {
    let mut page = Page::default();
    for row in shift_rows(shifts).iter().skip(1) {
        if let [who, direction, verbs, resources, before, after] = row.as_slice() {
            page.line(
                0,
                format!(
                    "{}  {who}: {verbs} on {resources}",
                    direction.to_uppercase()
                ),
            );
            page.line(2, format!("{before}  ->  {after}"));
        }
    }
    if shifts.is_empty() {
        format!("{NO_SHIFT}\n")
    } else {
        page.0
    }
}
