//! Counts what this clone has written since its last upkeep, a byte for each transition.

use std::io::Write;
use std::path::PathBuf;

use super::Store;
use crate::model::{Result, Task};
use crate::process::disk;

const ENDING: u8 = b'!';

pub struct Tally {
    pub transitions: usize,
    /// Those that ended a task.
    pub endings: usize,
}

impl Store {
    fn tally_file(&self) -> PathBuf {
        self.repo().state_dir().join("appends")
    }

    /// The count only says when upkeep is due, so a miss costs nothing.
    pub(super) fn tally_up(&self, written: &Task) {
        let mark = if written.record.phase.has_ended() { ENDING } else { b'.' };
        let file = std::fs::File::options().create(true).append(true).open(self.tally_file());
        _ = file.and_then(|mut file| file.write_all(&[mark]));
    }

    pub fn tally(&self) -> Tally {
        let marks = std::fs::read(self.tally_file()).unwrap_or_default();
        Tally { transitions: marks.len(), endings: marks.iter().filter(|&&mark| mark == ENDING).count() }
    }

    pub fn forget_tally(&self) -> Result<()> {
        disk::remove_all(self.tally_file())
    }
}
