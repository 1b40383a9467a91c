//! `docs/cli.md` is the binary's own help.

use crate::running::offline;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/cli.md");
const UPDATE: &str = "ZONESPREAD_UPDATE=1 cargo test --test commands reference";

fn section(command: &str) -> String {
    let help = offline(&format!("{command} --help")).exits(0).out;
    let lines: Vec<_> = help.lines().map(str::trim_end).collect();
    format!("\n## {}\n\n```text\n{}\n```\n", format!("zonespread {command}").trim_end(), lines.join("\n"))
}

#[test]
fn the_reference_is_current() {
    let top = section("");
    let listed = top.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name));
    let sections: String = commands.map(section).collect();
    assert!(sections.contains("## zonespread explain"));
    let page = format!(
        "# CLI reference\n\nEach command's `--help`. [Commands](commands.md) says what they are for.\n\n\
         This page is generated: `{UPDATE}`.\n{top}{sections}"
    );
    if std::env::var_os("ZONESPREAD_UPDATE").is_some_and(|value| value == "1") {
        std::fs::write(PAGE, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(PAGE).is_ok_and(|stored| stored == page),
        "docs/cli.md is out of date: run `{UPDATE}`"
    );
}
