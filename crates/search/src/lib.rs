//! The search index of skillhost's catalog.
