//! The unpack worker alone, over its real socket.
