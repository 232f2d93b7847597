//! Searching the catalog.
