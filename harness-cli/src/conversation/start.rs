//! From flags to a conversation that is ready for its first message.

use std::path::Path;

use futures::TryStreamExt;
use harness_core::{Budget, EventKind, Session};
use harness_sdk::__private::history_file;
use harness_sdk::Project;
use harness_sdk::chat::Chat;

use super::approver::TerminalApprover;
use super::keyboard::Keyboard;
use super::screen::Screen;
use super::style::Style;
use super::{Conversation, trust};
use crate::agent::describe;
use crate::args::RunArgs;
use crate::problem::Problem;
use crate::resume::{LEFT_UNFINISHED_KEY, earlier_session, remove_unused_fork, restore_run_flags};
use crate::signals::{INTERRUPTED, Signals};

/// Talks until the user leaves, and gives the exit status.
pub(crate) async fn run(mut args: RunArgs, project: &Project, home: &Path) -> Result<u8, Problem> {
    let (mut screen, mut keyboard, mut signals) =
        (Screen::new(), Keyboard::open()?, Signals::listen()?);
    if !args.access.trust && !args.access.bare {
        let answer = tokio::select! {
            status = signals.next() => Err(status),
            answer = trust::ask(&mut screen, &mut keyboard, project) => answer?.ok_or(INTERRUPTED),
        };
        screen.end_line();
        match answer {
            Ok(once) => args.access.trust = once,
            Err(status) => return Ok(status),
        }
    }

    let earlier = earlier_session(&args.session, project).await?;
    let mut goes_on = false;
    if let Some(session) = &earlier {
        goes_on = is_unfinished(session, project).await?;
        restore_run_flags(&mut args, session, goes_on);
    }
    // A check that passes already would end each run before the model had read the message.
    args.goal.counted_at_start.extend(args.goal.until.clone());
    args.goal.verify.splice(..0, std::mem::take(&mut args.goal.until));
    // A limit on spending that began anew with each message would limit nothing.
    let (usd, tokens) = (args.limits.max_budget_usd.take(), args.limits.max_total_tokens.take());
    let budgets = usd.map(Budget::usd).into_iter().chain(tokens.map(Budget::tokens));

    let (person, questions) = TerminalApprover::new();
    let building = async {
        let agent = describe(&args, project, home)?.interactive(true);
        let agent = agent.approver(person.clone()).respondent(person);
        Ok(budgets.fold(agent, |agent, budget| agent.budget(budget)).build().await?)
    };
    let built = tokio::select! {
        status = signals.next() => Err(Problem { message: "stopped".into(), status }),
        built = building => built,
    };
    let agent = match built {
        Ok(agent) => agent,
        Err(problem) => {
            return Err(remove_unused_fork(
                earlier.filter(|_| args.session.fork_session),
                project,
                problem,
            )
            .await);
        }
    };
    let chat = Chat::new(agent)?;
    earlier.into_iter().for_each(|session| chat.enter(session));
    let mut conversation = Conversation {
        history: history_file(project)?,
        project: project.clone(),
        has_cost_limit: usd.is_some(),
        queued: Default::default(),
        context_tokens: None,
        exit: None,
        args,
        chat,
        questions,
        screen,
        keyboard,
        signals,
    };
    conversation.open(goes_on).await?;
    conversation.talk().await
}

/// Whether the last run stopped short, and nobody has since chosen to leave it so.
pub(super) async fn is_unfinished(session: &Session, project: &Project) -> Result<bool, Problem> {
    if !session.pending().await?.is_empty() {
        return Ok(true);
    }
    if session.context().state(LEFT_UNFINISHED_KEY) == Some(true) {
        return Ok(false);
    }
    let (mut events, mut is_unfinished) =
        (project.sessions().events(session.id(), 0).await?, false);
    while let Some(event) = events.try_next().await? {
        match event.kind {
            EventKind::Started { .. } => is_unfinished = true,
            EventKind::Ended { status, .. } => is_unfinished = !status.is_done(),
            EventKind::Rewound { .. } => is_unfinished = false,
            _ => {}
        }
    }
    Ok(is_unfinished)
}

impl Conversation {
    async fn open(&mut self, goes_on: bool) -> Result<(), Problem> {
        let earlier = self.chat.session();
        if self.args.session.session_id.is_some() {
            self.session().await?;
            self.args.session.session_id = None;
        }
        self.greet();
        let Some(session) = earlier else { return Ok(()) };
        self.show_last_exchange(&session).await?;
        if goes_on && self.answer_pending(&session).await? {
            self.screen.gap();
            self.screen.say(Style::Dim, "Going on with the unfinished run.");
            self.turn(None).await?;
        }
        Ok(())
    }

    fn greet(&mut self) {
        let model = format!("{} · {}", env!("CARGO_PKG_VERSION"), self.chat.model_info().name);
        let folder = format!("· {}", self.project.folder().display());
        self.screen.gap();
        self.screen
            .row(0, &[(Style::Bold, "harness"), (Style::Plain, &model), (Style::Dim, &folder)]);
        for check in &self.args.goal.verify {
            self.screen.say(Style::Dim, &format!("The model may stop only when `{check}` passes."));
        }
        self.screen.say(Style::Dim, "/help lists the commands. Ctrl-D leaves.");
    }
}
