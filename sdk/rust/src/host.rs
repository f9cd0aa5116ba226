use crate::wire::{Reader, Writer, cell};
use crate::{Definition, Value};

pub(crate) use port::{match_name, print_error};

/// The importance of a log line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

/// Writes a line to Sluice's log, which `println!` cannot reach. Keep row data out of it.
pub fn log(level: Level, message: &str) {
    port::log(level, message);
}

/// Adds to one of the plugin's counters, whose name is made of `a-z`, `0-9` and `_`.
pub fn count(name: &str, n: u64) {
    port::count(name, n);
}

/// What a query returned.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lookup {
    /// The query's columns.
    pub columns: Vec<Definition>,
    /// For each key in turn, its rows.
    pub rows: Vec<Vec<Vec<Value<'static>>>>,
}

/// Runs a query that the operator declared, once for each key. A key holds the query's parameters.
///
/// With no keys it gives the columns alone, for use in `bind`. If the database does not answer,
/// Sluice ends the call and tries again later.
pub fn lookup(name: &str, keys: &[Vec<Value>]) -> Lookup {
    let mut request = Writer::default();
    request.bytes(name).u32(keys.len());
    for key in keys {
        key.iter().fold(request.u32(key.len()), |w, value| w.u8(value.kind() as u8).value(value));
    }
    let result = port::lookup(&request.0);
    let mut r = Reader(&result);
    let columns = r.list(Reader::column);
    let rows = keys.iter().map(|_| r.list(|r| values(r.row(columns.len()), &columns))).collect();
    Lookup { columns, rows }
}

fn values(row: &[u8], columns: &[Definition]) -> Vec<Value<'static>> {
    columns.iter().enumerate().map(|(index, column)| cell(row, columns.len(), index, column.kind).into_owned()).collect()
}

#[cfg(target_family = "wasm")]
mod port {
    #[link(wasm_import_module = "sluice")]
    unsafe extern "C" {
        #[link_name = "log"]
        fn host_log(level: u32, address: *const u8, length: usize);
        #[link_name = "count"]
        fn host_count(address: *const u8, length: usize, n: u64);
        #[link_name = "lookup"]
        fn host_lookup(address: *const u8, length: usize) -> usize;
        fn lookup_result(address: *mut u8);
        #[link_name = "match"]
        fn host_match(pattern: *const u8, pattern_length: usize, name: *const u8, name_length: usize) -> u32;
    }

    #[repr(C)]
    struct Chunk(*const u8, usize);

    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    unsafe extern "C" {
        fn fd_write(file: u32, chunks: *const Chunk, count: usize, written: *mut usize) -> u32;
    }

    pub fn log(level: super::Level, message: &str) {
        // SAFETY: Sluice reads the message, and only during the call.
        unsafe { host_log(level as u32, message.as_ptr(), message.len()) }
    }

    pub fn count(name: &str, n: u64) {
        // SAFETY: as in log.
        unsafe { host_count(name.as_ptr(), name.len(), n) }
    }

    pub fn lookup(request: &[u8]) -> Vec<u8> {
        // SAFETY: as in log.
        let mut result = vec![0; unsafe { host_lookup(request.as_ptr(), request.len()) }];
        // SAFETY: Sluice writes as many bytes as it has just announced.
        unsafe { lookup_result(result.as_mut_ptr()) };
        result
    }

    /// Gives `None` if the pattern is not valid.
    pub fn match_name(pattern: &str, name: &str) -> Option<bool> {
        // SAFETY: as in log.
        let answer = unsafe { host_match(pattern.as_ptr(), pattern.len(), name.as_ptr(), name.len()) };
        (answer < 2).then_some(answer == 1)
    }

    pub fn print_error(text: &str) {
        const STDERR: u32 = 2;
        // SAFETY: the one chunk and the count outlive the call.
        unsafe { fd_write(STDERR, &Chunk(text.as_ptr(), text.len()), 1, &mut 0) };
    }
}

/// Lets `cargo test` link a plugin, to test its own functions.
#[cfg(not(target_family = "wasm"))]
mod port {
    pub fn log(level: super::Level, message: &str) {
        eprintln!("{level:?}: {message}");
    }

    pub fn count(_name: &str, _n: u64) {}

    pub fn lookup(_request: &[u8]) -> Vec<u8> {
        panic!("a lookup needs Sluice: test it with `sluice plugin test`")
    }

    pub fn match_name(_pattern: &str, _name: &str) -> Option<bool> {
        panic!("a pattern needs Sluice: test it with `sluice plugin test`")
    }

    pub fn print_error(text: &str) {
        eprintln!("{text}");
    }
}
