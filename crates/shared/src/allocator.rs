//! Tuning the C library's allocator.

/// For a process that does one job and ends: takes memory from the kernel in large steps, and keeps what is freed.
/// Otherwise each large buffer is mapped, faulted in and unmapped again, which can take longer than its use.
pub fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (setting, bytes) in [
        (libc::M_TOP_PAD, 8 << 20),
        (libc::M_TRIM_THRESHOLD, 16 << 20),
        (libc::M_MMAP_THRESHOLD, 1 << 20),
    ] {
        // SAFETY: mallopt(3) takes no pointer, and locks the allocator itself.
        unsafe { libc::mallopt(setting, bytes) };
    }
}
