//! Parquet, a batch at a time, by way of JSON so that nested columns need no code of their own.

use arrow::array::RecordBatch;
use arrow::json::WriterBuilder;
use arrow::json::writer::LineDelimited;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::reader::ChunkReader;

use super::{Row, Visitor, json};
use crate::error::Diagnostic;
use crate::limits;

pub fn read(file: impl ChunkReader + 'static, visit: &mut Visitor) -> Result<(), Diagnostic> {
    let reader = ParquetRecordBatchReaderBuilder::try_new(file).map_err(|error| {
        Diagnostic::bad_input(format!("it is not a whole Parquet file ({error})"))
    })?;
    limits::check_parquet(reader.metadata()).map_err(Diagnostic::bad_input)?;
    let batches = reader.with_batch_size(64).build().map_err(Diagnostic::bad_input)?;
    let mut number = 0_u64;
    for batch in batches {
        let lines = batch.map_err(Into::into).and_then(|batch| to_lines(&batch));
        for line in lines.map_err(Diagnostic::bad_input)?.lines() {
            number += 1;
            let fields = if line.len() as u64 > limits::ROW_BYTES {
                Err(Diagnostic::bad_input(limits::row_is_too_large()))
            } else {
                json::object(line).map_err(Diagnostic::bad_input)
            };
            let flow = fields.and_then(|fields| visit(Row { fields, untyped: false }));
            if flow.map_err(|error| error.at(format_args!("row {number}")))?.is_break() {
                return Ok(());
            }
        }
    }
    Ok(())
}

fn to_lines(batch: &RecordBatch) -> anyhow::Result<String> {
    let mut writer =
        WriterBuilder::new().with_explicit_nulls(true).build::<_, LineDelimited>(vec![]);
    writer.write(batch)?;
    writer.finish()?;
    Ok(String::from_utf8(writer.into_inner())?)
}
