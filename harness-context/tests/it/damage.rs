//! Logs that are torn or corrupted.

use std::fs;
use std::ops::Range;

use harness_core::ContextStore;
use harness_core::store::{OpenMode, ReadRequest, Record, SessionQuery, StoreError};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::{Demo, append, id, open, records};

/// Where each record's line lies, without its newline.
fn spans(text: &str) -> Vec<Range<usize>> {
    let starts = text.match_indices('\n').map(|(at, _)| at + 1);
    starts.zip(text.lines().skip(1)).map(|(start, line)| start..start + line.len()).collect()
}

/// Checks that exactly `kept` is read, that opening writes nothing, and that the log goes on.
async fn recovers(demo: &Demo, content: &[u8], kept: Vec<Record>) -> Vec<String> {
    let shown = String::from_utf8_lossy(&content[..content.len().min(2000)]);
    demo.save(content);
    let lease = demo.open().await;
    let head = lease.head();
    assert_eq!(demo.read().await, kept, "{shown:?}");
    assert_eq!(
        head.checkpoint,
        kept.iter().rfind(|kept| kept.checkpoint).map(|kept| kept.position)
    );
    assert_eq!(fs::read(&demo.log).unwrap(), content);

    lease.append(append([head.next])).await.unwrap();
    drop(lease);
    let after = fs::read(&demo.log).unwrap();
    assert!(after.starts_with(content));
    let last_line = after.trim_ascii_end().rsplit(|&byte| byte == b'\n').next().unwrap();
    assert_eq!(
        serde_json::from_slice::<serde_json::Value>(last_line).unwrap()["position"],
        head.next
    );
    assert_eq!(demo.read().await, [kept, records([head.next])].concat(), "{shown:?}");
    assert_eq!(demo.open().await.head().next, head.next + 1);
    head.damage
}

#[tokio::test]
async fn a_log_cut_at_any_byte_keeps_its_whole_records() {
    let demo = Demo::with(records(0..3)).await;
    let text = demo.text();
    let spans = spans(&text);
    for cut in 0..=text.len() {
        let whole = spans.iter().filter(|span| span.end <= cut).count() as u64;
        let damage = recovers(&demo, &text.as_bytes()[..cut], records(0..whole)).await;
        let torn =
            cut < spans[0].start - 1 || spans.iter().any(|span| span.start < cut && cut < span.end);
        assert_eq!(!damage.is_empty(), torn, "cut at {cut}: {damage:?}");
    }
}

#[tokio::test]
async fn a_torn_record_keeps_its_position_and_is_named() {
    let demo = Demo::with(records(0..3)).await;
    let text = demo.text();
    demo.save(&text[..text.len() - 5]);
    let lease = demo.open().await;
    assert_eq!(lease.head().next, 3);
    assert!(lease.head().damage[0].contains("record 2 and any after it are lost"));
    lease.append(append([3])).await.unwrap();
    drop(lease);
    assert!(demo.open().await.head().damage[0].contains("record 2 is lost"));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn overwritten_bytes_cost_only_the_records_they_touch(
        runs in prop::collection::vec((0..800usize, 1..120usize, prop::sample::select(&[0u8, 0xff, 1][..])), 1..4),
    ) {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let demo = Demo::with(records(0..10)).await;
            let text = demo.text();
            let mut bytes = text.clone().into_bytes();
            for (start, length, byte) in runs {
                bytes.iter_mut().skip(start).take(length).for_each(|old| *old = byte);
            }
            let intact = |span: &Range<usize>| bytes[span.clone()] == text.as_bytes()[span.clone()];
            let kept = (0..).zip(spans(&text)).filter(|(_, span)| intact(span)).map(|(at, _)| at);
            let damage = recovers(&demo, &bytes, records(kept)).await;
            assert_eq!(damage.is_empty(), bytes == text.as_bytes());
        });
    }
}

#[tokio::test]
async fn inserted_bytes_lose_no_record() {
    let demo = Demo::with(records(0..4)).await;
    let text = demo.text();
    let spans = spans(&text);
    let nuls = "\0".repeat(200_000);
    for junk in [&nuls, "<<<<<<< HEAD\n", "[1,2]\n", "{\"position\":1,\"checkpoint\":", "{}"] {
        for at in [spans[0].start, spans[2].start, spans[2].end] {
            let content = [&text[..at], junk, &text[at..]].concat();
            let damage = recovers(&demo, content.as_bytes(), records(0..4)).await;
            assert!(
                matches!(&damage[..], [only] if only.contains("no record is lost")),
                "{damage:?}"
            );
        }
    }
}

