//! Pools to Arrow columns, and back.

mod decode;
mod encode;
mod json;

pub use decode::Rows;
pub use encode::encode;
pub use json::json_rows;
