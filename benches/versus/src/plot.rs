//! The SVG plots. Each file has a band of panels for each machine.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::compare::{Row, by_machine, by_work};
use crate::report::number;
use crate::results::{Machine, Record, Timing, write};
use crate::work::Side;

const WIDTH: u32 = 1200;
const TITLE: u32 = 40;
const FONT: &str = "sans-serif";
const WIN: RGBColor = RGBColor(0, 114, 178);
const LOSS: RGBColor = RGBColor(213, 94, 0);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
/// A height, and what draws the band.
type Band<'a> = Option<(u32, Box<dyn Fn(&Area) -> Result<()> + 'a>)>;
/// A name and its points. Both coordinates are logarithms to base 2.
type Line = (String, Vec<(f64, f64)>);

pub fn plot(records: &[Record], folder: &Path) -> Result<()> {
    type Plot = for<'a> fn(&Machine, &[Row<'a>]) -> Band<'a>;
    let plots: [(_, Plot); 3] = [("speed", speed), ("growth", growth), ("scaling", scaling)];
    for (name, plot) in plots {
        let band = |(machine, rows): (_, Vec<_>)| Some((machine, plot(machine, &rows)?));
        let bands: Vec<_> = by_machine(records).filter_map(band).collect();
        if bands.is_empty() {
            continue;
        }
        let (mut svg, height) = (String::new(), bands.iter().map(|band| TITLE + band.1.0).sum());
        {
            let root = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
            root.fill(&WHITE)?;
            let mut rest = root.clone();
            for (machine, (height, draw)) in &bands {
                let (area, below) = rest.split_vertically(TITLE + height);
                draw(
                    &area
                        .titled(&format!("{}: {}", machine.backend, machine.device), (FONT, 22))?,
                )?;
                rest = below;
            }
            root.present()?;
        }
        write(&folder.join(format!("{name}.svg")), &svg)?;
    }
    Ok(())
}

/// Whole numbers around the values.
fn span(values: impl Iterator<Item = f64> + Clone) -> Range<f64> {
    let least = values.clone().fold(f64::INFINITY, f64::min).floor();
    least..values.fold(least + 1.0, f64::max).ceil()
}

/// A bar for each row that has a peer, from parity to the right for a win and to the left for a loss.
fn speed<'a>(_: &Machine, rows: &[Row<'a>]) -> Band<'a> {
    let bars: Vec<_> = rows.iter().filter_map(|row| Some((row.label(), row.ratio()?))).collect();
    let count = Some(bars.len()).filter(|&count| count > 0)?;
    let draw = move |area: &Area| {
        let reach = span(bars.iter().map(|(_, (ratio, _))| ratio.log2()).chain([-1.0, 1.0]));
        let mut chart = ChartBuilder::on(area)
            .margin_left(300)
            .margin_right(220)
            .x_label_area_size(45)
            .build_cartesian_2d(reach.clone(), 0.0..count as f64)?;
        chart
            .configure_mesh()
            .disable_y_mesh()
            .max_light_lines(0)
            .x_labels((reach.end - reach.start) as usize + 1)
            .x_label_formatter(&|log| format!("{}x", log.exp2()))
            .x_desc("Lockstep's speed over the best peer's; * is not from the same run")
            .label_style((FONT, 15))
            .draw()?;
        for (index, (label, (ratio, best))) in bars.iter().enumerate() {
            let (y, colour) =
                ((count - index) as f64 - 0.5, if *ratio >= 1.0 { WIN } else { LOSS });
            let style =
                |side| (FONT, 15).into_font().color(&colour).pos(Pos::new(side, VPos::Center));
            let bar = Rectangle::new([(0.0, y - 0.35), (ratio.log2(), y + 0.35)], colour.filled());
            let figure = format!("{}x {}{}", number(*ratio), best.name, best.mark());
            let plot = chart.plotting_area();
            plot.draw(&bar)?;
            let label = Text::new(label.clone(), (-8, 0), style(HPos::Right));
            plot.draw(&(EmptyElement::at((reach.start, y)) + label))?;
            let figure = Text::new(figure, (8, 0), style(HPos::Left));
            plot.draw(&(EmptyElement::at((reach.end, y)) + figure))?;
        }
        Ok(())
    };
    Some((50 + 20 * count as u32, Box::new(draw)))
}

