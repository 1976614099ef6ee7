//! Puts a question on the screen and reads its answer: about a call, a plan, or what the model asks.

use harness_sdk::tools::ask::Question;

use super::approver::{Choice, Topic};
use super::keyboard::Keyboard;
use super::proposal::Proposal;
use super::screen::Screen;
use super::style::Style;

pub(super) const PLAN_PROMPT: &str = "  Go ahead? [y]es, with all [e]dits, or [n]o and why: ";

/// `asker` is the subagent that asks. `None` is Esc or Ctrl-D.
pub(super) async fn ask(
    screen: &mut Screen,
    keyboard: &mut Keyboard,
    topic: &Topic,
    asker: Option<&str>,
) -> Option<Choice> {
    keyboard.wait_for_typing_pause().await?;
    match topic {
        Topic::Call(proposal) => approve(screen, keyboard, proposal, asker).await,
        Topic::Questions(questions) => {
            let mut answers = Vec::new();
            for question in questions {
                answers.push(answer(screen, keyboard, question, asker).await?);
            }
            Some(Choice::Answers(answers))
        }
    }
}

async fn approve(
    screen: &mut Screen,
    keyboard: &mut Keyboard,
    proposal: &Proposal,
    asker: Option<&str>,
) -> Option<Choice> {
    screen.gap();
    let (offers_always, offers_edits) = (!proposal.rules.is_empty(), proposal.offers_edits);
    let prompt = match proposal.plan() {
        Some(plan) => {
            screen.say(Style::Bold, "? Plan");
            screen.gap();
            screen.stream(plan);
            screen.end_reply();
            screen.gap();
            if offers_edits { PLAN_PROMPT } else { "  Go ahead? [y]es, or [n]o and why: " }.into()
        }
        None => {
            show(screen, proposal, asker);
            let always = if offers_always { " [a]lways," } else { "" };
            let edits = if offers_edits { " all [e]dits," } else { "" };
            format!("  Allow? [y]es,{always}{edits} or [n]o and why: ")
        }
    };
    loop {
        match choice(&keyboard.answer(screen, &prompt).await?) {
            Some(Choice::Always) if !offers_always => {}
            Some(Choice::AllEdits) if !offers_edits => {}
            None => {}
            choice => return choice,
        }
        screen.say(Style::Dim, "  Such as `y`, or `n use the other file`. Esc stops the run.");
    }
}

fn show(screen: &mut Screen, proposal: &Proposal, asker: Option<&str>) {
    let mut rows = proposal.show(screen, asker);
    for rule in &proposal.rules {
        rows += screen.quote("  ", Style::Dim, &format!("always would allow {rule}"));
    }
    if proposal.offers_edits {
        rows += screen.say(Style::Dim, "  e would allow all edits in this session");
    }
    if proposal.rules.is_empty() {
        rows += screen.quote("  ", Style::Yellow, &format!("asked because {}", proposal.reason));
    }
    if rows + 1 > screen.size().0 {
        screen
            .say(Style::Yellow, &format!("  This takes {rows} rows. Scroll up to see all of it."));
    }
}

pub(super) fn choice(answer: &str) -> Option<Choice> {
    let (word, rest) = answer.split_once([' ', ',', ':']).unwrap_or((answer, ""));
    match (word.to_lowercase().as_str(), rest.trim()) {
        ("y" | "yes", "") => Some(Choice::Once),
        ("a" | "always", "") => Some(Choice::Always),
        ("e" | "edits", "") | ("all", "edits") => Some(Choice::AllEdits),
        ("n" | "no", reason) => Some(Choice::No(reason.into())),
        _ => None,
    }
}

async fn answer(
    screen: &mut Screen,
    keyboard: &mut Keyboard,
    question: &Question,
    asker: Option<&str>,
) -> Option<Vec<String>> {
    let flat = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let header = Some(flat(&question.header)).filter(|it| !it.is_empty()).map(|it| it + ": ");
    let asker = asker.map(|asker| format!(" ({asker} asks)")).unwrap_or_default();
    let title = format!("{}{}{asker}", header.unwrap_or_default(), flat(&question.question));
    screen.gap();
    screen.item("? ", &[(Style::Bold, &title)]);
    for (number, option) in (1..).zip(&question.options) {
        let about = Some(flat(&option.description)).filter(|it| !it.is_empty());
        let about = about.map(|about| format!(" · {about}")).unwrap_or_default();
        let parts = [(Style::Plain, &*flat(&option.label)), (Style::Dim, &*about)];
        screen.item(&format!("  {number}. "), &parts);
    }
    let prompt = match (question.options.is_empty(), question.multi_select) {
        (true, _) => "  Your answer: ",
        (false, false) => "  A number, or your own words: ",
        (false, true) => "  Numbers, as in 1,2, or your own words: ",
    };
    Some(question.read_answer(&keyboard.answer(screen, prompt).await?))
}
