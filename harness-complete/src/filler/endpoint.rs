//! The requests and answers of the servers that fill in the middle.

use harness_core::model::ModelError;
use harness_core::{Spend, Usage};
use harness_providers::__private::JsonEndpoint;
use serde_json::{Value, json};

use super::Answer;
use crate::markers::Markers;
use crate::{Family, Prompt};

/// DeepSeek refuses more. What is past them is cut from the answer instead.
const MAX_STOPS: usize = 16;

/// Where a model is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Endpoint {
    /// The provider's usual one for conversations, with the hole marked.
    Chat,
    /// `/completions` under the base URL, with a prompt that a [`Family`] renders.
    Completions,
    /// DeepSeek's `/beta/completions`.
    DeepSeek,
    /// llama.cpp's `/infill`.
    Infill,
    /// Mistral's `/v1/fim/completions`.
    Mistral,
    /// Ollama's `/api/generate`. Given a [`Family`], it bypasses the model's template.
    Ollama,
}

pub(super) struct Server {
    http: JsonEndpoint,
    endpoint: Endpoint,
    family: Option<Family>,
    markers: Markers,
    /// Whether the prompt is sent with its markers in place, and not left for the server to add them.
    renders: bool,
}

impl Server {
    pub(super) fn new(
        http: JsonEndpoint,
        endpoint: Endpoint,
        family: Option<Family>,
        renders: bool,
    ) -> Self {
        let http = http.at(|base| {
            let route = match endpoint {
                Endpoint::DeepSeek => "/beta/completions",
                Endpoint::Infill => "/infill",
                Endpoint::Mistral => "/v1/fim/completions",
                Endpoint::Ollama => "/api/generate",
                _ => return format!("{}/completions", base.trim_end_matches("/completions")),
            };
            // People paste a URL with the route in it, or with the start of this or another one.
            let root =
                [route, "/v1", "/beta", "/api"].iter().find_map(|end| base.strip_suffix(end));
            format!("{}{route}", root.unwrap_or(base))
        });
        Self { http, endpoint, markers: Family::markers(family.as_ref()), family, renders }
    }

    pub(super) fn name(&self) -> &str {
        &self.http.info().name
    }

    pub(super) async fn fill(
        &self,
        prompt: &Prompt,
        max_output_tokens: u64,
    ) -> Result<Answer, ModelError> {
        self.http.post(self.body(prompt, max_output_tokens), |answer| self.read(answer)).await
    }

    fn body(&self, prompt: &Prompt, max_output_tokens: u64) -> Value {
        let family = self.family.as_ref();
        let stop: Vec<_> = family.iter().flat_map(|it| it.stop()).take(MAX_STOPS).collect();
        let rendered = family.filter(|_| self.renders).map(|family| family.render(prompt));
        let prompt = self.markers.escape(prompt);
        let (prefix, suffix) = (Family::prefix_with_files(family, &prompt), &prompt.suffix);
        let mut body = match (self.endpoint, rendered) {
            (Endpoint::Ollama, Some(whole)) => json!({"prompt": whole, "raw": true}),
            // With either side empty, Ollama would start a chat.
            (Endpoint::Ollama, None) => {
                json!({"prompt": non_empty(&prefix), "suffix": non_empty(suffix)})
            }
            (Endpoint::Infill, _) => {
                let files =
                    prompt.snippets.iter().map(|it| json!({"filename": it.path, "text": it.text}));
                // The line goes after the last marker, so that typing in it leaves the rest cached.
                let (lines, line) =
                    prompt.prefix.split_at(prompt.prefix.rfind('\n').map_or(0, |at| at + 1));
                json!({
                    "input_extra": files.collect::<Vec<_>>(),
                    "input_prefix": lines,
                    "input_suffix": suffix,
                    "prompt": line,
                    "cache_prompt": true,
                })
            }
            // vLLM refuses a `suffix`.
            (_, Some(whole)) => json!({"prompt": whole}),
            (_, None) => json!({"prompt": non_empty(&prefix), "suffix": suffix}),
        };
        (body["model"], body["stream"]) = (self.http.model().into(), false.into());
        let (options, limit) = match self.endpoint {
            Endpoint::Ollama => (&mut body["options"], "num_predict"),
            Endpoint::Infill => (&mut body, "n_predict"),
            _ => (&mut body, "max_tokens"),
        };
        (options[limit], options["temperature"]) = (max_output_tokens.into(), 0.into());
        if !stop.is_empty() {
            options["stop"] = json!(stop);
        }
        body
    }

    fn read(&self, answer: &Value) -> Option<Answer> {
        let (choice, usage) = (&answer["choices"][0], &answer["usage"]);
        let of_openai = [&usage["prompt_tokens"], &usage["completion_tokens"]];
        let (text, reason, [input, output]) = match self.endpoint {
            Endpoint::Ollama => (
                &answer["response"],
                &answer["done_reason"],
                [&answer["prompt_eval_count"], &answer["eval_count"]],
            ),
            Endpoint::Infill => (
                &answer["content"],
                &answer["stop_type"],
                [&answer["tokens_evaluated"], &answer["tokens_predicted"]],
            ),
            Endpoint::Mistral => {
                (&choice["message"]["content"], &choice["finish_reason"], of_openai)
            }
            _ => (&choice["text"], &choice["finish_reason"], of_openai),
        };
        let whole = match text {
            Value::Null if reason.is_string() => String::new(),
            Value::Array(chunks) => {
                chunks.iter().filter_map(|chunk| chunk["text"].as_str()).collect()
            }
            text => text.as_str()?.into(),
        };
        let text = self.markers.cut(&whole);
        let count = |value: &Value| value.as_u64().unwrap_or(0);
        let cached = count(&usage["prompt_cache_hit_tokens"])
            .max(count(&usage["prompt_tokens_details"]["cached_tokens"]))
            .max(count(&answer["timings"]["cache_n"]));
        let usage =
            Usage::new(count(input).saturating_sub(cached), count(output)).with_cache(cached, 0);
        Some(Answer {
            is_cut: text.len() == whole.len() && (reason == "length" || reason == "limit"),
            text: self.markers.unescape(text),
            spend: Spend::new(usage, self.http.info().price.filter(|_| usage.total() > 0)),
        })
    }
}

fn non_empty(text: &str) -> &str {
    if text.is_empty() { "\n" } else { text }
}
