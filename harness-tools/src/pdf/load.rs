//! Parses a file, within a limit on what its compressed objects unpack to.

use std::cell::Cell;
use std::io::Write;

use lopdf::{Document, Error, LoadOptions, Object, ObjectId, Writer, dictionary};

use super::PdfError;

const MAX_STREAM_BYTES: usize = 8 << 20;
const MAX_UNPACKED_BYTES: usize = 32 << 20;
/// What a value counts as, at the least. One that is written in two bytes takes 120 once parsed.
const VALUE_BYTES: usize = 6;

thread_local! {
    /// What the load on this thread has unpacked. lopdf's filter can carry no state of its own.
    static UNPACKED: Cell<Option<usize>> = const { Cell::new(None) };
}

pub(super) fn load(bytes: &[u8]) -> Result<(Document, Vec<ObjectId>), PdfError> {
    // The second try passes over the table of objects, and looks for them in the file.
    for force_reconstruct in [false, true] {
        let mut file = parse(bytes, force_reconstruct)?;
        if let Some(plainer) = with_usual_trailer(bytes, &file) {
            file = parse(&plainer, force_reconstruct)?;
        }
        if file.trailer.has(b"Encrypt") {
            return Err(PdfError::Locked);
        }
        // Collecting would set room aside for as many pages as the file claims to have.
        let mut pages = Vec::new();
        file.page_iter().for_each(|page| pages.push(page));
        if pages.iter().any(|page| file.get_dictionary(*page).is_ok()) {
            return Ok((file, pages));
        }
    }
    Err(PdfError::damaged("no page was found in it"))
}

fn parse(bytes: &[u8], force_reconstruct: bool) -> Result<Document, PdfError> {
    let options = LoadOptions {
        filter: Some(within_limit),
        max_decompressed_size: Some(MAX_STREAM_BYTES),
        force_reconstruct,
        ..LoadOptions::default()
    };
    UNPACKED.set(Some(0));
    let loaded = Document::load_mem_with_options(bytes, options);
    if UNPACKED.take() > Some(MAX_UNPACKED_BYTES) {
        let (each, all) = (MAX_STREAM_BYTES >> 20, MAX_UNPACKED_BYTES >> 20);
        let limit = format!("its objects unpack to over {each} MiB at once, or {all} in all");
        return Err(PdfError::TooLarge { limit });
    }
    loaded.map_err(|error| match error {
        Error::InvalidPassword | Error::Decryption(_) => PdfError::Locked,
        other => PdfError::damaged(other),
    })
}

/// lopdf decrypts only a file that has an id, and whose encryption is an object of its own. MuPDF,
/// for one, writes that into the trailer. Such a file gets an update at its end.
fn with_usual_trailer(bytes: &[u8], file: &Document) -> Option<Vec<u8>> {
    let (encryption, own_id) = (file.trailer.get(b"Encrypt").ok()?, file.trailer.get(b"ID").ok());
    if encryption.as_reference().is_ok() && own_id.is_some() {
        return None;
    }
    let number = file.max_id.checked_add(1)?;
    let trailer = dictionary! {
        "Size" => i64::from(number) + 1,
        "Prev" => file.xref_start as i64,
        "Root" => file.trailer.get(b"Root").ok()?.clone(),
        "Encrypt" => encryption.as_reference().unwrap_or((number, 0)),
        "ID" => own_id.cloned().unwrap_or_else(|| vec![Object::string_literal(""); 2].into()),
    };
    let mut updated = [&bytes[memchr::memmem::find(bytes, b"%PDF-")?..], b"\n"].concat();
    let object_at = updated.len();
    writeln!(updated, "{number} 0 obj").ok()?;
    Writer::write_object(&mut updated, encryption).ok()?;
    updated.extend(b"\nendobj\n");
    let table_at = updated.len();
    writeln!(updated, "xref\n{number} 1\n{object_at:010} 00000 n \ntrailer").ok()?;
    Writer::write_object(&mut updated, &trailer.into()).ok()?;
    writeln!(updated, "\nstartxref\n{table_at}\n%%EOF").ok()?;
    Some(updated)
}

fn within_limit(id: ObjectId, object: &mut Object) -> Option<(ObjectId, Object)> {
    let Object::Stream(stream) = object else { return Some((id, object.clone())) };
    if let Some(so_far) = UNPACKED.get().filter(|_| stream.dict.has_type(b"ObjStm")) {
        if so_far > MAX_UNPACKED_BYTES {
            return None;
        }
        let size = match stream.get_plain_content_with_limit(MAX_STREAM_BYTES) {
            Ok(content) => content.len().max(values_in(&content) * VALUE_BYTES),
            Err(Error::Decompress(lopdf::DecompressError::MemoryLimitExceeded { .. })) => {
                MAX_UNPACKED_BYTES + 1
            }
            Err(_) => 0,
        };
        UNPACKED.set(Some(so_far + size));
        if so_far + size > MAX_UNPACKED_BYTES {
            return None;
        }
    }
    // A stream stays where it is, whatever is given back for it.
    Some((id, Object::Null))
}

/// No fewer than `objects` holds: each word counts, and each sign that opens a value.
fn values_in(objects: &[u8]) -> usize {
    let is_gap = |byte: &u8| byte.is_ascii_whitespace() || b"\0[]()<>".contains(byte);
    let words = objects.split(is_gap).filter(|word| word.first().is_some_and(|it| *it != b'/'));
    words.count() + objects.iter().filter(|byte| b"/[(<".contains(byte)).count()
}
