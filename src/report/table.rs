//! The report as text. It reads the same without colour, and in a file.

use std::fmt::{self, Display, Formatter};

use super::choices::{Choices, Choosing};
use super::figures::{Curve, Figures};
use super::savings::Savings;
use super::text::{Table, interval, percent};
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
        write!(f, "\n{}{}", self.counts, self.choices)?;
        if let Some(savings) = &self.early_stop {
            write!(f, "\n{savings}")?;
        }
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
                [name.into()]
                    .into_iter()
                    .chain(curve.values().copied().map(percent))
                    .collect::<Vec<_>>()
            };
            let mut curves = Table::new(
                ["k".into()].into_iter().chain(self.oracle.keys().map(usize::to_string)),
            );
            curves.push(line("oracle@k", &self.oracle));
            let is_telling = |name: &String| {
                ![Selector::First, Selector::Verified].iter().any(|it| it.to_string() == *name)
            };
            for (name, it) in
                self.selectors.iter().filter(|(name, it)| is_telling(name) && !it.curve.is_empty())
            {
                curves.push(line(&format!("{name}@k"), &it.curve));
            }
            if self.oracle.is_empty() {
                writeln!(f, "coverage  {}\n", percent(self.coverage))?;
            } else {
                writeln!(f, "{curves}")?;
            }
            let mut selectors =
                Table::new(["selector", "accuracy", "95% interval", "gap", "abstained"]);
            for (name, it) in self.selectors.iter().filter(|(_, it)| it.measured > 0) {
                selectors.push([
                    name.clone(),
                    percent(it.accuracy),
                    interval(it.interval),
                    percent(it.gap),
                    grouped(it.abstained),
                ]);
            }
            write!(f, "{selectors}")?;
            if self.selectors.contains_key(&Selector::Verified.to_string()) {
                writeln!(f, "`verified` reads the verdicts, so its gap is zero by construction.")?;
            }
            for (name, it) in
                self.selectors.iter().filter(|(_, it)| (1..self.measured).contains(&it.measured))
            {
                writeln!(f, "`{name}` is measured on only {}.", count(it.measured, "problem"))?;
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

/// Only what went wrong.
impl Display for Choices {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (name, it) in self.scores.iter().filter(|(_, it)| it.failed > 0) {
            write!(
                f,
                "\nscore     `{name}` failed on {} of {}",
                grouped(it.failed),
                count(it.failed + it.scored, "candidate")
            )?;
        }
        for (name, &Choosing { abstained, errors, pending, flips, unusable, cycles, .. }) in
            &self.choices
        {
            let calls =
                name.parse().is_ok_and(|it: Selector| !it.is_rule() || it.score().is_some());
            let counts = [
                (abstained, "abstention"),
                (errors, "error"),
                (flips, "flip"),
                (unusable, "unusable comparison"),
                (cycles, "cycle"),
            ];
            let mut parts: Vec<_> = counts
                .into_iter()
                .filter(|&(number, _)| number > 0)
                .map(|(number, noun)| count(number, noun))
                .collect();
            parts.extend((pending > 0).then(|| {
                format!("{} still to see (`select --by {name}`)", count(pending, "problem"))
            }));
            if calls && !parts.is_empty() {
                write!(f, "\nselector  `{name}`: {}", parts.join(", "))?;
            }
        }
        Ok(())
    }
}

impl Display for Savings {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let money =
            self.saved_usd.map(|usd| format!(" and about {}", dollars(usd))).unwrap_or_default();
        write!(
            f,
            "stopping  by {}, after {:.1} samples a problem; it saved {}{money}",
            self.rule,
            self.mean_samples,
            count(self.saved_samples, "sample")
        )
    }
}
