//! A client that sends exactly what it is told to, and holds each answer to `openapi.json`.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::Value;

use crate::description;
use crate::rig::PATIENCE;

pub struct Call {
    address: SocketAddr,
    method: String,
    path: String,
    headers: Vec<(String, String)>,
}

/// A request whose headers have been sent.
pub struct Sent(Call, TcpStream);

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub text: String,
}

impl Call {
    pub fn new(address: SocketAddr, method: &str, path: &str) -> Self {
        Call { address, method: method.into(), path: path.into(), headers: Vec::new() }
            .header("Host", address)
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.retain(|header| header.0 != name);
        self.headers.push((name.into(), value.to_string()));
        self
    }

    /// Sends the headers alone.
    pub fn open(self) -> Sent {
        let stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let headers = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
        let headers: String = headers.collect();
        let head = format!("{} {} HTTP/1.1\r\n{headers}\r\n", self.method, self.path);
        Sent(self, stream).write(head.as_bytes())
    }

    /// Sends all of a body before it reads anything.
    pub fn body(self, body: &[u8]) -> Sent {
        self.header("Content-Length", body.len()).open().write(body)
    }

    #[track_caller]
    pub fn send(self, body: &[u8]) -> Answer {
        self.body(body).answer()
    }

    #[track_caller]
    pub fn answer(self) -> Answer {
        self.open().answer()
    }
}

impl Sent {
    pub fn write(mut self, bytes: &[u8]) -> Self {
        self.1.write_all(bytes).unwrap();
        self
    }

    pub fn chunk(self, bytes: &[u8]) -> Self {
        self.write(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat())
    }

    /// Waits for the `100 Continue` that shows that the server is reading the body.
    pub fn invited(mut self) -> Self {
        let mut line = [0; 25];
        self.1.read_exact(&mut line).unwrap();
        assert_eq!(&line, b"HTTP/1.1 100 Continue\r\n\r\n");
        self
    }

    #[track_caller]
    pub fn answer(self) -> Answer {
        let Sent(call, stream) = self;
        let mut reader = BufReader::new(stream);
        let mut lines = reader.by_ref().lines().map(Result::unwrap);
        let status = lines.next().unwrap().split(' ').nth(1).unwrap().parse().unwrap();
        let headers = lines.take_while(|line| !line.is_empty()).map(|line| {
            let (name, value) = line.split_once(": ").unwrap();
            (name.to_lowercase(), value.to_owned())
        });
        let headers: HashMap<_, _> = headers.collect();
        let mut body = vec![0; headers["content-length"].parse().unwrap()];
        reader.read_exact(&mut body).unwrap();
        let answer = Answer { status, headers, text: String::from_utf8(body).unwrap() };
        description::check(&call.method, &call.path, &answer);
        answer
    }
}

impl Answer {
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    /// The id of a job that was accepted.
    #[track_caller]
    pub fn id(&self) -> String {
        self.json(202)["id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn refuses(&self, status: u16, cause: &str) {
        let error = self.json(status)["error"].as_str().unwrap().to_owned();
        assert!(error.contains(cause), "{error:?} lacks {cause:?}");
    }
}
