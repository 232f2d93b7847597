//! The catalog actor.
