//! A report as four panels.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;

use super::figures::milliseconds;
use super::{Mode, Report, Run};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
/// A panel's title, its figure, and the label and the height of a line to compare with.
type Panel = (&'static str, fn(&Run) -> Option<f64>, Option<(&'static str, f64)>);

const SIZE: (u32, u32) = (1100, 760);
const FONT: &str = "sans-serif";
const GRID: RGBColor = RGBColor(228, 228, 228);
const REFERENCE: RGBColor = RGBColor(110, 110, 110);
/// Okabe and Ito's, which the colour-blind can tell apart.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
];

fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

pub(super) fn draw(report: &Report) -> Result<String> {
    let alone = Some(("one proof alone", milliseconds(report.alone)));
    let time: Panel = ("Wall time a proof (ms)", |run| Some(run.proof_ms()), alone);
    let busy: Panel = ("Device busy (%)", |run| Some(100.0 * run.busy_share()?), None);
    let latency: Panel = ("Latency, 99th percentile (ms)", |run| Some(run.latency_ms(99)), None);
    let others: [Panel; 2] = match report.mode {
        Mode::Sweep => [latency, ("Longest idle gap (ms)", |run| run.gap_ms(100), None)],
        Mode::Measures => [latency, ("Processor time a proof (ms)", Run::processor_ms, None)],
        Mode::Soak => [
            ("Host memory, resident (MiB)", |run| run.resident_bytes.map(mebibytes), None),
            ("Device memory, peak (MiB)", |run| Some(mebibytes(run.device_peak_bytes)), None),
        ],
    };
    let mut svg = String::new();
    let root = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
    root.fill(&WHITE)?;
    let title =
        format!("{} on {} ({})", report.circuit, report.device.id, report.device.description);
    let areas = root.margin(10, 10, 10, 10).titled(&title, (FONT, 20))?.split_evenly((2, 2));
    let panels = [time, busy].into_iter().chain(others);
    for (area, panel) in areas.iter().zip(panels) {
        let values = report.runs.iter().filter_map(panel.1).chain(panel.2.map(|line| line.1));
        let top = 1.08 * values.fold(1e-3, f64::max);
        match report.mode {
            Mode::Measures => bars(area, &report.runs, panel, top)?,
            _ => lines(area, report, panel, top)?,
        }
    }
    root.present()?;
    drop((areas, root));
    Ok(svg)
}

/// The runs of each line, each with its place on the horizontal axis. A sweep's line ends where its
/// clients start over.
fn series(report: &Report) -> Vec<Vec<(f64, &Run)>> {
    let soak = report.mode == Mode::Soak;
    let groups = report.runs.chunk_by(|a, b| a.name == b.name && (soak || a.clients < b.clients));
    let place = |proofs: &mut usize, run: &Run| {
        *proofs += run.jobs();
        (if soak { *proofs } else { run.clients }) as f64
    };
    groups
        .map(|runs| runs.iter().scan(0, |sum, run| Some((place(sum, run), run))).collect())
        .collect()
}

fn lines(area: &Area<'_>, report: &Report, panel: Panel, top: f64) -> Result<()> {
    let ((title, figure, reference), series) = (panel, series(report));
    let right = 1.04 * series.iter().flatten().map(|point| point.0).fold(1.0, f64::max);
    let mut chart = ChartBuilder::on(area)
        .caption(title, (FONT, 17))
        .margin(12)
        .x_label_area_size(40)
        .y_label_area_size(56)
        .build_cartesian_2d(0.0..right, 0.0..top)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(GRID)
        .label_style((FONT, 14))
        .x_labels(6.min(right as usize + 1))
        .x_label_formatter(&|x| format!("{x:.0}"))
        .x_desc(if report.mode == Mode::Soak { "proofs" } else { "clients" })
        .draw()?;
    let swatch = |colour: RGBColor| {
        move |(x, y)| PathElement::new([(x, y), (x + 16, y)], colour.stroke_width(2))
    };
    for (runs, &colour) in series.iter().zip(COLOURS.iter().cycle()) {
        let (first, style) = (runs[0].1, colour.filled().stroke_width(2));
        let shared = series.iter().filter(|other| other[0].1.name == first.name).count() > 1;
        let jobs = if shared { format!(", {} jobs", first.jobs()) } else { String::new() };
        let points = runs.iter().filter_map(|&(x, run)| Some((x, figure(run)?)));
        let line = chart.draw_series(LineSeries::new(points, style).point_size(3))?;
        line.label(format!("{}{jobs}", first.name)).legend(swatch(colour));
    }
    if let Some((label, y)) = reference {
        let line = chart.draw_series(LineSeries::new([(0.0, y), (right, y)], REFERENCE))?;
        line.label(label).legend(swatch(REFERENCE));
        // This panel's lines keep clear of the corner, so its legend serves all.
        let mut legend = chart.configure_series_labels();
        legend.position(SeriesLabelPosition::LowerRight).label_font((FONT, 14)).draw()?;
    }
    Ok(())
}

/// One bar for each run, from the top down.
fn bars(area: &Area<'_>, runs: &[Run], (title, figure, reference): Panel, top: f64) -> Result<()> {
    let last = runs.len().saturating_sub(1);
    let mut chart = ChartBuilder::on(area)
        .caption(title, (FONT, 17))
        .margin(12)
        .x_label_area_size(28)
        .y_label_area_size(140)
        .build_cartesian_2d(0.0..top, (0..last).into_segmented())?;
    let name = |row: &SegmentValue<usize>| match *row {
        SegmentValue::CenterOf(row) if row <= last => runs[last - row].name.clone(),
        _ => String::new(),
    };
    chart
        .configure_mesh()
        .x_max_light_lines(0)
        .disable_y_mesh()
        .bold_line_style(GRID)
        .label_style((FONT, 14))
        .x_labels(6)
        .y_labels(runs.len())
        .y_label_formatter(&name)
        .draw()?;
    chart.draw_series(runs.iter().rev().enumerate().filter_map(|(row, run)| {
        let corners =
            [(0.0, SegmentValue::Exact(row)), (figure(run)?, SegmentValue::Exact(row + 1))];
        let mut bar = Rectangle::new(corners, COLOURS[0].filled());
        bar.set_margin(4, 4, 0, 0);
        Some(bar)
    }))?;
    if let Some((label, x)) = reference {
        let ends = [(x, SegmentValue::Exact(0)), (x, SegmentValue::Last)];
        chart.draw_series(LineSeries::new(ends, REFERENCE))?;
        let (left, top) = chart.backend_coord(&(x, SegmentValue::Last));
        let (origin, font) = (area.get_base_pixel(), (FONT, 13).into_font().color(&REFERENCE));
        area.draw_text(label, &font, (left - origin.0 - 70, top - origin.1 - 12))?;
    }
    Ok(())
}
