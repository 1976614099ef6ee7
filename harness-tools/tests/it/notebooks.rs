//! Notebooks, read and changed as their cells.

use harness_tools::{ApplyPatch, Edit, Grep, Preview, Read, Write};
use serde_json::{Value, json};

use crate::support::{Project, assert_has};

const NOTEBOOK: &str = r##"{
 "cells": [
  {
   "cell_type": "markdown",
   "id": "a",
   "metadata": {},
   "source": "# Caf\u00e9\n<cell 9 code>"
  },
  {
   "cell_type": "code",
   "execution_count": 1,
   "id": "b",
   "metadata": {"scale": 1.50},
   "outputs": [
    {"output_type": "stream", "name": "stdout", "text": ["rate = 1\n", "done\n"]},
    {"output_type": "display_data", "data": {"image/png": "iVBORw0KGgo=", "text/plain": "<Figure>"}},
    {"output_type": "error", "ename": "KeyError", "evalue": "'x'", "traceback": []}
   ],
   "source": [
    "rate = 1\n",
    "plot(\"a\")"
   ]
  }
 ],
 "metadata": {"kernelspec": {"name": "python3"}},
 "nbformat": 4,
 "nbformat_minor": 5
}
"##;

fn project(notebook: &str) -> Project {
    let project = Project::new();
    project.put("a.ipynb", notebook);
    project
}

async fn edit(project: &Project, old: &str, new: &str) -> Result<String, String> {
    let input = json!({"file_path": "a.ipynb", "old_string": old, "new_string": new});
    project.call(Edit::new(), input).await
}

fn cells(project: &Project) -> Vec<Value> {
    serde_json::from_str::<Value>(&project.text("a.ipynb")).unwrap()["cells"]
        .as_array()
        .unwrap()
        .clone()
}

#[tokio::test]
async fn a_notebook_is_read_and_searched_as_its_cells() {
    let project = project(NOTEBOOK);
    let page = project.ok(Read::new(), json!({"file_path": "a.ipynb"})).await;
    let wanted = "1\t<cell 1 markdown>\n2\t# Café\n3\t\\<cell 9 code>\n4\t<cell 2 code>\n5\trate = 1\n6\tplot(\"a\")\n\
        7\t<output> [image/png] [KeyError: 'x'] rate = 1\\ndone\n[A notebook.";
    assert!(page.starts_with(wanted), "{page}");
    let input = json!({"pattern": "plot|iVBOR", "output_mode": "content"});
    assert_eq!(project.ok(Grep::new(), input).await, "a.ipynb:6:plot(\"a\")");
}

#[tokio::test]
async fn an_edit_changes_one_source_and_no_other_byte() {
    let saved: [fn(&str) -> String; 2] =
        [str::to_owned, |text| format!("\u{feff}{}", text.replace('\n', "\r\n"))];
    for saved in saved {
        let project = project(&saved(NOTEBOOK));
        let result = edit(&project, "rate = 1", "rate = 2\nshow(\"é\")").await.unwrap();
        assert_has(&result, &["changed cell 2", "Outputs are from before"]);
        let wanted = NOTEBOOK
            .replace("    \"rate = 1\\n\",", "    \"rate = 2\\n\",\n    \"show(\\\"é\\\")\\n\",");
        assert_eq!(project.text("a.ipynb"), saved(&wanted));
    }
}

#[tokio::test]
async fn cells_are_added_and_removed_and_the_others_keep_their_outputs() {
    for new in ["<cell code>\nimport os\n<cell 2 code>", "<cell 2 code>\nimport os\n<cell 3 code>"]
    {
        let project = project(NOTEBOOK);
        let before = cells(&project);
        assert_has(&edit(&project, "<cell 2 code>", new).await.unwrap(), &["added cell 2."]);
        let after = cells(&project);
        assert_eq!([&after[0], &after[2]], [&before[0], &before[1]]);
        let id = after[1]["id"].as_str().unwrap();
        assert_eq!(
            after[1],
            json!({"cell_type": "code", "execution_count": null, "id": id, "metadata": {}, "outputs": [], "source": ["import os"]})
        );
        assert_has(
            &edit(&project, "<cell 2 code>\nimport os\n", "").await.unwrap(),
            &["removed 1 cell"],
        );
        assert_eq!(project.text("a.ipynb"), NOTEBOOK);
    }
}

#[tokio::test]
async fn an_edit_may_quote_an_output() {
    let project = project(NOTEBOOK);
    let output = "<output> [image/png] [KeyError: 'x'] rate = 1\\ndone";
    edit(&project, output, &format!("{output}\n<cell markdown>\nThe end")).await.unwrap();
    assert_eq!(cells(&project)[2]["source"], json!(["The end"]));
}

