//! Changes that leave JSON valid. Changing bytes alone seldom gets past the JSON parser.

use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;
use serde_json::{Value, json};

/// For input that is one JSON document, or lines that end in one. It has the form of `fuzz_mutator!`.
pub fn mutate_json(data: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    let changed = (rng.u8(..4) > 0).then(|| change(&data[..size], &mut rng)).flatten();
    match changed.filter(|text| text.len() <= most) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => fuzzer_mutate(data, size, most),
    }
}

fn change(data: &[u8], rng: &mut Rng) -> Option<String> {
    let text = str::from_utf8(data).ok()?;
    let is_one_document = serde_json::from_str::<Value>(text).is_ok();
    let mut lines: Vec<_> = if is_one_document { vec![text] } else { text.split('\n').collect() };
    let (at, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
    let line;
    match rng.u8(..10) {
        0 => lines.swap(at, other),
        1 => lines.insert(at, lines[other]),
        2 => drop(lines.drain(at.min(other)..at.max(other))),
        _ => {
            let (before, mut value) = parse(lines[at])?;
            let mut donor = parse(lines[other])?.1;
            let spare = pick(&mut donor, rng).take();
            alter(pick(&mut value, rng), spare, rng);
            line = format!("{before}{value}");
            lines[at] = &line;
        }
    }
    Some(lines.join("\n"))
}

fn parse(line: &str) -> Option<(&str, Value)> {
    let (before, json) = line.split_at(line.find('{')?);
    Some((before, serde_json::from_str(json).ok()?))
}

fn pick<'a>(value: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    let children = match &*value {
        Value::Array(items) => items.len(),
        Value::Object(fields) => fields.len(),
        _ => 0,
    };
    if children == 0 || rng.u8(..6) == 0 {
        return value;
    }
    let at = rng.usize(..children);
    match value {
        Value::Array(items) => pick(&mut items[at], rng),
        Value::Object(fields) => pick(fields.values_mut().nth(at).unwrap(), rng),
        _ => unreachable!(),
    }
}

fn alter(value: &mut Value, spare: Value, rng: &mut Rng) {
    const EDGES: [u64; 6] =
        [0, u32::MAX as u64, 1 << 32, u64::MAX / 2 - 1, u64::MAX / 2 + 1, u64::MAX];
    match (rng.u8(..8), value, spare) {
        (0, value, _) => {
            let odd = [json!(null), json!([]), json!({}), json!(""), json!(-1), json!(1e300)];
            *value = rng.choice(odd).unwrap();
        }
        (1, value, _) if rng.u8(..4) == 0 => {
            *value = (0..rng.u8(110..128)).fold(json!(0), |inner, _| json!([inner]));
        }
        (1, value, spare) => *value = spare,
        (2..5, Value::Number(number), _) => *number = rng.choice(EDGES).unwrap().into(),
        (_, Value::Number(number), _) => *number = rng.u64(..64).into(),
        (_, Value::Bool(flag), _) => *flag = !*flag,
        (2..5, Value::String(text), _) => *text = "é\u{202e}字\n".repeat(rng.usize(..40)),
        (2..5, Value::Array(items), _) if !items.is_empty() => {
            items.remove(rng.usize(..items.len()));
        }
        (_, Value::Array(items), spare) => {
            items.push(rng.choice(&*items).cloned().unwrap_or(spare))
        }
        (2..5, Value::Object(fields), _) => fields.retain(|_, _| rng.u8(..4) > 0),
        (_, Value::Object(fields), Value::Object(more)) => fields.extend(more),
        (_, value, spare) => *value = spare,
    }
}