fn growth<'a>(_: &Machine, rows: &[Row<'a>]) -> Band<'a> {
    let works: Vec<_> = by_work(rows).into_iter().filter(|sizes| sizes.len() > 2).collect();
    let lines = |figure: fn(&Timing) -> Option<f64>| -> Vec<Line> {
        let point = |&(row, ours): &(Row, _)| {
            Some((row.log_size().into(), figure(ours).filter(|&value| value > 0.0)?.log2()))
        };
        let line = |sizes: &Vec<(Row, _)>| {
            (sizes[0].0.work().to_string(), sizes.iter().filter_map(point).collect())
        };
        works.iter().map(line).filter(|line: &Line| !line.1.is_empty()).collect()
    };
    let time = lines(|ours| Some(ours.median_ms));
    let memory = lines(|ours| Some(ours.peak_bytes()? / f64::from(1 << 20)));
    let draw = move |area: &Area| {
        let ((left, right), size) = (area.split_horizontally(WIDTH / 2), |log| format!("2^{log}"));
        panel(&left, &time, ("Size", size), "Milliseconds")?;
        panel(&right, &memory, ("Size", size), "Peak MiB")
    };
    (!works.is_empty()).then(|| (600, Box::new(draw) as _))
}

fn scaling<'a>(machine: &Machine, rows: &[Row<'a>]) -> Band<'a> {
    let line = |row: &Row| {
        let fewer = row.others().filter_map(|(side, other)| match side {
            Side::Threads(threads) => Some((threads, other.ms)),
            _ => None,
        });
        let times: Vec<_> = fewer.chain([(machine.threads, row.ours()?.median_ms)]).collect();
        let [(1, alone), _, ..] = times[..] else { return None };
        let point = |&(threads, ms): &(usize, f64)| ((threads as f64).log2(), (alone / ms).log2());
        Some((row.label(), times.iter().map(point).collect()))
    };
    let mut lines: Vec<Line> = rows.iter().filter_map(line).collect();
    let linear = lines.first()?.1.iter().map(|&(threads, _)| (threads, threads)).collect();
    lines.push(("linear".into(), linear));
    let threads = |log: f64| log.exp2().to_string();
    Some((450, Box::new(move |area| panel(area, &lines, ("Threads", threads), "Speed-up"))))
}

fn panel(area: &Area, lines: &[Line], x: (&str, fn(f64) -> String), y: &str) -> Result<()> {
    if lines.is_empty() {
        return Ok(());
    }
    let points = lines.iter().flat_map(|line| &line.1);
    let (across, up) =
        (span(points.clone().map(|point| point.0)), span(points.map(|point| point.1)));
    let steps = |range: &Range<f64>| (range.end - range.start) as usize + 1;
    let mut chart = ChartBuilder::on(area)
        .margin(20)
        .x_label_area_size(45)
        .y_label_area_size(70)
        .build_cartesian_2d(across.clone(), up.clone())?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .x_labels(steps(&across))
        .y_labels(steps(&up))
        .x_label_formatter(&|&log| x.1(log))
        .y_label_formatter(&|log| number(log.exp2()))
        .x_desc(x.0)
        .y_desc(y)
        .label_style((FONT, 15))
        .draw()?;
    for (index, (name, points)) in lines.iter().enumerate() {
        let style = Palette99::pick(index).filled().stroke_width(2);
        chart
            .draw_series(LineSeries::new(points.iter().copied(), style).point_size(3))?
            .label(name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::UpperLeft).background_style(WHITE.mix(0.7));
    Ok(legend.label_font((FONT, 14)).draw()?)
}
