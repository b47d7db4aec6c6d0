//! Tables for a paper: Markdown, and CSV.

use std::collections::BTreeSet;

use anyhow::Result;

use super::table::Table;
use crate::report::Report;
use crate::report::figures::{Curve, Figures};
use crate::words::inert_cell;

impl Report {
    pub fn tables(&self) -> Vec<Table> {
        let repaired = self
            .repaired
            .iter()
            .flat_map(Figures::tables)
            .map(|table| Table { title: format!("{}, repaired", table.title), ..table });
        self.original.tables().into_iter().chain(repaired).chain(self.details()).collect()
    }

    /// That of accuracy, or where there is none, that of the choices.
    pub fn main_table(&self) -> Table {
        let [_, choices, _] = self.without_verdicts();
        if self.original.measured == 0 { choices } else { accuracy([self].into_iter()) }
    }

    pub fn markdown(&self) -> String {
        let notes = self.caveat().map(String::from).into_iter().chain(self.original.notes());
        let text: Vec<_> = [escaped(&format!("{}: {}", self.name, self.size()))]
            .into_iter()
            .chain(notes)
            .collect();
        format!("{}\n\n{}", text.join("\n\n"), markdown(&self.tables()))
    }
}

pub fn markdown(tables: &[Table]) -> String {
    let table = |Table { title, rows }: &Table| {
        let width = rows[0].len();
        let line = |row: &Vec<String>| {
            let cells =
                (0..width).map(|at| row.get(at).map(|cell| escaped(cell)).unwrap_or_default());
            format!("| {} |\n", cells.collect::<Vec<_>>().join(" | "))
        };
        let body: String = rows[1..].iter().map(line).collect();
        format!(
            "**{}**\n\n{}|---|{}\n{body}",
            escaped(title),
            line(&rows[0]),
            "--:|".repeat(width - 1)
        )
    };
    tables.iter().map(table).collect::<Vec<_>>().join("\n").trim_end().into()
}

/// Names come from users and models, and must not become links, tags or more cells.
fn escaped(text: &str) -> String {
    let escape = |c: char| {
        ["\\|<[]*`&$".contains(c).then_some('\\'), Some(if c.is_control() { ' ' } else { c })]
    };
    text.chars().flat_map(escape).flatten().collect()
}

/// One table: a row for the oracle and for each selector of each run, with shares from 0 to 1.
pub fn accuracy<'a>(reports: impl Iterator<Item = &'a Report> + Clone) -> Table {
    let ks: BTreeSet<_> =
        reports.clone().flat_map(|it| it.original.oracle.keys().copied()).collect();
    let names = [
        "run",
        "rows",
        "selector",
        "problems",
        "accuracy",
        "low",
        "high",
        "gap",
        "efficiency",
        "over_first",
        "p",
    ];
    let mut table = Table::new(
        "Accuracy",
        names.map(String::from).into_iter().chain(ks.iter().map(|k| format!("at_{k}"))),
    );
    for report in reports {
        for (rows, figures) in [("original", &report.original)]
            .into_iter()
            .chain(report.repaired.iter().map(|it| ("repaired", it)))
        {
            let mut push =
                |name: String, problems: u64, shares: [Option<f64>; 7], curve: &Curve| {
                    let shares = shares.into_iter().chain(ks.iter().map(|k| curve.get(k).copied()));
                    let names = [report.name.clone(), rows.into(), name, problems.to_string()];
                    table.push(names.into_iter().chain(
                        shares.map(|it| it.map(|it| format!("{it:?}")).unwrap_or_default()),
                    ));
                };
            let ends = |interval: Option<[f64; 2]>| [0, 1].map(|end| Some(interval?[end]));
            let [low, high] = ends(figures.coverage_interval);
            push(
                "oracle".into(),
                figures.measured,
                [figures.coverage, low, high, None, None, None, None],
                &figures.oracle,
            );
            for (selector, it) in &figures.selectors {
                let ([low, high], test) = (ends(it.interval), it.against_first.as_ref());
                let shares = [
                    it.accuracy,
                    low,
                    high,
                    it.gap,
                    it.efficiency,
                    test.map(|it| it.difference),
                    test.and_then(|it| it.p),
                ];
                push(selector.to_string(), it.measured, shares, &it.curve);
            }
        }
    }
    table
}

pub fn csv(table: &Table) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in &table.rows {
        writer.write_record(row.iter().map(|cell| inert_cell(cell).into_owned()))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?.trim_end().into())
}
