//! What the commands print: text for 80 columns, or JSON.
//!
//! Colour follows the terminal, `NO_COLOR` and `CLICOLOR_FORCE`. All text is escaped on its way in, since much of it
//! comes from pods and files.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, Write as _};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use textwrap::core::display_width;

use super::Error;
use crate::model::quantity::Quantity;

pub const WIDTH: usize = 80;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// The output's format
    #[arg(long = "output", short = 'o', value_name = "FORMAT", value_enum, default_value_t)]
    pub format: Format,
}

impl OutputArgs {
    /// Prints `value` as JSON, or the page that `draw` fills.
    pub fn show<T: Serialize>(&self, value: &T, draw: impl FnOnce(&mut Page, &T)) -> Result<(), Error> {
        if self.format == Format::Json {
            return json(value);
        }
        let mut page = Page::default();
        draw(&mut page, value);
        page.print()
    }
}

/// Control characters, and those that reorder or break a line.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// The text on one line, with nothing in it that a terminal would obey.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// Writes to standard output. A reader that has gone away, such as `head`, is no error.
pub fn print(text: &str) -> Result<(), Error> {
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(unwritable(cause)),
        _ => Ok(()),
    }
}

pub fn json(value: &impl Serialize) -> Result<(), Error> {
    print(&json_text(value)?)
}

fn json_text(value: &impl Serialize) -> Result<String, Error> {
    let text = serde_json::to_string_pretty(value).map_err(unwritable)?;
    // serde_json leaves these as they are. Outside of strings there is only the newline.
    let mut safe = String::with_capacity(text.len() + 1);
    for c in text.chars().chain(['\n']) {
        let _ = if c != '\n' && is_unsafe(c) { write!(safe, "\\u{:04x}", u32::from(c)) } else { safe.write_char(c) };
    }
    Ok(safe)
}

/// The value as a YAML document, which is in JSON's form if only that can escape its text.
pub fn yaml(value: &impl Serialize) -> Result<String, Error> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false, compact_list_indent: true };
    let text = serde_saphyr::to_string_with_options(value, options).map_err(unwritable)?;
    if text.contains(|c| c != '\n' && is_unsafe(c)) { json_text(value) } else { Ok(text) }
}

fn unwritable(cause: impl std::fmt::Display) -> Error {
    Error::Io { context: "cannot write the output".into(), cause: io::Error::other(cause.to_string()) }
}

pub fn warn(message: &str) {
    to_stderr(WARN, "warning: ", message);
}

pub fn error(message: &str) {
    to_stderr(BAD, "error: ", message);
}

/// Not wrapped, so that a log can be searched for it.
fn to_stderr(style: Style, label: &str, message: &str) {
    let lines: Vec<_> = message.lines().map(escape).collect();
    let _ = writeln!(anstream::stderr(), "{style}{label}{style:#}{}", lines.join("\n  "));
}

/// `1 pod`, `2 pods`.
pub fn plural<N: std::fmt::Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == N::from(1) { "" } else { "s" })
}

/// Whole cores where there are many, and millicores where those are all there is.
pub fn cores(cpu: Quantity) -> String {
    let millis = cpu.millis();
    let exact = format!("{}.{:03}", millis / 1000, millis % 1000);
    if millis >= 100_000 {
        (millis.saturating_add(500) / 1000).to_string()
    } else {
        exact.trim_end_matches('0').trim_end_matches('.').into()
    }
}

/// A bar of `value` against `most`, padded to `width`. Anything above zero shows.
pub fn bar(value: u64, most: u64, width: usize) -> String {
    let cells = (u128::from(value.min(most)) * width as u128 * 2 / u128::from(most.max(1))).div_ceil(2) as usize;
    let filled = cells.max(usize::from(value > 0)).min(width);
    "█".repeat(filled) + &" ".repeat(width - filled)
}

/// Text that is built up, and then printed at once.
#[derive(Default)]
pub struct Page {
    text: String,
    column: usize,
}

impl Page {
    /// Adds to the current line.
    pub fn put(&mut self, style: Style, text: impl AsRef<str>) -> &mut Self {
        let text = escape(text.as_ref());
        self.column += display_width(&text);
        if !text.is_empty() {
            let _ = write!(self.text, "{style}{text}{style:#}");
        }
        self
    }

    /// Adds spaces up to a column, counted from 0.
    pub fn tab(&mut self, column: usize) -> &mut Self {
        self.put(PLAIN, " ".repeat(column.saturating_sub(self.column)))
    }

    /// Ends the current line. On an empty one, that leaves a blank line.
    pub fn end(&mut self) -> &mut Self {
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
        self.column = 0;
        self
    }

