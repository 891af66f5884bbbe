//! A child's output on disk: streamed as it comes, and bounded however much there is.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest as _, Sha256};

use super::disk;
use crate::model::{AtPath, Digest, Result, text};

/// What is kept of a longer output: 64 MiB in all.
const START_BYTES: usize = 63 << 20;
const END_BYTES: usize = 1 << 20;
/// The most that [`tail`] reads.
const TAIL_BYTES: u64 = 16 << 10;

pub struct Log {
    path: PathBuf,
    file: File,
    hasher: Sha256,
    /// How much more goes straight to the file.
    room: usize,
    end: VecDeque<u8>,
    dropped: u64,
    /// The first failure. Later output is still accepted, so that the child never blocks on us.
    written: io::Result<()>,
}

impl Log {
    pub fn create(path: PathBuf) -> Result<Self> {
        let file = File::create(&path).at(&path)?;
        Ok(Self {
            path,
            file,
            hasher: Sha256::new(),
            room: START_BYTES,
            end: VecDeque::new(),
            dropped: 0,
            written: Ok(()),
        })
    }

    #[cfg(test)]
    pub fn with_room(self, room: usize) -> Self {
        Self { room, ..self }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (now, later) = bytes.split_at(bytes.len().min(self.room));
        self.room -= now.len();
        self.write(now);
        self.end.extend(later);
        let excess = self.end.len().saturating_sub(END_BYTES);
        self.end.drain(..excess);
        self.dropped += excess as u64;
    }

    /// Writes the end, and gives the digest of the file.
    pub fn finish(mut self) -> Result<Digest> {
        if self.dropped > 0 {
            self.write(format!("\n[{} bytes of output left out]\n", self.dropped).as_bytes());
        }
        let end = Vec::from(std::mem::take(&mut self.end));
        self.write(&end);
        self.written.at(&self.path)?;
        Ok(self.hasher.into())
    }

    fn write(&mut self, bytes: &[u8]) {
        if self.written.is_ok() {
            self.hasher.update(bytes);
            self.written = self.file.write_all(bytes);
        }
    }
}

/// The last lines of a log, safe to print.
pub fn tail(path: &Path, lines: usize) -> io::Result<String> {
    let Some(mut file) = disk::open_regular(path)? else { return Ok(String::new()) };
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
    let plain = anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string();
    // A progress bar redraws its line after a carriage return. Only the last drawing counts.
    let shown: Vec<_> = plain.trim_end().lines().filter_map(|line| line.rsplit('\r').next()).collect();
    Ok(text::printable(&shown[shown.len().saturating_sub(lines)..].join("\n")).into_owned())
}
