//! A report's tables and lines, which the terminal, Markdown and the page all show.

use super::table::{NONE, Table, decimal, interval, p_value, percent, signed};
use crate::pool::Stop;
use crate::report::Report;
use crate::report::choices::Choosing;
use crate::report::counts::{Refusals, Statuses, Verdicts};
use crate::report::figures::{Curve, Figures};
use crate::report::repair::Repair;
use crate::select::Selector;
use crate::words::{count, dollars, excerpt, grouped};

/// The JSON has every index.
const SHOWN_INDICES: usize = 12;

impl Figures {
    pub(super) fn tables(&self) -> Vec<Table> {
        let mut curves = Table::new(
            "Curves",
            ["k".into()].into_iter().chain(self.oracle.keys().map(usize::to_string)),
        );
        let mut line = |name: String, curve: &Curve| {
            curves.push([name].into_iter().chain(curve.values().copied().map(percent)));
        };
        line("oracle@k (pass@k)".into(), &self.oracle);
        for (selector, it) in self.contenders().filter(|(_, it)| !it.curve.is_empty()) {
            line(
                format!(
                    "{selector}@k{}",
                    if *selector == Selector::Majority { " (maj@k)" } else { "" }
                ),
                &it.curve,
            );
        }
        let mut selectors = Table::new(
            "Selectors",
            [
                "selector",
                "accuracy",
                "95% interval",
                "gap",
                "efficiency",
                "over first",
                "p",
                "abstained",
            ],
        );
        for (selector, it) in self.selectors.iter().filter(|(_, it)| it.measured > 0) {
            let test = it.against_first.as_ref();
            let (over, p) = (
                test.map_or_else(|| NONE.into(), |it| signed(it.difference)),
                p_value(test.and_then(|it| it.p)),
            );
            selectors.push([
                selector.to_string(),
                percent(it.accuracy),
                interval(it.interval),
                percent(it.gap),
                percent(it.efficiency),
                over,
                p,
                grouped(it.abstained),
            ]);
        }
        if self.measured > 0 {
            selectors.push([
                "oracle".into(),
                percent(self.coverage),
                interval(self.coverage_interval),
            ]);
        }
        [curves, selectors].into_iter().filter(|table| !table.is_empty()).collect()
    }

    /// What the tables must be read with.
    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.measured == 0 {
            notes.push("There is no accuracy to report.".into());
        } else if self.selectors.contains_key(&Selector::Verified) {
            notes.push("`verified` reads the verdicts, so its gap is zero by construction.".into());
        }
        for (selector, it) in
            self.selectors.iter().filter(|(_, it)| (1..self.measured).contains(&it.measured))
        {
            notes.push(format!(
                "`{selector}` is measured on only {}.",
                count(it.measured, "problem")
            ));
        }
        for (problems, noun, cause) in [
            (self.incomplete, "incomplete problem", "errors or unbought samples"),
            (self.unchecked, "unchecked problem", "nothing to check against"),
        ] {
            notes.extend(
                (problems > 0).then(|| format!("Left out: {} ({cause}).", count(problems, noun))),
            );
        }
        notes
    }
}

impl Report {
    /// Those besides accuracy, where they have something to say.
    pub(super) fn details(&self) -> Vec<Table> {
        let mut tables =
            if self.original.unchecked > 0 { self.without_verdicts().into() } else { Vec::new() };
        tables.extend(self.completion.iter().map(Repair::table));
        if !self.is_brief {
            tables.extend(self.by_slice());
            tables.push(self.by_stage());
        }
        tables.retain(|table| !table.is_empty());
        tables
    }

