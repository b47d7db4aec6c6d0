//! The geometry of the page's two charts. The template draws it.

use serde::Serialize;

use super::table::percent;
use crate::report::Report;
use crate::report::costs::Unit;
use crate::report::figures::Curve;
use crate::select::Selector;
use crate::words::dollars;

/// The plot's edges within the picture, which is 520 by 300.
const ACROSS: [f64; 2] = [48.0, 500.0];
const DOWN: [f64; 2] = [256.0, 14.0];
/// Ticks that are closer than this would have their labels overlap.
const TICK_ROOM: f64 = 64.0;

#[derive(Serialize)]
pub struct Chart {
    title: &'static str,
    axis: &'static str,
    across: Vec<(f64, String)>,
    down: Vec<(f64, String)>,
    series: Vec<Series>,
    /// The outline of the area between the oracle and the best selector, and the name of that.
    gap: Option<(String, String)>,
}

#[derive(Serialize)]
struct Series {
    name: String,
    /// 0 is the oracle's.
    colour: usize,
    path: String,
    /// Each with its tooltip.
    points: Vec<(f64, f64, String)>,
}

/// Samples and accuracy.
type Line = Vec<(f64, f64)>;

/// Accuracy against samples, and against cost.
pub fn charts(report: &Report) -> Vec<Chart> {
    let figures = &report.original;
    let line = |curve: &Curve, at_n: Option<f64>| -> Line {
        let whole = at_n.filter(|_| curve.is_empty()).map(|accuracy| (report.n(), accuracy));
        curve.iter().map(|(&k, &accuracy)| (k as f64, accuracy)).chain(whole).collect()
    };
    let mut lines = vec![(None, line(&figures.oracle, figures.coverage))];
    lines.extend(
        figures.contenders().map(|(selector, it)| (Some(selector), line(&it.curve, it.accuracy))),
    );
    if lines[0].1.is_empty() {
        return Vec::new();
    }
    let count = |samples: f64| format!("{}", (samples * 10.0).round() / 10.0);
    let mut by_samples =
        Chart::new(["Accuracy by samples", "samples (k)"], &lines, &|_, k| k, &count);
    let curves =
        lines.iter().zip(&by_samples.series).skip(1).filter(|((_, line), _)| line.len() > 1);
    let best = curves
        .rev()
        .max_by(|((_, a), _), ((_, b), _)| a[a.len() - 1].1.total_cmp(&b[b.len() - 1].1));
    by_samples.gap = best.map(|(_, best)| {
        (
            path(by_samples.series[0].points.iter().chain(best.points.iter().rev())),
            best.name.clone(),
        )
    });

    let cost =
        |selector: Option<&Selector>, k| report.cost_at(selector.unwrap_or(&Selector::First), k);
    let by_cost = match report.stages.unit() {
        Unit::Dollars => {
            Chart::new(["Accuracy against cost", "dollars a problem"], &lines, &cost, &dollars)
        }
        Unit::Tokens => {
            Chart::new(["Accuracy against cost", "tokens a problem"], &lines, &cost, &|tokens| {
                format!("{tokens:.0}")
            })
        }
        Unit::Samples => return vec![by_samples],
    };
    vec![by_samples, by_cost]
}

impl Chart {
    /// `place` gives the position across, which is on a logarithmic scale.
    fn new(
        [title, axis]: [&'static str; 2],
        lines: &[(Option<&Selector>, Line)],
        place: &dyn Fn(Option<&Selector>, f64) -> f64,
        label: &dyn Fn(f64) -> String,
    ) -> Self {
        let mut all: Vec<_> = lines
            .iter()
            .flat_map(|(it, line)| line.iter().map(|&(k, y)| (place(*it, k), y)))
            .collect();
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (least, most) = (all[0].0, all[all.len() - 1].0);
        let x = |at: f64| {
            scale(ACROSS, if most > least { (at / least).ln() / (most / least).ln() } else { 0.5 })
        };
        let [low, high] =
            all.iter().fold([1.0, 0.0], |[low, high], &(_, y)| [y.min(low), y.max(high)]);
        let step = [0.01, 0.02, 0.05, 0.1]
            .into_iter()
            .find(|step| high - low <= 5.0 * step)
            .unwrap_or(0.2);
        let (bottom, top) = (
            ((low / step - 0.3).floor() * step).max(0.0),
            ((high / step + 0.3).ceil() * step).min(1.0),
        );
        let y = |share: f64| scale(DOWN, (share - bottom) / (top - bottom));

        let mut across: Vec<_> = all.iter().map(|&(at, _)| (x(at), label(at))).collect();
        across.dedup_by(|next, kept| next.0 - kept.0 < TICK_ROOM);
        let marks =
            (0..).map(|at| bottom + f64::from(at) * step).take_while(|share| *share <= top + 1e-9);
        let series = |(colour, (selector, line)): (usize, &(Option<&Selector>, Line))| {
            let name = selector.map_or_else(|| "oracle (pass@k)".into(), Selector::to_string);
            let point = |&(k, share): &(f64, f64)| {
                (
                    x(place(*selector, k)),
                    y(share),
                    format!("{name}: {} at k = {k:.0}", percent(share)),
                )
            };
            let points: Vec<_> = line.iter().map(point).collect();
            Series { path: path(points.iter()), points, name, colour }
        };
        let down = marks.map(|share| (y(share), format!("{:.0}%", share * 100.0))).collect();
        Self {
            title,
            axis,
            across,
            down,
            series: lines.iter().enumerate().map(series).collect(),
            gap: None,
        }
    }
}

fn scale([from, to]: [f64; 2], share: f64) -> f64 {
    ((from + (to - from) * share) * 10.0).round() / 10.0
}

fn path<'a>(points: impl Iterator<Item = &'a (f64, f64, String)>) -> String {
    points.map(|(x, y, _)| format!("{x},{y}")).collect::<Vec<_>>().join(" ")
}
