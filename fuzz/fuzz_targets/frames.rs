//! Any bytes as a frame of each protocol: what decodes encodes again to a stable frame, no cut of which reads.
#![no_main]

use serde::{Serialize, de::DeserializeOwned};
use skillhost_shared::frame;
use skillhost_shared::protocol::{catalog, exec, fetch, unpack};

fn check<T: Serialize + DeserializeOwned>(body: &[u8]) {
    let Ok(message) = frame::decode::<T>(body) else {
        return;
    };
    let encoded = frame::encode(&message).expect("what was received can be sent");
    let again: T = frame::read(&mut &encoded[..])
        .expect("what was sent can be received")
        .expect("there is a frame");
    assert_eq!(frame::encode(&again).unwrap(), encoded);
    assert!(frame::read::<T>(&mut &encoded[..encoded.len() - 1]).is_err());
    assert!(frame::decode::<T>(&[body, &[0]].concat()).is_err());
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let checks = [
        check::<fetch::FetchRequest>,
        check::<fetch::FetchReply>,
        check::<unpack::UnpackRequest>,
        check::<unpack::UnpackReply>,
        check::<exec::Blueprint>,
        check::<exec::KeeperRequest>,
        check::<exec::BrokerReply>,
        check::<catalog::CatalogRow>,
        check::<skillhost_shared::Error>,
    ];
    if let [kind, body @ ..] = data {
        checks[usize::from(*kind) % checks.len()](body);
    }
});
