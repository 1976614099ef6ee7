//! The question of trust, asked before anything of the project's runs.

use harness_sdk::Project;

use super::keyboard::Keyboard;
use super::screen::Screen;
use super::style::Style;
use crate::problem::Problem;

/// Whether the project is to be trusted for this start alone. `None` is Esc or Ctrl-D.
pub(super) async fn ask(
    screen: &mut Screen,
    keyboard: &mut Keyboard,
    project: &Project,
) -> Result<Option<bool>, Problem> {
    loop {
        let grants = project.grants()?;
        if grants.is_empty() || project.is_trusted()? {
            return Ok(Some(false));
        }
        if keyboard.wait_for_typing_pause().await.is_none() {
            return Ok(None);
        }
        screen.gap();
        screen.say(Style::Bold, "? This folder's files would run or grant:");
        for of_file in grants.chunk_by(|a, b| a.file == b.file) {
            screen.quote("  ", Style::Dim, &of_file[0].file.to_string_lossy());
            for grant in of_file {
                screen.quote("  │ ", Style::Plain, &grant.what);
            }
        }
        let prompt = "  Trust them? [y]es until they change, [o]nce, or [n]o: ";
        let remembers = loop {
            let Some(answer) = keyboard.answer(screen, prompt).await else { return Ok(None) };
            match answer.to_lowercase().as_str() {
                "y" | "yes" => break true,
                "o" | "once" => break false,
                "n" | "no" => return Ok(Some(false)),
                _ => {}
            }
        };
        // The answer is for what was shown.
        if project.grants()? != grants {
            screen.say(Style::Yellow, "  They changed while you were reading.");
        } else if remembers {
            project.trust()?;
        } else {
            return Ok(Some(true));
        }
    }
}
