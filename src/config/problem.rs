//! What the store has to say of a ConfigMap that it cannot take as it is.

use std::fmt;
use std::sync::Arc;

use super::model::Role;
use super::source::Source;
use crate::manifest::diagnostic::Diagnostic;

/// A ConfigMap that is not in force as written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub source: Arc<Source>,
    pub kind: ProblemKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProblemKind {
    Rejected { faults: Vec<Diagnostic>, has_last_good: bool },
    Shadowed { by: String },
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            ProblemKind::Shadowed { by } => {
                write!(f, "ignored: the ConfigMap {by} configures the same, and came first")
            }
            ProblemKind::Rejected { faults, has_last_good } => {
                let effect = match (has_last_good, self.source.role()) {
                    (true, _) => "its last good version stays in force",
                    (false, Ok(Role::System)) => "all pods go through unchanged",
                    (false, Ok(Role::Pool(_))) => "its pool's pods go through unchanged",
                    (false, _) => "it is ignored",
                };
                let faults: Vec<_> = faults.iter().map(|fault| self.source.describe(fault)).collect();
                write!(f, "rejected, so {effect}: {}", faults.join("; "))
            }
        }
    }
}
