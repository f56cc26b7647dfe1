//! The trail as one page for an auditor, with no script and nothing to fetch.

use std::collections::BTreeMap;

use jiff::Timestamp;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value};
use serde::Serialize;
use serde_json::json;

use super::inert;
use super::text::trail::{note, short_time, who};
use crate::auditlog::{Change, Trail};
use crate::document::{Code, Problem};
use crate::enforcement::access::Route;

const MOST_BARS: i64 = 48;
/// The lengths of time that a bar may stand for.
const SPANS: [(i64, &str); 9] = [
    (1, "second"),
    (10, "10 seconds"),
    (60, "minute"),
    (600, "10 minutes"),
    (3600, "hour"),
    (6 * 3600, "6 hours"),
    (86_400, "day"),
    (7 * 86_400, "week"),
    (30 * 86_400, "30 days"),
];

#[derive(Serialize)]
struct Chart {
    span: String,
    /// The top of the scale, which is even so that half of it is whole.
    top: usize,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    start: String,
    /// The route's number and name, and how many changes took it.
    parts: Vec<(usize, Route, usize)>,
}

pub(crate) fn trail(trail: &Trail) -> Result<String, Problem> {
    let mut routes = BTreeMap::<Route, usize>::new();
    trail
        .changes
        .iter()
        .for_each(|change| *routes.entry(change.route).or_default() += 1);
    let row = |change: &Change| {
        let [time, who, resource, object, note, audit_id] = [
            &short_time(&change.time),
            &who(change),
            &change.resource,
            &change.object,
            &note(change),
            &change.audit_id,
        ]
        .map(|text| inert(text).into_owned());
        json!({
            "time": time, "who": who, "verb": change.verb, "resource": resource, "object": object, "note": note, "auditID": audit_id,
            "route": change.route, "colour": change.route as usize, "attention": change.needs_attention(),
        })
    };
    let page = json!({
        "events": trail.events,
        "outstanding": trail.changes.iter().filter(|change| change.is_outstanding()).count(),
        "outside": routes.get(&Route::OutsideTheGate).unwrap_or(&0),
        "routes": routes.iter().map(|(way, count)| (*way as usize, way, count)).collect::<Vec<_>>(),
        "chart": chart(&trail.changes),
        "changes": trail.changes.iter().map(row).collect::<Vec<_>>(),
    });
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    // The name turns HTML escaping on.
    let rendered = environment.render_named_str(
        "trail.html",
        include_str!("../../templates/trail.html.j2"),
        Value::from(Serde(page)),
    );
    rendered.map(|page| page + "\n").map_err(|error| {
        Problem::error(
            Code::InternalFault,
            format!("cannot write the page: {error}"),
        )
    })
}

fn chart(changes: &[Change]) -> Option<Chart> {
    let timed: Vec<_> = changes
        .iter()
        .filter_map(|change| {
            Some((
                change.time.parse::<Timestamp>().ok()?.as_second(),
                change.route,
            ))
        })
        .collect();
    let (first, last) = (
        timed.iter().map(|(at, _)| *at).min()?,
        timed.iter().map(|(at, _)| *at).max()?,
    );
    let fitting = SPANS
        .iter()
        .find(|(seconds, _)| (last - first) / seconds < MOST_BARS)
        .map(|(seconds, name)| (*seconds, (*name).to_owned()));
    let days = (last - first) / 86_400 / MOST_BARS + 1;
    let (seconds, span) = fitting.unwrap_or((days * 86_400, format!("{days} days")));
    let mut counts = BTreeMap::<i64, BTreeMap<Route, usize>>::new();
    timed.iter().for_each(|(at, way)| {
        *counts
            .entry(at.div_euclid(seconds))
            .or_default()
            .entry(*way)
            .or_default() += 1
    });
    let bar = |index: i64| Bar {
        start: Timestamp::from_second(index * seconds)
            .map(|start| short_time(&start.to_string()))
            .unwrap_or_default(),
        parts: counts
            .get(&index)
            .into_iter()
            .flatten()
            .map(|(way, count)| (*way as usize, *way, *count))
            .collect(),
    };
    let top = counts
        .values()
        .map(|parts| parts.values().sum::<usize>())
        .max()?
        .next_multiple_of(2);
    Some(Chart {
        span,
        top,
        bars: (first.div_euclid(seconds)..=last.div_euclid(seconds))
            .map(bar)
            .collect(),
    })
}
