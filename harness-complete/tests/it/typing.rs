//! When the model is asked while someone types.

use std::time::Duration;

use harness_complete::{Filler, Typing};
use harness_core::model::model_fn;
use tokio::sync::mpsc;

use crate::support::{Log, Project, chat, cursor};

const SUGGESTED: &str = "total(prices) + shipping(order)";

fn typing(project: &Project) -> (Typing, Log<String>) {
    let (filler, shown) = chat(|_| SUGGESTED.into());
    (Typing::new(project.completer(filler)), shown)
}

#[tokio::test(start_paused = true)]
async fn it_is_quiet_where_a_suggestion_would_be_in_the_way_unless_it_is_asked() {
    let project = Project::new(&[]);
    for (earlier, now, speaks) in [
        (&["x =\n"][..], "x = ‸\n", true),
        (&["x = a\n"], "x = ‸\n", false),
        (&["x = \n", "x = a\n"], "x = ‸\n", false),
        (&["x = a\n", "x = \n"], "x = a‸\n", true),
        (&["x = a + b\n", "x = \n"], "x = a + b‸\n", false),
        (&["x = \n"], "x = pasted(from, afar)‸\n", false),
        (&["x = \n"], "x = chosen_from_a_menu‸\n", true),
        (&["if x:"], "if x:\n    ‸", true),
        (&["x = a\ny = \n"], "x = \ny = ‸\n", true),
        (&[], "x = pri‸ce\n", false),
        (&[], "x = ‸ + a_long_name\n", false),
        (&[], "x = f(g([‸]));\n", true),
    ] {
        let (typing, shown) = typing(&project);
        earlier.iter().for_each(|text| typing.update("a.py", text));
        assert_eq!(typing.suggest(cursor("a.py", now)).await.unwrap().is_some(), speaks, "{now}");
        assert_eq!(shown.lock().unwrap().len(), usize::from(speaks));
        assert!(typing.invoke(cursor("a.py", now)).await.unwrap().is_some(), "{now}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_burst_of_keys_is_one_request_and_typing_the_suggestion_is_none() {
    let project = Project::new(&[]);
    let (typing, shown) = typing(&project);
    let mut burst = Vec::new();
    for text in ["x‸", "x ‸", "x =‸", "x = ‸"] {
        burst.push(tokio::spawn(typing.suggest(cursor("a.py", text))));
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    assert_eq!(burst.pop().unwrap().await.unwrap().unwrap().unwrap(), SUGGESTED);
    for stale in burst {
        assert_eq!(stale.await.unwrap().unwrap(), None);
    }
    for typed in [1, 2, 20] {
        let rest = typing.suggest(cursor("a.py", &format!("x = {}‸", &SUGGESTED[..typed]))).await;
        assert_eq!(rest.unwrap().unwrap(), SUGGESTED[typed..]);
    }
    assert_eq!(shown.lock().unwrap().len(), 1);
    typing.suggest(cursor("a.py", &format!("x = {}z‸", &SUGGESTED[..20]))).await.unwrap();
    assert_eq!(shown.lock().unwrap().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn an_edit_cancels_the_request_that_is_under_way() {
    let (started, mut requests) = mpsc::unbounded_channel();
    let model = model_fn(async move |_| {
        let (_alive, dropped) = mpsc::channel::<()>(1);
        started.send(dropped).unwrap();
        std::future::pending().await
    });
    let project = Project::new(&[]);
    let typing = Typing::new(project.completer(Filler::chat(model)));
    let answer = tokio::spawn(typing.suggest(cursor("a.py", "x = ‸")));
    let mut request = requests.recv().await.unwrap();
    typing.update("a.py", "x = 1");
    assert_eq!((answer.await.unwrap().unwrap(), request.recv().await), (None, None));
}

#[tokio::test(start_paused = true)]
async fn unsaved_text_of_another_file_is_retrieved_until_it_is_closed() {
    let project = Project::new(&[("tax.py", "def saved_tax(): ...\n")]);
    let (typing, shown) = typing(&project);
    typing.update("tax.py", "def unsaved_tax(): ...\n");
    typing.invoke(cursor("a.py", "import tax\n‸")).await.unwrap();
    typing.close("tax.py");
    typing.invoke(cursor("a.py", "import tax\nx = ‸")).await.unwrap();
    let shown = shown.lock().unwrap();
    assert!(
        shown[0].contains("def unsaved_tax") && shown[1].contains("def saved_tax"),
        "{shown:?}"
    );
}
