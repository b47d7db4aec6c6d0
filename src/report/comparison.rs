//! Several runs side by side, each set against the first on the problems that they share.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::{self, Display};

use anyhow::Result;
use serde::Serialize;

use super::figures::Difference;
use super::pick::{Pick, Standing};
use super::view::table::{self, Table, decimal, percent};
use super::{Options, Report};
use crate::digest;
use crate::pool::Pool;
use crate::select::Selector;
use crate::stats::Sample;
use crate::store::{Detail, Results};
use crate::words::{count, dollars, grouped};

/// What is compared besides the selectors, and whether each is 0 or 1 for a problem.
const MEASURES: [(&str, bool); 4] =
    [("refusal_rate", false), ("length", false), ("pass@1", false), ("coverage", true)];

#[derive(Serialize)]
pub struct Comparison {
    pub runs: Vec<Named>,
    /// One for each run but the first.
    paired: Vec<Paired>,
}

#[derive(Serialize)]
pub struct Named {
    file: String,
    #[serde(flatten)]
    pub report: Report,
}

#[derive(Serialize)]
struct Paired {
    file: String,
    shared_problems: u64,
    /// Its figure less that of the first run.
    differences: BTreeMap<String, Difference>,
}

impl Comparison {
    pub fn of(runs: Vec<(&Results, Report)>, options: &Options) -> Result<Self> {
        let selectors: Vec<_> = runs[0].1.original.selectors.keys().cloned().collect();
        let width = MEASURES.len() + selectors.len();
        // Two runs may give one id to different problems, and a file on its own has no split.
        let has_splits = runs.iter().all(|(_, report)| report.slices.splits.len() > 1);
        let key = |Pool { problem, .. }: &Pool| {
            digest::number(&(
                has_splits.then_some(&problem.key.split),
                &problem.key.id,
                &problem.question,
            ))
        };
        let (mut places, mut baseline) = (HashMap::new(), Vec::new());
        for pool in runs[0].0.pools(Detail::Responses)? {
            let pool = pool?;
            places.insert(key(&pool), baseline.len());
            baseline.extend(measures(&pool, &selectors, options));
        }
        let mut paired = Vec::new();
        for (results, report) in &runs[1..] {
            let (mut samples, mut shared_problems) = (vec![Sample::default(); width], 0);
            for pool in results.pools(Detail::Responses)? {
                let pool = pool?;
                let Some(&start) = places.get(&key(&pool)) else { continue };
                shared_problems += 1;
                let differences = measures(&pool, &selectors, options)
                    .zip(&baseline[start..])
                    .map(|(own, base)| f64::from(own - base));
                differences
                    .zip(&mut samples)
                    .filter(|(it, _)| !it.is_nan())
                    .for_each(|(it, sample)| sample.add(it));
            }
            let is_fair = |name: &str| {
                name != "pass@1" || report.early_stop.is_none() && runs[0].1.early_stop.is_none()
            };
            let is_its = |it: &Selector| {
                report.original.selectors.contains_key(it) || !options.selectors.is_empty()
            };
            let names = MEASURES
                .iter()
                .map(|&(name, is_binary)| is_fair(name).then(|| (name.to_owned(), is_binary)));
            let names =
                names.chain(selectors.iter().map(|it| is_its(it).then(|| (it.to_string(), true))));
            let difference = |(name, sample): (Option<(String, bool)>, _)| {
                name.and_then(|(name, is_binary)| Some((name, Difference::of(sample, is_binary)?)))
            };
            paired.push(Paired {
                file: report.name.clone(),
                shared_problems,
                differences: names.zip(&samples).filter_map(difference).collect(),
            });
        }
        Ok(Self {
            runs: runs
                .into_iter()
                .map(|(_, report)| Named { file: report.name.clone(), report })
                .collect(),
            paired,
        })
    }

