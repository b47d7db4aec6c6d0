//! Tests of the real binary, with a module for each command or concern.

#![cfg(unix)]

mod budget;
mod code;
mod compat;
mod datasets;
mod external;
mod generate;
mod harness;
mod hub;
#[path = "../support/hub.rs"]
mod hub_server;
mod inspect;
mod judge_fallback;
mod local;
mod mistakes;
mod prompts;
mod refusals;
mod regen;
mod resume;
mod retries;
mod sandbox;
#[path = "../support/server/mod.rs"]
mod server;
mod tools;
mod verify;
