//! How large an input may be. Each limit is far above real use, and `docs/limits.md` states them.

use parquet::file::metadata::ParquetMetaData;

/// One row of a dataset. The tests of a competition problem can take 100 MB.
pub const ROW_BYTES: u64 = 256 << 20;
/// A file that is read whole: an experiment, a persona, a template, a manifest.
pub const TEXT_BYTES: u64 = 64 << 20;
/// One reply of a server.
pub const REPLY_BYTES: usize = 32 << 20;
/// The candidates of one problem.
pub const CANDIDATES: u32 = 10_000;
/// A gzipped file may unpack to this, and beyond it, to [`GZIP_RATIO`] times its size.
pub const GZIP_BYTES: u64 = 64 << 20;
/// Data comes to about 5 and a repeated row to 300. One byte over and over comes to 1,030.
pub const GZIP_RATIO: u64 = 500;

pub fn row_is_too_large() -> String {
    format!("a row is over the limit of {} MB", ROW_BYTES >> 20)
}

/// Goes by the footer, so that nothing is unpacked first.
pub fn check_parquet(metadata: &ParquetMetaData) -> Result<(), String> {
    let is_too_large = |group: &parquet::file::metadata::RowGroupMetaData| {
        let bytes = group
            .columns()
            .iter()
            .fold(0_i64, |sum, it| sum.saturating_add(it.uncompressed_size()));
        bytes / group.num_rows().max(1) > ROW_BYTES.cast_signed()
    };
    if metadata.row_groups().iter().any(is_too_large) { Err(row_is_too_large()) } else { Ok(()) }
}
