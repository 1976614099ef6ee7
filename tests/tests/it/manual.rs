//! The manual and the READMEs: their links lead somewhere, their Rust is compiled as it is shown,
//! and the tutorial does what it says.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in entries(folder) {
        if path.is_dir() {
            files.extend(files_under(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            files.push(path);
        }
    }
    files
}

fn crates() -> impl Iterator<Item = PathBuf> {
    entries(root()).filter(|path| path.join("Cargo.toml").exists())
}

/// Every page, by its real path.
fn pages() -> BTreeMap<PathBuf, Page> {
    let readmes = crates().map(|folder| folder.join("README.md")).filter(|path| path.exists());
    let top = ["README.md", "CONTRIBUTING.md"].map(|name| root().join(name));
    let paths = files_under(&root().join("docs"), "md").into_iter().chain(readmes).chain(top);
    paths.map(|path| (path.canonicalize().unwrap(), Page::read(&path))).collect()
}

#[derive(Default)]
struct Page {
    anchors: BTreeSet<String>,
    links: Vec<String>,
    blocks: Vec<Block>,
}

struct Block {
    /// The heading that it stands under.
    heading: String,
    /// What follows the opening fence, such as `rust,no_run`.
    info: String,
    text: String,
}

impl Block {
    /// Rustdoc takes a block that names no language for Rust.
    fn is_rust(&self) -> bool {
        self.info.is_empty() || self.info.starts_with("rust")
    }
}

impl Page {
    fn read(path: &Path) -> Self {
        let markdown = fs::read_to_string(path).unwrap();
        let mut page = Self::default();
        let (mut heading, mut info, mut text) = (String::new(), String::new(), String::new());
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    info = match kind {
                        CodeBlockKind::Fenced(info) => info.into_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::Text(more) | Event::Code(more) => text.push_str(&more),
                Event::End(TagEnd::Heading(_)) => {
                    heading = text.clone();
                    page.add_anchor(&heading);
                }
                Event::End(TagEnd::CodeBlock) => {
                    let (heading, info, text) = (heading.clone(), info.clone(), text.clone());
                    page.blocks.push(Block { heading, info, text });
                }
                _ => {}
            }
        }
        page
    }

    /// As GitHub makes them: in lower case, without punctuation, and numbered when repeated.
    fn add_anchor(&mut self, heading: &str) {
        let mut first = heading.to_lowercase().replace(' ', "-");
        first.retain(|c| c.is_alphanumeric() || c == '-' || c == '_');
        let (mut anchor, mut repeats) = (first.clone(), 0);
        while !self.anchors.insert(anchor) {
            repeats += 1;
            anchor = format!("{first}-{repeats}");
        }
    }
}

/// The real path of the file that `relative` names in the file `from`, if there is one.
fn resolve(from: &Path, relative: &str) -> Option<PathBuf> {
    match relative {
        "" => Some(from.into()),
        _ => from.parent()?.join(relative).canonicalize().ok(),
    }
}

#[track_caller]
fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let (pages, mut broken) = (pages(), Vec::new());
    for (path, page) in &pages {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let has_anchor =
                |target| pages.get(&target).is_some_and(|to| to.anchors.contains(anchor));
            if !resolve(path, file).is_some_and(|target| anchor.is_empty() || has_anchor(target)) {
                broken.push(format!("{}: {link} leads nowhere", path.display()));
            }
        }
    }
    assert_none(&broken);
}

#[test]
fn no_rust_block_hides_a_line_or_is_ignored() {
    let mut faults = Vec::new();
    for (path, page) in pages() {
        for block in page.blocks.iter().filter(|block| block.is_rust()) {
            let hides = block.text.lines().any(|line| line.split_whitespace().next() == Some("#"));
            if hides || block.info.contains("ignore") {
                faults.push(format!("{}: the block under {:?}", path.display(), block.heading));
            }
        }
    }
    assert_none(&faults);
}

#[test]
fn every_page_is_in_the_index() {
    let docs = root().join("docs").canonicalize().unwrap();
    let (index, mut pages) = (docs.join("README.md"), pages());
    for link in pages.remove(&index).unwrap().links {
        if let Some(listed) = resolve(&index, &link) {
            pages.remove(&listed);
        }
    }
    let unlisted: Vec<_> = pages.into_keys().filter(|path| path.starts_with(&docs)).collect();
    assert!(unlisted.is_empty(), "add these to docs/README.md: {unlisted:#?}");
}

#[test]
fn every_page_with_rust_is_compiled() {
    let mut pages = pages();
    pages.retain(|_, page| page.blocks.iter().any(Block::is_rust));

    let list = fs::read_to_string(root().join("tests/src/lib.rs")).unwrap();
    let listed = list.split('"').filter(|quoted| quoted.ends_with(".md"));
    let mut compiled: Vec<_> =
        listed.map(|page| root().join(page).canonicalize().unwrap()).collect();
    let folders = crates().map(|folder| folder.join("src")).filter(|folder| folder.exists());
    for source in folders.flat_map(|folder| files_under(&folder, "rs")) {
        let code = fs::read_to_string(&source).unwrap();
        let included = code.split("doc = include_str!(\"").skip(1);
        compiled.extend(included.filter_map(|rest| resolve(&source, rest.split('"').next()?)));
    }
    let forgotten: Vec<_> = pages.keys().filter(|path| !compiled.contains(path)).collect();
    assert!(forgotten.is_empty(), "add these to tests/src/lib.rs: {forgotten:#?}");
}

fn tutorial() -> Vec<Block> {
    Page::read(&root().join("docs/tutorial.md")).blocks
}

#[test]
fn the_steps_of_the_tutorial_add_up_to_its_whole_program() {
    let (blocks, mut program) = (tutorial(), String::new());
    for block in blocks.iter().filter(|block| block.heading.starts_with(char::is_numeric)) {
        if block.is_rust() {
            program = format!("{program}\n{}", block.text);
        } else if block.info == "diff" {
            let [before, after] = ['+', '-'].map(|left_out| {
                let lines = block.text.lines().filter(|line| !line.starts_with(left_out));
                lines.map(|line| format!("{}\n", &line[1..])).collect::<String>()
            });
            assert_eq!(program.matches(&before).count(), 1, "where does this go?\n{}", block.text);
            program = program.replace(&before, &after);
        }
    }
    assert_eq!(program.trim_start(), blocks.last().unwrap().text);
    let (_purpose, built) = include_str!("../../src/tutorial.rs").split_once('\n').unwrap();
    assert_eq!(program, built);
}

#[test]
fn the_tutorial_runs_out_of_budget_and_resumes_as_its_page_shows() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &[&str]| {
        let mut program = Command::new(env!("CARGO_BIN_EXE_tutorial"));
        let output = program.args(arguments).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let last_word = |text: &str| text.split_whitespace().last().unwrap().to_owned();
    let listings: Vec<_> = tutorial().into_iter().filter(|block| block.info == "console").collect();
    let [.., stopped, resumed] = &listings[..] else { panic!("the page shows too few runs") };

    let first = run(&[]);
    let (id, id_on_page) = (last_word(&first), last_word(&stopped.text));
    assert_eq!(format!("$ cargo run -q\n{first}"), stopped.text.replace(&id_on_page, &id));

    let second = run(&[&id]);
    let file = fs::read_to_string(folder.path().join("french.txt")).unwrap();
    let shown = format!("$ cargo run -q -- {id_on_page}\n{second}$ cat french.txt\n{file}");
    assert_eq!(shown, resumed.text);
}
