//! The access matrix, for a pull request.

use super::inert;
use super::text::matrix::{NO_SHIFT, grids, shift_rows};
use crate::matrix::{Matrix, Shift};

fn escaped(text: &str) -> String {
    let escape = |one: char| {
        if "\\`*_[]<>|&~!#$@".contains(one) {
            format!("\\{one}")
        } else {
            one.to_string()
        }
    };
    inert(text).chars().map(escape).collect()
}

/// The first row is the head.
fn table(rows: &[Vec<String>]) -> String {
    let line = |row: &Vec<String>| {
        format!(
            "| {} |\n",
            row.iter()
                .map(|cell| escaped(cell))
                .collect::<Vec<_>>()
                .join(" | ")
        )
    };
    let Some((head, body)) = rows.split_first() else {
        return String::new();
    };
    format!(
        "{}|{}\n{}",
        line(head),
        " --- |".repeat(head.len()),
        body.iter().map(line).collect::<String>()
    )
}

pub(crate) fn matrix(matrix: &Matrix) -> String {
    let sections = grids(matrix).into_iter().map(|grid| {
        let notes: String = grid
            .notes
            .iter()
            .map(|note| format!("\n{}\n", escaped(note)))
            .collect();
        format!(
            "### {}\n\n{}{notes}",
            escaped(&grid.resources.join(", ")),
            table(&grid.rows)
        )
    });
    sections.collect::<Vec<_>>().join("\n")
}

pub(crate) fn shifts(shifts: &[Shift]) -> String {
    if shifts.is_empty() {
        format!("{NO_SHIFT}\n")
    } else {
        table(&shift_rows(shifts))
    }
}
