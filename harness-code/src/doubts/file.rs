//! One version of a file: its scopes, and what each of them asserts.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::conventions::Conventions;
use super::paths;
use super::tokens::{Span, SplitSpan, TokenKind, Tokens, matches_any};
use crate::Source;

/// Scopes that are nested deeper count as part of the one around them.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// The file, a class, a module or a `describe`.
    Group,
    Test,
    Function,
}

pub(super) struct Scope {
    pub(super) name: String,
    /// With the names of the groups around it.
    pub(super) full_name: String,
    pub(super) role: Role,
    pub(super) part: SplitSpan,
    pub(super) parent: Option<usize>,
    pub(super) is_test_code: bool,
    /// Whether a later definition takes its name.
    pub(super) is_replaced: bool,
    /// The tokens that are in no scope inside it.
    pub(super) own: Vec<usize>,
    pub(super) assertions: Vec<Assertion>,
    pub(super) assignments: Vec<SplitSpan>,
    /// Each mark's text and line.
    pub(super) marks: Vec<(String, usize)>,
}

pub(super) struct Assertion {
    pub(super) text: String,
    pub(super) span: Span,
    /// How many branches, loops, handlers and functions of its scope are around it.
    pub(super) guards: usize,
}

pub(super) struct File<'a> {
    pub(super) path: &'a Path,
    pub(super) conventions: &'static Conventions,
    pub(super) tokens: Tokens,
    /// The first is the whole file, and each comes before those inside it.
    pub(super) scopes: Vec<Scope>,
    /// Each token's innermost scope.
    pub(super) scope_of: Vec<usize>,
    /// The tokens of assertions' messages.
    pub(super) messages: HashSet<usize>,
}

/// A scope, with the version of the file that it is in.
pub(super) type ScopeInFile<'a> = (&'a File<'a>, &'a Scope);

/// Whether two scopes have the same tokens, apart from those of the scopes inside them.
pub(super) fn has_same_code((old, was): ScopeInFile<'_>, (new, is): ScopeInFile<'_>) -> bool {
    old.tokens
        .significant(was.own.iter().copied())
        .eq(new.tokens.significant(is.own.iter().copied()))
}

impl<'a> File<'a> {
    pub(super) fn read(path: &'a Path, text: &str) -> Option<Self> {
        let conventions = Conventions::of(path)?;
        let tokens = Tokens::of(&Source::parse(path, text).ok()?);
        let scope_of = vec![0; tokens.all.len()];
        let mut file = Self {
            path,
            conventions,
            tokens,
            scopes: Vec::new(),
            scope_of,
            messages: HashSet::new(),
        };
        file.find_scopes();
        file.find_assertions();
        file.find_marks();
        Some(file)
    }

    pub(super) fn scope_at(&self, at: usize) -> &Scope {
        &self.scopes[self.scope_of.get(at).copied().unwrap_or(0)]
    }

    /// A scope, and then those around it.
    pub(super) fn outwards<'s>(&'s self, scope: &'s Scope) -> impl Iterator<Item = &'s Scope> {
        std::iter::successors(Some(scope), |scope| Some(&self.scopes[scope.parent?]))
    }

    pub(super) fn line_of(&self, scope: &Scope) -> usize {
        self.tokens.line(scope.part.span.start)
    }

    pub(super) fn is_automatic(&self, scope: &Scope) -> bool {
        self.tokens.has(scope.part.span.start..scope.part.second, self.conventions.automatic)
    }

    /// Whether a runner would run its tests. Python's go by a file's name, wherever it is.
    pub(super) fn is_picked_up(&self) -> bool {
        !self.conventions.redefines || paths::is_named_as_test(self.path)
    }

