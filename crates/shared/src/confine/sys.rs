//! System calls that have no safe wrapper.

/// Closes every descriptor above the standard three. It must be the first thing that a process
/// does, before any value owns one.
pub fn close_inherited() {
    #[cfg(target_os = "linux")]
    // SAFETY: no value owns a descriptor above 2 yet, and the call takes no pointer.
    if unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) } == 0 {
        return;
    }
    let listed = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // SAFETY: as above. The listing's own descriptor is closed already, which is harmless.
        unsafe { libc::close(descriptor) };
    }
}

/// Empties this thread's effective, permitted and inheritable capabilities.
#[cfg(target_os = "linux")]
pub fn drop_capabilities() -> std::io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let mut header = [VERSION_3, 0];
    let sets = [0_u32; 6];
    // SAFETY: both arrays have the layout that version 3 of capset(2) reads, and outlive the call.
    let status = unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()) };
    Ok(nix::errno::Errno::result(status).map(drop)?)
}
