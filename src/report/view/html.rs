//! The report as one page that needs nothing else.
//!
//! The template escapes whatever it is given, and only [`Renderer`] may vouch for a text. Should
//! both fail, the page's policy still lets no other script run and no request leave.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Environment, Value};
use serde::Serialize;
use serde_json::json;

use super::chart::charts;
use super::pool::Sheet;
use super::rich::Renderer;
use super::table::{Table, percent};
use super::text::REPAIRED;
use crate::pool::{Pool, Status};
use crate::prompts::shortened_to;
use crate::report::Report;
use crate::report::missed::Miss;
use crate::select::Selector;
use crate::store::Results;
use crate::words::{excerpt, grouped};

const PAGE: &str = include_str!("../../../page/report.html");
const STYLE: &str = include_str!("../../../page/report.css");
const SCRIPT: &str = include_str!("../../../page/report.js");

/// What keeps the page quick: the most pools, candidates in all, candidates of one pool, and text.
const POOLS: u64 = 500;
const CANDIDATES: u64 = 4000;
const POOL_CANDIDATES: usize = 100;
const TEXT_BYTES: u64 = 8 << 20;

/// A pool in the browser.
#[derive(Serialize)]
struct Entry {
    #[serde(flatten)]
    sheet: Sheet,
    summary: String,
    /// The filters that it answers to.
    tags: Vec<&'static str>,
    missed_by: Vec<Selector>,
    hidden: usize,
}

/// `comparison` is shown first, if this run is one of several.
pub fn page(report: &Report, results: &Results, comparison: &[Table]) -> Result<String> {
    let size =
        (report.counts.candidates / report.samples.1.max(1)).clamp(1, POOL_CANDIDATES as u64);
    let wanted = POOLS.min(CANDIDATES / size);
    let text_bytes = usize::try_from(TEXT_BYTES / (wanted.min(report.samples.1.max(1)) * size))?;
    let selectors: BTreeSet<_> =
        report.original.contenders().map(|(selector, _)| selector.clone()).collect();
    let indices = results.sizes()?.into_iter().map(|(idx, _)| idx);
    let sample: HashSet<_> = fastrand::Rng::with_seed(0)
        .choose_multiple(indices, usize::try_from(wanted)?)
        .into_iter()
        .collect();
    let pools = results.pools_where(|idx| sample.contains(&idx))?;
    let entries = pools
        .map(|pool| Ok(Entry::of(&pool?, &selectors, text_bytes)))
        .collect::<Result<Vec<_>>>()?;

    let (mut environment, renderer) = (Environment::new(), Renderer::new());
    environment.add_filter("rich", move |text: &str| Value::from_safe_string(renderer.html(text)));
    environment.add_template("report.html", PAGE)?;
    let figures = &report.original;
    let best = figures.best().map(|(selector, it)| json!({"name": selector, "accuracy": percent(it.accuracy), "gap": it.gap.map(percent)}));
    let variables = json!({
        "name": report.name, "size": report.size(), "caveat": report.caveat(), "diagnosis": report.diagnosis,
        "single": figures.single.map(percent), "coverage": figures.coverage.map(percent), "best": best,
        "charts": charts(report), "comparison": comparison, "tables": report.tables(), "lines": report.lines(),
        "notes": figures.notes().into_iter().chain(report.repaired.as_ref().map(|_| REPAIRED.into())).collect::<Vec<_>>(),
        "splits": entries.iter().map(|it| &it.sheet.split).collect::<BTreeSet<_>>(),
        "all_pools": (report.samples.1 > wanted).then(|| grouped(report.samples.1)),
        "style": STYLE, "script": SCRIPT, "nonce": format!("{:032x}", fastrand::u128(..)),
    });
    let context = minijinja::context! { page => Serde(&variables), pools => Serde(&entries) };
    Ok(environment.get_template("report.html")?.render(context)?)
}

impl Entry {
    fn of(pool: &Pool, selectors: &BTreeSet<Selector>, text_bytes: usize) -> Self {
        let (mut sheet, rows) = (Sheet::of(pool), &pool.candidates);
        let missed_by: Vec<_> =
            Miss::all_in(pool, selectors).into_iter().map(|miss| miss.selector).collect();
        let passing = rows.iter().filter(|row| row.succeeds()).count();
        let tags = [
            ("missed", !missed_by.is_empty()),
            ("unsolved", passing == 0 && pool.facts.verifier.is_some()),
            ("mixed", passing > 0 && passing < rows.len()),
            ("solved", passing == rows.len()),
            (
                "trouble",
                rows.iter().any(|row| {
                    row.status != Status::Ok
                        || row.rejected_stage.is_some()
                        || row.refusal.is_some()
                }),
            ),
        ];
        let mut places = 0..;
        sheet
            .candidates
            .retain(|card| places.next() < Some(POOL_CANDIDATES) || !card.selected_by.is_empty());
        let summary = excerpt(&sheet.prompt, 200);
        let cards = sheet.candidates.iter_mut();
        let texts = cards.flat_map(|card| {
            card.turns
                .iter_mut()
                .map(|[_, text]| text)
                .chain(&mut card.reasoning)
                .chain(&mut card.answer)
                .chain([&mut card.response])
        });
        texts.chain([&mut sheet.prompt]).for_each(|text| *text = shortened_to(text, text_bytes));
        let tags = tags.into_iter().filter_map(|(tag, holds)| holds.then_some(tag)).collect();
        Self { hidden: rows.len() - sheet.candidates.len(), sheet, summary, tags, missed_by }
    }
}
