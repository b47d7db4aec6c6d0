//! Pools to Arrow columns, and back.

mod decode;
mod encode;

pub use decode::Rows;
pub use encode::encode;
