//! The setup agent.
