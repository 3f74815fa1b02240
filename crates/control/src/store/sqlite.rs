//! The settings of SQLite that no pragma reaches.

use std::{
    ffi::{c_char, c_int},
    ptr,
    sync::Once,
};

use libsqlite3_sys::{
    SQLITE_CONFIG_MEMSTATUS, SQLITE_DBCONFIG_ENABLE_QPSG, sqlite3, sqlite3_api_routines,
    sqlite3_auto_extension, sqlite3_config, sqlite3_db_config,
};

/// Holds for the connections that this process opens afterwards.
pub fn configure() {
    static ONCE: Once = Once::new();
    // SAFETY: The option takes one integer. No connection is being opened meanwhile, since each
    // begins here. The entry point has the type that SQLite calls it with.
    ONCE.call_once(|| unsafe {
        // Its count of allocated bytes, which nobody reads, has one lock for all connections.
        sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0 as c_int);
        sqlite3_auto_extension(Some(keep_plans));
    });
}

/// SQLite would otherwise look at a statement's parameters to plan it, and so parse and plan most
/// statements anew each time. A partial index is now used only where the query has its condition.
unsafe extern "C" fn keep_plans(
    connection: *mut sqlite3,
    _: *mut *mut c_char,
    _: *const sqlite3_api_routines,
) -> c_int {
    let (on, unread): (c_int, *mut c_int) = (1, ptr::null_mut());
    // SAFETY: SQLite passes the connection that it opens, and the option takes these two arguments.
    unsafe { sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_QPSG, on, unread) }
}