    fn by_slice(&self) -> [Table; 3] {
        let (slices, selectors) =
            (&self.slices, || self.original.contenders().map(|(selector, _)| selector));
        let header = ["split", "problems", "pass@1", "coverage"].map(String::from);
        let mut splits =
            Table::new("By split", header.into_iter().chain(selectors().map(Selector::to_string)));
        for (name, it) in slices.splits.iter().filter(|_| slices.splits.len() > 1) {
            let shares = [it.pass_rate, it.coverage].into_iter().chain(
                selectors().map(|selector| it.selectors.get(selector).copied().unwrap_or_default()),
            );
            splits.push(
                [excerpt(name, 30), grouped(it.problems)]
                    .into_iter()
                    .chain(shares.map(|it| percent(it.value()))),
            );
        }
        let mut strategies = Table::new("By strategy", ["strategy", "candidates", "pass rate"]);
        for (text, rate) in &slices.strategies {
            strategies.push([excerpt(text, 50), grouped(rate.count), percent(rate.value())]);
        }
        let places = &slices.by_index[..slices.by_index.len().min(SHOWN_INDICES)];
        let mut indices = Table::new(
            "By candidate index",
            ["index".into()].into_iter().chain((0..places.len()).map(|it| it.to_string())),
        );
        if places.len() > 1 {
            indices.push(
                ["pass rate".into()].into_iter().chain(places.iter().map(|it| percent(it.value()))),
            );
        }
        [splits, strategies, indices]
    }

    fn by_stage(&self) -> Table {
        let mut table = Table::new(
            "Cost by stage",
            ["stage", "calls", "tokens in", "tokens out", "latency", "cost", "per success"],
        );
        for (name, it) in &self.stages.0 {
            let spend = it.spend;
            let latency =
                format!("{:.2} s", spend.latency_ms as f64 / 1000.0 / spend.calls.max(1) as f64);
            let money = [spend.cost_usd.map(f64::from), it.cost_per_success]
                .map(|usd| usd.map_or_else(|| NONE.into(), dollars));
            let counts = [spend.calls, spend.input_tokens, spend.output_tokens].map(grouped);
            table.push([name.clone()].into_iter().chain(counts).chain([latency]).chain(money));
        }
        table
    }

    pub(super) fn without_verdicts(&self) -> [Table; 3] {
        let mut scores = Table::new(
            "Scores",
            ["score", "scored", "failed", "mean", "deviation", "lowest", "highest"],
        );
        for (name, it) in &self.choices.scores {
            let figures = [it.mean, it.deviation, it.lowest, it.highest].map(|it| decimal(it, 3));
            scores.push(
                [name.clone(), grouped(it.scored), grouped(it.failed)].into_iter().chain(figures),
            );
        }
        let all = &self.choices.choices;
        let mut choices = Table::new(
            "Choices",
            [
                "selector",
                "chosen",
                "abstained",
                "ties",
                "mean margin",
                "winner's length",
                "pool's length",
            ],
        );
        let mut agreement = Table::new(
            "Agreement between selectors",
            ["agreement".into()].into_iter().chain(all.keys().map(Selector::to_string)),
        );
        for (selector, it) in all {
            let counts = [it.chosen, it.abstained + it.errors, it.ties].map(grouped);
            let means = [(it.margin, 2), (it.winner_length, 0), (it.pool_length, 0)]
                .map(|(mean, places)| decimal(mean.value(), places));
            choices.push([selector.to_string()].into_iter().chain(counts).chain(means));
            if all.len() > 1 {
                let shares = all
                    .keys()
                    .map(|other| percent(it.agreement.get(other).and_then(|it| it.value())));
                agreement.push([selector.to_string()].into_iter().chain(shares));
            }
        }
        [scores, choices, agreement]
    }