    fn find_scopes(&mut self) {
        let (tokens, conventions) = (&self.tokens, self.conventions);
        let is_test_file = paths::is_test(self.path);
        let mut found: Vec<_> =
            (0..tokens.all.len()).filter_map(|at| self.declared_by_call(at)).collect();
        found.retain(|_| is_test_file || conventions.inline_tests);
        for it in
            tokens.definitions.iter().filter(|it| !matches_any(&it.name, conventions.test_calls))
        {
            let head = it.part.span.start..it.part.second;
            let is_named = is_test_file && matches_any(&it.name, conventions.test_names);
            let role = match it.is_function {
                false => Role::Group,
                true if tokens.has(head.clone(), &["fixture", "func TestMain"]) => Role::Function,
                true if is_named || tokens.has(head, conventions.test_attributes) => Role::Test,
                true => Role::Function,
            };
            found.push((it.name.clone(), role, it.part.clone()));
        }
        found.sort_by_key(|(.., part)| (part.span.start, std::cmp::Reverse(part.span.end)));
        found.insert(
            0,
            (String::new(), Role::Group, SplitSpan { span: 0..tokens.all.len(), second: 0 }),
        );

        let mut last_of_name = HashMap::new();
        for (name, role, part) in found {
            let parent = (!self.scopes.is_empty())
                .then(|| self.scope_of.get(part.span.start).copied().unwrap_or(0));
            let around = parent.map(|parent| &self.scopes[parent]);
            let is_inner = |around: &Scope| {
                (around.is_test_code
                    && around.role != Role::Group
                    && (role != Role::Test || conventions.redefines))
                    || self.outwards(around).count() > MAX_DEPTH
            };
            if around.is_some_and(is_inner) {
                continue;
            }
            let full_name = match around.filter(|around| !around.full_name.is_empty()) {
                Some(around) => format!("{} > {name}", around.full_name),
                None => name.clone(),
            };
            let is_test_code = role == Role::Test
                || around.map_or(is_test_file, |around| around.is_test_code)
                || tokens
                    .has(part.span.start..part.second, &["[ cfg ( test", "[ cfg ( all ( test"]);
            let index = self.scopes.len();
            if let Some(earlier) =
                last_of_name.insert(full_name.clone(), index).filter(|_| conventions.redefines)
            {
                let span = self.scopes[earlier].part.span.clone();
                let inside = self.scopes[earlier..]
                    .iter_mut()
                    .take_while(|it| span.contains(&it.part.span.start));
                inside.for_each(|scope| scope.is_replaced = true);
            }
            self.scope_of[part.span.clone()].fill(index);
            let (own, assertions, assignments, marks) = Default::default();
            self.scopes.push(Scope {
                name,
                full_name,
                role,
                part,
                parent,
                is_test_code,
                is_replaced: false,
                own,
                assertions,
                assignments,
                marks,
            });
        }
        for (at, &scope) in self.scope_of.iter().enumerate() {
            self.scopes[scope].own.push(at);
        }
        for part in &self.tokens.assignments {
            let Some(token) = self.tokens.all.get(part.span.start) else { continue };
            let scope = self.scope_at(part.span.start);
            // A group's own are not those inside its closures, but a `describe` is one itself.
            let depth = self.outwards(scope).count() - 1;
            if scope.role != Role::Group || token.functions <= depth {
                self.scopes[self.scope_of[part.span.start]].assignments.push(part.clone());
            }
        }
    }

    /// A test or a group such as `it("adds", ...)` or `TEST(Cart, Adds) { ... }`.
    fn declared_by_call(&self, at: usize) -> Option<(String, Role, SplitSpan)> {
        let tokens = &self.tokens;
        let role = match tokens.first_match(at, self.conventions.test_calls) {
            Some(_) => Role::Test,
            None => tokens.first_match(at, self.conventions.group_calls).map(|_| Role::Group)?,
        };
        let mut span = tokens.chain(at);
        let open = tokens.all[span.end - 1].partner;
        if !tokens.is(at, TokenKind::Word)
            || (span.start != at && !tokens.matches(span.start, "t . test"))
            || tokens.text(open) != "("
        {
            return None;
        }
        let mut name = tokens.text(open + 1).trim_matches('"').to_owned();
        if tokens.text(span.end) == "{" {
            name =
                tokens.joined(open + 1..span.end - 1).replace("DISABLED_", "").replace(" , ", ".");
            span.end = tokens.all[span.end].partner + 1;
        } else if !(open..span.end).any(|at| tokens.text(at) == ",")
            && !tokens.is(open + 1, TokenKind::Literal)
        {
            return None;
        }
        Some((crate::one_line(&name, 200), role, SplitSpan { span, second: open + 2 }))
    }

