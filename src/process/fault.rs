//! The switch with which tests kill the process at every effect boundary. Release builds have none.

#[cfg(not(debug_assertions))]
pub fn point(_name: &str) {}

/// Appends `name` to the file `PROGRESSION_FAULT_LOG`, and dies if that was its line number
/// `PROGRESSION_FAULT_AT`. The file carries the count from one command to the next.
#[cfg(debug_assertions)]
pub fn point(name: &str) {
    use std::io::{Seek, Write};
    use std::{env, fs, io};

    use rustix::process::{Signal, getpid, kill_process};

    let Some(path) = env::var_os("PROGRESSION_FAULT_LOG") else { return };
    let fatal = env::var("PROGRESSION_FAULT_AT").ok().and_then(|line| line.parse().ok());
    let pass = || -> io::Result<()> {
        let mut log = fs::File::options().read(true).append(true).create(true).open(&path)?;
        fs4::FileExt::lock(&log)?;
        log.write_all(format!("{name}\n").as_bytes())?;
        log.rewind()?;
        if fatal == Some(io::read_to_string(&log)?.lines().count()) {
            kill_process(getpid(), Signal::KILL)?;
        }
        Ok(())
    };
    pass().expect("PROGRESSION_FAULT_LOG can be written");
}
