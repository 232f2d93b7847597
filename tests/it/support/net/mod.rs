//! TLS and DNS servers on loopback.
