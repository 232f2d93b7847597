//! Tuning the C library's allocator.

/// Takes memory from the kernel in large steps and keeps what is freed, for a worker that does one
/// job and exits. Otherwise each large buffer is mapped, faulted in and unmapped again. This saves 6%
/// of `skillhost inspect` on anthropics/skills.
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
