//! A backup's container: a gzipped tar archive, written and read in one pass.
//!
//! Tar wants an entry's size before its contents, which a stream does not know. So a member is cut
//! into parts: `NAME`, `NAME.part000001`, and so on. A full part says that another follows.

use std::io::{self, Read, Write};

use flate2::{Compression, write::GzEncoder};

const PART_BYTES: usize = 8 << 20;
/// The last member. A backup that failed halfway is well-formed, but lacks it.
const END: &str = "end";

pub struct Writer<W: Write>(tar::Builder<GzEncoder<W>>);

/// A member that is being written. It is whole only after `finish`.
pub struct NewMember<'a, W: Write> {
    archive: &'a mut Writer<W>,
    name: String,
    parts: usize,
    buffer: Vec<u8>,
}

/// Reads the member that `next_member` last named.
pub struct Reader<'a, R: Read> {
    entries: tar::Entries<'a, R>,
    part: io::Cursor<Vec<u8>>,
}

impl<W: Write> Writer<W> {
    pub fn new(output: W) -> Self {
        Self(tar::Builder::new(GzEncoder::new(output, Compression::fast())))
    }

    pub fn member(&mut self, name: &str) -> NewMember<'_, W> {
        NewMember { archive: self, name: name.to_owned(), parts: 0, buffer: Vec::new() }
    }

    pub fn add(&mut self, name: &str, mut contents: impl Read) -> io::Result<()> {
        let mut member = self.member(name);
        io::copy(&mut contents, &mut member)?;
        member.finish()
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.add(END, io::empty())?;
        self.0.into_inner()?.finish()?.flush()
    }
}

impl<W: Write> NewMember<'_, W> {
    pub fn finish(mut self) -> io::Result<()> {
        self.append_part()
    }

    fn append_part(&mut self) -> io::Result<()> {
        let name = match self.parts {
            0 => self.name.clone(),
            number => format!("{}.part{number:06}", self.name),
        };
        let mut header = tar::Header::new_gnu();
        header.set_size(self.buffer.len() as u64);
        header.set_mode(0o600);
        self.archive.0.append_data(&mut header, name, &self.buffer[..])?;
        self.buffer.clear();
        self.parts += 1;
        Ok(())
    }
}

impl<W: Write> Write for NewMember<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(PART_BYTES - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..taken]);
        if self.buffer.len() == PART_BYTES {
            self.append_part()?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<'a, R: Read> Reader<'a, R> {
    pub fn new(archive: &'a mut tar::Archive<R>) -> io::Result<Self> {
        Ok(Self { entries: archive.entries()?, part: io::Cursor::default() })
    }

    /// Skips what is left of this member, and names the next one. `None` at the backup's end.
    pub fn next_member(&mut self) -> io::Result<Option<String>> {
        io::copy(self, &mut io::sink())?;
        Ok(Some(self.next_part()?).filter(|name| name != END))
    }

    fn next_part(&mut self) -> io::Result<String> {
        let mut read = || {
            let mut entry = self.entries.next().ok_or(io::ErrorKind::UnexpectedEof)??;
            if entry.size() > PART_BYTES as u64 {
                return Err(io::ErrorKind::InvalidData.into());
            }
            let mut part = vec![0; entry.size() as usize];
            entry.read_exact(&mut part)?;
            self.part = io::Cursor::new(part);
            Ok(entry.path()?.to_string_lossy().into_owned())
        };
        read().map_err(damaged)
    }
}

impl<R: Read> Read for Reader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.part.position() == PART_BYTES as u64 {
            self.next_part()?;
        }
        self.part.read(buffer)
    }
}

pub fn damaged(cause: io::Error) -> io::Error {
    io::Error::other(format!("the backup is cut short or damaged ({cause}); use another copy"))
}

#[cfg(test)]
mod tests {
    use flate2::read::GzDecoder;

    use super::*;

    fn read(bytes: &[u8]) -> io::Result<Vec<(String, usize)>> {
        let mut archive = tar::Archive::new(GzDecoder::new(bytes));
        let (mut reader, mut members) = (Reader::new(&mut archive)?, Vec::new());
        while let Some(name) = reader.next_member()? {
            members.push((name, reader.read_to_end(&mut Vec::new())?));
        }
        Ok(members)
    }

    #[test]
    fn members_come_back_whole_on_either_side_of_a_part() {
        let sizes = [0, PART_BYTES - 1, PART_BYTES, PART_BYTES + 1];
        let members = sizes.map(|size| (format!("{}/{size}", "long".repeat(40)), size));
        let mut bytes = Vec::new();
        let mut writer = Writer::new(&mut bytes);
        for (name, size) in &members {
            writer.add(name, io::repeat(7).take(*size as u64)).unwrap();
        }
        writer.finish().unwrap();
        assert_eq!(read(&bytes).unwrap(), members);
    }

    #[test]
    fn a_backup_that_was_never_finished_is_refused() {
        let mut bytes = Vec::new();
        Writer::new(&mut bytes).add("only", io::empty()).unwrap();
        assert!(read(&bytes).unwrap_err().to_string().contains("cut short"));
    }
}
