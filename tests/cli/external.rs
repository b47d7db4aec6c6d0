//! Tests that need a real model or another program. `.ci/run` provides them.

use serde_json::json;

use crate::harness::{Folder, RESULTS, eventually, project};
use crate::server::{Call, FORMATS, Reply, Server};

fn required(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("set `{variable}`; see docs/development.md"))
}

#[test]
#[ignore = "needs llama-server and a GGUF model"]
fn llama_server_answers_in_every_format() {
    let folder = Folder::new();
    std::fs::copy(project("experiments/quickstart.jsonl"), folder.path("problems.jsonl")).unwrap();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let flags = format!(
        "--alias smollm2 --host 127.0.0.1 --port {port} -np 4 -c 2048 --jinja --no-webui --offline -m"
    );
    let mut server = folder
        .program(&required("BESTOFN_LLAMA_SERVER"))
        .words(&flags)
        .arg(required("BESTOFN_GGUF"))
        .start();
    eventually(|| server.has_ended() || server.stderr().contains("server is listening"));
    folder.write(
        "exp.yaml",
        "generation: {system: Be brief., few_shot: [{prompt: What is 2 + 2?, response: It is 4.}]}",
    );
    for format in FORMATS {
        let run = |words| {
            let url = format!("http://127.0.0.1:{port}");
            folder
                .generate_as(
                    format,
                    &url,
                    &format!(
                        "--model smollm2 --config exp.yaml --limit 2 -n 2 --overwrite {words}"
                    ),
                )
                .succeeds();
            folder.rows()
        };
        for row in run("--max-tokens 64 --temperature 0.5") {
            assert!(
                row["error"].is_null() && row["input_tokens"].as_u64() > Some(20),
                "{format:?}: {row}"
            );
            assert!(!row["response"].as_str().unwrap().is_empty(), "{format:?}: {row}");
        }
        run("--max-tokens 2");
        assert_eq!(folder.column("status"), json!(vec!["truncated"; 4]), "{format:?}");
    }
}

#[cfg(feature = "local")]
#[test]
#[ignore = "needs the Hugging Face Hub"]
fn the_quick_start_prints_a_real_report() {
    let folder = Folder::new();
    let command = folder
        .bestofn("local generate --limit 2 -o results.parquet --config")
        .arg(project("experiments/quickstart.yaml"));
    command
        .with_machine_environment()
        .succeeds()
        .prints("2 problems, 16 candidates")
        .prints("majority");
    assert!(
        folder.report()["verdicts"]["pass"].as_u64() >= Some(4),
        "{:?}",
        folder.column("response")
    );
}

#[test]
#[ignore = "needs Python with pyarrow, pandas, Polars, DuckDB and datasets"]
fn results_open_in_the_usual_tools() {
    let folder = Folder::with_problems(3);
    let server = Server::start(|call: &Call| {
        if call.number == 0 { Reply::error(400, "invalid_prompt", "no") } else { call.right() }
    });
    folder.generate(&server, "-n 2").succeeds();
    let python =
        folder.program(&required("BESTOFN_PYTHON")).arg(project("tests/support/open_results.py"));
    let opened = python.arg(RESULTS).succeeds();
    for tool in ["pyarrow", "pandas", "polars", "duckdb", "datasets"] {
        opened.prints(&format!("{tool}: 6 rows, 38 columns, 5 pass\n"));
    }
}
