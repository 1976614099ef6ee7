//! Code that a project has ruled out, in the syntax of ast-grep, whose matcher runs on our trees.

use std::borrow::Cow;
use std::path::Path;

use ast_grep_config::{DeserializeEnv, RuleCore, SerializableRuleCore};
use ast_grep_core::matcher::PatternBuilder;
use ast_grep_core::tree_sitter::{LanguageExt, StrDoc};
use ast_grep_core::{AstGrep, Pattern, PatternError};
use serde::Deserialize;
use serde_json::{Value, json};

use super::globs::Globs;
use super::{PatternRule, Violation};
use crate::language::Language;
use crate::{Source, one_line};

/// Each language's names, and its files' extensions.
const LANGUAGES: [(&[&str], &[&str]); 8] = [
    (&["python", "py"], &["py"]),
    (&["javascript", "js", "jsx"], &["js"]),
    (&["typescript", "ts", "tsx"], &["ts", "tsx"]),
    (&["rust", "rs"], &["rs"]),
    (&["go", "golang"], &["go"]),
    (&["java"], &["java"]),
    (&["c"], &["c", "h"]),
    (&["cpp", "c++"], &["cc"]),
];

/// Rules for code, ready to judge.
pub struct Patterns(Vec<Rule>);

struct Rule {
    /// Its pattern, as messages give it.
    name: String,
    /// All of its matcher.
    key: String,
    message: String,
    paths: Globs,
    exclude: Globs,
    /// For each language in which it can be read.
    matchers: Vec<(Grammar, RuleCore)>,
}

impl Patterns {
    /// The error says which rule is malformed, and how.
    pub fn new(rules: &[PatternRule]) -> Result<Self, String> {
        let read =
            |rule| Rule::new(rule).map_err(|why| format!("the pattern `{}` {why}", name_of(rule)));
        rules.iter().map(read).collect::<Result<_, _>>().map(Self)
    }

    /// Whether there is no rule.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A warning for each rule that applies to no file.
    pub fn unmatched(&self, paths: &[&str]) -> Vec<String> {
        let applies = |rule: &Rule, path: &str| {
            rule.covers(path)
                && Language::of(Path::new(path)).and_then(|it| rule.matcher(it)).is_some()
        };
        let unused = self.0.iter().filter(|rule| !paths.iter().any(|path| applies(rule, path)));
        let why = "its paths match none in a language in which it is one whole piece of code";
        unused
            .map(|rule| format!("the pattern `{}` applies to no file: {why}", rule.name))
            .collect()
    }

    /// The matches in one file, sorted.
    pub fn violations(&self, path: &str, source: &Source) -> Vec<Violation> {
        self.violations_after_move(path, path, source)
    }

    /// The same for a file that was moved, and is still under the rules for its former path.
    pub fn violations_after_move(
        &self,
        path: &str,
        former: &str,
        source: &Source,
    ) -> Vec<Violation> {
        let rules = self.0.iter().filter(|rule| rule.covers(path) || rule.covers(former));
        let rules: Vec<_> =
            rules.filter_map(|it| Some((it, it.matcher(source.language)?))).collect();
        if rules.is_empty() {
            return Vec::new();
        }
        let (src, tree) = (source.text.clone(), source.tree.clone());
        let code = AstGrep::doc(StrDoc { src, tree, lang: Grammar(source.language) });
        let mut found = Vec::new();
        for (rule, matcher) in rules {
            for matched in code.root().find_all(matcher) {
                let text = matched.text();
                let line = matched.start_pos().line() + 1;
                let end_line = line + text.trim_end().matches('\n').count();
                let subject = without_layout(&text);
                let around = source.definition_at(line).map_or("", |it| it.full_name());
                found.push(Violation {
                    path: path.into(),
                    line,
                    end_line,
                    message: format!(
                        "matches the forbidden pattern `{}`. {}",
                        rule.name, rule.message
                    ),
                    rule: rule.key.clone(),
                    // An edit inside a long match does not make it a new one.
                    context: [around, if line == end_line { &subject } else { "" }].join(" "),
                    subject,
                });
            }
        }
        found.sort();
        found
    }
}

/// The start of some code, without what a formatter changes.
fn without_layout(code: &str) -> String {
    code.chars().filter(|c| !c.is_whitespace() && !"'\",;".contains(*c)).take(500).collect()
}

fn name_of(rule: &PatternRule) -> String {
    let rule = &rule.matcher["rule"];
    one_line(&rule["pattern"].as_str().map_or_else(|| rule.to_string(), String::from), 120)
}

