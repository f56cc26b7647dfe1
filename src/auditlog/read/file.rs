//! One log, plain or gzip, as bytes of text.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use flate2::bufread::MultiGzDecoder;

use super::records::Records;
use crate::document::{Input, Result};

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

/// Is shown the bytes of each file as they are read, with the file's position among the logs.
pub(crate) type Watcher = Arc<dyn Fn(usize, &[u8]) + Send + Sync>;

struct Watched<R> {
    reader: R,
    log: usize,
    watchers: Vec<Watcher>,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.watchers
            .iter()
            .for_each(|watcher| watcher(self.log, &buffer[..count]));
        Ok(count)
    }
}

pub(super) fn open(
    input: &Input,
    log: usize,
    watchers: &[Watcher],
) -> Result<Records<Box<dyn BufRead + Send>>> {
    let mut raw = BufReader::new(Watched {
        reader: input.open()?,
        log,
        watchers: watchers.to_vec(),
    });
    let start = raw.fill_buf().map_err(|error| input.unreadable(&error))?;
    Ok(Records::new(if start.starts_with(GZIP_MAGIC) {
        Box::new(Input::decoded(MultiGzDecoder::new(raw)))
    } else {
        Box::new(BufReader::with_capacity(64 << 10, Input::decoded(raw)))
    }))
}
