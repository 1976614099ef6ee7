//! PDFs through Read and the `pdf` module. The files are written here, an object at a time.

use base64::prelude::{BASE64_STANDARD, Engine};
use harness_core::message::{Block, Document, Message, Role};
use harness_core::testing::TestRun;
use harness_core::{Hook, ToolOutput};
use harness_tools::Read;
use harness_tools::pdf::{Pdf, PdfError, PdfText};
use lopdf::{EncryptionState, EncryptionVersion, Object, Permissions, Stream, dictionary};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{Project, assert_has, seeded};

/// Every page can draw the form `/X`, which draws itself too, and the picture `/I`, of `pixels` bytes.
fn drawn(pages: impl IntoIterator<Item = String>, pixels: usize) -> lopdf::Document {
    let mut file = lopdf::Document::with_version("1.5");
    let tree = file.new_object_id();
    let font = dictionary! {"Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica", "Encoding" => "WinAnsiEncoding"};
    let form = b"BT /F 9 Tf 9 9 Td (Stamp) Tj ET /X Do".to_vec();
    let form = file.add_object(Stream::new(dictionary! {"Subtype" => "Form"}, form));
    let picture = file.add_object(Stream::new(dictionary! {"Subtype" => "Image"}, vec![7; pixels]));
    let mut kids = Vec::new();
    for content in pages {
        let content = file.add_object(Stream::new(dictionary! {}, content.into_bytes()));
        let page = dictionary! {"Type" => "Page", "Parent" => tree, "Contents" => content};
        kids.push(Object::from(file.add_object(page)));
    }
    let resources = dictionary! {
        "Font" => dictionary! {"F" => font},
        "XObject" => dictionary! {"X" => form, "I" => picture},
    };
    let node = dictionary! {"Type" => "Pages", "Count" => kids.len() as i64, "Kids" => kids, "Resources" => resources};
    file.objects.insert(tree, node.into());
    let root = file.add_object(dictionary! {"Type" => "Catalog", "Pages" => tree});
    file.trailer.set("Root", root);
    file.trailer.set("ID", vec![Object::string_literal("0123456789abcdef"); 2]);
    file
}

fn saved(mut file: lopdf::Document) -> Vec<u8> {
    let mut bytes = Vec::new();
    file.save_to(&mut bytes).unwrap();
    bytes
}

fn chapters(pages: u32) -> impl Iterator<Item = String> {
    (1..=pages).map(|page| format!("BT /F 10 Tf 50 700 Td (Chapter {page}) Tj ET"))
}

pub(crate) fn book(pages: u32) -> Vec<u8> {
    saved(drawn(chapters(pages), 1))
}

fn reopened(document: &Document) -> Pdf {
    Pdf::parse(BASE64_STANDARD.decode(document.base64()).unwrap()).unwrap()
}

async fn read(bytes: &[u8], mut input: Value) -> Result<ToolOutput, String> {
    let project = Project::new();
    project.put("a.pdf", bytes);
    input["file_path"] = "a.pdf".into();
    project.output(Read::new(), input).await
}

#[tokio::test]
async fn read_shows_the_pages_that_are_asked_for_however_they_are_written() {
    let book = book(30);
    for (input, line, first, count) in [
        (json!({}), "pages 1-10 of 30. For more, give pages 11-20]", 1, 10),
        (json!({"pages": ""}), "pages 1-10 of 30", 1, 10),
        (json!({"pages": "3 - 5, 9"}), "pages 3-5,9 of 30", 3, 4),
        (json!({"pages": 7}), "page 7 of 30", 7, 1),
        (json!({"pages": [2, 4]}), "pages 2,4 of 30", 2, 2),
        (json!({"pages": "28-"}), "pages 28-30 of 30]", 28, 3),
        (json!({"pages": "2-4000000000"}), "pages 2-21 of 30. At most 20", 2, 20),
        (json!({"offset": 25, "limit": 2000}), "pages 25-30 of 30]", 25, 6),
    ] {
        let output = read(&book, input).await.unwrap();
        assert_has(output.text(), &[line]);
        let [sent] = output.documents() else { panic!("{output:?}") };
        assert!(sent.text().unwrap().starts_with(&format!("[page {first}]\nChapter {first}\n")));
        let again = reopened(sent);
        assert_eq!((sent.pages(), again.pages()), (count, count));
        assert_has(&again.excerpt("", [1]).unwrap().to_text(), &[&format!("Chapter {first}\n")]);
    }
    for (pages, problem) in [("31", "are 1 to 30"), ("0", "no page 0"), ("5-2", "as 3, 1-5")] {
        assert_has(&read(&book, json!({"pages": pages})).await.unwrap_err(), &[problem]);
    }
    assert_has(read(b"text", json!({"pages": "1"})).await.unwrap().text(), &["no PDF"]);
}

