//! What a comparison shows, in any format.

use std::collections::BTreeMap;
use std::fmt;

use super::document::{self, Block, Cell, Tone};
use super::{Comparison, Row, Side, count};
use crate::{CaseReport, Outcome, subject};

/// How a case counts in the matrix, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Passed,
    Skipped,
    SetUpDelegated,
    Delegated,
    Unsupported,
    Differs,
    Failed,
}

impl Mark {
    fn of(row: &Row<'_>, case: &CaseReport) -> Self {
        match case.outcome {
            Outcome::Failed(_) => Mark::Failed,
            Outcome::Unsupported(_) => Mark::Unsupported,
            Outcome::Skipped(_) => Mark::Skipped,
            _ if row.is_disputed() => Mark::Differs,
            Outcome::Passed => Mark::Passed,
            Outcome::Delegated(_) if case.is_supported() => Mark::SetUpDelegated,
            Outcome::Delegated(_) => Mark::Delegated,
        }
    }

    fn look(self) -> (&'static str, Tone) {
        match self {
            Mark::Passed => ("passed", Tone::Good),
            Mark::Skipped => ("skipped", Tone::Partial),
            Mark::SetUpDelegated => ("with delegated set-up", Tone::Partial),
            Mark::Delegated => ("delegated", Tone::Partial),
            Mark::Unsupported => ("unsupported", Tone::Partial),
            Mark::Differs => ("DIFFERENT", Tone::Bad),
            Mark::Failed => ("FAILED", Tone::Bad),
        }
    }
}

impl Comparison<'_> {
    /// A self-contained page with all that the text holds.
    pub fn to_html(&self) -> String {
        document::html("Lockstep conformance", &self.blocks())
    }

    /// The same as Markdown, in which long lists of cases are only counted.
    pub fn to_markdown(&self) -> String {
        document::markdown(&self.blocks())
    }

    fn blocks(&self) -> Vec<Block> {
        let mut blocks = vec![self.machines()];
        for (sides, rows) in self.partial() {
            let title = format!("Only {} ran {}", self.labels(&sides), count(rows.len()));
            let items = rows.iter().map(|row| self.name(row)).collect();
            blocks.push(Block::List { title, items, open: false });
        }
        let faulty = self.rows.iter().filter(|row| row.differs() || row.has_failure());
        for row in faulty {
            let title =
                format!("{} {}", self.name(row), if row.differs() { "differs" } else { "failed" });
            let sides = self.sides.iter().zip(&row.cases);
            let items = sides.filter_map(|(side, case)| Some(result(side, (*case)?))).collect();
            blocks.push(Block::List { title, items, open: true });
        }
        blocks.push(self.matrix());
        blocks.extend(self.notes().into_iter().map(|note| Block::Line(Cell::plain(note))));
        blocks.push(Block::Line(self.conclusion()));
        blocks
    }

    fn name(&self, row: &Row<'_>) -> String {
        match self.sides.iter().all(|side| side.report.seed == row.seed) {
            true => row.name.into(),
            false => format!("{} (seed {})", row.name, row.seed),
        }
    }

    fn machines(&self) -> Block {
        let head =
            ["backend", "report", "device", "driver", "platform", "Lockstep", "level", "seed"];
        let row = |Side { label, source, report }: &Side<'_>| {
            let (device, level, seed) = (&report.device, report.level, report.seed);
            let texts: [&dyn fmt::Display; 8] = [
                label,
                source,
                &device.description,
                &device.driver,
                &report.platform,
                &report.lockstep,
                &level,
                &seed,
            ];
            texts.map(Cell::plain).into()
        };
        let head = head.map(Cell::plain).into();
        Block::Table([head].into_iter().chain(self.sides.iter().map(row)).collect())
    }

    /// Backends by operations.
    fn matrix(&self) -> Block {
        let mut families = Vec::<(&str, Vec<&Row<'_>>)>::new();
        for row in &self.rows {
            let family = subject::family(row.name);
            match families.iter_mut().find(|known| known.0 == family) {
                Some((_, rows)) => rows.push(row),
                None => families.push((family, vec![row])),
            }
        }
        families.push(("all", self.rows.iter().collect()));
        let labels = self.sides.iter().map(|side| side.label.as_str());
        let mut table = vec![["operation"].into_iter().chain(labels).map(Cell::plain).collect()];
        for (family, rows) in families {
            let cells = (0..self.sides.len()).map(|side| tally(&rows, side));
            table.push([Cell::plain(family)].into_iter().chain(cells).collect());
        }
        Block::Table(table)
    }

    /// What weakens the comparison without failing it.
    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for (index, Side { label, report, .. }) in self.sides.iter().enumerate() {
            let not_run = report.totals().not_run;
            if not_run > 0 {
                notes.push(format!("{label} was lost with {} to go.", count(not_run)));
            }
            for (earlier, other) in self.sides[..index].iter().enumerate() {
                let pair = format!("{} and {label}", other.label);
                let (one, two) = (&other.report.device, &report.device);
                if !self.overlap(earlier, index) {
                    notes.push(format!("{pair} share no case."));
                } else if (&one.id, &one.description, &one.driver, &other.report.platform)
                    == (&two.id, &two.description, &two.driver, &report.platform)
                {
                    notes.push(format!("{pair} are one backend on the same kind of hardware."));
                }
            }
        }
        if self.sides.windows(2).any(|pair| pair[0].report.lockstep != pair[1].report.lockstep) {
            notes.push("The versions of Lockstep differ, and so may a case's data.".into());
        }
        notes
    }

    fn conclusion(&self) -> Cell {
        if let Err(error) = self.verdict() {
            return Cell { text: format!("No agreement: {error}."), tone: Tone::Bad };
        }
        let (sides, shared) = (self.sides.len(), self.shared());
        let mut text =
            format!("The {sides} reports agree on the {} that they share", count(shared));
        let by_all = self.rows.iter().filter(|row| row.digests().count() == sides).count();
        if by_all < shared {
            text += &format!(", {by_all} of them in every report");
        }
        Cell { text: text + ".", tone: Tone::Good }
    }
}

fn result(side: &Side<'_>, case: &CaseReport) -> String {
    let digest = case.digest.map_or("no digest".into(), |digest| digest.to_string());
    let why = case.outcome.reason().map_or(String::new(), |why| format!(": {why}"));
    format!("{}: {digest}, {}{why}", side.label, case.outcome.name())
}

fn tally(rows: &[&Row<'_>], side: usize) -> Cell {
    let mut counts = BTreeMap::<Mark, usize>::new();
    for row in rows {
        if let Some(case) = row.cases[side] {
            *counts.entry(Mark::of(row, case)).or_default() += 1;
        }
    }
    let Some(worst) = counts.keys().last() else { return Cell::plain("not run") };
    let parts: Vec<_> = counts.iter().map(|(mark, n)| format!("{n} {}", mark.look().0)).collect();
    Cell { text: parts.join(", "), tone: worst.look().1 }
}

impl fmt::Display for Comparison<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&document::text(&self.blocks()))
    }
}