    /// Each with its label.
    pub(super) fn lines(&self) -> Vec<(&'static str, String)> {
        let counts = &self.counts;
        let (Statuses { ok, truncated, empty, error }, Verdicts { pass, fail, undecided }) =
            (counts.status, counts.verdicts);
        let Refusals { full, partial } = counts.refusals;
        let rejected: Vec<_> =
            counts.rejected.iter().map(|(stage, &rows)| (rows, format!("at `{stage}`"))).collect();
        let mut lines = vec![
            (
                "status",
                list(&[(ok, "ok"), (truncated, "truncated"), (empty, "empty"), (error, "error")])
                    + &aside(counts.superseded, "superseded"),
            ),
            (
                "verdicts",
                list(&[(pass, "pass"), (fail, "fail"), (undecided, "undecided")])
                    + &aside(counts.judged, "by the judge's opinion"),
            ),
        ];
        lines.extend((!rejected.is_empty()).then(|| ("rejected", list(&rejected))));
        lines.extend(
            (full + partial > 0)
                .then(|| ("refusals", list(&[(full, "full"), (partial, "partial")]))),
        );
        lines.extend(self.completion.iter().flat_map(Repair::lines));
        lines.extend(self.diversity_line().map(|line| ("diversity", line)));
        for (name, it) in self.choices.scores.iter().filter(|(_, it)| it.failed > 0) {
            lines.push((
                "score",
                format!(
                    "`{name}` failed on {} of {}; `inspect --problem ID` says why",
                    grouped(it.failed),
                    count(it.failed + it.scored, "candidate")
                ),
            ));
        }
        let paid =
            self.choices.choices.iter().filter(|(it, _)| !it.is_rule() || it.score().is_some());
        lines.extend(paid.filter_map(|(selector, it)| Some(("selector", troubles(selector, it)?))));
        if let Some(it) = &self.early_stop {
            let money =
                it.saved_usd.map(|usd| format!(" and about {}", dollars(usd))).unwrap_or_default();
            lines.push((
                "stopping",
                format!(
                    "by {}, after {:.1} samples a problem; it saved {}{money}",
                    it.rule,
                    it.mean_samples,
                    count(it.saved_samples, "sample")
                ),
            ));
            lines.extend((it.rule == Stop::Verified).then(|| ("", "pools that end at a pass flatter every selector but `first`, so those are left out".into())));
        }
        let usage = &self.usage;
        if usage.calls > 0 || usage.unconfirmed_usd > 0.0 {
            let [input, output] = [usage.input_tokens, usage.output_tokens].map(grouped);
            let (cached, reasoning) =
                (aside(usage.cached_tokens, "cached"), aside(usage.reasoning_tokens, "reasoning"));
            let cost = usage.cost_usd.map_or_else(|| "cost unknown".into(), dollars);
            lines.push((
                "usage",
                format!(
                    "{}, {input} tokens in{cached}, {output} out{reasoning}, {cost}",
                    count(usage.calls, "call")
                ),
            ));
        }
        lines.extend((usage.unconfirmed_usd > 0.0).then(|| {
            (
                "",
                format!(
                    "and up to {} for requests that have reported no usage",
                    dollars(usage.unconfirmed_usd)
                ),
            )
        }));
        lines
    }

    fn diversity_line(&self) -> Option<String> {
        let it = &self.diversity;
        let answers = it
            .distinct_answers
            .value()
            .map(|answers| format!("{answers:.1} distinct answers a pool, "));
        let (repeats, pools) =
            (percent(it.duplicate_rate.value()?), count(it.similarity_pools, "pool"));
        Some(format!(
            "{}{repeats} exact repeats, {} similar wording (on {pools})",
            answers.unwrap_or_default(),
            percent(it.similarity.value())
        ))
    }
}

fn troubles(selector: &Selector, it: &Choosing) -> Option<String> {
    let counts = [
        (it.abstained, "abstention"),
        (it.errors, "error"),
        (it.flips, "flip"),
        (it.unusable, "unusable comparison"),
        (it.cycles, "cycle"),
    ];
    let mut parts: Vec<_> = counts
        .into_iter()
        .filter(|&(number, _)| number > 0)
        .map(|(number, noun)| count(number, noun))
        .collect();
    parts.extend((it.pending > 0).then(|| {
        format!("{} still to see (`select --by {selector}`)", count(it.pending, "problem"))
    }));
    (!parts.is_empty()).then(|| format!("`{selector}`: {}", parts.join(", ")))
}

fn list(counts: &[(u64, impl std::fmt::Display)]) -> String {
    counts
        .iter()
        .map(|(number, what)| format!("{} {what}", grouped(*number)))
        .collect::<Vec<_>>()
        .join(", ")
}

fn aside(number: u64, what: &str) -> String {
    if number > 0 { format!(" ({} {what})", grouped(number)) } else { String::new() }
}
