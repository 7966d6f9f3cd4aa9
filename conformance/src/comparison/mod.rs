//! Reports side by side.

mod document;
mod layout;

use std::collections::{BTreeMap, HashMap};

use lockstep_backend_api::{Error, Result};

use crate::{CaseReport, Digest, Outcome, Report};

/// Several reports, case by case.
///
/// Two reports share a case if both have its digest, under one seed. The level does not matter.
#[derive(Clone, Debug)]
pub struct Comparison<'a> {
    sides: Vec<Side<'a>>,
    rows: Vec<Row<'a>>,
}

#[derive(Clone, Debug)]
struct Side<'a> {
    /// The backend, with a number if another side has it too.
    label: String,
    source: &'a str,
    report: &'a Report,
}

/// One case under one seed.
#[derive(Clone, Debug)]
struct Row<'a> {
    name: &'a str,
    seed: u64,
    /// For each side, the case if its report holds it.
    cases: Vec<Option<&'a CaseReport>>,
}

impl Row<'_> {
    fn has_output(&self, side: usize) -> bool {
        self.cases[side].is_some_and(CaseReport::has_output)
    }

    fn digests(&self) -> impl Iterator<Item = Digest> {
        self.cases.iter().flatten().filter_map(|case| case.digest)
    }

    fn is_shared(&self) -> bool {
        self.digests().count() > 1
    }

    fn differs(&self) -> bool {
        self.digests().zip(self.digests().skip(1)).any(|(one, next)| one != next)
    }

    /// Whether results differ that each matched their oracle, so that no side is known to be wrong.
    fn is_disputed(&self) -> bool {
        let right = || self.cases.iter().flatten().filter(|case| case.outcome.is_right());
        right().zip(right().skip(1)).any(|(one, next)| one.digest != next.digest)
    }

    fn has_failure(&self) -> bool {
        self.cases.iter().flatten().any(|case| matches!(case.outcome, Outcome::Failed(_)))
    }
}

impl<'a> Comparison<'a> {
    /// Compares reports, each with a name for where it came from.
    pub fn new(reports: impl IntoIterator<Item = (&'a str, &'a Report)>) -> Self {
        let reports: Vec<_> = reports.into_iter().collect();
        let (mut sides, mut rows, mut places) = (Vec::new(), Vec::new(), HashMap::new());
        for (side, &(source, report)) in reports.iter().enumerate() {
            let (id, seed) = (&report.device.id, report.seed);
            let alone = reports.iter().filter(|other| other.1.device.id == *id).count() == 1;
            let label = if alone { id.clone() } else { format!("{id} #{}", side + 1) };
            sides.push(Side { label, source, report });
            for case in &report.cases {
                let place = *places.entry((&case.name, seed)).or_insert_with(|| {
                    rows.push(Row { name: &case.name, seed, cases: vec![None; reports.len()] });
                    rows.len() - 1
                });
                rows[place].cases[side] = Some(case);
            }
        }
        Comparison { sides, rows }
    }

    /// The number of cases that at least two reports share.
    pub fn shared(&self) -> usize {
        self.rows.iter().filter(|row| row.is_shared()).count()
    }

    /// The names of the cases whose digests differ.
    pub fn differing(&self) -> impl Iterator<Item = &'a str> {
        self.rows.iter().filter(|row| row.differs()).map(|row| row.name)
    }

    /// Succeeds if the reports agree: no digest differs, no case failed, and shared cases link each
    /// report to all others, directly or through a third.
    pub fn verdict(&self) -> Result<()> {
        let mut faults = Vec::new();
        if let Some(first) = self.differing().next() {
            let (differing, shared) = (self.differing().count(), self.shared());
            faults.push(format!(
                "the digests differ in {differing} of {shared} shared cases, first in {first}"
            ));
        }
        for Side { label, report, .. } in &self.sides {
            if let Some(first) = report.failures().next() {
                let (failed, name) = (report.totals().failed, &first.name);
                faults.push(format!("{label} failed {}, first {name}", count(failed)));
            }
        }
        faults.extend(self.missing_link());
        match faults.is_empty() {
            true => Ok(()),
            false => Err(Error::Io(document::printable(&faults.join("; ")))),
        }
    }

    fn overlap(&self, one: usize, other: usize) -> bool {
        self.rows.iter().any(|row| row.has_output(one) && row.has_output(other))
    }

    /// Says which reports have nothing in common with the first and those linked to it.
    fn missing_link(&self) -> Option<String> {
        if self.sides.len() < 2 {
            return Some("a comparison needs two reports".into());
        }
        let (mut linked, mut apart): (_, Vec<_>) = (vec![0], (1..self.sides.len()).collect());
        while let Some(next) =
            apart.iter().position(|&side| linked.iter().any(|&known| self.overlap(known, side)))
        {
            linked.push(apart.remove(next));
        }
        let [one, other] = [0, *apart.first()?].map(|side| self.sides[side].report.seed);
        let both_chose = |row: &Row<'_>| row.cases[0].and(row.cases[apart[0]]).is_some();
        let remedy = match one == other {
            true if self.rows.iter().any(both_chose) => {
                "the cases that both chose gave no output on one side; see that side's run".into()
            }
            true => "run them with the same --filter".into(),
            false => format!("their seeds are {one} and {other}; run them with the same --seed"),
        };
        let [linked, apart] = [linked, apart].map(|sides| self.labels(&sides));
        Some(format!("the reports share no case between {linked} and {apart}: {remedy}"))
    }

    fn labels(&self, sides: &[usize]) -> String {
        sides.iter().map(|&side| self.sides[side].label.as_str()).collect::<Vec<_>>().join(", ")
    }

    /// The cases that some sides ran and others did not, by the sides that ran them.
    fn partial(&self) -> BTreeMap<Vec<usize>, Vec<&Row<'a>>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for row in &self.rows {
            let ran = |&side: &usize| row.cases[side].is_some_and(|case| case.outcome.ran());
            let sides: Vec<_> = (0..self.sides.len()).filter(ran).collect();
            if (1..self.sides.len()).contains(&sides.len()) {
                groups.entry(sides).or_default().push(row);
            }
        }
        groups
    }
}

fn count(cases: usize) -> String {
    format!("{cases} case{}", if cases == 1 { "" } else { "s" })
}
