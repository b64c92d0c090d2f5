//! Host and user lookups in the static binary.

/// A static glibc would load the server's own lookup modules, which are built for another glibc and can crash it.
/// Those for files and DNS are built in.
#[allow(unsafe_code, reason = "no crate wraps this function of glibc's")]
pub(crate) fn use_built_in_modules() {
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const libc::c_char, modules: *const libc::c_char)
        -> libc::c_int;
    }
    for (database, modules) in
        [(c"hosts", c"files dns"), (c"passwd", c"files"), (c"group", c"files"), (c"services", c"files")]
    {
        // SAFETY: both are C strings that live for ever, and no other thread has started.
        unsafe { __nss_configure_lookup(database.as_ptr(), modules.as_ptr()) };
    }
}
