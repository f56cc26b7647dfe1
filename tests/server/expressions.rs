//! Seeded random CEL. Most of it is well typed, and some of it is not, on purpose.

use fastrand::Rng;

use crate::support::pick;

#[derive(Clone, Debug)]
pub struct Expression {
    /// With a capital letter for each part.
    form: &'static str,
    pub parts: Vec<Expression>,
}

/// `#B` is a bool, `#I` an int, `#F` a double, `#S` a string, `#L` a list, `#M` a map, `#O` an optional,
/// `#Q` a quantity, `#T` a timestamp, `#D` a duration and `#X` anything. A form with no `#` is a leaf.
const FORMS: [(char, &[&str]); 10] = [
    (
        'B',
        &[
            "true",
            "false",
            "object.spec.t",
            "has(object.spec.m.k)",
            "has(object.spec.n.k)",
            "(#B && #B)",
            "(#B || #B)",
            "!(#B)",
            "(#I < #I)",
            "(#F >= #I)",
            "(#S <= #S)",
            "(#S == #S)",
            "(#L != #L)",
            "(dyn(#X) == #X)",
            "(#I in #L)",
            "(#S in #M)",
            "(#I in [1, 2, 7])",
            "(#B ? #B : #B)",
            "#S.startsWith(#S)",
            "#S.endsWith(#S)",
            "#S.contains(#S)",
            "#S.matches(#S)",
            "#L.all(x, x < #I)",
            "#L.exists(x, x == #I || #B)",
            "#L.exists_one(x, #B)",
            "#L.all(i, x, i <= x)",
            "#L.isSorted()",
            "sets.contains(#L, #L)",
            "sets.equivalent(#L, #L)",
            "#O.hasValue()",
            "(#O == #O)",
            "#Q.isLessThan(#Q)",
            "#Q.isInteger()",
            "isQuantity(#S)",
            "isURL(#S)",
            "isIP(#S)",
            "isSemver(#S, #B)",
            "(#T < #T)",
            "(#D > #D)",
            "(type(#X) == string)",
            "cidr('10.0.0.0/8').containsIP(#S)",
            "format.dns1123Label().validate(#S).hasValue()",
            "bool(#S)",
            "has(#M.k)",
        ],
    ),
    (
        'I',
        &[
            "0",
            "1",
            "2",
            "-3",
            "9223372036854775807",
            "object.spec.i",
            "object.spec.big",
            "variables.five",
            "object.spec.ints[1]",
            "(#I + #I)",
            "(#I - #I)",
            "(#I * #I)",
            "(#I / #I)",
            "(#I % #I)",
            "-(#I)",
            "size(#S)",
            "#L.size()",
            "size(#M)",
            "int(#F)",
            "int(#S)",
            "int(uint(#I))",
            "#L[#I]",
            "#L.sum()",
            "#L.max()",
            "#L.indexOf(#I)",
            "#S.indexOf(#S)",
            "#S.indexOf(#S, #I)",
            "#S.lastIndexOf(#S, #I)",
            "(#B ? #I : #I)",
            "#O.orValue(#I)",
            "#O.value()",
            "#Q.asInteger()",
            "#Q.compareTo(#Q)",
            "#T.getDayOfYear()",
            "#T.getHours('-08:00')",
            "#D.getMinutes()",
            "int(#T)",
            "size(bytes(#S))",
        ],
    ),
    (
        'F',
        &[
            "0.5",
            "-2.5",
            "1e19",
            "object.spec.d",
            "(#F + #F)",
            "(#F * #F)",
            "(#F / #F)",
            "double(#I)",
            "double(#S)",
            "#Q.asApproximateFloat()",
        ],
    ),
    (
        'S',
        &[
            "''",
            "'a'",
            "'k'",
            "'l+'",
            "' 12 '",
            "'1.5'",
            "'7'",
            "'10.1.2.3'",
            "'/p?q=1'",
            "'(ö|[a-c])*'",
            "object.spec.s",
            "object.spec.m.k",
            "request.operation",
            "(#S + #S)",
            "string(#X)",
            "#S.trim()",
            "#S.upperAscii()",
            "#S.charAt(#I)",
            "#S.substring(#I)",
            "#S.substring(#I, #I)",
            "#S.replace(#S, #S)",
            "#S.replace(#S, #S, #I)",
            "#S.split(#S).join(#S)",
            "#S.split(#S, #I).join('|')",
            "#S.find(#S)",
            "#S.findAll(#S).join(',')",
            "strings.quote(#S)",
            "'%s|%d'.format([#X, #I])",
            "'%.2f'.format([#F])",
            "'%x'.format([#X])",
            "(#B ? #S : #S)",
            "#M[#S]",
            "(#B ? object.spec.m : #M).k",
            "url(#S).getEscapedPath()",
        ],
    ),
    (
        'L',
        &[
            "[]",
            "[1, 2]",
            "object.spec.ints",
            "object.spec.none",
            "object.spec.mixed",
            "[#I]",
            "[#I, #I]",
            "(#L + #L)",
            "[?#O]",
            "#L.map(x, #I)",
            "#L.map(x, x * 2)",
            "#L.filter(x, x > #I)",
            "#L.map(x, #B, x)",
            "#L.transformList(i, x, i + x)",
            "#M.map(k, size(k))",
            "optional.unwrap([#O])",
            "(#B ? #L : #L)",
        ],
    ),
    // One key at most, since the server's order would decide results and costs.
    (
        'M',
        &[
            "{}",
            "{'k': 'v'}",
            "object.spec.m",
            "{string(#S): string(#S)}",
            "#M.transformMap(k, v, k + v)",
            "#M.transformMapEntry(k, v, {v: k})",
        ],
    ),
    (
        'O',
        &[
            "optional.none()",
            "object.spec.?i",
            "object.?absent.x",
            "object.spec.deep.list[?0].?x",
            "optional.of(#I)",
            "#L[?#I]",
            "optional.ofNonZeroValue(#I)",
            "#O.or(#O)",
            "#O.optMap(x, x + #I)",
            "#O.optFlatMap(x, #O)",
            "#L.first()",
        ],
    ),
    (
        'Q',
        &[
            "quantity('1Gi')",
            "quantity('250m')",
            "quantity('1e3')",
            "quantity(#S)",
            "#Q.add(#Q)",
            "#Q.sub(#I)",
        ],
    ),
    (
        'T',
        &[
            "timestamp('2024-02-29T23:30:00+01:00')",
            "timestamp(#I)",
            "(#T + #D)",
            "(#T - #D)",
        ],
    ),
    (
        'D',
        &[
            "duration('90m')",
            "duration('-1.5s')",
            "duration(#S + 'h')",
            "(#D + #D)",
            "(#T - #T)",
        ],
    ),
];
const UNTYPED: &[&str] = &[
    "null",
    "object.absent",
    "object.spec.n",
    "variables.broken",
    "3u",
    "b'a'",
    "dyn(#X)",
];

impl Expression {
    pub fn random(random: &mut Rng, of: char, depth: usize) -> Self {
        let of = if of == 'X' || random.u8(..) < 8 {
            pick(random, &['B', 'I', 'F', 'S', 'L', 'M', 'D', '?'])
        } else {
            of
        };
        let forms = FORMS
            .iter()
            .find(|(own, _)| *own == of)
            .map_or(UNTYPED, |(_, forms)| forms);
        let form = pick(
            random,
            &forms
                .iter()
                .copied()
                .filter(|form| depth > 0 || !form.contains('#'))
                .collect::<Vec<_>>(),
        );
        let part = |after: &str| {
            let depth = random.usize(..depth);
            Self::random(random, after.chars().next().unwrap(), depth)
        };
        Self {
            form,
            parts: form.split('#').skip(1).map(part).collect(),
        }
    }

    pub fn text(&self) -> String {
        let mut pieces = self.form.split('#');
        let first = pieces.next().unwrap().to_owned();
        pieces.zip(&self.parts).fold(first, |text, (after, part)| {
            format!("{text}{}{}", part.text(), &after[1..])
        })
    }
}
