use std::process::ExitCode;

/// The work is mostly small strings that cross threads, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // By default freed memory is kept for a second, which adds a third to the peak of a fast run.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 25);
    // In KiB. The default, a huge page, would keep most of what is freed.
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_min_size, 64);
    bestofn::cli::main()
}
