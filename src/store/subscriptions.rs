//! Which events start runs and which are waited for. It is in the database so that nodes with
//! different saga files treat an event alike, whichever of them reads it.

use std::sync::Arc;

use sea_orm::IntoActiveModel;
use sea_orm::entity::prelude::*;

use super::counts;
use crate::definition::{Definition, StepKind};
use crate::message::Timestamp;

/// How long nodes may have different saga files.
const ROLLOUT: std::time::Duration = std::time::Duration::from_secs(24 * 3600);

#[derive(Debug, Clone, PartialEq, Eq, DeriveEntityModel)]
#[sea_orm(table_name = "sagamill_subscriptions")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub saga: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub topic: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub event: String,
    #[sea_orm(primary_key, auto_increment = false)]
    pub is_trigger: bool,
    /// The consumer group, and the owner of the inbox's cursors.
    pub consumer: String,
    /// Events that reached the broker before this do not count.
    pub since: i64,
    /// The definition that a trigger starts.
    pub version: String,
}

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}

impl Model {
    fn is(&self, other: &Self) -> bool {
        (&self.saga, &self.topic, &self.event, self.is_trigger)
            == (&other.saga, &other.topic, &other.event, other.is_trigger)
    }
}

pub(crate) async fn read(db: &impl ConnectionTrait) -> Result<Vec<Model>, DbErr> {
    crate::sql::answered(Entity::find().all(db)).await
}

/// Makes the table say what the definitions do. A wait stays while its saga has open runs, since
/// those may be on an older definition, and while it is new, since this node may have the older file.
pub(crate) async fn reconcile(
    tx: &impl ConnectionTrait,
    definitions: &[Arc<Definition>],
    now: Timestamp,
) -> Result<(), DbErr> {
    let (before, counts) = (read(tx).await?, counts::read(tx).await?);
    let mut after: Vec<Model> = Vec::new();
    for definition in definitions {
        let mut trigger_consumer = None;
        for mut wanted in wanted_by(definition, now) {
            if let Some(known) = before.iter().find(|known| known.is(&wanted)) {
                (wanted.consumer, wanted.since) = (known.consumer.clone(), known.since);
            } else if wanted.since == 0
                && before.iter().any(|known| known.consumer == wanted.consumer)
            {
                // The topic's consumer is past the events that this trigger asks for.
                wanted.consumer = format!("{}.{}", wanted.consumer, wanted.saga);
            } else if let Some((_, consumer)) =
                trigger_consumer.clone().filter(|(topic, _)| *topic == wanted.topic)
            {
                // A run must hear the events after its trigger's from the same reader.
                wanted.consumer = consumer;
                wanted.since =
                    after.last().map_or(wanted.since, |before| before.since.min(wanted.since));
            }
            if wanted.is_trigger {
                trigger_consumer = Some((wanted.topic.clone(), wanted.consumer.clone()));
            }
            if !after.iter().any(|other| other.is(&wanted)) {
                after.push(wanted);
            }
        }
    }
    let has_open_runs =
        |name: &str| counts.iter().any(|(saga, status, _)| saga == name && !status.is_final());
    for known in before {
        if !known.is_trigger
            && (known.since > (now - ROLLOUT).0 || has_open_runs(&known.saga))
            && !after.iter().any(|other| other.is(&known))
        {
            after.push(known);
        }
    }
    Entity::delete_many().exec(tx).await?;
    for row in after {
        Entity::insert(row.into_active_model()).exec_without_returning(tx).await?;
    }
    Ok(())
}

fn wanted_by(definition: &Definition, now: Timestamp) -> Vec<Model> {
    let row = |topic: &str, event: &str, is_trigger: bool, since: Timestamp| Model {
        saga: definition.name.clone(),
        topic: topic.into(),
        event: event.into(),
        is_trigger,
        // One consumer a topic, so that its events start and wake runs in their streams' order.
        consumer: format!("sagamill.events.{topic}"),
        since: since.0,
        version: definition.version.clone(),
    };
    let waits = definition.steps.iter().filter_map(|step| match &step.kind {
        StepKind::Wait(wait) => Some(row(&wait.topic, &wait.event, false, now)),
        _ => None,
    });
    let since = |from_earliest: bool| if from_earliest { Timestamp(0) } else { now };
    let trigger = definition
        .trigger
        .as_ref()
        .map(|on| row(&on.topic, &on.event, true, since(on.from_earliest)));
    trigger.into_iter().chain(waits).collect()
}
