//! System calls that have no safe wrapper.

/// Closes every descriptor above the standard three. It must be the first thing that a process
/// does, before any value that it will use or drop owns one.
pub fn close_inherited() {
    #[cfg(target_os = "linux")]
    // SAFETY: no value owns a descriptor above 2 yet, and the call takes no pointer.
    if unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) } == 0 {
        return;
    }
    let listed = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = listed
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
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

/// Puts this process, and all that it starts, under a Seatbelt profile.
#[cfg(target_os = "macos")]
pub fn enter_seatbelt(profile: &std::ffi::CStr) -> Result<(), String> {
    use std::ffi::{CStr, c_char, c_int};
    unsafe extern "C" {
        fn sandbox_init(profile: *const c_char, flags: u64, error: *mut *mut c_char) -> c_int;
    }
    let mut error = std::ptr::null_mut();
    // SAFETY: with no flags the first argument is a profile's text, and `error` is a place for one pointer.
    if unsafe { sandbox_init(profile.as_ptr(), 0, &raw mut error) } == 0 {
        return Ok(());
    }
    if error.is_null() {
        return Err("the profile was refused".to_owned());
    }
    // SAFETY: after a failure it points to a terminated string, which is never freed here.
    Err(unsafe { CStr::from_ptr(error) }
        .to_string_lossy()
        .into_owned())
}
