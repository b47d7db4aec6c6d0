use std::process::ExitCode;

fn main() -> ExitCode {
    bestofn::cli::main()
}
