//! The `simfer` command.

fn main() -> std::process::ExitCode {
    simfer::cli::main(std::env::args_os(), std::env::current_exe().ok()).into()
}
