//! Reads ahead in a file that is read again in its turn, even if it is a pipe.

use std::io::{self, Read, Seek, Write};

use tempfile::SpooledTempFile;

use super::{Chunk, Chunks, Input, Result};

const HELD_IN_MEMORY: usize = 8 << 20;

pub(crate) struct Previewed {
    pub(crate) file: Input,
    pipe: Option<Pipe>,
}

/// Keeps a copy of what is read through it.
struct Pipe {
    seen: SpooledTempFile,
    rest: Box<dyn Read + Send>,
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.rest.read(buffer)?;
        self.seen.write_all(&buffer[..count])?;
        Ok(count)
    }
}

impl Previewed {
    pub(crate) fn new(file: Input) -> Result<Self> {
        if file.can_be_read_twice() {
            return Ok(Self { file, pipe: None });
        }
        let pipe = Pipe {
            seen: SpooledTempFile::new(HELD_IN_MEMORY),
            rest: file.open()?,
        };
        Ok(Self {
            file,
            pipe: Some(pipe),
        })
    }

    /// Call it once.
    pub(crate) fn preview(&mut self) -> Box<dyn Iterator<Item = Result<Chunk>> + '_> {
        match &mut self.pipe {
            Some(pipe) => Box::new(Chunks::new(self.file.name(), Input::decoded(pipe))),
            None => self.file.chunks(),
        }
    }

    /// From the start.
    pub(crate) fn into_chunks(self) -> Box<dyn Iterator<Item = Result<Chunk>> + Send> {
        let Some(Pipe { mut seen, rest }) = self.pipe else {
            return self.file.chunks();
        };
        match seen.rewind() {
            Ok(()) => Box::new(Chunks::new(
                self.file.name(),
                Input::decoded(seen.chain(rest)),
            )),
            Err(error) => Box::new(std::iter::once(Err(self.file.unreadable(&error).into()))),
        }
    }
}
