//! CSV and TSV, with the separator and the header row found from the content.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

use csv::{ReaderBuilder, StringRecord};
use serde_json::Map;

use super::{Row, Visitor, decimal, quotes};
use crate::dataset::Fields;
use crate::error::Diagnostic;
use crate::words::count;

/// How far down the header is looked for, below any title.
const HEADER_ROWS: usize = 20;
const SAMPLE_BYTES: u64 = 256 << 10;
/// Appended to the file. It comes back as a row of its own unless a quote was left open.
const END: &str = "\u{4}end of file";

pub fn read(
    text: impl Read,
    name: &Path,
    fields: &Fields,
    visit: &mut Visitor,
) -> Result<(), Diagnostic> {
    let (mut text, mut sample) = (text, Vec::new());
    if let Err(error) = text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample) {
        let line = memchr::memchr_iter(b'\n', &sample).count() + 1;
        return Err(Diagnostic::bad_input(error).at(format_args!("line {line}")));
    }
    let (separator, titles) = find_header(&sample, fields);
    if titles > 0 {
        tracing::info!(
            "Passed over {} above the header of `{}`.",
            count(titles as u64, "row"),
            name.display()
        );
    }
    let end = format!("\n{END}");
    // Many tab-separated files have no quoting, and a quote in them is text.
    let is_quoted = separator != b'\t' || quotes::pair_up(&sample, separator);
    let text = quotes::Paired::new(sample.chain(text).chain(end.as_bytes()), separator, is_quoted);
    let mut reader = dialect(separator).quoting(is_quoted).from_reader(text);
    // Spreadsheets separate with semicolons where the decimal mark is a comma.
    let commas =
        (separator == b';').then(|| decimal::Columns::of(dialect(separator).from_reader(&*sample)));
    let (mut header, mut records, mut may_warn) =
        (None::<Vec<String>>, reader.records(), separator != b',');
    let mut titles = 0..titles;
    while let Some(record) = records.next() {
        let end = records.reader().position().line();
        let record = record.map_err(|error| unreadable(&error, end))?;
        // The position that a record has is that of the blank lines before it.
        let line = end.saturating_sub(1 + record.as_slice().matches('\n').count() as u64);
        let line = line.max(record.position().map_or(0, csv::Position::line));
        let at = |error: Diagnostic| error.at(format_args!("line {line}"));
        if titles.next().is_some()
            || record.as_slice() == END
            || record.as_slice().trim().is_empty()
        {
            continue;
        }
        if record.as_slice().ends_with(END) {
            return Err(at(Diagnostic::bad_input("a quote is opened and never closed")));
        }
        let Some(names) = &header else {
            header = Some(names(&record).map_err(at)?);
            continue;
        };
        // Files that were joined with `cat` repeat their header, and its byte-order mark.
        if names
            .iter()
            .eq(record.iter().map(|it| it.trim_start_matches('\u{feff}').trim().trim_matches('"')))
        {
            continue;
        }
        let row = row(names, &record, commas.as_ref(), fields).map_err(at)?;
        let answers = row.fields.iter().filter(|(key, _)| may_warn && fields.is_answer(key));
        if let Some(cell) =
            answers.filter_map(|(_, it)| it.as_str()).find(|it| decimal::may_be_one(it))
        {
            tracing::warn!(
                "`{}`: line {line}: the comma in `{cell}` is not taken as a decimal mark; if it is one, write a point",
                name.display()
            );
            may_warn = false;
        }
        if visit(row).map_err(at)?.is_break() {
            break;
        }
    }
    Ok(())
}

fn unreadable(error: &csv::Error, line: u64) -> Diagnostic {
    let inner = if let csv::ErrorKind::Io(error) = error.kind() { error.get_ref() } else { None };
    match inner.and_then(|it| it.downcast_ref()) {
        Some(quotes::Unpaired(line)) => Diagnostic::bad_input(format!("line {line}: {error}"))
            .hint("put the whole cell in quotes, and write each quote inside it twice"),
        None => Diagnostic::bad_input(format!("line {line}: {error}")),
    }
}

fn dialect(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder
}

/// The separator, and how many rows precede the header.
fn find_header(sample: &[u8], fields: &Fields) -> (u8, usize) {
    let mut best = (0, b',', 0);
    for separator in *b",\t;|" {
        let mut reader = dialect(separator).from_reader(sample);
        let records: Vec<_> = reader.records().take(HEADER_ROWS).map_while(Result::ok).collect();
        if let Some((row, known)) = header_among(&records, fields).filter(|it| it.1 > best.0) {
            best = (known, separator, row);
        }
    }
    if best.0 == 0 {
        // Still split well enough for the error to list the columns.
        let first = sample.split(|&byte| byte == b'\n').next().unwrap_or_default();
        best.1 = b"\t;".iter().copied().find(|byte| first.contains(byte)).unwrap_or(b',');
    }
    (best.1, best.2)
}

/// The first row that names some content, with how many fields it names. A cell of the data may look
/// like a name too, so a later row wins only over one that could be a title.
fn header_among(records: &[StringRecord], fields: &Fields) -> Option<(usize, usize)> {
    let known: Vec<_> =
        records.iter().map(|it| fields.known_among(&it.iter().collect::<Vec<_>>())).collect();
    let filled = |row: usize| records[row].iter().filter(|cell| !cell.trim().is_empty()).count();
    let is_title = |row: usize| {
        let is_better = |later: usize| known[later].0 > known[row].0 && filled(later) > filled(row);
        let is_repeated = filled(row) == 1 && known.get(row + 1).is_some_and(|next| next.1);
        known[row].0 == 1 && filled(row) <= 2 && (row + 1..known.len()).any(is_better)
            || is_repeated
    };
    let rows = || (0..known.len()).filter(|&row| known[row].0 > 0);
    let row = rows().find(|&row| known[row].1 && !is_title(row)).or_else(|| rows().next())?;
    Some((row, known[row].0))
}

fn names(record: &StringRecord) -> Result<Vec<String>, Diagnostic> {
    let names: Vec<String> = record.iter().map(|name| name.trim().to_owned()).collect();
    let mut seen = HashSet::new();
    match names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
        Some(name) => Err(Diagnostic::bad_input(format!("two columns are named `{name}`"))),
        None => Ok(names),
    }
}

fn row(
    names: &[String],
    record: &StringRecord,
    commas: Option<&decimal::Columns>,
    known: &Fields,
) -> Result<Row, Diagnostic> {
    if record.iter().skip(names.len()).any(|cell| !cell.trim().is_empty()) {
        let message =
            format!("this row has {} cells, and the header has {}", record.len(), names.len());
        return Err(Diagnostic::bad_input(message).hint("quote any cell that holds the separator"));
    }
    let mut fields = Map::new();
    for (position, (name, cell)) in (1..).zip(names.iter().zip(record)) {
        let number = commas
            .and_then(|commas| commas.number(position - 1, cell))
            .filter(|_| !known.is_id(name));
        if !name.is_empty() {
            fields.insert(name.clone(), number.unwrap_or_else(|| cell.into()).into());
        } else if !cell.is_empty() {
            fields.insert(format!("column_{position}"), cell.into());
        }
    }
    Ok(Row { fields, untyped: true })
}
