//! What completion did, as a table and as lines.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::table::{Table, decimal, p_value, percent, signed, signed_interval};
use crate::report::repair::{Change, Repair};
use crate::words::{count, grouped};

impl Repair {
    pub(super) fn table(&self) -> Table {
        let header = ["completion", "problems", "before", "after", "change", "95% interval", "p"];
        let mut table = Table::new("Before and after completion", header);
        let selectors =
            self.selectors.iter().map(|(selector, change)| (selector.to_string(), change));
        for (name, change) in
            self.coverage.iter().map(|it| ("coverage".into(), it)).chain(selectors)
        {
            let Change { problems, before, after, difference: it } = change;
            table.push([
                name,
                grouped(*problems),
                percent(*before),
                percent(*after),
                signed(it.difference),
                signed_interval(it.interval),
                p_value(it.p),
            ]);
        }
        table
    }

    pub(super) fn lines(&self) -> Vec<(&'static str, String)> {
        let tags = &self.tags;
        let spread = decimal(tags.motifs_per_pool.value(), 1);
        let mut lines = vec![
            (
                "tags",
                format!(
                    "{}; {} of nothing but fragments",
                    counted(&tags.quality),
                    count(tags.all_fragment_pools, "pool")
                ),
            ),
            ("motifs", format!("{}; {spread} in a pool", counted(&tags.motifs))),
        ];
        lines.retain(|_| !tags.quality.is_empty());
        if self.pools > 0 {
            let [kept, dropped, replaced, trimmed] =
                [self.kept, self.dropped.values().sum(), self.replaced, self.trimmed].map(grouped);
            let reasons = if self.dropped.is_empty() {
                String::new()
            } else {
                format!(" ({})", counted(&self.dropped))
            };
            let pools = count(self.pools, "pool");
            lines.push(("repair", format!("{pools} completed: {kept} kept, {dropped} dropped{reasons}, {replaced} replaced, {trimmed} trimmed")));
        }
        if self.pools > 0 && self.untouched > 0 {
            let pools = count(self.untouched, "pool");
            lines.push((
                "",
                format!(
                    "{pools} left alone, for lack of samples, a prompt or a final answer to find"
                ),
            ));
        }
        lines
    }
}

fn counted(counts: &BTreeMap<impl Display, u64>) -> String {
    counts
        .iter()
        .map(|(name, &rows)| format!("{} {name}", grouped(rows)))
        .collect::<Vec<_>>()
        .join(", ")
}
