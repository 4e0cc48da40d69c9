//! Short SHA-256 digests, by which a run folder knows that something has not changed.

use std::io::{self, Read};

use sha2::{Digest, Sha256};

pub fn of_bytes(bytes: impl AsRef<[u8]>) -> String {
    shortened(Sha256::new_with_prefix(bytes))
}

pub fn of_value(value: &impl serde::Serialize) -> String {
    of_bytes(postcard::to_stdvec(value).expect("plain data can be written to memory"))
}

pub fn of_reader(mut reader: impl Read) -> io::Result<String> {
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    loop {
        match reader.read(&mut buffer)? {
            0 => return Ok(shortened(hasher)),
            count => hasher.update(&buffer[..count]),
        }
    }
}

fn shortened(hasher: Sha256) -> String {
    hasher.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
