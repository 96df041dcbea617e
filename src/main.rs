fn main() -> std::process::ExitCode {
    shaderbug::main()
}
