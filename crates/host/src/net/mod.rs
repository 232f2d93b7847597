//! Downloads through the fetch worker.
