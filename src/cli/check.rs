//! `zonespread check`

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use strum::VariantNames;
use textwrap::core::display_width;

use super::input::files;
use super::output::{self, ACCENT, BAD, BOLD, GOOD, OutputArgs, PLAIN, Page, WARN, WIDTH, plural};
use super::{Error, Exit};
use crate::analysis::check::{Checked, Finding, Risk, Severity, check};
use crate::manifest::diagnostic::Position;

/// Validate config manifests, with no cluster
///
/// Reports every error at once, with its line, and warns of settings that are valid but risky. Exits with 1 on an error, and
/// with --strict on a warning too.
#[derive(clap::Args)]
pub struct Args {
    /// Files and folders of manifests, or - for standard input. They are checked as one config
    #[arg(value_name = "PATH", required_unless_present = "filename")]
    paths: Vec<PathBuf>,
    /// The same as PATH (repeatable)
    #[arg(long, short, value_name = "PATH", alias = "config")]
    filename: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Hide a warning (repeatable)
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(Risk::VARIANTS).try_map(|code| code.parse::<Risk>()))]
    allow: Vec<Risk>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> Result<Exit, Error> {
    let paths = files::expand(&[args.paths, args.filename].concat())?;
    let texts = paths.iter().map(|path| Ok((files::name(path), files::text(path)?)));
    let texts = texts.collect::<Result<Vec<_>, Error>>()?;
    let mut checked = check(&texts, Timestamp::now());
    checked.findings.retain(|finding| !finding.code.is_some_and(|code| args.allow.contains(&code)));
    args.output.show(&checked, |page, checked| draw(page, checked, &texts))?;
    Ok(Exit::of(checked.count(Severity::Error) > 0 || args.strict && !checked.findings.is_empty()))
}

fn draw(page: &mut Page, checked: &Checked, texts: &[(String, String)]) {
    for finding in &checked.findings {
        let text = texts.iter().find(|(name, _)| Some(name) == finding.file.as_ref()).map_or("", |(_, text)| text);
        draw_finding(page, finding, text);
    }
    let (errors, warnings) = (checked.count(Severity::Error), checked.count(Severity::Warning));
    let summary = [(checked.config_maps, "ConfigMap"), (errors, "error"), (warnings, "warning")];
    let [maps, errors_text, warnings] = summary.map(|(count, noun)| plural(count, noun));
    page.put(if errors > 0 { BAD } else { GOOD }, format!("{maps}: {errors_text}, {warnings}")).end();
}

fn draw_finding(page: &mut Page, finding: &Finding, text: &str) {
    let (style, label) = if finding.severity == Severity::Error { (BAD, "error: ") } else { (WARN, "warning: ") };
    page.put(style.bold(), label).wrap(BOLD, &finding.message);
    let gutter = finding.at.map_or(1, |at| at.line.to_string().len());
    if let Some(file) = &finding.file {
        let place = finding.at.map(|at| format!(":{}:{}", at.line, at.column)).unwrap_or_default();
        page.tab(gutter).put(ACCENT, "--> ").put(PLAIN, format!("{file}{place}")).end();
    }
    if let Some((at, (line, column))) = finding.at.and_then(|at| Some((at, excerpt(text, at, WIDTH - gutter - 3)?))) {
        page.put(ACCENT, format!("{} | ", at.line)).put(PLAIN, line).end();
        page.tab(gutter).put(ACCENT, " | ").tab(gutter + 3 + column).put(style, "^").end();
    }
    if let Some(help) = &finding.help {
        page.tab(gutter).put(ACCENT, " = ").put(PLAIN, "help: ").wrap(PLAIN, help);
    }
    if let Some(code) = finding.code.map(<&str>::from) {
        page.tab(gutter).put(ACCENT, " = ").put(output::DIM, format!("to hide this warning: --allow {code}")).end();
    }
    page.gap();
}

/// As much of the line as fits, around the position, and the column of the position in that.
fn excerpt(text: &str, at: Position, room: usize) -> Option<(String, usize)> {
    let line = text.lines().nth(at.line.checked_sub(1)?)?.replace('\t', " ");
    let split = line.char_indices().nth(at.column.saturating_sub(1)).map_or(line.len(), |(index, _)| index);
    let (before, after) = line.split_at_checked(split)?;
    let (mut before, mut after) = (output::escape(before).into_owned(), output::escape(after).into_owned());
    if before.chars().count() + after.chars().count() > room {
        if let Some((index, _)) = before.char_indices().nth_back(room / 2) {
            before.replace_range(..index, "...");
        }
        if let Some((index, _)) = after.char_indices().nth(room - 3 - before.chars().count()) {
            after.replace_range(index.., "...");
        }
    }
    let column = display_width(&before);
    Some((before + &after, column))
}
