//! `inspect` counts honestly.

use serde_json::json;

use crate::harness::{Folder, RESULTS};
use crate::server::{Ending, Reply, Server};

#[test]
fn doubt_stays_in_the_denominator_and_gaps_are_left_out() {
    let folder = Folder::new();
    let row = |i: u64| json!({"prompt": format!("What is {i} + 1?"), "answer": (i != 3).then_some(i + 1)});
    folder.jsonl("problems.jsonl", (0..4).map(row));
    let server = Server::start(|call| match call.number {
        0 | 2 | 3 => Reply { ending: Ending::Length, ..call.right() },
        4 => Reply::error(400, "context_length_exceeded", "too long"),
        _ => call.right(),
    });
    folder.generate(&server, "-n 2 -c 1").succeeds().prints("Left out: 1 incomplete problem");
    insta::assert_snapshot!(format!("{:#}", folder.report()));
}

#[test]
fn curves_end_at_the_smallest_pool() {
    let folder = Folder::new();
    let pools = [
        json!({"answer": 1, "candidates": [2, 2, 2, 2, 1]}),
        json!({"answer": 2, "candidates": [2, 1, 1]}),
    ];
    folder.jsonl("pools.jsonl", pools);
    folder.bestofn("verify pools.jsonl -o results.parquet").succeeds();
    let report = folder.report();
    assert_eq!(report["oracle"], json!({"1": 0.266_666_667, "2": 0.533_333_333, "3": 0.8}));
    assert_eq!(
        (&report["coverage"], &report["selectors"]["majority"]["gap"]),
        (&json!(1.0), &json!(1.0))
    );
}

#[test]
fn a_file_that_is_not_a_run_gets_a_clear_error() {
    let folder = Folder::new();
    folder
        .bestofn("inspect results.parquet")
        .exits(2)
        .says("cannot read `results.parquet`: No such file");
    folder.jsonl("pools.jsonl", [json!({"answer": 1, "candidates": [1]})]);
    folder.bestofn("verify pools.jsonl -o results.parquet").succeeds();
    folder.write(RESULTS, &folder.read(RESULTS)[..500]);
    folder.bestofn("inspect results.parquet").exits(2).says("not a whole Parquet file");
}