    /// Fills the rest of the line and as many more as it takes, each starting in the current column, and ends the last.
    /// Text that would be squeezed against the margin starts on a new line.
    pub fn wrap(&mut self, style: Style, text: impl AsRef<str>) -> &mut Self {
        let text = escape(text.as_ref());
        if self.column > WIDTH / 2 && self.column + display_width(&text) > WIDTH {
            self.end().tab(4);
        }
        let indent = self.column;
        for line in fold(&text, WIDTH.saturating_sub(indent)) {
            // A name that is too long for the column moves left, rather than past the margin.
            let start = indent.min(WIDTH.saturating_sub(display_width(&line)));
            if self.column > start {
                self.end();
            }
            self.tab(start).put(style, line).end();
        }
        self
    }

    /// A blank line, unless the page is empty or has just had one.
    pub fn gap(&mut self) -> &mut Self {
        if self.text.is_empty() || self.text.ends_with("\n\n") { self } else { self.end() }
    }

    /// A table with a row for each zone, and a bar and a figure in each column. Each column has its own scale.
    pub fn bars(&mut self, zones: &[&str], columns: &[Bars<'_>]) -> &mut Self {
        let left = 4 + zones.iter().map(|zone| display_width(&escape(zone))).max().unwrap_or(0).clamp(4, 28);
        let room = (WIDTH + 2 - left) / columns.len().max(1);
        for (index, column) in columns.iter().enumerate() {
            self.tab(left + index * room).put(DIM, column.title);
        }
        self.end();
        for (row, zone) in zones.iter().enumerate() {
            self.tab(2).put(PLAIN, zone).put(PLAIN, " ");
            for (index, column) in columns.iter().enumerate() {
                let most = column.values.iter().map(|(value, _)| *value).max().unwrap_or(0);
                let digits = column.values.iter().map(|(_, figure)| figure.len()).max().unwrap_or(0).max(4);
                let Some((value, figure)) = column.values.get(row) else { continue };
                self.tab(left + index * room).put(PLAIN, format!("{figure:>digits$} "));
                let bar = bar(*value, most, room.saturating_sub(digits + 3));
                self.put(ACCENT, bar.trim_end());
            }
            self.end();
        }
        self
    }

    /// A table of text, with each column as wide as its widest cell.
    pub fn table(&mut self, indent: usize, head: &[&str], rows: &[Vec<String>]) -> &mut Self {
        let head = Vec::from_iter(head.iter().map(ToString::to_string));
        let all = || [&head].into_iter().chain(rows);
        let width =
            |column| all().filter_map(|row| row.get(column)).map(|cell: &String| display_width(&escape(cell))).max();
        let widths = Vec::from_iter((0..head.len()).map(|column| width(column).unwrap_or(0) + 2));
        for (index, row) in all().enumerate() {
            let mut start = indent;
            for (cell, width) in row.iter().zip(&widths) {
                self.tab(start).put(if index == 0 { DIM } else { PLAIN }, cell);
                start += width;
            }
            self.end();
        }
        self
    }

    pub fn print(&self) -> Result<(), Error> {
        print(&self.text)
    }
}

/// One column of [`Page::bars`].
pub struct Bars<'a> {
    pub title: &'a str,
    /// For each zone, the bar's length and the figure beside it.
    pub values: Vec<(u64, String)>,
}

/// Breaks at spaces and after commas, and never inside a name or a `command`, which must survive being copied.
pub fn fold(text: &str, width: usize) -> Vec<Cow<'_, str>> {
    let options = textwrap::Options::new(width)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .word_separator(textwrap::WordSeparator::Custom(words));
    textwrap::wrap(text, options)
}

fn words(line: &str) -> Box<dyn Iterator<Item = textwrap::core::Word<'_>> + '_> {
    let mut rest = line;
    Box::new(std::iter::from_fn(move || {
        let command = rest.strip_prefix('`').and_then(|after| after.find('`')).map_or(0, |at| at + 2);
        let end = rest.match_indices([' ', ',']).find(|(at, _)| *at >= command).map_or(rest.len(), |(at, _)| at + 1);
        let (word, after) = rest.split_at(rest.len() - rest.split_at(end).1.trim_start_matches(' ').len());
        rest = after;
        (!word.is_empty()).then(|| textwrap::core::Word::from(word))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_a_terminal_would_obey() {
        assert_eq!(escape("a\u{1b}[2J\n\u{9b}\u{202e}é"), r"a\u{1b}[2J\n\u{9b}\u{202e}é");
    }

    #[test]
    fn wraps_under_the_first_word_and_keeps_names_whole() {
        let mut page = Page::default();
        page.put(PLAIN, "label ").wrap(PLAIN, format!("in ({})", ["us-west-2a"; 8].join(",")));
        let lines: Vec<_> = page.text.lines().collect();
        assert_eq!(lines, [&format!("label in ({}", "us-west-2a,".repeat(6)), "      us-west-2a,us-west-2a)"]);
    }

    #[test]
    fn draws_a_cell_for_any_amount() {
        assert_eq!([bar(0, 0, 4), bar(1, 1000, 4), bar(5, 10, 4), bar(9, 9, 4)], ["    ", "█   ", "██  ", "████"]);
    }
}
