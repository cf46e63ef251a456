use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::RwLock;
use sea_orm::{ConnectionTrait, DbErr};

use crate::definition::{Definition, StepKind};
use crate::store::definitions;

/// The definitions that new runs get, and those that older runs are pinned to.
#[derive(Default)]
pub(crate) struct Catalog {
    current: RwLock<BTreeMap<String, Arc<Definition>>>,
    by_version: RwLock<HashMap<String, Arc<Definition>>>,
}

impl Catalog {
    pub(crate) fn current(&self, saga: &str) -> Option<Arc<Definition>> {
        self.current.read().get(saga).cloned()
    }

    /// By name.
    pub(crate) fn all(&self) -> Vec<Arc<Definition>> {
        self.current.read().values().cloned().collect()
    }

    pub(crate) async fn pinned(
        &self,
        db: &impl ConnectionTrait,
        version: &str,
    ) -> Result<Arc<Definition>, DbErr> {
        if let Some(known) = self.by_version.read().get(version) {
            return Ok(known.clone());
        }
        let definition = Arc::new(definitions::read(db, version).await?);
        self.by_version.write().insert(version.into(), definition.clone());
        Ok(definition)
    }

    /// Call it only once the definitions are stored.
    pub(super) fn replace(&self, definitions: &[Arc<Definition>]) {
        self.by_version
            .write()
            .extend(definitions.iter().map(|each| (each.version.clone(), each.clone())));
        *self.current.write() =
            definitions.iter().map(|each| (each.name.clone(), each.clone())).collect();
    }

    /// The topics that the current definitions send to.
    pub(super) fn topics(&self) -> Vec<String> {
        let definitions = self.all();
        let topics =
            definitions.iter().flat_map(|definition| &definition.steps).filter_map(|step| {
                match &step.kind {
                    StepKind::Command(command) => {
                        Some(crate::message::command_topic(&command.participant))
                    }
                    StepKind::Publish(publish) => Some(publish.topic.clone()),
                    _ => None,
                }
            });
        topics.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }
}
