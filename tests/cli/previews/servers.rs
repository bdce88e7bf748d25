//! Servers on loopback, and a relay that can break what passes through it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use crate::sandbox::{Running, Sandbox};

fn listen(serve: impl Fn(TcpStream) + Send + Sync + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, serve) = (listener.local_addr().unwrap(), Arc::new(serve));
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(stream));
        }
    });
    address
}

/// Answers each request's head with a status and a body. The body ends with the connection, so
/// nothing in HTTP shows that it was cut short.
pub fn http(answer: impl Fn(&str) -> (u16, Vec<u8>) + Send + Sync + 'static) -> SocketAddr {
    listen(move |mut stream| {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let (status, body) = answer(&head.join("\n"));
        let head = format!("HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n");
        // The client may have gone.
        let _ = stream.write_all(&[head.as_bytes(), &body].concat());
    })
}

/// Starts the command that is made for a free address, and waits until it listens there.
pub fn daemon(command: impl FnOnce(SocketAddr) -> Command) -> (Running, SocketAddr) {
    let free = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr());
    let address = free.unwrap();
    let mut command = command(address);
    let mut server = Running::start(command.stdout(Stdio::null()).stderr(Stdio::null()));
    while TcpStream::connect(address).is_err() {
        assert_eq!(server.0.try_wait().unwrap(), None, "{command:?} ended");
        thread::sleep(Duration::from_millis(20));
    }
    (server, address)
}

/// A mishap strikes once a connection has brought this much, which only the download itself does.
const MIDWAY: u64 = 32 << 10;

/// Text that is well over [`MIDWAY`] when compressed.
pub fn ballast() -> String {
    let numbers = (0..12_000u64).map(|number| number.pow(3).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    numbers.map(|number| format!("{number:x}\n")).collect()
}

#[derive(Clone)]
enum Mishap {
    /// The connection closes.
    Cut,
    /// Nothing more comes, and this is told.
    Stall(mpsc::Sender<()>),
}

/// Stands between a client and a server.
pub struct Relay {
    pub address: SocketAddr,
    mishap: Arc<Mutex<Option<Mishap>>>,
}

impl Relay {
    pub fn to(server: SocketAddr) -> Self {
        let mishap = Arc::<Mutex<Option<Mishap>>>::default();
        let planned = mishap.clone();
        let address = listen(move |client| {
            let mishap = planned.lock().unwrap().clone();
            // Either end may go at any time.
            let _ = TcpStream::connect(server).and_then(|server| pass(&client, &server, mishap));
        });
        Self { address, mishap }
    }

    /// Has `fetch` lose its connection, then be killed halfway, and then run four times at once.
    /// The cache must be empty to `--offline` until then, and complete afterwards.
    #[track_caller]
    pub fn try_the_cache(&self, project: &Sandbox, flags: &[&str]) {
        let fetch = [&["fetch"], flags].concat();
        let start = || {
            project
                .command(&fetch)
                .stdout(Stdio::null())
                .spawn()
                .unwrap()
        };
        let plan = |mishap| *self.mishap.lock().unwrap() = mishap;
        let is_empty = || {
            project.preview("fetch").expect(1, &["not in the cache"]);
        };
        plan(Some(Mishap::Cut));
        project.run(&fetch).expect(1, &["1 missing"]);
        is_empty();

        let (stall, stalled) = mpsc::channel();
        plan(Some(Mishap::Stall(stall)));
        let mut doomed = start();
        stalled.recv_timeout(Duration::from_secs(60)).unwrap();
        doomed.kill().unwrap();
        doomed.wait().unwrap();
        is_empty();

        plan(None);
        let rivals = [(); 4].map(|()| start());
        assert_eq!(
            rivals.map(|mut rival| rival.wait().unwrap().success()),
            [true; 4]
        );
        project.preview("fetch").expect(0, &["0 missing"]);
    }
}

fn pass(client: &TcpStream, server: &TcpStream, mishap: Option<Mishap>) -> io::Result<()> {
    thread::scope(|scope| {
        scope.spawn(|| io::copy(&mut &*client, &mut &*server).and(server.shutdown(Shutdown::Both)));
        let most = if mishap.is_some() { MIDWAY } else { u64::MAX };
        match (io::copy(&mut server.take(most), &mut &*client), mishap) {
            (Ok(MIDWAY), Some(Mishap::Stall(stall))) => stall.send(()).map_err(io::Error::other),
            _ => client.shutdown(Shutdown::Both),
        }
    })
}