    fn find_assertions(&mut self) {
        let (tokens, conventions) = (&self.tokens, self.conventions);
        let statements: HashMap<_, _> =
            tokens.asserts.iter().map(|span| (span.start, span.end)).collect();
        // Each has its place, what it checks, and where its message ends.
        let mut found: Vec<(usize, Span, usize)> = Vec::new();
        let mut open: Vec<(usize, usize)> = Vec::new();
        for (at, token) in tokens.all.iter().enumerate() {
            open.retain(|&(end, _)| at < end);
            let is_inside = open.last().is_some_and(|&(_, functions)| functions == token.functions);
            if token.token_kind != TokenKind::Word
                || token.is_import
                || is_inside
                || open.len() > MAX_DEPTH
                || !self.scope_at(at).is_test_code
            {
                continue;
            }
            if let Some(&end) = statements.get(&at) {
                let message = (end..tokens.all.len()).take_while(|&next| {
                    tokens.line(next) == tokens.line(end) && tokens.text(end) == ","
                });
                self.messages.extend(message);
                found.push((at, at..end, end));
                open.push((end, token.functions));
            } else if tokens.first_match(at, conventions.failures).is_some() {
                let whole = tokens.chain(at + usize::from(tokens.is(at + 1, TokenKind::Word)));
                let branch = token.branch.map(|branch| &tokens.branches[branch]);
                self.messages.extend(whole.clone());
                found.push((at, branch.map_or(at..at + 1, |it| it.span.start..it.second), 0));
                open.push((whole.end, token.functions));
            } else if tokens.first_match(at, conventions.assertions).is_some()
                && !matches!(tokens.before(at), "def" | "fn" | "func" | "function" | "void")
            {
                let whole = tokens.chain(at);
                let is_called = (at..whole.end).any(|at| matches!(tokens.text(at), "(" | "!"));
                if is_called || (token.text == "should" && whole.end > at + 1) {
                    open.push((whole.end, token.functions));
                    found.push((at, tokens.without_message(whole.clone(), conventions), whole.end));
                }
            }
        }
        for (index, (at, span, end)) in found.iter().enumerate() {
            self.messages.extend(span.end..*end);
            // Those in its callbacks stand for themselves.
            let inner = found[index + 1..].iter().take_while(|inner| inner.0 < span.end);
            let inner: HashSet<_> =
                inner.flat_map(|(_, span, end)| span.start..span.end.max(*end)).collect();
            let bracket = (*end > span.end).then(|| end - 1);
            let text = tokens.joined(span.clone().filter(|at| !inner.contains(at)).chain(bracket));
            let scope = &mut self.scopes[self.scope_of[*at]];
            let outside = tokens
                .all
                .get(scope.part.second.saturating_sub(1))
                .filter(|_| scope.parent.is_some())
                .map_or(0, |it| it.guards);
            let guards = tokens.all[*at].guards.saturating_sub(outside)
                + usize::from(matches!(tokens.before(span.start), "&&" | "||" | "and" | "or"));
            scope.assertions.push(Assertion { text, span: span.clone(), guards });
        }
    }

    fn find_marks(&mut self) {
        let tokens = &self.tokens;
        for scope in self.scopes.iter_mut().filter(|it| it.is_test_code && it.parent.is_some()) {
            if let Some(branch) = tokens.all.get(scope.part.span.start).and_then(|it| it.branch) {
                let SplitSpan { span, second } = &tokens.branches[branch];
                scope.marks.push((
                    tokens.joined((span.start..*second).take(100)),
                    tokens.line(span.start),
                ));
            }
        }
        // A mark that is only given a name counts where the name is used.
        let is_alias = |part: &&SplitSpan| {
            tokens.text(part.span.start) != "pytestmark"
                && tokens.has(
                    part.second..part.span.end.min(part.second + 3),
                    &["mark .", "unittest . skip*"],
                )
        };
        let aliases: Vec<_> = self.scopes[0]
            .assignments
            .iter()
            .filter(is_alias)
            .map(|it| it.span.clone())
            .take(100)
            .collect();
        for at in 0..tokens.all.len() {
            let is_aliased = tokens.before(at) == "@"
                && aliases.iter().any(|span| tokens.text(span.start) == tokens.text(at));
            let is_mark = tokens.first_match(at, self.conventions.marks).is_some()
                && !tokens.matches(at, "[ cfg ( test )");
            if !(is_mark || is_aliased)
                || aliases.iter().any(|span| span.contains(&at))
                || tokens.all[at].is_import
            {
                continue;
            }
            let end = match tokens.all[at].partner {
                partner if partner > at => partner + 1,
                _ if matches!(tokens.text(at + 1), ":" | "=") => tokens.chain(at + 2).end,
                _ => tokens.chain(at + usize::from(tokens.is(at, TokenKind::Sign))).end,
            };
            let mut scope = self.scope_of[at];
            // The call that declares a test holds its body too, and a reason may be reworded.
            let declared = &self.scopes[scope];
            let end = if end == declared.part.span.end && at < declared.part.second {
                declared.part.second.saturating_sub(2)
            } else {
                end
            };
            let words = (at..end.max(at + 1))
                .take(100)
                .filter(|&at| !tokens.text(at).starts_with('"') || !tokens.text(at).contains(' '));
            let mark = (tokens.joined(words), tokens.line(at));
            // An attribute on an import or a field is about no test.
            if declared.role == Role::Group
                && tokens.before(at) == "#"
                && at >= declared.part.second
            {
                continue;
            }
            if declared.role == Role::Function && self.is_automatic(declared) {
                scope = declared.parent.unwrap_or(0);
            }
            self.scopes[scope].marks.push(mark);
        }
    }
}
