//! What each kind of server is sent, and how its answer is read.

use std::time::Duration;

use harness_complete::{Endpoint, Error, Family, Filler};
use harness_core::model::{ModelErrorKind, model_fn};
use harness_providers::model;
use serde_json::{Value, json};

use crate::support::{Project, chat, cursor, server};

const TAX: (&str, &str) = ("tax.py", "def tax(): ...\n");
const FILES: &str = "# Path: tax.py\n# def tax()\n#\n# def tax(): ...\n#\n# Path: a.py\n";

/// The route and the body that are sent for a hole at the end of a file.
async fn sent(name: &str, base: &str, family: Option<&str>, answer: Value) -> (String, Value) {
    let (url, requests) = server(200, answer).await;
    let model = model(name).base_url(url + base).api_key("the-key");
    let filler = Filler::with(model, None, family.map(|it| Family::named(it).unwrap())).unwrap();
    let project = Project::new(&[TAX]);
    let completion =
        project.completer(filler).complete(&cursor("a.py", "import tax\nx = ‸")).await.unwrap();
    assert_eq!((&*completion.text, completion.spend.usage.total()), ("tax()", 7), "{name}");
    let (head, body) = requests.lock().unwrap().pop().unwrap();
    assert!(head.contains("authorization: Bearer the-key"));
    (head.split(' ').nth(1).unwrap().into(), body)
}

fn choice(choice: Value) -> Value {
    json!({"choices": [choice], "usage": {"prompt_tokens": 5, "completion_tokens": 2}})
}

#[tokio::test]
async fn deepseek_and_mistral_take_a_prompt_and_a_suffix() {
    for base in ["", "/v1", "/beta/", "/beta/completions"] {
        let (route, body) =
            sent("deepseek/deepseek-chat", base, None, choice(json!({"text": "tax()"}))).await;
        assert_eq!(route, "/beta/completions");
        assert_eq!(body["prompt"], format!("{FILES}import tax\nx = "));
        assert_eq!(
            (&body["model"], &body["suffix"], &body["max_tokens"]),
            (&json!("deepseek-chat"), &json!(""), &json!(128))
        );
    }
    let answer = choice(json!({"message": {"content": "tax()[PREFIX]more"}}));
    let (route, body) = sent("mistral/codestral-latest", "/v1", None, answer).await;
    assert_eq!(route, "/v1/fim/completions");
    assert_eq!(
        body["prompt"],
        "+++++ tax.py\ndef tax()\n\ndef tax(): ...\n\n+++++ a.py\nimport tax\nx = "
    );
}

#[tokio::test]
async fn ollama_never_gets_an_empty_suffix_and_a_family_bypasses_its_template() {
    let answer = json!({"response": "tax()", "prompt_eval_count": 5, "eval_count": 2});
    let (route, body) = sent("ollama/own", "/v1", None, answer.clone()).await;
    assert_eq!(route, "/api/generate");
    let (prompt, options) =
        (format!("{FILES}import tax\nx = "), json!({"num_predict": 128, "temperature": 0}));
    assert_eq!(
        body,
        json!({"model": "own", "prompt": prompt, "suffix": "\n", "stream": false, "options": options})
    );
    let (_, body) = sent("ollama/own", "", Some("codellama"), answer).await;
    assert_eq!((&body["raw"], &body["suffix"]), (&json!(true), &Value::Null));
    assert_eq!(body["prompt"], format!("<PRE> {prompt} <SUF> <MID>"));
}

#[tokio::test]
async fn infill_takes_the_files_apart_and_plain_completions_take_no_suffix() {
    let answer = json!({"content": "tax()", "tokens_evaluated": 5, "tokens_predicted": 2});
    let (route, body) = sent("llama.cpp/any", "/v1", None, answer).await;
    assert_eq!(
        (&*route, &body["input_prefix"], &body["prompt"]),
        ("/infill", &json!("import tax\n"), &json!("x = "))
    );
    assert_eq!(
        body["input_extra"],
        json!([{"filename": "tax.py", "text": "def tax()\n\ndef tax(): ...\n"}])
    );

    let (route, body) =
        sent("vllm/Qwen/Qwen2.5-Coder", "/v1", None, choice(json!({"text": "tax()"}))).await;
    assert_eq!((&*route, body.get("suffix")), ("/v1/completions", None));
    assert!(body["prompt"].as_str().unwrap().ends_with("x = <|fim_suffix|><|fim_middle|>"));
    assert_eq!(body["stop"][0], "<|endoftext|>");
    let unknown = Filler::with(model("vllm/own"), Some(Endpoint::Completions), None).unwrap_err();
    assert!(unknown.to_string().contains("family"));
}

#[tokio::test]
async fn a_marker_that_the_model_copies_comes_back_whole() {
    let (url, requests) = server(200, json!({"response": "'<\u{200b}|fim_suffix|>'"})).await;
    let (project, filler) =
        (Project::new(&[]), Filler::new(model("ollama/own").base_url(url)).unwrap());
    let completion =
        project.completer(filler).complete(&cursor("a.py", "a = '<|fim_suffix|>'\nb = ‸")).await;
    assert_eq!(completion.unwrap().text, "'<|fim_suffix|>'");
    assert_eq!(requests.lock().unwrap()[0].1["prompt"], "a = '<\u{200b}|fim_suffix|>'\nb = ");
}

#[tokio::test]
async fn failures_are_worded_as_the_providers_word_them() {
    for (status, answer, kind, words) in [
        (
            401,
            json!({"error": {"message": "bad secret-key-1"}}),
            ModelErrorKind::Authentication,
            "bad [hidden]",
        ),
        (200, json!({"other": 1}), ModelErrorKind::BrokenStream, "check the base URL"),
    ] {
        let model =
            model("deepseek/x").base_url(server(status, answer).await.0).api_key("secret-key-1");
        let project = Project::new(&[]);
        let result =
            project.completer(Filler::new(model).unwrap()).complete(&cursor("a.py", "‸")).await;
        let Err(Error::Model(error)) = result else { panic!("{result:?}") };
        assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_model_is_given_up_on() {
    let (project, silent) = (Project::new(&[]), model_fn(async |_| std::future::pending().await));
    let completer = project.completer(Filler::chat(silent)).timeout(Duration::from_secs(3));
    let error = completer.complete(&cursor("a.py", "‸")).await.unwrap_err();
    assert!(error.to_string().contains("no answer within 3s"));
}

#[tokio::test]
async fn a_chat_model_sees_one_hole_and_may_answer_sloppily() {
    let project = Project::new(&[]);
    for reply_text in [
        "<completion>a + b</completion>",
        "a + b",
        "Sure!\n<completion>\na + b\n</completion> It adds.",
        "```python\na + b\n```",
        "Here it is:\n\n```python\n    return a + b\n```\nDone.",
        "<think>hm</think>\n```\ndef add(a, b):\n    return a + b\n```",
        "<completion>```py\r\na + b\r\n```</completion>",
    ] {
        let (filler, shown) = chat(move |_| reply_text.into());
        let place = cursor("a.py", "# <|HOLE|>\ndef add(a, b):\n    return ‸\n");
        assert_eq!(
            project.completer(filler).complete(&place).await.unwrap().text,
            "a + b",
            "{reply_text}"
        );
        assert_eq!(shown.lock().unwrap()[0].matches("<|HOLE|>").count(), 1);
    }
}
