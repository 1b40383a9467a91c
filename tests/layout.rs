//! Holds `src` to the layout that `docs/development.md` shows. Test code may import what it likes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// From the top. A module may import only those of later rows.
const EDGES: &[&[&str]] = &[&["lib", "main"], &["cli"], &["server", "sources"], &["live"]];
/// The rows below the line, which do no I/O and read no clock.
const CORE: &[&[&str]] = &[
    &["analysis"],
    &["admission", "pki", "health", "pins"],
    &["placement"],
    &["view"],
    &["config"],
    &["manifest"],
    &["model"],
];
const MAX_ENTRIES: usize = 17;

/// Paths that start so reach the outside.
const IMPURE_PATHS: &str = "std::fs std::env std::process std::os tokio hyper axum tracing indicatif anstream \
                            kube::Client kube::Api kube::api kube::client";
/// So do paths that hold one of these names.
const IMPURE_NAMES: &str = "Instant SystemTime TcpStream TcpListener UdpSocket stdin stdout stderr sleep now_utc \
                            print println eprint eprintln dbg";

/// Segments, such as `["analysis", "simulate"]` for a module.
type Segments<'a> = Vec<&'a str>;

/// Words, `::` and other signs, without comments and literals.
fn tokens(mut code: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut all = Vec::new();
    while let Some(first) = code.chars().next() {
        let after = |start: usize, end: &str| code[start..].find(end).map_or(code.len(), |at| start + at + end.len());
        let raw = code.trim_start_matches('b').strip_prefix('r').map(|rest| rest.trim_start_matches('#'));
        let (length, is_kept) = if code.starts_with("//") {
            (after(0, "\n"), false)
        } else if let Some(quoted) = raw.filter(|rest| rest.starts_with('"')) {
            let start = code.len() - quoted.len();
            (after(start + 1, &format!("\"{}", code[..start].trim_start_matches(['b', 'r']))), false)
        } else if first == '"' {
            let mut is_escaped = true;
            let end = code.find(|c| {
                let is_end = c == '"' && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                is_end
            });
            (end.unwrap() + 1, false)
        } else if code.starts_with("'\\") {
            (after(3, "'"), false)
        } else if first == '\'' && code.chars().nth(2) == Some('\'') {
            (after(1, "'"), false)
        } else if is_word(first) {
            (code.find(|c| !is_word(c)).unwrap_or(code.len()), true)
        } else {
            (if code.starts_with("::") { 2 } else { first.len_utf8() }, !first.is_whitespace())
        };
        all.extend(is_kept.then_some(&code[..length]));
        code = &code[length..];
    }
    all
}

/// Reads one path from the front of `rest`, which comes to several where it has braces.
fn read_path<'a>(rest: &mut &[&'a str], mut path: Segments<'a>, found: &mut Vec<Segments<'a>>) {
    while let Some(token) = rest.split_off_first() {
        if *token == "{" {
            while rest[0] != "}" {
                read_path(rest, path.clone(), found);
                *rest = &rest[rest.iter().position(|token| [",", "}"].contains(token)).unwrap()..];
                *rest = rest.strip_prefix(&[","]).unwrap_or(rest);
            }
            *rest = &rest[1..];
            return;
        }
        path.push(token);
        let Some(more) = rest.strip_prefix(&["::"]) else { break };
        *rest = more;
    }
    found.push(path);
}

#[derive(Default)]
struct Module<'a> {
    /// Every path and macro that it names.
    paths: Vec<Segments<'a>>,
    /// Those of its `use` items, through which its children may reach each other.
    uses: Vec<Segments<'a>>,
}

