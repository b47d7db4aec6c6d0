//! CSV and TSV, with the separator and the header row found from the content.

use std::io::Read;

use csv::{ReaderBuilder, StringRecord};
use serde_json::Map;

use super::{Row, Visitor, decimal};
use crate::dataset::{Fields, text};
use crate::error::Diagnostic;

/// How far down the header is looked for, below any title.
const HEADER_ROWS: usize = 20;
const SAMPLE_BYTES: usize = 256 << 10;
/// Appended to the file. It comes back as a row of its own unless a quote was left open.
const END: &str = "\u{4}end of file";

pub fn read(text: impl Read, fields: &Fields, visit: &mut Visitor) -> Result<(), Diagnostic> {
    let (sample, text) = text::peek(text, SAMPLE_BYTES).map_err(Diagnostic::bad_input)?;
    let (separator, titles) = find_header(&sample, fields);
    let end = format!("\n{END}");
    // Many tab-separated files have no quoting, and a quote in them is text.
    let quotes = separator != b'\t' || is_quoted(&sample);
    let mut reader = dialect(separator).quoting(quotes).from_reader(text.chain(end.as_bytes()));
    // Spreadsheets separate with semicolons where the decimal mark is a comma.
    let commas =
        (separator == b';').then(|| decimal::Columns::of(dialect(separator).from_reader(&*sample)));
    let mut header: Option<Vec<String>> = None;
    let mut records = reader.records();
    records.by_ref().take(titles).for_each(drop);
    while let Some(record) = records.next() {
        let end = records.reader().position().line();
        let record =
            record.map_err(|error| Diagnostic::bad_input(error).at(format_args!("line {end}")))?;
        // The position that a record has is that of the blank lines before it.
        let line = end.saturating_sub(1 + record.as_slice().matches('\n').count() as u64);
        let line = line.max(record.position().map_or(0, csv::Position::line));
        let at = |error: Diagnostic| error.at(format_args!("line {line}"));
        if record.as_slice() == END || record.as_slice().trim().is_empty() {
            continue;
        }
        if record.as_slice().ends_with(END) {
            return Err(at(Diagnostic::bad_input("a quote is opened and never closed")));
        }
        if separator == b'\t'
            && record.iter().any(|cell| cell.contains('\t') && cell.contains('\n'))
            && !sample.contains(&b'"')
        {
            return Err(at(Diagnostic::bad_input(
                "a cell starts with a quote that runs into the next row",
            )));
        }
        let Some(names) = &header else {
            header = Some(names(&record).map_err(at)?);
            continue;
        };
        // Files that were joined with `cat` repeat their header.
        if names.iter().eq(record.iter().map(str::trim)) {
            continue;
        }
        if row(names, &record, commas.as_ref()).and_then(&mut *visit).map_err(at)?.is_break() {
            break;
        }
    }
    Ok(())
}

/// Whether each cell that starts with a quote also ends with one, with any others doubled.
fn is_quoted(mut sample: &[u8]) -> bool {
    let is_boundary = |byte: &u8| b"\t\r\n".contains(byte);
    while !sample.is_empty() {
        if let Some(inner) = sample.strip_prefix(b"\"") {
            sample = inner;
            loop {
                // An open quote at the end of the sample is judged when the file is read.
                let Some(quote) = memchr::memchr(b'"', sample) else { return true };
                sample = &sample[quote + 1..];
                match sample.first() {
                    Some(b'"') => sample = &sample[1..],
                    Some(byte) if !is_boundary(byte) => return false,
                    _ => break,
                }
            }
        }
        sample = &sample[sample.iter().position(is_boundary).map_or(sample.len(), |at| at + 1)..];
    }
    true
}

fn dialect(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder
}

/// The separator, and how many rows precede the header: the row with the most known names.
fn find_header(sample: &[u8], fields: &Fields) -> (u8, usize) {
    let mut best = (0, b',', 0);
    for separator in *b",\t;|" {
        let mut reader = dialect(separator).from_reader(sample);
        let records = reader.records().take(HEADER_ROWS).map_while(Result::ok);
        let known = records.map(|record| record.iter().filter(|name| fields.knows(name)).count());
        for (row, known) in known.enumerate() {
            if known > best.0 {
                best = (known, separator, row);
            }
        }
    }
    if best.0 == 0 {
        // Still split well enough for the error to list the columns.
        let first = sample.split(|&byte| byte == b'\n').next().unwrap_or_default();
        best.1 = b"\t;".iter().copied().find(|byte| first.contains(byte)).unwrap_or(b',');
    }
    (best.1, best.2)
}

fn names(record: &StringRecord) -> Result<Vec<String>, Diagnostic> {
    let names: Vec<String> = record.iter().map(|name| name.trim().to_owned()).collect();
    match (1..names.len()).find(|&at| !names[at].is_empty() && names[..at].contains(&names[at])) {
        Some(at) => Err(Diagnostic::bad_input(format!("two columns are named `{}`", names[at]))),
        None => Ok(names),
    }
}

fn row(
    names: &[String],
    record: &StringRecord,
    commas: Option<&decimal::Columns>,
) -> Result<Row, Diagnostic> {
    if record.iter().skip(names.len()).any(|cell| !cell.trim().is_empty()) {
        let message =
            format!("this row has {} cells, and the header has {}", record.len(), names.len());
        return Err(Diagnostic::bad_input(message).hint("quote any cell that holds the separator"));
    }
    let mut fields = Map::new();
    for (position, (name, cell)) in (1..).zip(names.iter().zip(record)) {
        let number = commas.and_then(|commas| commas.number(position - 1, cell));
        if !name.is_empty() {
            fields.insert(name.clone(), number.unwrap_or_else(|| cell.into()).into());
        } else if !cell.is_empty() {
            fields.insert(format!("column_{position}"), cell.into());
        }
    }
    Ok(Row { fields, untyped: true })
}