    pub fn tables(&self) -> Vec<Table> {
        let reports = || self.runs.iter().map(|run| &run.report);
        let mut all = Table::new("Runs", ["run"].into_iter().chain(reports().map(|it| &*it.name)));
        let mut row = |name: &str, figure: &dyn Fn(&Report) -> String| {
            all.push([name.into()].into_iter().chain(reports().map(figure)));
        };
        row("problems", &|it| grouped(it.problems));
        row("samples a problem", &|it| decimal(Some(it.n()), 1));
        row("pass@1", &|it| percent(it.original.single));
        let ks: BTreeSet<_> =
            reports().flat_map(|it| it.original.oracle.keys()).filter(|&&k| k > 1).collect();
        for k in ks {
            row(&format!("pass@{k}"), &|it| percent(it.original.oracle.get(k).copied()));
        }
        row("coverage", &|it| percent(it.original.coverage));
        let selectors: BTreeSet<_> =
            reports().flat_map(|it| it.original.selectors.keys()).collect();
        for selector in selectors {
            row(&selector.to_string(), &|it| {
                percent(it.original.selectors.get(selector).and_then(|it| it.accuracy))
            });
        }
        let scores: BTreeSet<_> = reports().flat_map(|it| it.choices.scores.keys()).collect();
        for score in scores {
            row(&format!("mean {score}"), &|it| {
                decimal(it.choices.scores.get(score).and_then(|it| it.mean), 3)
            });
        }
        row("truncated", &|it| percent(it.counts.share(it.counts.status.truncated)));
        row("refusal rate", &|it| {
            percent(it.counts.share(it.counts.refusals.full + it.counts.refusals.partial))
        });
        row("length", &|it| decimal(it.quality.answer_chars.value(), 0));
        row("reasoning length", &|it| decimal(it.quality.reasoning_chars.value(), 0));
        row("substantive", &|it| percent(it.quality.substantive.value()));
        row("completeness", &|it| percent(it.quality.completeness.value()));
        row("similarity", &|it| percent(it.diversity.similarity.value()));
        row("cost", &|it| it.usage.cost_usd.map_or_else(|| table::NONE.into(), dollars));
        [all].into_iter().chain(self.paired.iter().map(|it| it.table(&self.runs[0].file))).collect()
    }
}

impl Paired {
    fn table(&self, baseline: &str) -> Table {
        let title = format!(
            "{} less {baseline}, on {}",
            self.file,
            count(self.shared_problems, "shared problem")
        );
        let mut table =
            Table::new(title, ["figure", "difference", "95% interval", "gained", "lost", "p"]);
        for (name, it) in &self.differences {
            let show = |value: f64| {
                if name == "length" { format!("{value:+.0}") } else { table::signed(value) }
            };
            let interval =
                it.interval.map_or_else(|| table::NONE.into(), |ends| ends.map(show).join(" to "));
            let [gained, lost] =
                [it.gained, it.lost].map(|it| it.map_or_else(|| table::NONE.into(), grouped));
            table.push([
                name.replace("refusal_rate", "refusal rate"),
                show(it.difference),
                interval,
                gained,
                lost,
                table::p_value(it.p),
            ]);
        }
        table
    }
}

/// In the order of [`MEASURES`], then the selectors. What a pool does not have is NaN.
#[expect(clippy::cast_possible_truncation, reason = "half the memory, and no figure needs more")]
fn measures(pool: &Pool, selectors: &[Selector], options: &Options) -> impl Iterator<Item = f32> {
    let rows = options.rows(pool);
    let standing = Standing::of(pool, &rows);
    let mean = |total: usize| total as f64 / rows.len() as f64;
    let refusals = rows.iter().filter(|row| row.refusal.is_some()).count();
    let length = rows.iter().filter_map(|row| Some(row.response.as_ref()?.chars().count())).sum();
    let passing = rows.iter().filter(|row| row.succeeds()).count();
    let picks: Vec<_> = selectors
        .iter()
        .map(|it| Pick::of(it, pool, &rows).map(|pick| pick.succeeds().into()))
        .collect();
    let checked = [Some(mean(passing)), Some((passing > 0).into())].into_iter().chain(picks);
    let plain = [refusals, length]
        .map(|total| Some(mean(total)).filter(|_| standing != Standing::Incomplete));
    plain
        .into_iter()
        .chain(checked.map(move |it| it.filter(|_| standing == Standing::Measured)))
        .map(|it| it.unwrap_or(f64::NAN) as f32)
}

impl Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tables = self.tables();
        write!(f, "{}", tables[0])?;
        for table in &tables[1..] {
            write!(f, "\n{}\n", table.title)?;
            if !table.is_empty() {
                write!(f, "{table}")?;
            }
        }
        write!(f, "\nDifferences are in points, and length is in characters.")
    }
}