impl<'a> Module<'a> {
    fn read(code: &'a str) -> Self {
        let (tokens, mut module) = (tokens(code), Self::default());
        let mut rest = tokens.as_slice();
        loop {
            match rest {
                [] => return module,
                ["mod", "tests", "{", ..] => {
                    let mut depth = 0;
                    let end = rest.iter().position(|token| {
                        depth += i32::from(*token == "{") - i32::from(*token == "}");
                        *token == "}" && depth == 0
                    });
                    rest = &rest[end.unwrap()..];
                }
                ["use", next, ..] if *next != "<" => {
                    let known = module.uses.len();
                    rest = &rest[1..];
                    read_path(&mut rest, Vec::new(), &mut module.uses);
                    module.paths.extend_from_slice(&module.uses[known..]);
                }
                [_, "::", ..] | [_, "!", "(", ..] => read_path(&mut rest, Vec::new(), &mut module.paths),
                _ => rest = &rest[1..],
            }
        }
    }
}

struct Crate<'a>(BTreeMap<Segments<'a>, Module<'a>>);

impl<'a> Crate<'a> {
    /// The module that defines what `from` names by this path, past any re-exports. `None` for another crate's.
    fn resolve(&self, from: &[&'a str], path: &[&'a str]) -> Option<Segments<'a>> {
        let mut module = from.to_vec();
        for (index, segment) in path.iter().enumerate() {
            match *segment {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                name if self.0.contains_key(&[&module[..], &[name]].concat()) => module.push(name),
                _ if index == 0 => return None,
                name => {
                    let uses = self.0.get(&module).map_or(&[][..], |module| &module.uses);
                    let export = uses.iter().find(|export| export.last() == Some(&name) && *export != path);
                    return export.and_then(|export| self.resolve(&module, export)).or(Some(module));
                }
            }
        }
        Some(module)
    }
}

/// What is wrong with a `src` of these files, each given by its path there and its code.
fn faults(files: &[(&str, &str)]) -> BTreeSet<String> {
    let module_of = |file| Vec::from_iter(str::trim_end_matches(file, ".rs").split('/').filter(|name| *name != "mod"));
    let entries = BTreeSet::from_iter(files.iter().map(|(file, _)| file.split('/').next()));
    let mut faults = BTreeSet::from_iter((entries.len() > MAX_ENTRIES).then(|| format!("{} entries", entries.len())));
    let mut all = Crate(files.iter().map(|(file, code)| (module_of(file), Module::read(code))).collect());
    all.0.retain(|name, _| !name.contains(&"tests") && name != &["testing"]);

    let layer = |name: &str| EDGES.iter().chain(CORE).position(|row| row.contains(&name));
    let mut siblings = BTreeMap::<Segments<'_>, BTreeSet<Segments<'_>>>::new();
    for (name, module) in &all.0 {
        let Some(own) = layer(name[0]) else {
            faults.insert(format!("{} has no layer", name[0]));
            continue;
        };
        for path in &module.paths {
            let (from, shown) = (name.join("::"), path.join("::"));
            if own >= EDGES.len() && is_impure(path) {
                faults.insert(format!("{from} is below the line, and uses {shown}"));
            }
            let Some(target) = all.resolve(name, path) else { continue };
            match name.iter().zip(&target).position(|(a, b)| a != b) {
                Some(0) if layer(target[0]) <= Some(own) => drop(faults.insert(format!("{from} may not use {shown}"))),
                Some(0) | None => {}
                Some(at) => drop(siblings.entry(name[..=at].to_vec()).or_default().insert(target[..=at].to_vec())),
            }
        }
    }

    // What remains once every module that leads nowhere, or that nothing leads to, is gone lies on a circle.
    let is_on_the_way = |name: &Segments<'_>, all: &BTreeMap<Segments<'_>, BTreeSet<Segments<'_>>>| {
        all[name].iter().any(|next| all.contains_key(next)) && all.values().any(|targets| targets.contains(name))
    };
    while let Some(name) = siblings.keys().find(|name| !is_on_the_way(name, &siblings)).cloned() {
        siblings.remove(&name);
    }
    for (name, targets) in &siblings {
        let onward = targets.iter().filter(|next| siblings.contains_key(*next));
        faults.extend(onward.map(|next| format!("circle: {} uses {}", name.join("::"), next.join("::"))));
    }
    faults
}

