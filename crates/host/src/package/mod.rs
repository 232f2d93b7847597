//! Reading a package through the unpack worker.
