//! A bad network between a store and the server.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Network {
    Sound,
    /// Each statement runs, and the first time its connection breaks in place of the answer.
    LosesAnswers,
    /// Connections break, and new ones too.
    Down,
    /// Connections stay open and carry nothing, ever again.
    Silent,
}

pub(super) struct Relay {
    pub(super) url: String,
    network: watch::Sender<Network>,
    lost: Arc<Mutex<HashSet<Vec<u8>>>>,
}

impl Relay {
    pub(super) async fn to(url: &str) -> Self {
        let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = url.replace(&server, &listener.local_addr().unwrap().to_string());
        let relay = Self {
            url: format!("{url}&sslmode=disable"),
            network: watch::Sender::new(Network::Sound),
            lost: Arc::default(),
        };
        let (network, lost) = (relay.network.subscribe(), relay.lost.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let server = TcpStream::connect(&server).await.unwrap();
                tokio::spawn(carry(client, server, network.clone(), lost.clone()));
            }
        });
        relay
    }

    pub(super) fn set(&self, network: Network) {
        self.network.send_replace(network);
    }

    pub(super) fn answers_lost(&self) -> usize {
        self.lost.lock().unwrap().len()
    }
}

async fn carry(
    mut client: TcpStream,
    mut server: TcpStream,
    network: watch::Receiver<Network>,
    lost: Arc<Mutex<HashSet<Vec<u8>>>>,
) -> std::io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    loop {
        let (mut up, mut down) = (Vec::with_capacity(1 << 16), Vec::with_capacity(1 << 16));
        let length = tokio::select! {
            length = client.read_buf(&mut up) => length?,
            length = server.read_buf(&mut down) => length?,
        };
        let network = *network.borrow();
        match network {
            Network::Silent => std::future::pending().await,
            _ if network == Network::Down || length == 0 => return Ok(()),
            _ => {}
        }
        server.write_all(&up).await?;
        client.write_all(&down).await?;
        // A Bind message: its length, an empty portal, the statement's name, then the parameters.
        if let (Network::LosesAnswers, [b'B', _, _, _, _, 0, rest @ ..]) = (network, &up[..]) {
            let parameters = rest.iter().copied().skip_while(|&byte| byte != 0).collect();
            if lost.lock().unwrap().insert(parameters) {
                return server.read_u8().await.map(drop);
            }
        }
    }
}
