//! The text form of a sizing.

use crate::analysis::sizing::{Amounts, Fit, Sizing, Source};
use crate::cli::output::{ACCENT, BOLD, DIM, PLAIN, Page};

pub fn draw(page: &mut Page, pool: &str, sizing: &Sizing) {
    let Amounts { cpu, memory } = sizing.requests;
    let memory = memory.as_bytes();
    page.wrap(BOLD, format!("Pool {pool}: pods of {cpu} CPU and {memory}")).gap();

    let width = sizing.instance_types.iter().map(|fit| fit.name.len()).max().unwrap_or(0).max(13);
    let row = |[name, shape, wanted, holds, cpu, memory]: [&str; 6]| {
        format!("{name:width$}  {shape:5}  {wanted:>6}  {holds:>5}  {cpu:>4}  {memory:>6}")
    };
    page.tab(width + 9).put(DIM, "pods per node       packing").end();
    page.put(DIM, row(["instance type", "shape", "wanted", "holds", "CPU", "memory"]) + "  binds").end();
    for Fit { name, source, wanted, pods_per_node, packing_percent: packing, .. } in &sizing.instance_types {
        let source = if *source == Source::Ec2 { "EC2" } else { "nodes" };
        let [cpu, memory] = [packing.cpu, packing.memory].map(|percent| format!("{percent}%"));
        page.put(PLAIN, row([name, source, &wanted.to_string(), &pods_per_node.to_string(), &cpu, &memory]));
        let binds = [("CPU", &sizing.bound_by.cpu), ("memory", &sizing.bound_by.memory)];
        let binds: Vec<_> = binds.into_iter().filter(|(_, entry)| *entry == name).map(|(what, _)| what).collect();
        if !binds.is_empty() {
            page.put(PLAIN, "  ").put(ACCENT, binds.join(", "));
        }
        page.end();
    }

    page.gap().put(PLAIN, "resources:").end();
    for part in ["requests", "limits"] {
        page.tab(2).put(PLAIN, format!("{part}:")).end();
        page.tab(4).put(PLAIN, format!("cpu: \"{cpu}\"")).end();
        page.tab(4).put(PLAIN, format!("memory: {memory}")).end();
    }
}
