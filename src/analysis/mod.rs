//! What the commands work out, from objects that the command line has read for them.

pub mod check;
pub mod cordon;
pub mod doctor;
pub mod explain;
pub mod inventory;
pub mod omissions;
pub mod pause;
pub mod replay;
pub mod report;
pub mod simulate;
pub mod sizing;
