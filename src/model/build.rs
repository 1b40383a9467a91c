//! Which build this is.

use std::sync::LazyLock;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// `make install`, `make image` and `make dist` pass it to the compiler. It is empty after a plain `cargo build`.
pub const COMMIT: &str = match option_env!("ZONESPREAD_COMMIT") {
    Some(commit) => commit,
    None => "",
};

/// Such as `0.2.0 (1a2b3c4)`.
pub static IN_FULL: LazyLock<String> =
    LazyLock::new(|| if COMMIT.is_empty() { VERSION.into() } else { format!("{VERSION} ({COMMIT})") });