#[tokio::test]
async fn missing_repeated_and_misnumbered_lines_are_reported() {
    let demo = Demo::with(records(0..5)).await;
    let text = demo.text();
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let pick = |picked: &[usize]| picked.iter().map(|&line| lines[line]).collect::<String>();
    let renumber = |to: &str| text.replace("\"position\":1,", &format!("\"position\":{to},"));
    for (content, kept, message) in [
        (pick(&[0, 1, 4, 5]), vec![0, 3, 4], "records 1 to 2 are lost"),
        (pick(&[0, 1, 2, 3, 1, 4, 5]), vec![0, 1, 2, 3, 4], "no record is lost"),
        (renumber("91"), vec![0, 2, 3, 4], "record 1 is lost"),
        (renumber(&u64::MAX.to_string()), vec![0, 2, 3, 4], "record 1 is lost"),
        (pick(&[1, 2, 3, 4, 5]), vec![0, 1, 2, 3, 4], "first line is lost"),
    ] {
        let damage = recovers(&demo, content.as_bytes(), records(kept)).await;
        assert!(matches!(&damage[..], [only] if only.contains(message)), "{damage:?}");
    }
}

#[tokio::test]
async fn an_object_inside_a_torn_record_is_never_taken_for_a_record() {
    let inner = r#"{"position":1,"checkpoint":true,"entry":{"forged":true}}"#;
    let entry = format!(r#"{{"input":{inner},"more":[{inner}]}}"#);
    let demo = Demo::with([records([0]), vec![Record::new(1, false, entry)]].concat()).await;
    let text = demo.text();
    for cut in spans(&text)[1].clone() {
        recovers(&demo, &text.as_bytes()[..cut], records([0])).await;
    }
}

#[tokio::test]
async fn a_lost_header_gives_the_session_to_no_owner() {
    let demo = Demo::with(records(0..2)).await;
    demo.save(demo.text().replacen("{\"format\"", "\0\0\0\0", 1));
    assert_eq!(demo.open().await.head().info.owner, None);
    assert_eq!(demo.store.list(&SessionQuery::default()).await.unwrap()[0].info.id, id());
}

#[tokio::test]
async fn endless_damage_is_summed_up() {
    let demo = Demo::with(records(0..150)).await;
    let content = demo.text().replace("\n{", "\n?\n{");
    let damage = recovers(&demo, content.as_bytes(), records(0..150)).await;
    assert_eq!((damage.len(), &*damage[100]), (101, "50 more places in the log are damaged."));
}

#[tokio::test]
async fn a_log_saved_by_an_editor_reads_as_a_clean_one() {
    let demo = Demo::with(records(0..4)).await;
    let (text, clean) = (demo.text(), demo.open().await.head());
    let crlf = text.replace('\n', "\r\n");
    for saved in [
        format!("\u{feff}{text}"),
        text.trim_end().to_owned(),
        format!("\u{feff}{}", crlf.trim_end()),
        format!("\n{}  ", text.replace('\n', " \n\n")),
        text.replace("}\n{", "} {"),
        text.replace("]}}\n", "]},\"note\":{}}\n"),
        crlf,
    ] {
        demo.save(&saved);
        assert_eq!(demo.open().await.head(), clean);
        recovers(&demo, saved.as_bytes(), records(0..4)).await;
        assert_eq!(demo.open().await.head().damage, [""; 0]);
    }
}

#[tokio::test]
async fn a_log_saved_in_another_shape_is_refused_with_the_cause() {
    let demo = Demo::with(records(0..2)).await;
    let utf16 =
        format!("\u{feff}{}", demo.text()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let indented = demo.text().replace('{', "{\n  ").into_bytes();
    for (content, cause) in [(utf16, "UTF-16"), (indented, "jq -c")] {
        demo.save(content);
        let error = open(&demo.store, OpenMode::Either).await.err().unwrap().to_string();
        assert!(error.contains(cause) && error.contains("demo.jsonl"), "{error}");
    }
}

#[tokio::test]
async fn a_newer_log_is_refused_by_name_and_left_untouched() {
    let demo = Demo::with(records(0..2)).await;
    let same_shape = demo.text().replace("\"format\":1", "\"format\":2");
    for content in [&same_shape, "\u{feff}{\"session\":{},\"format\":2}\r\nhalf a rec"] {
        demo.save(content);
        for error in [
            open(&demo.store, OpenMode::Either).await.err(),
            demo.store.info(&id()).await.err(),
            demo.store.read(ReadRequest::starting_at(&id(), 0)).await.err(),
            demo.store.delete(&id()).await.err(),
        ] {
            assert!(
                matches!(&error, Some(StoreError::Newer { found, .. }) if found == "format 2"),
                "{error:?}"
            );
        }
        assert_eq!(demo.text(), content);
    }
}
