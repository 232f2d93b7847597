//! The parts of the store that an actor owns.

use skillhost_model::actor_name::ActorName;
use skillhost_store::audit::Audit;
use skillhost_store::history::History;
use skillhost_store::registry::Registry;

use super::Service;

impl Service for Registry {
    const NAME: ActorName = ActorName::Registry;
    const BLOCKS: bool = true;
}

impl Service for Audit {
    const NAME: ActorName = ActorName::Audit;
    const BLOCKS: bool = true;
}

impl Service for History {
    const NAME: ActorName = ActorName::Exec;
    const BLOCKS: bool = true;
}
