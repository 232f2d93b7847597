//! A DNS server that answers only for the names that it is given, and only with 127.0.0.1.

use std::collections::HashSet;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex};

const HEADER_BYTES: usize = 12;
const TYPE_A: u16 = 1;
const TYPE_AAAA: u16 = 28;

#[derive(Default)]
struct Zone {
    /// A name with the record type that it has.
    records: HashSet<(String, u16)>,
    asked: Vec<(String, u16)>,
}

pub struct DnsServer {
    socket: UdpSocket,
    zone: Arc<Mutex<Zone>>,
}

impl DnsServer {
    pub fn start() -> Self {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let zone = Arc::<Mutex<Zone>>::default();
        let server = Self {
            socket: socket.try_clone().unwrap(),
            zone: zone.clone(),
        };
        std::thread::spawn(move || {
            let mut query = [0; 1500];
            // An empty datagram stops it.
            while let Ok((length @ 1.., client)) = socket.recv_from(&mut query) {
                if let Some(answer) = zone.lock().unwrap().answer(&query[..length]) {
                    let _ = socket.send_to(&answer, client);
                }
            }
        });
        server
    }

    pub fn address(&self) -> SocketAddr {
        self.socket.local_addr().unwrap()
    }

    /// Gives `name` the A record 127.0.0.1.
    pub fn point_at_loopback(&self, name: &str) {
        self.zone
            .lock()
            .unwrap()
            .records
            .insert((name.to_owned(), TYPE_A));
    }

    /// Gives `name` the AAAA record ::ffff:127.0.0.1.
    pub fn point_at_mapped_loopback(&self, name: &str) {
        self.zone
            .lock()
            .unwrap()
            .records
            .insert((name.to_owned(), TYPE_AAAA));
    }

    /// The name in every query for an A record so far.
    pub fn lookups(&self) -> Vec<String> {
        self.zone
            .lock()
            .unwrap()
            .asked
            .iter()
            .filter(|(_, kind)| *kind == TYPE_A)
            .map(|(name, _)| name.clone())
            .collect()
    }
}

impl Drop for DnsServer {
    fn drop(&mut self) {
        let _ = self.socket.send_to(&[], self.address());
    }
}

impl Zone {
    fn answer(&mut self, query: &[u8]) -> Option<Vec<u8>> {
        let mut labels = Vec::new();
        let mut at = HEADER_BYTES;
        while let length @ 1.. = usize::from(*query.get(at)?) {
            labels.push(String::from_utf8_lossy(query.get(at + 1..=at + length)?).to_lowercase());
            at += length + 1;
        }
        let question = query.get(HEADER_BYTES..at + 5)?;
        let asked = (
            labels.join("."),
            u16::from_be_bytes([query[at + 1], query[at + 2]]),
        );
        let exists = self.records.iter().any(|(name, _)| *name == asked.0);
        let found = self.records.contains(&asked);
        let flags = [0x81, if exists { 0x80 } else { 0x83 }];
        let mut answer = [
            &query[..2],
            &flags,
            &[0, 1, 0, found.into(), 0, 0, 0, 0],
            question,
        ]
        .concat();
        if found {
            let mapped = Ipv4Addr::LOCALHOST.to_ipv6_mapped().octets();
            let data = if asked.1 == TYPE_A {
                &mapped[12..]
            } else {
                &mapped[..]
            };
            // The question's name, type and class, an hour to live, and the data.
            let hour = 3600_u32.to_be_bytes();
            answer.extend(
                [
                    &[0xc0, 12],
                    &query[at + 1..at + 5],
                    &hour,
                    &[0, data.len() as u8],
                    data,
                ]
                .concat(),
            );
        }
        self.asked.push(asked);
        Some(answer)
    }
}
