//! Keeps a server that has been busy from staying large.

/// Once glibc has freed a large block, it keeps later ones of that size for itself, in each thread's
/// arena. A few password hashes of 19 MiB would stay for ever. Fixed thresholds turn that off.
pub fn return_large_blocks() {
    #[cfg(target_env = "gnu")]
    // SAFETY: It takes two integers, and the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 2 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
    }
}
