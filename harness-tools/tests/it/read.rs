//! Read, on text and pictures.

use std::io::Cursor;
use std::os::unix::net::UnixListener;

use harness_tools::{Edit, Grep, Read, Write};
use image::{ImageFormat, RgbImage};
use serde_json::json;

use crate::support::{Project, assert_has, utf16};

async fn read(content: impl AsRef<[u8]>) -> Result<String, String> {
    let project = Project::new();
    project.put("shot.png", content);
    project.call(Read::new(), json!({"file_path": "shot.png"})).await
}

fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    let pixel = |x: u32, y: u32| image::Rgb([(x * 7) as u8, (y * 13) as u8, 0]);
    RgbImage::from_fn(width, height, pixel).write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

#[tokio::test]
async fn text_reads_the_same_however_it_was_saved() {
    for file in ["é\n\nb\n", "é\r\n\r\nb\r\n", "é\r\rb\r", "é\r\n\nb", "\u{feff}é\n\nb"] {
        assert_eq!(read(file).await.unwrap(), "1\té\n2\t\n3\tb", "{file:?}");
    }
    assert_eq!(
        read(utf16("é\r\nb", u16::to_be_bytes)).await.unwrap(),
        "1\té\n2\tb\n[encoding: UTF-16BE]"
    );
    assert_eq!(
        read(b"d\xe9j\xe0 \xe9t\xe9").await.unwrap(),
        "1\tdéjà été\n[encoding: windows-1252]"
    );
    assert_eq!(read("").await.unwrap(), "[the file is empty]");
}

#[tokio::test]
async fn pages_are_bounded_and_join_up() {
    let project = Project::new();
    let line = |number: usize| format!("{number} {}", "é".repeat(number % 90));
    project.put("f", (1..=3000).map(|number| line(number) + "\r\n").collect::<String>());
    let mut seen = Vec::new();
    loop {
        let page =
            project.ok(Read::new(), json!({"file_path": "f", "offset": seen.len() + 1})).await;
        assert!(page.len() < 30_000);
        seen.extend(page.lines().filter_map(|line| Some(line.split_once('\t')?.1.to_owned())));
        if !page.ends_with(&format!("offset={}]", seen.len() + 1)) {
            break;
        }
    }
    assert_eq!(seen, (1..=3000).map(line).collect::<Vec<_>>());
    assert_has(
        &project.err(Read::new(), json!({"file_path": "f", "offset": 3001})).await,
        &["3000 lines"],
    );
    let last = project.ok(Read::new(), json!({"file_path": "f", "offset": 3000, "limit": 1})).await;
    assert_eq!(last, format!("3000\t{}", line(3000)));
}

#[tokio::test]
async fn a_one_line_bundle_is_cut_and_says_so() {
    let page = read("é".repeat(1_000_000) + "\r\nnext").await.unwrap();
    assert_eq!(page, format!("1\t{}[line cut: 998000 characters more]\n2\tnext", "é".repeat(2000)));
}

#[tokio::test]
async fn what_is_not_a_regular_file_is_refused_by_its_type() {
    let project = Project::new();
    project.put("folder/f", "needle");
    assert!(
        std::process::Command::new("mkfifo").arg(project.path("pipe")).status().unwrap().success()
    );
    let _listener = UnixListener::bind(project.path("sock")).unwrap();
    assert_eq!(project.ok(Grep::new(), json!({"pattern": "needle"})).await, "folder/f");

    for (path, kind) in [("pipe", "FIFO"), ("sock", "socket"), ("folder", "directory")] {
        let input = json!({"file_path": path, "content": "", "old_string": "a", "new_string": "b"});
        assert_has(&project.err(Read::new(), input.clone()).await, &[kind]);
        assert_has(&project.err(Write::new(), input.clone()).await, &[kind]);
        assert_has(&project.err(Edit::new(), input).await, &[kind]);
    }
    assert_has(&project.err(Read::new(), json!({"file_path": "/dev/zero"})).await, &["device"]);
    assert_has(&project.err(Grep::new(), json!({"pattern": "x", "path": "pipe"})).await, &["FIFO"]);
    assert_has(
        &project.err(Read::new(), json!({"file_path": "nope"})).await,
        &["nope", "no such file"],
    );
}

#[tokio::test]
async fn the_type_comes_from_the_bytes() {
    assert_eq!(read("<html>").await.unwrap(), "1\t<html>");
    assert_eq!(read("GIF89a is a format").await.unwrap(), "1\tGIF89a is a format");
    assert_has(&read(b"\x7fELF\0\0").await.unwrap_err(), &["not text"]);
    assert_has(&read("%PDF-1.7").await.unwrap_err(), &["PDF"]);
    for (format, sent_as) in [
        (ImageFormat::Png, "image/png"),
        (ImageFormat::Jpeg, "image/jpeg"),
        (ImageFormat::Gif, "image/png"),
        (ImageFormat::WebP, "image/png"),
    ] {
        let project = Project::new();
        let bytes = picture(40, 30, format);
        project.put("notes.txt", &bytes);
        let output = project.output(Read::new(), json!({"file_path": "notes.txt"})).await.unwrap();
        assert_eq!((output.text(), output.images()[0].media_type()), ("[image, 40x30]", sent_as));
        assert_has(&read(&bytes[..bytes.len() * 3 / 4]).await.unwrap_err(), &["damaged"]);
    }
    let mut corrupt = picture(40, 30, ImageFormat::Png);
    corrupt[60..70].fill(7);
    assert_has(&read(corrupt).await.unwrap_err(), &["damaged"]);
}

#[tokio::test]
async fn an_image_past_the_providers_limits_is_made_to_fit() {
    assert_eq!(
        read(picture(9000, 9, ImageFormat::Png)).await.unwrap(),
        "[image, 9000x9, scaled to 2000x2]"
    );
    let project = Project::new();
    project.put("f", [picture(8, 8, ImageFormat::Png), vec![0; 6 << 20]].concat());
    let output = project.output(Read::new(), json!({"file_path": "f"})).await.unwrap();
    assert!(output.images()[0].base64().len() < 5 << 20);
}
