//! The forms that a report is read in.

mod chart;
pub mod html;
pub mod paper;
pub mod pool;
mod repair;
mod rich;
pub mod table;
mod tables;
mod text;
