//! Builders of packages.
