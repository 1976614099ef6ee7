//! A tape's file: one JSON document, whole after every exchange, so that a cut anywhere shows.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use harness_core::model::{Citation, ModelErrorKind, ModelInfo, StopReason};
use harness_core::{Cost, Price, Usage};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::TapeError;

const FORMAT: u64 = 1;
const FORMAT_FIELD: &str = "harness_tape";
const MAX_BYTES: u64 = 256 << 20;
const ENDING: &str = "\n  ]\n}\n";
/// Text of several lines is written as `{"$lines": [..]}`, so that a diff shows the one that
/// changed.
const LINES: &str = "$lines";

#[derive(Deserialize)]
pub(super) struct Tape {
    pub(super) model: TapedModel,
    pub(super) masks: Vec<String>,
    pub(super) exchanges: Vec<Exchange>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct TapedModel {
    name: String,
    context_window: u64,
    max_output_tokens: Option<u64>,
    price: Option<Price>,
    cache_seconds: u64,
}

/// A request, and what came of it.
#[derive(Serialize, Deserialize)]
pub(super) struct Exchange {
    /// The request starts with the request and the reply of the exchange this many before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) continues: Option<usize>,
    /// Parts, and `{"again": [first, last]}` for those that the tape has already.
    pub(super) request: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) settings: Option<Value>,
    #[serde(flatten)]
    pub(super) answer: Response,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Response {
    Reply(Box<TapedReply>),
    Refusal(String),
    ContextTooLong(String),
    BadRequest(String),
}

#[derive(Serialize, Deserialize)]
pub(super) struct TapedReply {
    pub(super) message: Value,
    pub(super) stop: StopReason,
    pub(super) usage: Option<Usage>,
    pub(super) cost: Option<Cost>,
    /// Who answered, unless it is the tape's own model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) model: Option<TapedModel>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) searches: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) citations: Vec<Citation>,
}

impl Response {
    /// The errors that the loop acts on are kept. An outage says nothing of the request.
    pub(super) fn of_error(kind: ModelErrorKind, message: String) -> Option<Self> {
        match kind {
            ModelErrorKind::Refusal => Some(Self::Refusal(message)),
            ModelErrorKind::ContextTooLong => Some(Self::ContextTooLong(message)),
            ModelErrorKind::BadRequest => Some(Self::BadRequest(message)),
            _ => None,
        }
    }
}

impl TapedModel {
    pub(super) fn new(info: ModelInfo) -> Self {
        let ModelInfo { name, context_window, max_output_tokens, price, cache_life, .. } = info;
        Self { name, context_window, max_output_tokens, price, cache_seconds: cache_life.as_secs() }
    }

    pub(super) fn info(&self) -> ModelInfo {
        let mut info = ModelInfo::new(&self.name)
            .with_context_window(self.context_window)
            .with_cache_life(Duration::from_secs(self.cache_seconds));
        (info.max_output_tokens, info.price) = (self.max_output_tokens, self.price);
        info
    }
}

pub(super) fn read(path: &Path) -> Result<Tape, TapeError> {
    let refuse = |problem: String| Err(TapeError::unusable(path, problem));
    if size(path)? > MAX_BYTES {
        return refuse("is over 256 MiB, which no tape is".into());
    }
    let text = text(path, MAX_BYTES)?;
    let document: Value = match serde_json::from_str(&text) {
        Ok(document) => document,
        Err(_) if text.trim().is_empty() => return refuse("is empty; record it again".into()),
        Err(_) if !starts_as_tape(&text) => Value::Null,
        Err(error) if error.is_eof() => {
            return refuse(format!("is cut short at line {}; record it again", error.line()));
        }
        Err(error) => return Err(damaged(path, error)),
    };
    match document[FORMAT_FIELD].as_u64() {
        None => refuse("is not a tape; give a file that was recorded by harness".into()),
        Some(FORMAT) => {
            serde_json::from_value(unfold(document)).map_err(|error| damaged(path, error))
        }
        Some(format) => refuse(format!(
            "is a tape of format {format}, and this release reads {FORMAT}; upgrade, or record it again"
        )),
    }
}

pub(super) fn damaged(path: &Path, cause: impl std::fmt::Display) -> TapeError {
    TapeError::unusable(
        path,
        format!("is a damaged tape ({cause}); restore it, or record it again"),
    )
}

/// Opening a pipe would wait for ever.
fn size(path: &Path) -> Result<u64, TapeError> {
    let metadata = path.metadata().map_err(TapeError::io(path))?;
    let size = metadata.is_file().then_some(metadata.len());
    size.ok_or_else(|| TapeError::unusable(path, "is not a regular file"))
}

fn text(path: &Path, most: u64) -> Result<String, TapeError> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes));
    read.map_err(TapeError::io(path))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn starts_as_tape(text: &str) -> bool {
    let start: String = text.chars().filter(|c| !c.is_whitespace()).take(20).collect();
    let opening = format!("{{\"{FORMAT_FIELD}\"");
    start.starts_with(&opening) || opening.starts_with(&start)
}

