//! Numbers as a spreadsheet writes them where the decimal mark is a comma: `2,5` and `1.234,5`.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^-?([0-9]+|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]+)?( ?%|[eE][-+]?[0-9]+)?$")
        .expect("it is valid")
});
/// Its one mark could be of either kind.
static AMBIGUOUS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$").expect("it is valid"));

/// Whether a cell that was left as it is could be a number with a decimal comma.
pub fn may_be_one(cell: &str) -> bool {
    cell.contains(',') && NUMBER.is_match(cell.trim())
}

/// The columns that have a number with a comma that can only be a decimal one.
pub struct Columns(HashSet<usize>);

impl Columns {
    pub fn of(mut sample: csv::Reader<&[u8]>) -> Self {
        let is_telling =
            |cell: &str| cell.contains(',') && NUMBER.is_match(cell) && !AMBIGUOUS.is_match(cell);
        let mut columns = HashSet::new();
        for record in sample.records().map_while(Result::ok) {
            columns.extend(
                record
                    .iter()
                    .enumerate()
                    .filter(|(_, cell)| is_telling(cell.trim()))
                    .map(|(at, _)| at),
            );
        }
        Self(columns)
    }

    /// With a decimal point, if the cell is such a number. Its column decides `1,234` and `1.234`.
    pub fn number(&self, column: usize, cell: &str) -> Option<String> {
        let cell = cell.trim();
        let is_clear = self.0.contains(&column) || cell.contains(',') && !AMBIGUOUS.is_match(cell);
        (is_clear && NUMBER.is_match(cell)).then(|| cell.replace('.', "").replace(',', "."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_decides_what_its_cell_alone_cannot() {
        let columns = Columns(HashSet::from([1]));
        let read = |column| {
            ["2,5", "0,125", "1.234,5", "1,234", "1.234", "2.5"]
                .map(|cell| columns.number(column, cell).unwrap_or(cell.into()))
        };
        assert_eq!(read(0), ["2.5", "0.125", "1234.5", "1,234", "1.234", "2.5"]);
        assert_eq!(read(1), ["2.5", "0.125", "1234.5", "1.234", "1234", "2.5"]);
    }
}
