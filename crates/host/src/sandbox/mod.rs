//! Running one script through the exec broker.
