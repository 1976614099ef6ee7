//! Rules: instructions that say when they apply.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

use super::dialect::Dialect;
use super::document::{Document, Tag};
use super::instructions::InstructionFiles;
use super::reader::{Reader, name_below};
use super::{Load, front_matter};

/// Instructions that apply always, on a matching path, on the model's request, or when the user
/// writes `@name`.
#[derive(Clone, Debug)]
pub struct Rule {
    name: String,
    description: Option<String>,
    globs: Vec<String>,
    /// The project's folder, from the one that the globs start in.
    project_offset: PathBuf,
    load: Load,
    document: Document,
    imports: Vec<Document>,
    /// What it takes in and what it leaves out. Compiled on first use, to keep the start quick.
    matchers: Arc<OnceLock<[GlobSet; 2]>>,
}

impl Rule {
    /// A rule that always applies.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        let name = name.into();
        Self {
            document: Document::new(Tag::Rule, &name, text.into()),
            name,
            description: None,
            globs: Vec::new(),
            project_offset: PathBuf::new(),
            load: Load::Always,
            imports: Vec::new(),
            matchers: Arc::default(),
        }
    }

    /// Holds it back until a call reads or writes a path that matches. A glob with no slash matches
    /// at any depth, and one that starts with `!` leaves paths out.
    pub fn on_paths(self, globs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let globs = globs.into_iter().map(Into::into).collect();
        Self { globs, load: Load::OnMatch, matchers: Arc::default(), ..self }
    }

    /// Lists it with the skills, for the model to ask for.
    pub fn on_request(self, description: impl Into<String>) -> Self {
        Self { description: Some(description.into()), load: Load::OnRequest, ..self }
    }

    /// Holds it back until a prompt has `@name`.
    pub fn manual(self) -> Self {
        Self { load: Load::Manual, ..self }
    }

    /// Its name: for a file, the path below the rules folder, without the extension.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it says that it is about.
    pub fn description(&self) -> Option<&str> {
        self.description.as_deref()
    }

    /// The globs that it names, even if it applies always.
    pub fn globs(&self) -> &[String] {
        &self.globs
    }

    /// When it reaches the model.
    pub fn load(&self) -> Load {
        self.load
    }

    /// What it says.
    pub fn text(&self) -> &str {
        &self.document.text
    }

    /// Its file, from the project's folder if it is inside.
    pub fn path(&self) -> Option<&Path> {
        self.document.path.as_deref()
    }

    /// Itself, then what it imports.
    pub(super) fn documents(&self) -> impl Iterator<Item = &Document> {
        std::iter::once(&self.document).chain(&self.imports)
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        let name = name.trim_end_matches(".mdc").trim_end_matches(".md");
        self.name == name || self.name.rsplit('/').next() == Some(name)
    }

    /// Whether it loads [on paths](Self::on_paths), and this one, from the project's folder, is among them.
    pub fn matches(&self, path: &Path) -> bool {
        if self.load != Load::OnMatch {
            return false;
        }
        let [taken, left_out] = self.matchers.get_or_init(|| {
            [false, true].map(|negated| {
                let patterns = self.globs.iter().filter(|glob| glob.starts_with('!') == negated);
                let mut set = GlobSetBuilder::new();
                for glob in patterns.filter_map(|pattern| parse(pattern).ok()).flatten() {
                    set.add(glob);
                }
                set.build().unwrap_or_default()
            })
        });
        let path = self.project_offset.join(path);
        taken.is_match(&path) && !left_out.is_match(&path)
    }

    pub(super) fn bad_globs(&self) -> impl Iterator<Item = String> {
        let errors = self.globs.iter().filter_map(|glob| Some((glob, parse(glob).err()?)));
        errors.map(|(glob, error)| {
            format!(
                "{}: the glob {glob:.200} matches nothing: {}",
                self.document.name,
                error.kind()
            )
        })
    }

    /// What tells the model of a skill once work reaches one of the skill's `globs`.
    pub(super) fn announcing(
        line: String,
        path: &Path,
        globs: Vec<String>,
        reader: &mut Reader,
    ) -> Self {
        let document = Document::of_file(Tag::Skills, reader.display_path(path), line);
        let project_offset = reader.project_offset();
        let rule = Self { document, project_offset, ..Self::new("", "").on_paths(globs) };
        rule.bad_globs().for_each(|warning| reader.add_warning(warning));
        rule
    }

    /// The rule in the file at `path`, below `folder`, unless it is disabled.
    pub(super) fn read(
        folder: &Path,
        path: &Path,
        dialect: Dialect,
        reader: &mut Reader,
    ) -> Option<Self> {
        let real = reader.locate(path)?;
        let text = reader.text_of(path)?;
        let (front, body) = front_matter::split(&text, path, reader);
        if front.flag("enabled") == Some(false) {
            return None;
        }
        let paths = front.list("paths").filter(|paths| !paths.is_empty());
        let always = match (dialect, front.flag("alwaysApply")) {
            (Dialect::Claude, _) if paths.is_some() => false,
            (_, Some(declared)) => declared,
            (Dialect::Cursor, None) => false,
            (_, None) => {
                paths.is_none() && front.list("globs").is_none_or(|globs| globs.is_empty())
            }
        };
        let globs = paths.or_else(|| front.list("globs")).unwrap_or_default();
        let description = front.text("description");
        reader.note_ignored("rules", path, front.unread());
        let load = match () {
            () if always => Load::Always,
            () if !globs.is_empty() => Load::OnMatch,
            () if description.is_some() => Load::OnRequest,
            () => Load::Manual,
        };
        if always && !reader.has_room(path, body) {
            return None;
        }

        let (mut imports, always_loaded_bytes) =
            (InstructionFiles::default(), reader.instruction_bytes);
        if dialect != Dialect::Cursor {
            imports.imports(path, real, body, dialect.import_depth(), reader);
        }
        if !always {
            reader.instruction_bytes = always_loaded_bytes;
        }
        let name = name_below(folder, path, "/");
        let rule = Self {
            name: name.strip_suffix("/RULE").unwrap_or(&name).into(),
            description,
            globs,
            project_offset: reader.project_offset(),
            load,
            document: Document::of_file(Tag::Rule, reader.display_path(path), body),
            imports: imports.documents,
            matchers: Arc::default(),
        };
        rule.bad_globs().for_each(|warning| reader.add_warning(warning));
        Some(rule)
    }
}

/// The pattern as a `.gitignore` would mean it: what it names, and all below that.
fn parse(pattern: &str) -> Result<Vec<Glob>, globset::Error> {
    let is_from_windows = !pattern.contains('/') && !pattern.contains("\\[");
    let pattern = if is_from_windows { pattern.replace('\\', "/") } else { pattern.into() };
    let pattern = pattern.trim_start_matches('!').trim_end_matches('/');
    let from_root = match pattern.contains('/') {
        true => pattern.trim_start_matches("./").trim_start_matches('/').to_owned(),
        false => format!("**/{pattern}"),
    };
    let glob =
        |text: &str| GlobBuilder::new(text).literal_separator(true).empty_alternates(true).build();
    // `src/*` means the files in that folder, and not those further down.
    let below =
        if from_root.ends_with('*') { from_root.clone() } else { format!("{from_root}/**") };
    let mut globs = vec![glob(&from_root)?, glob(&below)?];
    // Web frameworks have folders with names such as `[id]`.
    if pattern.contains('[') {
        let literal = [from_root, below].map(|text| text.replace('[', "\\["));
        globs.extend(literal.iter().filter_map(|text| glob(text).ok()));
    }
    Ok(globs)
}
