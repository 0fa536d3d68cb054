//! Reading what people save, and replacing files in one step.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use canon_hash::MAX_DOCUMENT_BYTES;
use diagnostic::Error;

/// Reads one document as text. `name` says in errors what it is, such as a path or `stdin`.
///
/// # Errors
/// It cannot be read, is larger than 32 MiB, or is neither UTF-8 nor UTF-16 with a byte order mark.
pub fn read(source: impl Read, name: &str) -> Result<String, Error> {
    let mut bytes = Vec::with_capacity(8 << 10);
    decoded(source)
        .take(LIMIT)
        .read_to_end(&mut bytes)
        .map_err(|error| unreadable(name, error))?;
    document(&bytes).map_err(|error| error.at(name))
}

/// [`read`] for a file.
///
/// # Errors
/// As [`read`].
pub fn read_file(path: &Path) -> Result<String, Error> {
    read(open(path)?, &path.display().to_string())
}

/// Reads a secret that is saved in a file, without the white space around it.
///
/// # Errors
/// The file is empty, or as [`read`].
pub fn read_secret(path: &Path) -> Result<String, Error> {
    match read_file(path)?.trim() {
        "" => Err(
            Error::invalid("empty_secret_file", format!("{} is empty", path.display()))
                .with_fix("save the secret in it, on one line"),
        ),
        secret => Ok(secret.into()),
    }
}

/// Opens a file that the user named.
///
/// # Errors
/// It cannot be opened.
pub fn open(path: &Path) -> Result<File, Error> {
    File::open(path).map_err(|error| unreadable(&path.display().to_string(), error))
}

/// Reads a document a line, in constant memory. Gives each line that is not blank, with its number.
/// The first error ends the stream.
pub fn lines<'a>(
    source: impl Read + 'a,
    name: &'a str,
) -> impl Iterator<Item = Result<(u64, String), Error>> + 'a {
    let mut source = Some(BufReader::with_capacity(1 << 16, decoded(source)));
    let (mut number, mut bytes) = (0, Vec::new());
    std::iter::from_fn(move || {
        loop {
            bytes.clear();
            number += 1;
            let line = match source.as_mut()?.take(LIMIT).read_until(b'\n', &mut bytes) {
                Ok(0) => return None,
                Ok(_) => {
                    document(&bytes).map_err(|error| error.at(format!("{name}, line {number}")))
                }
                Err(error) => Err(unreadable(name, error)),
            };
            match line {
                Ok(line) if line.trim_ascii().is_empty() => {}
                Ok(line) => return Some(Ok((number, line))),
                Err(error) => {
                    source = None;
                    return Some(Err(error));
                }
            }
        }
    })
}

/// Replaces a file in one step, durably. Only its owner can read it.
///
/// # Errors
/// The file's folder cannot be written.
pub fn write_file(path: &Path, contents: &[u8]) -> Result<(), Error> {
    write_file_with(path, |file| {
        file.write_all(contents)
            .map_err(|error| Error::cannot_write(path, error))
    })
}

/// [`write_file`] for contents that `fill` streams. If that fails, the file is left as it was.
///
/// # Errors
/// Those of `fill` too.
pub fn write_file_with<T>(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> Result<T, Error>,
) -> Result<T, Error> {
    let failed = |error| Error::cannot_write(path, error);
    let mut file =
        BufWriter::new(tempfile::NamedTempFile::new_in(folder_of(path)).map_err(failed)?);
    let value = fill(&mut file)?;
    let finish = || {
        let file = file.into_inner()?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        sync_folder(folder_of(path))
    };
    finish().map(|()| value).map_err(failed)
}

/// The folder that holds `path`.
pub fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// Makes a rename in `folder` survive a power cut. Windows does so by itself.
///
/// # Errors
/// The folder cannot be opened or synced.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) {
        File::open(folder)?.sync_all()
    } else {
        Ok(())
    }
}

/// One byte more than a document may have, so that a longer one is seen and never cut short.
const LIMIT: u64 = MAX_DOCUMENT_BYTES as u64 + 1;

fn decoded(source: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source)
}

fn document(bytes: &[u8]) -> Result<String, Error> {
    if bytes.len() > MAX_DOCUMENT_BYTES {
        return Err(Error::invalid(
            "too_large",
            "the document is larger than the limit of 32 MiB",
        )
        .with_fix("send a smaller document"));
    }
    let text = simdutf8::compat::from_utf8(bytes);
    text.map(Into::into).map_err(|error| {
        let offset = error.valid_up_to();
        Error::invalid("not_utf8", format!("byte {offset} is not UTF-8"))
            .with_fix("save it as UTF-8")
    })
}

fn unreadable(name: &str, source: io::Error) -> Error {
    Error::invalid("cannot_read", format!("cannot read {name}: {source}"))
        .with_fix("check the path and its permissions")
        .with_source(source)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_encodings_read_as_the_same_text() {
        let utf16: Vec<u8> = "\u{feff}zoë"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for bytes in ["zoë".as_bytes(), "\u{feff}zoë".as_bytes(), &utf16] {
            assert_eq!(read(bytes, "f").unwrap(), "zoë");
        }
    }

    #[test]
    fn broken_utf8_is_refused_with_or_without_a_mark() {
        for bytes in [&b"zo\xeb"[..], b"\xef\xbb\xbfzo\xeb"] {
            assert_eq!(read(bytes, "f").unwrap_err().code(), "not_utf8");
        }
    }

    #[test]
    fn endless_input_is_refused() {
        assert_eq!(read(io::repeat(b'x'), "f").unwrap_err().code(), "too_large");
        let results: Vec<_> = lines(io::repeat(b'x'), "f").collect();
        assert!(matches!(&results[..], [Err(error)] if error.code() == "too_large"));
    }

    #[test]
    fn blank_lines_are_skipped_but_counted() {
        let found: Vec<_> = lines(&b"a\r\n\r\n b"[..], "f")
            .map(Result::unwrap)
            .collect();
        assert_eq!(found, [(1, "a\r\n".into()), (3, " b".into())]);
    }
}