#[test]
fn text_has_its_words_and_lines() {
    let content = "BT /F 10 Tf 50 700 Td [(Ke) 30 (rned) -300 (caf\\351)] TJ 0 -12 Td (ne) Tj 10 0 Td (xt) Tj 90 0 Td (cell) Tj ET";
    let pdf = Pdf::parse(saved(drawn([content, "/I Do", "/X Do"].map(String::from), 1))).unwrap();
    let text = pdf.whole("a").unwrap().to_text();
    assert_has(&text, &["[page 1]\nKerned café\nnext cell\n", "[page 2: no text]"]);
    assert_has(&text, &["[page 3: its text could not all be read]\nStamp"]);
    assert_eq!(pdf.excerpt("scan", [2]).unwrap().text(), None);
}

#[tokio::test]
async fn a_large_file_gives_the_pages_that_fit_or_else_their_text() {
    let pages = chapters(1).chain(["/I Do".into(), "BT /F 9 Tf (Map) Tj ET /I Do".into()]);
    let file = saved(drawn(pages, 21 << 20));
    let small = read(&file, json!({"pages": "1"})).await.unwrap();
    assert!(small.documents()[0].base64().len() < 2_000);
    assert_has(&read(&file, json!({"pages": "2"})).await.unwrap_err(), &["over 20 MiB"]);
    let text = read(&file, json!({"pages": "3"})).await.unwrap();
    assert_has(text.text(), &["only their text", "Map"]);
    assert!(text.documents().is_empty());
}

#[test]
fn an_encrypted_file_is_sent_decrypted_unless_it_needs_a_password() {
    let locked = |user_password, is_in_trailer| {
        let mut file = drawn(chapters(2), 1);
        let version = EncryptionVersion::V2 {
            document: &file,
            owner_password: "owner",
            user_password,
            key_length: 128,
            permissions: Permissions::all(),
        };
        let state = EncryptionState::try_from(version).unwrap();
        file.encrypt(&state).unwrap();
        if is_in_trailer {
            file.trailer.set("Encrypt", file.get_encrypted().unwrap().clone());
        }
        Pdf::parse(saved(file))
    };
    for is_in_trailer in [false, true] {
        assert_eq!(locked("secret", is_in_trailer).unwrap_err(), PdfError::Locked);
        let open = locked("", is_in_trailer).unwrap().whole("a").unwrap();
        let sent = BASE64_STANDARD.decode(open.base64()).unwrap();
        let sent = String::from_utf8_lossy(&sent);
        assert!(sent.contains("Chapter 2") && !sent.contains("/Encrypt"));
    }
}

#[test]
fn what_unpacks_without_end_is_refused() {
    let mut file = drawn([" ".repeat(5 << 20)].into_iter().chain(chapters(1)), 1);
    file.compress();
    let text = Pdf::parse(saved(file.clone())).unwrap().whole("a").unwrap().to_text();
    assert_has(&text, &["[page 1: its text could not all be read]", "Chapter 1"]);

    // Many short values take far more memory than their text.
    for (content, copies) in [(vec![b' '; 7 << 20], 5), (b"[]".repeat(3 << 20), 2)] {
        // The writer leaves object streams out, so these get their type afterwards.
        let mut objects =
            Stream::new(dictionary! {"Type" => "ObjXXX", "N" => 0, "First" => 0}, content);
        objects.compress().unwrap();
        let mut file = file.clone();
        (0..copies).for_each(|_| _ = file.add_object(objects.clone()));
        let mut bytes = saved(file);
        while let Some(at) = memchr::memmem::find(&bytes, b"ObjXXX") {
            bytes[at..at + 6].copy_from_slice(b"ObjStm");
        }
        assert!(matches!(Pdf::parse(bytes), Err(PdfError::TooLarge { .. })));
    }
}

#[tokio::test]
async fn the_hook_finds_the_text_of_a_pdf_that_came_as_bytes() {
    let bare = |bytes: &[u8]| Block::from(Document::from_pdf("a.pdf", bytes).unwrap());
    let run = TestRun::builder().build();
    let mut prompt =
        run.prompt(Message::new(Role::User, [bare(&book(3)), bare(b"%PDF-1.4 %%EOF")]));
    PdfText::new().prompt(&mut prompt).await.unwrap();
    let documents: Vec<_> = prompt.message().documents().collect();
    assert_has(documents[0].text().unwrap(), &["Chapter 3"]);
    assert_eq!(documents[0].base64(), BASE64_STANDARD.encode(book(3)));
    assert_has(&format!("{:?}", run.take_events()), &["damaged"]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_file_gives_an_error_or_a_pdf_that_opens(
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..6),
        lost in prop_oneof![Just(0), 0..400usize],
    ) {
        let mut bytes = book(3);
        bytes.truncate(bytes.len() - lost);
        changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        if let Ok(sent) = Pdf::parse(bytes).and_then(|pdf| pdf.whole("a")) {
            prop_assert_eq!(reopened(&sent).pages(), sent.pages());
        }
    }
}
