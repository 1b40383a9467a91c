//! Label names, label syntax, and the algebra of node requirements.

mod algebra;
pub mod keys;
mod map;
mod requirement;
mod selector;
pub mod syntax;

pub use algebra::{Requirements, ValueSet};
pub use map::Labels;
pub use requirement::{Operator, Requirement};
pub use selector::LabelSelector;