#[tokio::test]
async fn an_edit_that_fits_no_cell_is_refused() {
    let project = project(NOTEBOOK);
    for (old, new, cause) in [
        ("<cell 1 markdown>\n", "", "outside any cell"),
        ("<cell 2 code>", "<cell 2 python>", "starts no cell"),
        ("plot('a')", "", "6\tplot(\"a\")"),
    ] {
        assert_has(&edit(&project, old, new).await.unwrap_err(), &[cause]);
    }
    assert_eq!(project.text("a.ipynb"), NOTEBOOK);
}

#[tokio::test]
async fn what_is_in_no_cell_is_edited_as_json_and_a_damaged_notebook_is_text() {
    let project = project(NOTEBOOK);
    edit(&project, "python3", "julia").await.unwrap();
    assert_eq!(project.text("a.ipynb"), NOTEBOOK.replace("python3", "julia"));
    project.put("a.ipynb", "{\"cells\": [");
    assert_eq!(project.ok(Read::new(), json!({"file_path": "a.ipynb"})).await, "1\t{\"cells\": [");
}

#[tokio::test]
async fn cells_that_are_written_whole_become_a_notebook() {
    let project = project(NOTEBOOK);
    let before = cells(&project);
    project.ok(Read::new(), json!({"file_path": "a.ipynb"})).await;
    let content = "<cell 2 code>\nrate = 1\nplot(\"a\")\n<cell markdown>\nThe end\n";
    project.ok(Write::new(), json!({"file_path": "a.ipynb", "content": content})).await;
    assert_eq!(cells(&project)[0], before[1]);

    std::fs::remove_file(project.path("a.ipynb")).unwrap();
    project.ok(Write::new(), json!({"file_path": "a.ipynb", "content": content})).await;
    assert_eq!(cells(&project)[1]["source"], json!(["The end"]));
}

#[tokio::test]
async fn a_patch_changes_cells_as_read_shows_them_or_else_the_json() {
    let project = project(NOTEBOOK);
    let shown = project.ok(Read::new(), json!({"file_path": "a.ipynb"})).await;
    let output = &shown[shown.find("<output>").unwrap()..].lines().next().unwrap();
    for chunks in [
        format!("@@\n-rate = 1\n+rate = 2\n@@\n plot(\"a\")\n {output}\n+<cell code>\n+done()"),
        r#"- "nbformat_minor": 5"#.to_owned() + "\n" + r#"+ "nbformat_minor": 6"#,
    ] {
        let patch = format!("*** Begin Patch\n*** Update File: a.ipynb\n{chunks}\n*** End Patch");
        project.ok(ApplyPatch::new(), json!({"input": patch})).await;
    }
    let saved: Value = serde_json::from_str(&project.text("a.ipynb")).unwrap();
    assert_eq!(saved["cells"][1]["source"], json!(["rate = 2\n", "plot(\"a\")"]));
    assert_eq!(
        (&saved["cells"][2]["source"], &saved["nbformat_minor"]),
        (&json!(["done()"]), &json!(6))
    );

    let added = "*** Delete File: a.ipynb\n*** Add File: a.ipynb\n+<cell raw>\n+x";
    let patch = format!("*** Begin Patch\n{added}\n*** End Patch");
    project.ok(ApplyPatch::new(), json!({"input": patch})).await;
    assert_eq!(cells(&project)[0]["source"], json!(["x"]));
}

#[tokio::test]
async fn a_notebook_behind_a_link_of_another_name_is_changed_as_read_shows_it() {
    let (old, new) = ("plot(\"a\")", "plot(\"b\")");
    let one = json!({"file_path": "latest", "old_string": old, "new_string": new});
    let patch = format!("*** Begin Patch\n*** Update File: latest\n-{old}\n+{new}\n*** End Patch");
    let wanted = NOTEBOOK.replace(r#"plot(\"a\")"#, r#"plot(\"b\")"#);
    let linked = || {
        let project = project(NOTEBOOK);
        std::os::unix::fs::symlink("a.ipynb", project.path("latest")).unwrap();
        project
    };

    let project = linked();
    assert_has(&project.ok(Read::new(), json!({"file_path": "latest"})).await, &[old]);
    let input = serde_json::from_value(one.clone()).unwrap();
    assert_eq!(Preview::of_edit(input, &project.workspace).await.unwrap().after, wanted);
    project.ok(Edit::new(), one).await;
    assert_eq!(project.text("a.ipynb"), wanted);

    let project = linked();
    project.ok(ApplyPatch::new(), json!({"input": patch})).await;
    assert_eq!(project.text("a.ipynb"), wanted);
}
