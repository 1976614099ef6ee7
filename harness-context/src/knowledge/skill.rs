//! Skills and slash commands, which differ only in how their files are laid out.

use std::path::{Path, PathBuf};

use super::declared::Declared;
use super::dialect::Dialect;
use super::inline_shell::{Part, parts, parts_in_spans_too};
use super::markdown::one_line;
use super::reader::Reader;
use super::{Load, Rule, front_matter};

/// The longest that the Agent Skills specification allows.
pub(super) const MAX_DESCRIPTION_CHARS: usize = 1024;

/// A procedure that is read only once it is started: by the user with `/name`, or by the model
/// with the `Skill` tool.
#[derive(Clone, Debug, Default)]
pub struct Skill {
    name: String,
    description: String,
    when_to_use: Option<String>,
    argument_hint: Option<String>,
    body: String,
    is_user_only: bool,
    is_model_only: bool,
    allowed_tools: Vec<String>,
    disallowed_tools: Vec<String>,
    model: Option<String>,
    /// Absolute, as the folders are.
    file: Option<PathBuf>,
    folder: Option<PathBuf>,
    plugin_root: Option<PathBuf>,
    plugin_data: Option<PathBuf>,
    /// What `allowed-tools` says, trusted or not.
    pub(crate) asked_tools: Vec<String>,
    /// Whether a subagent carries it out, and which.
    pub(super) forks: bool,
    pub(super) agent: Option<String>,
    /// With `paths`, its line waits outside the menu until work reaches one.
    pub(super) announcement: Option<Rule>,
    counts_quoted_shell: bool,
    pub(super) argument_names: Vec<String>,
    /// The number of the first argument.
    pub(super) counts_from: usize,
    pub(super) is_untrusted: bool,
}

