//! Tests of the real binary, with a module for each command or concern.

#![cfg(unix)]

mod budget;
mod code;
mod datasets;
mod external;
mod generate;
mod harness;
mod inspect;
mod local;
mod mistakes;
mod regen;
mod resume;
mod retries;
mod sandbox;
#[path = "../support/server/mod.rs"]
mod server;
mod verify;