fn is_impure(path: &[&str]) -> bool {
    IMPURE_PATHS.split_whitespace().any(|start| path.starts_with(&Vec::from_iter(start.split("::"))))
        || IMPURE_NAMES.split_whitespace().any(|name| path.contains(&name))
        || path.len() > 1 && path.ends_with(&["now"])
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn the_source_keeps_to_the_layout() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let paths = files_under(&root);
    let is_code = |path: &&PathBuf| path.extension().is_some_and(|extension| extension == "rs");
    let code = Vec::from_iter(paths.iter().filter(is_code).map(|path| (path, std::fs::read_to_string(path).unwrap())));
    let files = code.iter().map(|(path, code)| (path.strip_prefix(&root).unwrap().to_str().unwrap(), code.as_str()));
    let faults = Vec::from_iter(faults(&Vec::from_iter(files)));
    assert!(code.len() > MAX_ENTRIES && faults.is_empty(), "{}", faults.join("\n"));
}

#[track_caller]
fn assert_finds(files: &[(&str, &str)], expected: &[&str]) {
    assert_eq!(Vec::from_iter(faults(files)), expected);
}

#[test]
fn rejects_an_import_that_goes_up_or_sideways() {
    let up = [("config/mod.rs", "use crate::{model::Pod, view::{View}};"), ("model.rs", ""), ("view.rs", "")];
    assert_finds(&up, &["config may not use crate::view::View"]);
    let sideways = [("server.rs", "fn f() { super::sources::list() }"), ("sources/mod.rs", "")];
    assert_finds(&sideways, &["server may not use super::sources::list"]);
    assert_finds(&[("util.rs", "")], &["util has no layer"]);
}

#[test]
fn rejects_a_circle_at_any_depth_and_through_a_parent() {
    let files = [
        ("cli/mod.rs", ""),
        ("cli/plan/mod.rs", "pub use self::a::A; use b::B;"),
        ("cli/plan/a.rs", "use super::{B, d::D};"),
        ("cli/plan/b/mod.rs", ""),
        ("cli/plan/b/deep.rs", "use crate::cli::plan::A;"),
        ("cli/plan/d.rs", ""),
    ];
    assert_finds(&files, &["circle: cli::plan::a uses cli::plan::b", "circle: cli::plan::b uses cli::plan::a"]);
    assert_finds(&files[..4], &[]);
}

#[test]
fn rejects_io_and_clocks_below_the_line() {
    let samples = [
        ("use std::{fmt, fs::File};", "std::fs::File"),
        ("fn f() { g('\"', \"\\\\\", Timestamp::now()) }", "Timestamp::now"),
        ("fn f<'a>(_: &'a u8) { println!(\"x\") }", "println"),
        ("mod tests { fn f() {} } use tokio::time;", "tokio::time"),
    ];
    for (code, path) in samples {
        assert_finds(
            &[("analysis.rs", code), ("live.rs", code)],
            &[&format!("analysis is below the line, and uses {path}")],
        );
    }
}

#[test]
fn rejects_too_many_entries() {
    let names = Vec::from_iter((0..=MAX_ENTRIES).map(|index| format!("{index}.rs")));
    assert!(faults(&Vec::from_iter(names.iter().map(|name| (name.as_str(), "")))).contains("18 entries"));
}

#[test]
fn accepts_anything_in_comments_strings_and_tests() {
    let code =
        "// std::fs\nconst A: [&str; 2] = [\"\\\" std::fs\", r#\"\" std::fs\"#]; mod tests { use crate::cli::run; }";
    assert_finds(&[("model/mod.rs", code), ("model/tests.rs", "use std::fs;"), ("cli.rs", "")], &[]);
}
