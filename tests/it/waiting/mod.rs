//! Nothing waits in silence or for ever, and nothing grows without a bound.

mod bounds;
mod locks;
mod questions;