impl Skill {
    /// A skill that both the user and the model may start. `body` may have `$ARGUMENTS`, `$0`,
    /// `@file` and inline shell.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        body: impl Into<String>,
    ) -> Self {
        let (name, description, body) = (name.into(), description.into(), body.into());
        Self { name, description, body, ..Self::default() }
    }

    /// Keeps the model from starting it, or knowing of it.
    pub fn user_only(self) -> Self {
        Self { is_user_only: true, ..self }
    }

    /// Keeps it from being a slash command.
    pub fn model_only(self) -> Self {
        Self { is_model_only: true, ..self }
    }

    /// Sets what a list of commands shows after its name, such as `<file>`.
    pub fn with_argument_hint(self, hint: impl Into<String>) -> Self {
        Self { argument_hint: Some(hint.into()), ..self }
    }

    /// Sets the [rules that it pre-approves](Self::allowed_tools).
    pub fn with_allowed_tools(self, rules: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { allowed_tools: rules.into_iter().map(Into::into).collect(), ..self }
    }

    /// Names the [model that it asks for](Self::model).
    pub fn with_model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// Its name, without the slash.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is for. A file that does not say is described by its first lines.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// What its arguments are.
    pub fn argument_hint(&self) -> Option<&str> {
        self.argument_hint.as_deref()
    }

    /// Its text, before the arguments are filled in.
    pub fn body(&self) -> &str {
        &self.body
    }

    /// Whether it is a slash command.
    pub fn is_user_invocable(&self) -> bool {
        !self.is_model_only
    }

    /// Whether the model may start it.
    pub fn is_model_invocable(&self) -> bool {
        !self.is_user_only
    }

    /// Permission rules for the calls that need no approval while it is
    /// [in use](super::Knowledge::in_use). They are for the loop's policy to apply.
    pub fn allowed_tools(&self) -> &[String] {
        &self.allowed_tools
    }

    /// The same, for the calls that are denied.
    pub fn disallowed_tools(&self) -> &[String] {
        &self.disallowed_tools
    }

    /// The model that should answer while it is in use, as it names it.
    pub fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    /// Its inline shell commands, with its folders but no arguments filled in.
    pub(crate) fn shell_commands(&self) -> Vec<String> {
        self.shell_lines().map(|line| with_folders(line, self.folders())).collect()
    }

    /// Its file's absolute path.
    pub fn path(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The real path of the folder with its other files, if it is a `SKILL.md`.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// The folder that may be read while it is in use.
    pub(crate) fn granted_folder(&self) -> Option<&Path> {
        self.folder().filter(|_| !self.is_untrusted)
    }

    pub(crate) fn load(&self) -> Load {
        match self.announcement {
            _ if self.is_user_only => Load::Manual,
            Some(_) => Load::OnMatch,
            None => Load::OnRequest,
        }
    }

    pub(super) fn menu_text(&self) -> String {
        format!("{} {}", self.description, self.when_to_use.as_deref().unwrap_or_default())
    }

    pub(super) fn is_short_name(&self, name: &str) -> bool {
        self.plugin_root.is_some() && self.name.split_once(':').is_some_and(|(_, own)| own == name)
    }

    fn shell_lines(&self) -> impl Iterator<Item = &str> {
        let line = |part| match part {
            Part::Shell(line) => Some(line),
            Part::Text(_) => None,
        };
        let quoted = self.counts_quoted_shell.then(|| parts_in_spans_too(&self.body));
        let quoted: Vec<_> = quoted.into_iter().flatten().filter_map(line).collect();
        let real = parts(&self.body).into_iter().filter_map(line);
        quoted.clone().into_iter().chain(real.filter(move |line| !quoted.contains(line)))
    }

    /// The variables that name its folders, without the `CLAUDE_` or `CODEBUDDY_` before them.
    pub(super) fn folders(&self) -> impl Iterator<Item = (&'static str, String)> {
        let folders = [
            ("SKILL_DIR", self.folder().or(self.path().and_then(Path::parent))),
            ("PLUGIN_ROOT", self.plugin_root.as_deref()),
            ("PLUGIN_DATA", self.plugin_data.as_deref()),
        ];
        folders.into_iter().filter_map(|(name, folder)| Some((name, folder?.display().to_string())))
    }

    pub(super) fn read(
        name: String,
        path: &Path,
        folder: Option<&Path>,
        plugin_root: Option<&Path>,
        dialect: Dialect,
        reader: &mut Reader,
    ) -> Option<Self> {
        let text = reader.read(path)?;
        let (front, body) = front_matter::split(&text, path, reader);
        Declared::read(&name, path, plugin_root, &front, reader).keep(reader);
        let plugin = plugin_root.and(name.split_once(':')).map(|(plugin, _)| plugin);
        let plugin_data = plugin.and_then(|plugin| reader.data_of(plugin));
        let forks = front.is("context", "fork");
        // Inline shell is always Bash's.
        front.is("shell", "bash");
        let mut skill = Self {
            name,
            description: front.text("description").unwrap_or_else(|| summary(body)),
            when_to_use: front.text("when_to_use"),
            argument_hint: front.text("argument-hint"),
            body: body.trim().into(),
            is_user_only: front.flag("disable-model-invocation") == Some(true),
            is_model_only: front.flag("user-invocable") == Some(false),
            allowed_tools: Vec::new(),
            disallowed_tools: front.words("disallowed-tools").unwrap_or_default(),
            model: front.text("model").filter(|model| reader.permits_model(path, model)),
            file: Some(path.into()),
            // Installers link a skill's folder, and a rule for a link does not cover its target.
            folder: folder.and_then(|folder| reader.files().real(folder).ok()),
            plugin_root: plugin_root.map(Into::into),
            plugin_data,
            asked_tools: front.words("allowed-tools").unwrap_or_default(),
            forks,
            agent: forks.then(|| front.text("agent")).flatten(),
            announcement: None,
            counts_quoted_shell: reader.counts_quoted_shell,
            argument_names: front.words("arguments").unwrap_or_default(),
            counts_from: usize::from(dialect == Dialect::CodeBuddy),
            is_untrusted: !reader.is_trusted(),
        };
        let allowed = &skill.asked_tools;
        if !allowed.is_empty()
            && reader.permits(path, format!("allowed-tools {}", allowed.join(" ")))
        {
            skill.allowed_tools =
                allowed.iter().map(|rule| with_folders(rule, skill.folders())).collect();
        }
        for line in skill.shell_lines() {
            reader.permits(path, format_args!("the inline command `{line}`"));
        }
        if let Some(globs) = front.list("paths").filter(|it| !it.is_empty() && !skill.is_user_only)
        {
            let line = format!(
                "- {}: {}",
                skill.name,
                one_line(&skill.menu_text(), MAX_DESCRIPTION_CHARS)
            );
            skill.announcement = Some(Rule::announcing(line, path, globs, reader));
        }
        reader.note_ignored("skills and commands", path, front.unread());
        Some(skill)
    }
}

pub(super) fn with_folders(
    text: &str,
    folders: impl IntoIterator<Item = (&'static str, String)>,
) -> String {
    folders.into_iter().fold(text.into(), |text, (name, folder)| {
        text.replace(&format!("${{CLAUDE_{name}}}"), &folder)
            .replace(&format!("${{CODEBUDDY_{name}}}"), &folder)
    })
}

/// The title, if there is one, and the first paragraph.
fn summary(body: &str) -> String {
    let mut lines = body.lines().map(str::trim).skip_while(|line| line.is_empty()).peekable();
    let title =
        lines.next_if(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#'));
    let is_prose = |line: &&str| !line.is_empty() && !line.starts_with(['#', '`', '!']);
    let paragraph: Vec<_> = lines.skip_while(|line| !is_prose(line)).take_while(is_prose).collect();
    let paragraph = Some(paragraph.join(" ")).filter(|paragraph| !paragraph.is_empty());
    one_line(&title.into_iter().chain(paragraph.as_deref()).collect::<Vec<_>>().join(": "), 200)
}
