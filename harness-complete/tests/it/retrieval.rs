//! What is shown of other files, and what never is.

use std::sync::{Arc, Mutex};

use harness_complete::{Completer, Index};
use harness_core::embed::{EmbedRequest, Embeddings};
use harness_core::model::{ModelError, ModelErrorKind};
use harness_core::{Embedder, async_trait};

use crate::support::{Log, Project, cursor};

fn paths(index: &Index, text: &str) -> Vec<String> {
    index
        .prompt(&cursor("own.py", text), 4_000)
        .unwrap()
        .snippets
        .into_iter()
        .map(|it| it.path)
        .collect()
}

#[test]
fn what_is_imported_and_not_yet_used_is_found_among_many_within_the_budget() {
    for (ending, definition, own) in [
        ("py", "def NAME(größe):\n    pass\n", "from lib.m7 import name_7\n\ndef run():\n    ‸\n"),
        (
            "ts",
            "export function NAME(größe) {}\n",
            "import { name_7 } from './lib/m7'\nfunction run() {\n  ‸\n}\n",
        ),
        (
            "rs",
            "pub fn NAME(größe: u8) {}\n",
            "use crate::lib::m7::name_7;\nfn run() {\n    ‸\n}\n",
        ),
    ] {
        let project = Project::new(&[]);
        for number in 0..30 {
            project.put(
                &format!("lib/m{number}.{ending}"),
                &definition.replace("NAME", &format!("name_{number}")),
            );
        }
        let index = project.index();
        for budget in [0, 1, 90, 300] {
            let prompt = index.prompt(&cursor(&format!("own.{ending}"), own), budget).unwrap();
            let text: String = prompt.snippets.iter().map(|it| &*it.text).collect();
            assert!(text.chars().count() <= budget);
            assert_eq!(text.contains("name_7(größe"), budget > 1, "{ending} {budget}: {text}");
        }
    }
}

#[test]
fn a_method_stands_under_its_type() {
    let cart = "class Cart:\n    def total(self, tax):\n        def inner(): ...\n";
    let index = Project::new(&[("cart.py", cart)]).index();
    let prompt = index.prompt(&cursor("own.py", "cart = Cart()\ncart.‸"), 60).unwrap();
    assert_eq!(prompt.snippets[0].text, "class Cart\n  def total(self, tax)\n");
}

#[test]
fn the_index_follows_the_disk_and_the_editor_and_puts_their_files_first() {
    let project = Project::new(&[
        ("a.py", "price = cart.total\n"),
        ("b.py", "price = 1\n"),
        ("c.py", "other = 1\n"),
    ]);
    let (index, own) = (project.index(), "price = cart.total\n‸");
    assert_eq!(paths(&index, own)[..2], ["a.py", "b.py"]);
    index.update("b.py", "price = 2  # unsaved\n").unwrap();
    index.refresh();
    let shown = || index.prompt(&cursor("own.py", own), 4_000).unwrap().snippets.remove(0).text;
    assert!(shown().contains("unsaved"));
    index.close("b.py");
    assert!(shown().contains("price = 1"));

    std::fs::remove_file(project.path("b.py")).unwrap();
    project.put("c.py", "cart = 'edited'\n");
    index.refresh();
    assert_eq!(paths(&index, own), ["c.py", "a.py"]);
    project.put(".gitignore", "c.py\n");
    index.refresh();
    assert_eq!(paths(&index, own), ["a.py"]);
}

#[test]
fn ignored_denied_and_secret_files_are_never_sent() {
    let settings = r#"{"permissions": {"deny": ["Read(private/**)"], "ask": ["Read(ask.py)"]},
        "guards": {"secretFiles": {"include": ["keys.py"]}}}"#;
    let project = Project::new(&[(".gitignore", "build/\n"), (".harness/settings.json", settings)]);
    let withheld =
        ["build/out.py", "private/a.py", "ask.py", "keys.py", ".ssh/a.py", ".env", ".git/a.py"];
    for path in withheld.iter().chain(&["open.py"]) {
        project.put(path, "def token(): ...\n");
    }
    project.put("pem.py", "token = '-----BEGIN PRIVATE KEY-----'\n");
    let outside = Project::new(&[("far.py", "def token(): ...\n")]);
    std::os::unix::fs::symlink(project.path("private/a.py"), project.path("link.py")).unwrap();
    std::os::unix::fs::symlink(outside.path(""), project.path("out")).unwrap();
    let index = project.index();
    let others = [
        "link.py",
        "out/far.py",
        "../far.py",
        "build/unsaved.py",
        "new/../private/a.py",
        "build/../ask.py",
    ];
    for path in withheld.into_iter().chain(others) {
        assert!(index.update(path, "def token(): ...\n").is_err(), "{path}");
        let error = index.prompt(&cursor(path, "‸"), 4_000).unwrap_err();
        assert!(error.to_string().contains("is never sent"), "{error}");
    }
    assert_eq!(paths(&index, "token()\n‸"), ["open.py"]);
}

/// Knows that a car is an automobile, and fails if it is told to.
struct Synonyms(Log<String>, Arc<Mutex<bool>>);

#[async_trait]
impl Embedder for Synonyms {
    async fn embed(&self, request: EmbedRequest) -> Result<Embeddings, ModelError> {
        if *self.1.lock().unwrap() {
            return Err(ModelError::new(ModelErrorKind::Overloaded, "it is down"));
        }
        self.0.lock().unwrap().extend_from_slice(request.texts());
        let vector = |text: &String| match text.contains("car") || text.contains("automobile") {
            true => vec![1.0, 0.0],
            false => vec![0.0, 1.0],
        };
        Ok(Embeddings::new(request.texts().iter().map(vector).collect()))
    }
}

#[tokio::test]
async fn vectors_find_what_words_do_not_and_are_asked_for_once() {
    let files = [
        ("a.py", "print(automobile)\n"),
        ("b.py", "drive(bike)\n"),
        ("c.py", "cook()\n"),
        (".ssh/d.py", "hidden\n"),
    ];
    let project = Project::new(&files);
    let (embedded, is_down, warnings) =
        (Log::default(), Arc::new(Mutex::new(false)), Log::default());
    let collected = warnings.clone();
    let completer = Completer::new(project.index())
        .embedder(Synonyms(embedded.clone(), is_down.clone()))
        .on_warning(move |it| collected.lock().unwrap().push(it.to_owned()));
    completer.refresh().await;
    completer.refresh().await;
    let found = async |text| {
        let snippets = completer.prompt(&cursor("own.py", text)).await.unwrap().snippets;
        snippets.into_iter().map(|it| it.path).collect::<Vec<_>>()
    };
    assert_eq!(found("drive(car)\n‸").await, ["b.py", "a.py"]);
    assert_eq!(found("drive(car)\nx‸").await, ["b.py", "a.py"]);
    assert!(completer.prompt(&cursor(".env", "hidden\n‸")).await.is_err());
    assert_eq!(
        *embedded.lock().unwrap(),
        ["print(automobile)", "drive(bike)", "cook()", "drive(car)"]
    );

    *is_down.lock().unwrap() = true;
    assert_eq!(found("drive(car, 2)\n‸").await, ["b.py"]);
    assert!(warnings.lock().unwrap()[0].contains("it is down"));
}
