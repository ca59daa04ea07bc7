//! Bytes to text, however they were saved, and up to a limit.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

pub const MAX_BYTES: u64 = 64 << 20;

pub fn read(path: &Path) -> io::Result<String> {
    let file = fs::File::open(path)?;
    if file.metadata()?.len() > MAX_BYTES { Err(too_large()) } else { read_from(file) }
}

/// With `\n` for every line end.
pub fn read_from(reader: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(too_large());
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() })
}

fn too_large() -> io::Error {
    io::Error::other(format!("it is larger than the limit of {} MiB a file", MAX_BYTES >> 20))
}
