//! The shipped binary under load, beside its rivals, in one run. It needs Linux, for `/proc`.
//!
//! `cargo bench --bench load -- NAME...` runs only some sections. `view` stands for all that start with `view-`, and so on.

mod autoscaling;
mod baseline;
#[path = "../budget/mod.rs"]
mod budget;
mod captured;
#[allow(dead_code, reason = "only the ordinary market is used here")]
#[path = "../../tests/autoscalers/karpenter.rs"]
mod cloud;
mod control_plane;
mod karpenter;
mod measure;
mod mock;
mod overload;
mod placement;
mod population;
mod rules;
mod scheduler;
mod servers;
#[path = "../stored/mod.rs"]
mod stored;
mod stored_objects;
#[path = "../stream/mod.rs"]
mod stream;
#[path = "../../tests/support/mod.rs"]
mod support;
mod view;

use self::rules::ZONES;

fn main() {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let [mode, kind, folder] = args.as_slice()
        && mode == "baseline"
    {
        return baseline::serve(kind, folder.as_ref());
    }
    let sections: &[(&str, fn())] = &[
        ("servers-usual", servers::compare_usual_pods),
        ("servers-sizes", servers::compare_other_sizes),
        ("overload", overload::survive),
        ("create", control_plane::compare_pod_creation),
        ("job", control_plane::run_large_job),
        ("memory", control_plane::measure_large_cluster),
        ("view-reviews", view::compare_reviews),
        ("view-shapes", view::measure_new_shapes),
        ("view-relist", view::measure_relists),
        ("view-events", view::measure_events),
        ("view-health", view::measure_health),
        ("view-nodes", autoscaling::measure_node_events),
        ("view-real", control_plane::measure_view),
        ("pins-pass", autoscaling::measure_pass_over_pins),
        ("pins-scheduler", scheduler::compare),
        ("pins-karpenter", karpenter::compare),
        ("placement-small", placement::measure_small_cluster),
        ("placement-large", placement::measure_large_cluster),
    ];
    let selects = |arg: &str, name: &str| name == arg || name.split('-').next() == Some(arg);
    let names = Vec::from_iter(sections.iter().map(|(name, _)| name));
    for arg in &args {
        assert!(names.iter().any(|name| selects(arg, name)), "the sections are {names:?}");
    }
    for (name, run) in sections.iter().filter(|(name, _)| args.is_empty() || args.iter().any(|arg| selects(arg, name)))
    {
        println!("\n## {name}\n");
        run();
    }
}