impl Rule {
    fn new(rule: &PatternRule) -> Result<Self, String> {
        if rule.message.trim().is_empty() {
            return Err("needs a message that says what to do instead".into());
        }
        let wanted = rule.language.as_ref().map(|name| name.to_lowercase());
        let named =
            LANGUAGES.iter().filter(|it| wanted.as_deref().is_none_or(|name| it.0.contains(&name)));
        let languages = named
            .flat_map(|it| it.1)
            .filter_map(|it| Language::of(&Path::new("_").with_extension(it)));
        let (mut matchers, mut problem) = (Vec::new(), None);
        for grammar in languages.map(Grammar) {
            match grammar.compile(&rule.matcher) {
                Ok(matcher) => matchers.push((grammar, matcher)),
                Err(why) => _ = problem.get_or_insert(why),
            }
        }
        if matchers.is_empty() {
            let known = LANGUAGES.map(|it| it.0[0]).join(", ");
            return Err(problem.map_or_else(
                || format!("is for a language that this build cannot parse; the names are {known}"),
                |why| format!("cannot be used: {why}"),
            ));
        }
        Ok(Self {
            name: name_of(rule),
            key: rule.matcher.to_string(),
            message: rule.message.trim().into(),
            paths: Globs::or_all(&rule.paths).map_err(|why| format!("has bad paths: {why}"))?,
            exclude: Globs::new(&rule.exclude)
                .map_err(|why| format!("has a bad exclusion: {why}"))?,
            matchers,
        })
    }

    fn covers(&self, path: &str) -> bool {
        self.paths.matches(path) && !self.exclude.matches(path)
    }

    fn matcher(&self, language: &Language) -> Option<&RuleCore> {
        self.matchers.iter().find(|it| it.0.0.extension() == language.extension()).map(|it| &it.1)
    }
}

#[derive(Clone, Copy)]
struct Grammar(&'static Language);

impl Grammar {
    fn compile(self, matcher: &Value) -> Result<RuleCore, String> {
        let mut matcher = matcher.clone();
        self.put_calls_in_context(&mut matcher);
        let rule = SerializableRuleCore::deserialize(matcher).map_err(|error| error.to_string())?;
        rule.get_matcher(DeserializeEnv::new(self)).map_err(|error| {
            let first: &dyn std::error::Error = &error;
            std::iter::successors(Some(first), |it| it.source()).last().unwrap_or(first).to_string()
        })
    }

    /// Outside a function, Go and C read a call as something else, and the pattern would match nothing.
    fn put_calls_in_context(self, rule: &mut Value) {
        let (start, end) = match self.0.extension() {
            "go" => ("func _() { ", " }"),
            "c" | "cc" => ("void _() { ", "; }"),
            _ => return,
        };
        if let Some(pattern) = rule.get("pattern").and_then(Value::as_str).map(str::trim) {
            let context = [start, pattern, end].concat();
            let text = ast_grep_core::Language::pre_process_pattern(&self, &context);
            let is_call = StrDoc::try_new(&text, self).is_ok_and(|code| {
                let root = code.tree.root_node();
                let node = root.descendant_for_byte_range(start.len(), text.len() - end.len());
                node.is_some_and(|node| node.kind() == "call_expression")
            });
            if is_call {
                rule["pattern"] = json!({"context": context, "selector": "call_expression"});
            }
        }
        match rule {
            Value::Array(rules) => rules.iter_mut().for_each(|it| self.put_calls_in_context(it)),
            Value::Object(rules) => rules.values_mut().for_each(|it| self.put_calls_in_context(it)),
            _ => {}
        }
    }
}

impl ast_grep_core::Language for Grammar {
    /// Stands for `$` in the languages whose names cannot have one.
    fn expando_char(&self) -> char {
        if matches!(self.0.extension(), "js" | "ts" | "tsx" | "java") { '$' } else { 'µ' }
    }

    fn pre_process_pattern<'q>(&self, pattern: &'q str) -> Cow<'q, str> {
        let (mut text, mut rest) = (String::new(), pattern);
        while let Some(at) = rest.find('$') {
            let after = rest[at..].trim_start_matches('$');
            let count = rest.len() - at - after.len();
            let is_hole =
                count == 3 || after.starts_with(|c: char| c.is_ascii_uppercase() || c == '_');
            text.push_str(&rest[..at]);
            text.extend(std::iter::repeat_n(
                if is_hole { self.expando_char() } else { '$' },
                count,
            ));
            rest = after;
        }
        (text + rest).into()
    }

    fn kind_to_id(&self, kind: &str) -> u16 {
        self.get_ts_language().id_for_node_kind(kind, true)
    }

    fn field_to_id(&self, field: &str) -> Option<u16> {
        self.get_ts_language().field_id_for_name(field).map(u16::from)
    }

    fn build_pattern(&self, builder: &PatternBuilder<'_>) -> Result<Pattern, PatternError> {
        let pattern = builder.build(|text| StrDoc::try_new(text, *self))?;
        // ast-grep would take it, and match nothing.
        match pattern.has_error() {
            true => Err(PatternError::Parse(
                "it is not a whole expression, statement or definition".into(),
            )),
            false => Ok(pattern),
        }
    }
}

impl LanguageExt for Grammar {
    fn get_ts_language(&self) -> tree_sitter::Language {
        (self.0.grammar)()
    }
}
