//! Takes runs' steps from a task queue, and does them with a loop.

use std::fmt;
use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use harness_core::store::SessionInfo;
use harness_core::{BoxError, Event, Loop, Task};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};

use crate::activities::{Activities, HEARTBEAT};
use crate::step::StepRunner;
use crate::workflow::RunWorkflow;
use crate::{Client, Error};

/// How long a workflow waits for the worker that has it cached, which may be dead.
const STICKY_TIME: Duration = Duration::from_secs(2);
const WORKFLOW_TASKS: usize = 100;

/// Does the steps of any run on its task queue, of any owner.
#[must_use = "a worker does nothing until it is run"]
pub struct Worker {
    client: Client,
    runner: StepRunner,
    max_steps: usize,
    shutdown_grace: Duration,
    heartbeat_interval: Duration,
}

impl Worker {
    /// A worker for `agent`, whose store must hold the same sessions as the client's.
    pub fn new(client: &Client, agent: Loop) -> Self {
        let runner = StepRunner {
            agent,
            inbox: client.inbox.clone(),
            prepare: Box::new(|task, _| async { Ok(task) }.boxed()),
            on_event: Box::new(|_| {}),
        };
        let shutdown_grace = Duration::from_secs(30);
        Self {
            client: client.clone(),
            runner,
            max_steps: 100,
            shutdown_grace,
            heartbeat_interval: HEARTBEAT,
        }
    }

    /// Gives each run what cannot be stored (values, a budget, a workspace, limits) from its
    /// session's owner and labels. It is called before every step, and must give the same tools and
    /// instructions each time. If it fails or takes over 120 s, the step is tried again.
    pub fn prepare<F, Fut>(mut self, prepare: F) -> Self
    where
        F: FnOnce(Task, SessionInfo) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<Task, BoxError>> + Send + 'static,
    {
        self.runner.prepare = Box::new(move |task, info| prepare.clone()(task, info).boxed());
        self
    }

    /// Shows you the events of this worker's steps as they happen, with those that are not logged,
    /// such as streaming text. It must not block.
    pub fn on_event(mut self, on_event: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.runner.on_event = Box::new(on_event);
        self
    }

    /// How many steps it does at once: 100 by default, and at least 1. Each has a session open.
    pub fn max_steps(self, steps: usize) -> Self {
        Self { max_steps: steps.max(1), ..self }
    }

    /// How long its steps have to finish at shutdown: 30 s by default. Those that do not are
    /// dropped, as in a crash, and go to another worker.
    pub fn shutdown_grace(self, shutdown_grace: Duration) -> Self {
        Self { shutdown_grace, ..self }
    }

    /// The longest time between a step's heartbeats: 1 s by default, and at least that. Temporal
    /// Cloud bills each one, and a running tool hears of a cancellation with the next. They are
    /// always sent within four fifths of the [timeout](Client::heartbeat_timeout).
    pub fn heartbeat_interval(self, interval: Duration) -> Self {
        Self { heartbeat_interval: interval.max(HEARTBEAT), ..self }
    }

    /// Works until `shutdown` completes and its steps have ended. Its runs go on elsewhere.
    ///
    /// This future is not `Send`, so await it in `main` or a `join!`. Steps run on all the runtime's threads.
    pub async fn run_until(self, shutdown: impl Future) -> Result<(), Error> {
        let failed = |error: BoxError| Error::temporal("run a Temporal worker", error);
        let slots = FixedSizeSlotSupplier::new;
        let tuner = TunerHolder::builder()
            .workflow_task_slot_supplier(slots(WORKFLOW_TASKS))
            .activity_task_slot_supplier(slots(self.max_steps))
            .local_activity_task_slot_supplier(slots(1))
            .nexus_task_slot_supplier(slots(1));
        let options = WorkerOptions::new(&self.client.task_queue)
            .tuner(tuner.build())
            .graceful_shutdown_period(self.shutdown_grace)
            .sticky_queue_schedule_to_start_timeout(STICKY_TIME)
            // A cancellation comes in the answer to a heartbeat, so none is held back for longer.
            .max_heartbeat_throttle_interval(self.heartbeat_interval)
            .register_activities(Activities(self.runner))
            .register_workflow::<RunWorkflow>()
            .map_err(|error| failed(error.into()))?;
        let runtime = Runtime::from_current_tokio(Default::default())
            .map_err(|error| failed(error.into()))?;
        let mut worker =
            temporalio_sdk::Worker::new(&runtime, self.client.temporal, options.build())
                .map_err(|error| failed(error.into()))?;

        let stop = worker.shutdown_handle();
        let mut working = pin!(worker.run());
        let worked = tokio::select! {
            worked = &mut working => worked,
            _ = shutdown => {
                stop();
                working.await
            }
        };
        worked.map_err(|error| failed(error.into()))
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker")
            .field("task_queue", &self.client.task_queue)
            .field("agent", &self.runner.agent)
            .finish_non_exhaustive()
    }
}
