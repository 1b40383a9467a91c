//! JSON log lines on standard output, through a bounded buffer that no review ever waits for.
//!
//! One thread writes the buffer out in batches. A channel with a message for each line, as in tracing-appender,
//! would wake that thread for every review. Measured apart, that takes 7 µs of the kernel's time a line, and this under 1.

use std::io::ErrorKind::{Interrupted, WouldBlock};
use std::io::{self, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use tracing::level_filters::LevelFilter;
use tracing::{Level, error};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::admission::{Request, Summary};
use crate::model::text::clip;

const BUFFER_BYTES: usize = 2 << 20;
const FLUSH_EVERY: Duration = Duration::from_millis(50);

pub static PANICS: AtomicU64 = AtomicU64::new(0);
pub static DROPPED_LINES: AtomicU64 = AtomicU64::new(0);
static BUFFER: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// Writes out the last lines when it is dropped, unless the reader is stuck.
pub struct Flusher {
    stop: mpsc::Sender<()>,
    stopped: mpsc::Receiver<()>,
}

pub fn start(level: LevelFilter) -> Flusher {
    let format = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false).with_writer(|| Buffer);
    // The libraries log each failed call, which we report ourselves, with its context.
    let filter = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    // It fails only if the program that embeds us has set its own.
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(filter).with(format));
    std::panic::set_hook(Box::new(|panic| {
        PANICS.fetch_add(1, Relaxed);
        // Not the message, which can quote a pod.
        error!(at = panic.location().map(ToString::to_string), "panic");
    }));

    let ((stop, stopping), (done, stopped)) = (mpsc::channel(), mpsc::channel());
    std::thread::spawn(move || {
        let mut batch = Vec::new();
        loop {
            let is_last = stopping.recv_timeout(FLUSH_EVERY) != Err(mpsc::RecvTimeoutError::Timeout);
            std::mem::swap(&mut batch, &mut *BUFFER.lock().unwrap_or_else(PoisonError::into_inner));
            write_out(&batch);
            batch.clear();
            if is_last {
                return done.send(());
            }
        }
    });
    Flusher { stop, stopped }
}

/// Counts the lines that cannot be written: with nobody reading the log, reviews still have to be answered.
fn write_out(mut lines: &[u8]) {
    while !lines.is_empty() {
        match io::stdout().write(lines) {
            Ok(written @ 1..) => lines = &lines[written..],
            // Whoever started us may have made the pipe non-blocking. A full one is then only a slow reader.
            Err(error) if matches!(error.kind(), WouldBlock | Interrupted) => std::thread::sleep(FLUSH_EVERY),
            _ => {
                DROPPED_LINES.fetch_add(memchr::memchr_iter(b'\n', lines).count() as u64, Relaxed);
                return;
            }
        }
    }
    // Standard output keeps the rest of a partial write to itself.
    let _ = io::stdout().flush();
}

impl Drop for Flusher {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.stopped.recv_timeout(Duration::from_secs(1));
    }
}

/// Lets `write` append one whole line, unless the buffer is full.
fn append(write: impl FnOnce(&mut Vec<u8>)) {
    let mut buffer = BUFFER.lock().unwrap_or_else(PoisonError::into_inner);
    if buffer.len() < BUFFER_BYTES {
        write(&mut buffer);
    } else {
        DROPPED_LINES.fetch_add(1, Relaxed);
    }
}

/// Takes one whole line in each write.
struct Buffer;

impl Write for Buffer {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        append(|buffer| buffer.extend_from_slice(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Serialize)]
struct DecisionLine<'a> {
    timestamp: Timestamp,
    level: &'static str,
    message: &'static str,
    uid: &'a str,
    namespace: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pod: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dry_run: bool,
    #[serde(flatten)]
    summary: &'a Summary<'a>,
}

/// The line for one decision. It names the pod, and holds nothing else of it.
///
/// It is written directly, in the same form as the others: tracing's formatter would cost more than the decision.
pub fn decision(timestamp: Timestamp, request: &Request<'_>, summary: &Summary<'_>) {
    if !tracing::enabled!(Level::INFO) {
        return;
    }
    let line = DecisionLine {
        timestamp,
        level: "INFO",
        message: "decision",
        uid: clip(&request.uid, 64),
        namespace: clip(&request.namespace, 64),
        pod: request.pod.as_ref().ok().map(|pod| clip(pod.metadata.stable_name(), 253)),
        dry_run: request.dry_run,
        summary,
    };
    append(|buffer| {
        let _ = serde_json::to_writer(&mut *buffer, &line);
        buffer.push(b'\n');
    });
}
