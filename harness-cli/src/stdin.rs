//! Standard input of a single run. It is read only when a flag says so, as a script may be sharing
//! it with the command, in a `while read` loop or as its own text.

use std::io::{self, IsTerminal, Read};

use crate::problem::Problem;
use crate::stop::detached;
use crate::terminal::note;

/// Larger than any model's window.
const MAX_BYTES: u64 = 16 << 20;

pub(crate) async fn read() -> Result<String, Problem> {
    let read = || {
        let mut bytes = Vec::new();
        io::stdin().take(MAX_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = detached(read).await?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Problem::misuse(
            "the prompt is over 16 MiB; put the bulk in a file for the agent to read",
        ));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Problem::misuse(
            "standard input is not UTF-8; save it as that, or convert it with iconv",
        )),
    }
}

/// `prompt` with all of standard input after it.
pub(crate) async fn attach(prompt: String) -> Result<String, Problem> {
    if io::stdin().is_terminal() {
        return Err(Problem::misuse("--stdin needs a pipe or a file, and this is a terminal"));
    }
    let text = read().await?;
    if text.trim().is_empty() {
        note("warning: standard input is empty, so --stdin attaches nothing");
        return Ok(prompt);
    }
    Ok(format!("{prompt}\n\n<stdin>\n{}\n</stdin>", text.trim_end_matches(['\r', '\n'])))
}

/// Warns if bytes are waiting, and says whether it did. It takes none, and never waits for any.
pub(crate) fn warn_if_unread() -> bool {
    let is_waiting = !io::stdin().is_terminal()
        && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0);
    if is_waiting {
        note(
            "warning: standard input is not read; --stdin attaches it to the prompt, and </dev/null ends this warning",
        );
    }
    is_waiting
}
