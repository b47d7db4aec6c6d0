//! The comparison as tables.

use std::fmt::{self, Display};

use super::figures::{Figures, Share};
use super::{Line, Readiness};
use crate::report::view::table::{NONE, Table, decimal};

impl Readiness {
    /// Those that have something to say.
    pub fn tables(&self) -> Vec<Table> {
        let header = [
            "row_id",
            "paper_ovf",
            "measured_ovf",
            "final_delta",
            "fallback_final_delta",
            "risk_bucket",
        ];
        let mut rows = Table::new("Rows: oracle / verifier given oracle / final", header);
        for Line {
            row_id, paper, measured, final_delta, fallback_final_delta, risk_bucket, ..
        } in &self.rows
        {
            let [own, fallback] = [final_delta, fallback_final_delta]
                .map(|it| it.map_or(NONE.into(), |it| format!("{it:+.4}")));
            rows.push([
                row_id.clone(),
                paper.to_string(),
                measured.map_or(NONE.into(), |it| it.to_string()),
                own,
                fallback,
                risk_bucket.to_string(),
            ]);
        }
        let mut files = Table::new("Artifacts", ["artifact", "path", "status"]);
        for it in &self.artifacts {
            files.push([it.id.clone(), it.path.clone(), it.fault.clone().unwrap_or("ok".into())]);
        }
        [rows, files].into_iter().filter(|table| !table.is_empty()).collect()
    }

    /// The first of them, with empty cells for what does not exist.
    pub fn plain_table(&self) -> Table {
        let mut table = self.tables().into_iter().next().unwrap_or(Table::new("", ["artifact"]));
        table.rows.iter_mut().flatten().filter(|cell| *cell == NONE).for_each(String::clear);
        table
    }
}

impl Display for Readiness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tables().iter().try_for_each(|table| writeln!(f, "{table}"))?;
        f.write_str(if self.ready { "Ready." } else { "Not ready." })
    }
}

impl Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shares = [self.oracle, self.v_given_o, Some(self.r#final)];
        f.write_str(&shares.map(|it| decimal(it.map(|Share(share)| share), 4)).join(" / "))
    }
}
