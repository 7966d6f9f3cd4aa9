//! The report, in Markdown whose columns also line up in a terminal.

use std::collections::BTreeSet;

use crate::compare::{Rival, Row, by_machine, by_work};
use crate::plan::DENSE;
use crate::results::{Outcome, Record, Timing};
use crate::work::{Msm, Side, Work};

/// At least three significant digits.
pub fn number(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{value:.decimals$}")
}

fn bytes(bytes: f64) -> String {
    let unit = (bytes.log2() / 10.0).clamp(1.0, 3.0) as usize;
    format!("{} {}iB", number(bytes / (1u64 << (10 * unit)) as f64), ["K", "M", "G"][unit - 1])
}

fn cell<T>(value: Option<T>, text: impl FnOnce(T) -> String) -> String {
    value.map(text).unwrap_or_default()
}

fn verdict(target: impl std::fmt::Display, met: bool) -> String {
    format!("{target}: {}", if met { "met" } else { "MISSED" })
}

/// Columns that are empty throughout are left out, and so is a table with no rows.
fn table<const N: usize>(header: [&str; N], rows: Vec<[String; N]>) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let used = (0..N).filter_map(|at| Some((at, width(at).filter(|&width| width > 0)?)));
    let columns: Vec<_> = used.map(|(at, width)| (at, width.max(header[at].len()))).collect();
    let line = |cell: &dyn Fn(usize, usize) -> String| {
        let cells = columns.iter().map(|&(at, width)| format!("| {:width$} ", cell(at, width)));
        cells.collect::<String>() + "|\n"
    };
    let body: String = rows.iter().map(|row| line(&|at, _| row[at].clone())).collect();
    if body.is_empty() {
        return body;
    }
    format!("\n{}{}{body}", line(&|at, _| header[at].into()), line(&|_, width| "-".repeat(width)))
}

fn figure(rival: &Rival) -> String {
    format!("{} {}{}", rival.name, number(rival.ms), rival.mark())
}

fn comparison(rows: &[Row]) -> String {
    let line = |&row: &Row| {
        let rivals = row.rivals();
        let failed = row.0.iter().filter(|record| record.timing().is_none());
        let failed = failed.filter(|record| matches!(record.side, Side::Peer(_)));
        let failed = failed.map(|record| format!("{} FAILED", record.side));
        let note = |timing: &Timing| cell(timing.note.as_ref(), |note| format!(" ({note})"));
        let cpu = |timing: Option<&Timing>| timing?.cpu_ms.map(number);
        let their_cpu = rivals.first().and_then(|best| cpu(best.timing));
        [
            row.label(),
            cell(row.lockstep(), |record| {
                record.timing().map_or("FAILED".into(), |ours| number(ours.median_ms) + &note(ours))
            }),
            cell(rivals.first(), figure),
            cell(row.ratio(), |(ratio, best)| {
                let result = if ratio >= 1.0 { "win" } else { "LOSS" };
                format!("{result} {}x{}", number(ratio), best.mark())
            }),
            cell(row.target(), |target| cell(row.meets(target), |met| verdict(target, met))),
            cell(row.share(), |(share, of)| format!("{:.0}% of {of}", share * 100.0)),
            cell(cpu(row.ours()), |ours| ours + &cell(their_cpu, |theirs| format!(" / {theirs}"))),
            rivals.iter().skip(1).map(figure).chain(failed).collect::<Vec<_>>().join(", "),
        ]
    };
    let header =
        ["Work", "Lockstep", "Best peer", "Speed", "Target", "Ceiling", "CPU time", "Other peers"];
    let count = |test: &dyn Fn(Row) -> Option<bool>| {
        let results: Vec<_> = rows.iter().filter_map(|&row| test(row)).collect();
        format!("{} of {}", results.iter().filter(|&&good| !good).count(), results.len())
    };
    format!(
        "{}\nLockstep loses {} rows that have a peer, and misses {} of their targets.\n",
        table(header, rows.iter().map(line).collect()),
        count(&|row| Some(row.ratio()?.0 >= 1.0)),
        count(&|row| row.meets(row.target()?)),
    )
}

