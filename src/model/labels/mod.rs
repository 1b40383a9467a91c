//! Label names, label syntax, and the algebra of node requirements.

mod algebra;
pub mod keys;
mod requirement;
pub mod syntax;

pub use algebra::{Requirements, ValueSet};
pub use requirement::{Operator, Requirement};
