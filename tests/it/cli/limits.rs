//! Each limit, at it and just past it.