/// The figures that take several rows, or Lockstep in another setting.
fn derived(rows: &[Row], threads: usize) -> String {
    let mut lines = Vec::new();
    let mut add = |name: String, ratio: f64, marked: bool, target: Option<String>| {
        let ratio = format!("{}x{}", number(ratio), if marked { "*" } else { "" });
        lines.push([name, ratio, target.unwrap_or_default()]);
    };
    let on_card = rows[0].is_on_target_card();
    for (with, name) in [(true, "with"), (false, "without")] {
        let is_msm =
            |row: &&Row| matches!(*row.work(), Work::Msm(Msm { tables, .. }) if tables == with);
        let ratios: Vec<_> = rows.iter().filter(is_msm).filter_map(|row| row.ratio()).collect();
        if let count @ 2.. = ratios.len() {
            let mean = (ratios.iter().map(|ratio| ratio.0.ln()).sum::<f64>() / count as f64).exp();
            let name = format!("Speed of {count} MSMs {name} tables, in geometric mean");
            let marked = ratios.iter().any(|(_, best)| !best.same_run);
            add(name, mean, marked, (on_card && with).then(|| verdict("1.25x", mean >= 1.25)));
        }
    }
    let dense = |log_size| {
        let row = rows.iter().find(|row| *row.work() == DENSE && row.log_size() == log_size)?;
        Some((&row.lockstep()?.run, row.ours()?.median_ms))
    };
    if let (Some(small), Some(large)) = (dense(20), dense(24)) {
        let (name, ratio) = (format!("Time of {DENSE} 2^24, over 2^20"), large.1 / small.1);
        add(name, ratio, small.0 != large.0, on_card.then(|| verdict("16x", ratio <= 16.0)));
    }
    for &row in rows {
        for (side, other) in row.others().filter(|(side, _)| !matches!(side, Side::Peer(_))) {
            let Some(ours) = row.ours() else { continue };
            let ratio = other.ms / ours.median_ms;
            let target = match side {
                Side::Budget(8) if on_card && row.log_size() == 24 => {
                    Some(verdict("3x", ratio <= 3.0))
                }
                Side::Threads(1) if threads == 16 => Some(verdict("12x", ratio >= 12.0)),
                _ => None,
            };
            let (label, ms) = (row.label(), number(other.ms));
            let name = format!("Time of {label} by {side} ({ms} ms), over the usual");
            add(name, ratio, !other.same_run, target);
        }
    }
    table(["Figure", "Ratio", "Target"], lines)
}

fn growth(rows: &[Row]) -> String {
    let mut lines = Vec::new();
    for sizes in by_work(rows) {
        let (smallest, first) = sizes[0];
        for &(row, ours) in &sizes {
            let scale = f64::from(row.log_size() - smallest.log_size()).exp2();
            let grown = |now: Option<f64>, before: Option<f64>| {
                let both = now.zip(before).filter(|_| scale > 1.0);
                cell(both, |(now, before)| format!("{}x", number(now / before / scale)))
            };
            let their_peak = row.rivals().first().and_then(|best| best.timing?.peak_host_bytes);
            let whole = |peak: Option<u64>| {
                cell(peak.filter(|_| ours.bench.is_none()), |peak| bytes(peak as f64))
            };
            lines.push([
                row.label(),
                number(ours.median_ms),
                grown(Some(ours.median_ms), Some(first.median_ms)),
                cell(ours.peak_bytes(), bytes),
                grown(ours.peak_bytes(), first.peak_bytes()),
                cell(ours.figure("resident_bytes").filter(|&size| size > 0.0), bytes),
                cell(ours.figure("load_ms"), number),
                whole(their_peak),
            ]);
        }
    }
    let each = "An element";
    table(["Work", "Time", each, "Peak memory", each, "Resident", "Loading", "Peer's peak"], lines)
}

fn failures(rows: &[Row]) -> String {
    let line = |record: &Record| match &record.outcome {
        Outcome::Failed(why) => {
            let (label, why) = (record.work.label(record.log_size), why.replace('\n', " "));
            format!("\nFAILED: {label}, {}: {why}\n", record.side)
        }
        Outcome::Checked(_) => String::new(),
    };
    rows.iter().flat_map(|row| row.0).map(line).collect()
}

pub fn report(records: &[Record]) -> String {
    let mut text = String::from(
        "# Lockstep beside its peers\n\n\
         Times are medians in milliseconds, of results that were checked. A figure with * is not\n\
         from the same run as Lockstep's. \"An element\" is the cost of one, over that at the\n\
         smallest size.\n",
    );
    for (machine, rows) in by_machine(records) {
        text += &format!("\n## {}: {}\n\n", machine.backend, machine.device);
        text += &format!("The host is {}. The runs:\n\n", machine.processor);
        let runs: BTreeSet<_> =
            rows.iter().flat_map(|row| row.0).map(|record| &record.run).collect();
        for run in runs {
            let warning = if run.native { "" } else { ", which is NOT THEIR BEST BUILD here" };
            text += &format!("- `{}`; peers with [{}]{warning}\n", run.command, run.peer_features);
        }
        text.extend([
            comparison(&rows),
            failures(&rows),
            derived(&rows, machine.threads),
            growth(&rows),
        ]);
    }
    text
}