/// A tape that is being recorded.
pub(super) struct Writer {
    path: PathBuf,
    file: File,
    /// Where [`ENDING`] starts, once there is an exchange.
    end: Option<u64>,
}

impl Writer {
    /// A tape that is there already stays until the first exchange.
    pub(super) fn open(path: &Path) -> Result<Self, TapeError> {
        if path.exists() && size(path)? > 0 && !starts_as_tape(&text(path, 1024)?) {
            let problem = "exists and is not a tape; record to another file, or remove it";
            return Err(TapeError::unusable(path, problem));
        }
        let io = TapeError::io(path);
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(&io)?;
        let file =
            File::options().write(true).create(true).truncate(false).open(path).map_err(io)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(TapeError::unusable(
                path,
                "is being recorded already; choose another file",
            ));
        }
        Ok(Self { path: path.into(), file, end: None })
    }

    /// Makes a new file a tape with no exchanges, which is what a run that asks nothing records.
    pub(super) fn begin(&mut self, model: &TapedModel, masks: &[String]) -> Result<(), TapeError> {
        if size(&self.path)? == 0 {
            self.write(0, &opening(model, masks))?;
        }
        Ok(())
    }

    pub(super) fn append(
        &mut self,
        model: &TapedModel,
        masks: &[String],
        exchange: &Exchange,
    ) -> Result<(), TapeError> {
        let before = self.end.map_or_else(|| opening(model, masks), |_| ",".into());
        let exchange = format!("\n{:#}", fold(json!(exchange))).replace('\n', "\n    ");
        self.end = Some(self.write(self.end.unwrap_or(0), &(before + &exchange))?);
        Ok(())
    }

    fn write(&mut self, at: u64, text: &str) -> Result<u64, TapeError> {
        let end = at + text.len() as u64;
        let length = end + ENDING.len() as u64;
        if length > MAX_BYTES {
            return Err(TapeError::unusable(&self.path, "would pass 256 MiB; record shorter runs"));
        }
        let mut write = || -> io::Result<()> {
            self.file.seek(SeekFrom::Start(at))?;
            self.file.write_all([text, ENDING].concat().as_bytes())?;
            self.file.set_len(length)
        };
        write().map(|()| end).map_err(TapeError::io(&self.path))
    }
}

/// A child that is being started shares the lock for a moment, so closing is not enough.
impl Drop for Writer {
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

fn opening(model: &TapedModel, masks: &[String]) -> String {
    let [model, masks] =
        [json!(model), json!(masks)].map(|v| format!("{v:#}").replace('\n', "\n  "));
    format!(
        "{{\n  \"{FORMAT_FIELD}\": {FORMAT},\n  \"model\": {model},\n  \"masks\": {masks},\n  \"exchanges\": ["
    )
}

/// A field that is itself named `$lines` gets one more `$`.
fn is_like_lines(name: &str) -> bool {
    name.strip_suffix(LINES).is_some_and(|start| start.bytes().all(|byte| byte == b'$'))
}

fn fold(value: Value) -> Value {
    let field = |(name, value): (String, Value)| {
        (if is_like_lines(&name) { format!("${name}") } else { name }, fold(value))
    };
    match value {
        Value::String(text) if text.trim_end().contains('\n') => {
            json!({LINES: text.split('\n').collect::<Vec<_>>()})
        }
        Value::Array(items) => items.into_iter().map(fold).collect(),
        Value::Object(fields) => fields.into_iter().map(field).collect(),
        other => other,
    }
}

fn unfold(value: Value) -> Value {
    let field = |(name, value): (String, Value)| {
        (if is_like_lines(&name) { name[1..].to_owned() } else { name }, unfold(value))
    };
    if let Some(Ok(lines)) = value.get(LINES).map(Vec::<String>::deserialize) {
        return lines.join("\n").into();
    }
    match value {
        Value::Array(items) => items.into_iter().map(unfold).collect(),
        Value::Object(fields) => fields.into_iter().map(field).collect(),
        other => other,
    }
}
