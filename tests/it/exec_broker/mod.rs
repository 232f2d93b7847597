//! The exec broker alone, over its real socket.
