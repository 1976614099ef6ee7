//! The service, as its clients see it on loopback.

mod client;
mod lifetime;
mod postgres;
mod requests;
mod streams;

use std::path::Path;
use std::sync::Arc;

use harness_core::Model;
use harness_core::model::{Delta, model_fn};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinHandle;

use crate::settings::Settings;
use crate::{Service, agent};
use client::Client;

const ACME: &str = "acme-0123456789abcdef";
const GLOBEX: &str = "globex-0123456789abc==";

/// One instance of the service, in this process.
struct Instance {
    acme: Client,
    globex: Client,
    service: Arc<Service>,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<()>,
}

impl Instance {
    async fn on(folder: &Path, model: Arc<dyn Model>) -> Self {
        Self::with(&[("HARNESS_SESSIONS", folder.to_str().unwrap())], model).await
    }

    async fn with(variables: &[(&str, &str)], model: Arc<dyn Model>) -> Self {
        let tenants = format!("acme={ACME}, globex={GLOBEX}");
        let settings = settings(&[variables, &[("HARNESS_TENANTS", &tenants)]].concat()).unwrap();
        let service = Service::new(&settings, model).await.unwrap();
        let listener = crate::listen(&([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (stop, stopped) = oneshot::channel();
        let serve = service.clone().serve(listener, async { drop(stopped.await) });
        let serving = tokio::spawn(async { serve.await.unwrap() });
        let [acme, globex] = [ACME, GLOBEX].map(|token| Client::new(&url, token));
        Self { acme, globex, service, stop, serving }
    }

    async fn stop(self) {
        drop(self.stop);
        self.serving.await.unwrap();
    }
}

fn settings(variables: &[(&str, &str)]) -> Result<Settings, String> {
    Settings::read(|name| variables.iter().find(|it| it.0 == name).map(|it| it.1.into()))
}

/// The stand-in, without its pauses.
fn quick() -> Arc<dyn Model> {
    Arc::new(model_fn(async |request| Ok(agent::stand_in(&request))))
}

/// The stand-in, which says "Hm. " and then takes a permit for each reply.
fn gated(permits: usize) -> (Arc<dyn Model>, Arc<Semaphore>) {
    let gate = Arc::new(Semaphore::new(permits));
    let waits_at = gate.clone();
    let model = model_fn(async move |request| {
        request.emit(Delta::Text("Hm. "));
        waits_at.acquire().await.unwrap().forget();
        Ok(agent::stand_in(&request))
    });
    (Arc::new(model), gate)
}
