fn main() -> std::process::ExitCode {
    zonespread::run()
}
