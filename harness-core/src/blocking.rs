//! The way in from code that is not async.

use std::sync::LazyLock;
use std::{panic, thread};

use tokio::runtime::{Builder, Handle};

/// One runtime serves every call and runs between them, so connections and servers stay alive.
static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().expect("a runtime");
    let handle = runtime.handle().clone();
    thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});

/// Waits for a run, an answer or any other future, from code that has no runtime.
///
/// ```
/// use harness_core::{AllowAll, Ask, Loop, block_on};
/// # use harness_core::model::{Reply, model_fn};
///
/// # fn main() -> Result<(), harness_core::BoxError> {
/// # let model = model_fn(async |_| Ok(Reply::text("Hello.")));
/// let text = block_on(model.ask("Say hello"))?;
///
/// let agent = Loop::builder(model, AllowAll).build()?;
/// assert_eq!(block_on(agent.run("Say hello"))?.text(), text);
/// # Ok(()) }
/// ```
///
/// It also works below async code, but holds that code's thread up meanwhile. In a tool or a hook, `await` instead.
///
/// # Panics
///
/// If the system refuses a thread or a file descriptor, as `#[tokio::main]` does.
#[doc(alias = "blocking", alias = "sync")]
pub fn block_on<F>(future: F) -> F::Output
where
    F: IntoFuture<IntoFuture: Send, Output: Send>,
{
    let future = future.into_future();
    if Handle::try_current().is_err() {
        return RUNTIME.block_on(future);
    }
    // Tokio lets no thread of its own wait.
    thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(future)).join())
        .unwrap_or_else(|payload| panic::resume_unwind(payload))
}
