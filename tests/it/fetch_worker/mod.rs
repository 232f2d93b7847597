//! The fetch worker alone, over its real socket.
