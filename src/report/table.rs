//! The report as text. It reads the same without colour, and in a file.

use std::fmt::{self, Display, Formatter};

use super::figures::{Curve, Figures};
use super::{Counts, Refusals, Report, Spending, Statuses, Verdicts};
use crate::select::Selector;
use crate::store::State;
use crate::words::{count, dollars, grouped};

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (problems, candidates) =
            (count(self.problems, "problem"), count(self.counts.candidates, "candidate"));
        writeln!(f, "{}: {problems}, {candidates}", self.name)?;
        match self.state {
            State::Running => {
                writeln!(
                    f,
                    "This run is in progress, or was killed. This is its last checkpoint."
                )?;
            }
            State::Incomplete => {
                writeln!(f, "This run is unfinished. Repeating its last command continues it.")?;
            }
            State::Done => {}
        }
        write!(f, "\n{}", self.original)?;
        if let Some(repaired) = &self.repaired {
            write!(
                f,
                "\nRepaired: the live rows, some of them drawn after a look at the verdicts.\n\n{repaired}"
            )?;
        }
        write!(f, "\n{}", self.counts)?;
        if self.usage.calls > 0 || self.usage.unconfirmed_usd > 0.0 {
            write!(f, "\n{}", self.usage)?;
        }
        Ok(())
    }
}

impl Display for Figures {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.measured > 0 {
            let line = |name: &str, curve: &Curve| {
                [name.into()].into_iter().chain(curve.values().copied().map(percent)).collect()
            };
            let mut curves = vec![
                ["k".into()].into_iter().chain(self.oracle.keys().map(usize::to_string)).collect(),
            ];
            curves.push(line("oracle@k", &self.oracle));
            let majority = self.selectors.get(Selector::Majority.name());
            curves.extend(majority.map(|majority| line("majority@k", &majority.curve)));
            columns(f, &curves)?;
            writeln!(f)?;

            let mut selectors = vec![
                ["selector", "accuracy", "95% interval", "gap", "abstained"]
                    .map(String::from)
                    .to_vec(),
            ];
            for (name, selector) in &self.selectors {
                let [accuracy, gap] = [selector.accuracy, selector.gap]
                    .map(|share| percent(share.unwrap_or_default()));
                let interval = selector.interval.unwrap_or_default().map(percent).join(" to ");
                selectors.push(vec![
                    (*name).into(),
                    accuracy,
                    interval,
                    gap,
                    grouped(selector.abstained),
                ]);
            }
            columns(f, &selectors)?;
            if self.selectors.contains_key(Selector::Verified.name()) {
                writeln!(f, "`verified` reads the verdicts, so its gap is zero by construction.")?;
            }
        } else {
            writeln!(f, "There is no accuracy to report.")?;
        }
        if self.incomplete > 0 {
            writeln!(
                f,
                "Left out: {} (errors or unbought samples).",
                count(self.incomplete, "incomplete problem")
            )?;
        }
        if self.unchecked > 0 {
            writeln!(
                f,
                "Left out: {} (nothing to check against).",
                count(self.unchecked, "unchecked problem")
            )?;
        }
        Ok(())
    }
}

impl Display for Counts {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Statuses { ok, truncated, empty, error } = self.status;
        let Verdicts { pass, fail, undecided } = self.verdicts;
        let [ok, truncated, empty, error, pass, fail, undecided] =
            [ok, truncated, empty, error, pass, fail, undecided].map(grouped);
        write!(f, "status    {ok} ok, {truncated} truncated, {empty} empty, {error} error")?;
        if self.superseded > 0 {
            write!(f, " ({} superseded)", grouped(self.superseded))?;
        }
        write!(f, "\nverdicts  {pass} pass, {fail} fail, {undecided} undecided")?;
        if self.judged > 0 {
            write!(f, " ({} by the judge's opinion)", grouped(self.judged))?;
        }
        if !self.rejected.is_empty() {
            let stages = self
                .rejected
                .iter()
                .map(|(stage, &rows)| format!("{} at `{stage}`", grouped(rows)));
            write!(f, "\nrejected  {}", stages.collect::<Vec<_>>().join(", "))?;
        }
        let Refusals { full, partial } = self.refusals;
        if full + partial > 0 {
            write!(f, "\nrefusals  {} full, {} partial", grouped(full), grouped(partial))?;
        }
        Ok(())
    }
}

impl Display for Spending {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let part = |tokens, name| {
            if tokens > 0 { format!(" ({} {name})", grouped(tokens)) } else { String::new() }
        };
        write!(
            f,
            "usage     {}, {} tokens in{}, {} out{}, {}",
            count(self.calls, "call"),
            grouped(self.input_tokens),
            part(self.cached_tokens, "cached"),
            grouped(self.output_tokens),
            part(self.reasoning_tokens, "reasoning"),
            self.cost_usd.map_or_else(|| "cost unknown".into(), dollars),
        )?;
        if self.unconfirmed_usd > 0.0 {
            write!(
                f,
                "\n          and up to {} for requests that reported no usage",
                dollars(self.unconfirmed_usd)
            )?;
        }
        Ok(())
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// The first column is aligned to the left, and the others to the right.
fn columns(f: &mut Formatter<'_>, rows: &[Vec<String>]) -> fmt::Result {
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    for row in rows {
        write!(f, "{:<10}", row[0])?;
        for (column, cell) in row.iter().enumerate().skip(1) {
            write!(f, "  {cell:>0$}", width(column))?;
        }
        writeln!(f)?;
    }
    Ok(())
}
