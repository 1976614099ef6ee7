//! [`Router`]: picks a model for each task.

use std::fmt;
use std::sync::Arc;

use harness_core::message::{Block, Role};
use harness_core::model::{ModelError, ModelErrorKind, ModelInfo, Reply, Request};
use harness_core::{Message, Model, async_trait};
use xxhash_rust::xxh3::xxh3_64;

use crate::combined_info::combined_info;

/// Picks a model for each task by a rule, and keeps to it, since a switch loses the prompt cache.
///
/// The rule is asked when the user gives a new prompt, and not while calls are being answered.
/// The choice is kept in the session, so it holds after a resume.
///
/// ```no_run
/// use harness_providers::{Router, model};
///
/// let router = Router::new(|task| if task.prompt().text().contains("SQL") { "data" } else { "chat" })
///     .route("data", model("anthropic/claude-opus-5-5").build()?)
///     .route("chat", model("deepseek/deepseek-flash").build()?);
/// # Ok::<(), harness_providers::ConfigError>(())
/// ```
#[derive(Clone)]
pub struct Router {
    routes: Vec<(String, Arc<dyn Model>)>,
    rule: Arc<dyn Fn(&Routing<'_>) -> String + Send + Sync>,
}

/// A new task, as a [`Router`]'s rule sees it.
#[derive(Debug)]
pub struct Routing<'a> {
    request: &'a Request,
    prompt: &'a Message,
    current: Option<&'a str>,
}

impl Routing<'_> {
    /// The user's latest message.
    pub fn prompt(&self) -> &Message {
        self.prompt
    }

    /// The task's first request, and through it the run's values.
    pub fn request(&self) -> &Request {
        self.request
    }

    /// The route that the session's previous task took.
    pub fn current(&self) -> Option<&str> {
        self.current
    }
}

impl Router {
    /// A router whose `rule` names one of its [routes](Self::route). Any other name fails the
    /// request.
    pub fn new<N: Into<String>>(rule: impl Fn(&Routing<'_>) -> N + Send + Sync + 'static) -> Self {
        Self { routes: Vec::new(), rule: Arc::new(move |task| rule(task).into()) }
    }

    /// Routes by how big the prompt looks, a guess from its length and its English words.
    ///
    /// A prompt of over 2,000 characters, or one that asks to design, refactor, migrate or
    /// investigate, is `large`. One line of up to 200 characters that only asks a question, or for
    /// a summary or a translation, is `light`. The rest are `everyday`. A session never moves to a
    /// smaller model, as a short follow-up belongs to the work before it.
    pub fn by_size(large: impl Model, everyday: impl Model, light: impl Model) -> Self {
        Self::new(size).route("everyday", everyday).route("large", large).route("light", light)
    }

    /// Adds a route, in place of any other of that name.
    pub fn route(mut self, name: impl Into<String>, model: impl Model) -> Self {
        let name = name.into();
        self.routes.retain(|(other, _)| *other != name);
        self.routes.push((name, Arc::new(model)));
        self
    }

    fn model(&self, route: &str) -> Option<&dyn Model> {
        self.routes.iter().find(|(name, _)| name == route).map(|(_, model)| &**model)
    }

    fn choose(&self, request: &Request) -> Result<&dyn Model, ModelError> {
        let messages = request.messages();
        let is_prompt = |message: &&Message| message.role() == Role::User && !message.is_note();
        let since_reply =
            || messages.iter().rev().take_while(|last| last.role() != Role::Assistant);
        let starts_task = since_reply().all(|last| last.role() == Role::User)
            && since_reply().any(|last| is_prompt(&last));

        // A side request, such as a summary, has its own system prompt and so its own choice.
        let names: Vec<_> = self.routes.iter().map(|(name, _)| name.as_str()).collect();
        let hash = xxh3_64(request.system().as_bytes()) ^ xxh3_64(names.join("\n").as_bytes());
        let (session, key) = (request.run().session(), format!("router/{hash:016x}"));
        let kept = session.state::<(String, String)>(&key);
        let current = kept.as_ref().and_then(|(route, _)| self.model(route));
        if let (Some(model), false) = (current, starts_task) {
            return Ok(model);
        }

        // A retry or a compaction can make the same task look new.
        let blank = Message::user("");
        let prompt = messages.iter().rfind(is_prompt).or(messages.last()).unwrap_or(&blank);
        let task = format!("{:016x}", xxh3_64(prompt.text().as_bytes()));
        if let Some(model) = current.filter(|_| kept.as_ref().is_some_and(|kept| kept.1 == task)) {
            return Ok(model);
        }
        let current = kept.as_ref().map(|(route, _)| route.as_str());
        let route = (self.rule)(&Routing { request, prompt, current });
        let failed = |message| ModelError::new(ModelErrorKind::Other, message);
        let model = self.model(&route).ok_or_else(|| {
            failed(format!("the router's rule chose {route:?}; it must choose one of {names:?}"))
        })?;
        session
            .set_state(key, &(route, task))
            .map_err(|error| failed("the route cannot be saved".into()).with_source(error))?;
        Ok(model)
    }
}

#[async_trait]
impl Model for Router {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        let model = self.choose(&request)?;
        request.send_to(model).await
    }

    /// The first route's name, with the smallest window and the dearest price of all the routes.
    fn info(&self) -> ModelInfo {
        combined_info(self.routes.iter().map(|(_, model)| model))
    }

    fn delegates(&self) -> bool {
        true
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.routes.iter().map(|(name, m)| (name, m.info().name))).finish()
    }
}

fn size(task: &Routing<'_>) -> &'static str {
    const LARGE_STEMS: &[&str] =
        &["architect", "design", "investigat", "migrat", "redesign", "refactor", "rewrit"];
    const LIGHT_OPENINGS: &[&str] =
        &["what", "where", "which", "who", "when", "list", "summarise", "summarize", "translate"];
    const WORK: &[&str] = &["add", "change", "fix", "implement", "remove", "update", "write"];

    let text = task.prompt().text().trim().to_lowercase();
    let length = text.chars().count();
    let words = || text.split(|c: char| !c.is_alphanumeric());
    let is_file = |block: &Block| matches!(block, Block::Image(_) | Block::Document(_));
    let has_file = task.prompt().content().iter().any(is_file);
    let is_light = length <= 200
        && !text.contains('\n')
        && !has_file
        && words().next().is_some_and(|first| LIGHT_OPENINGS.contains(&first))
        && !words().any(|word| WORK.contains(&word));
    let is_large = length > 2_000
        || !is_light && words().any(|word| LARGE_STEMS.iter().any(|stem| word.starts_with(stem)));
    match task.current() {
        current if is_large || current == Some("large") => "large",
        None | Some("light") if is_light => "light",
        _ => "everyday",
    }
}
