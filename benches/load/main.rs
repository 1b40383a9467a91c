//! The shipped binary under load, beside its rivals, in one run. It needs Linux, for `/proc`.
//!
//! `cargo bench --bench load -- NAME...` runs only some sections.

mod baseline;
mod control_plane;
mod measure;
mod overload;
mod placement;
mod servers;
#[path = "../../tests/support/mod.rs"]
mod support;

fn main() {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let [mode, kind, folder] = args.as_slice()
        && mode == "baseline"
    {
        return baseline::serve(kind, folder.as_ref());
    }
    let sections: [(&str, fn()); 6] = [
        ("servers", servers::compare),
        ("overload", overload::survive),
        ("create", control_plane::compare_pod_creation),
        ("job", control_plane::run_large_job),
        ("memory", control_plane::measure_large_cluster),
        ("placement", placement::measure),
    ];
    for name in &args {
        assert!(
            sections.iter().any(|(known, _)| known == name),
            "the sections are {:?}",
            sections.map(|(name, _)| name)
        );
    }
    for (name, run) in sections.iter().filter(|(name, _)| args.is_empty() || args.iter().any(|arg| arg == name)) {
        println!("\n## {name}\n");
        run();
    }
}
