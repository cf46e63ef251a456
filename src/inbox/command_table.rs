use std::collections::BTreeMap;

use sea_orm::{ConnectionTrait, DbErr};

use super::{Entry, settled};
use crate::message::{Command, Failure, Json, Outcome, Sequence};
use crate::sql::{self, Rows, query};

/// Locked rows of the command inbox, by run and step.
pub(crate) struct Entries(BTreeMap<(String, String), Entry>);

impl Entries {
    /// Inserts the commands' rows where they are missing, and locks them all in one order.
    pub(crate) async fn lock<'a>(
        tx: &impl ConnectionTrait,
        commands: impl Iterator<Item = &'a Command>,
    ) -> Result<Self, DbErr> {
        let commands: BTreeMap<(&str, &str), &Command> =
            commands.map(|command| ((&*command.run, &*command.step), command)).collect();
        let commands: Vec<&Command> = commands.into_values().collect();
        type Row = (String, String, i64, Option<String>, Option<String>, Option<String>);
        let rows: Vec<Row> = query(
            "INSERT INTO sagamill_command_inbox (run, step, reply_to, updated_at)
             SELECT run, step, reply_to, {now} FROM {rows} WHERE true ORDER BY n
             ON CONFLICT (run, step) DO UPDATE SET updated_at = excluded.updated_at
             RETURNING run, step, sequence, outcome, reply, action_reply",
        )
        .rows(
            Rows::of(&commands)
                .text("run", |command| &command.run)
                .text("step", |command| &command.step)
                .text("reply_to", |command| &command.reply_to),
        )
        .all(tx)
        .await?;
        let json = |text: String| Json::from_stored(text).map_err(sql::corrupt);
        let read = |(run, step, sequence, outcome, reply, action_reply): Row| {
            let answer = match (outcome.as_deref(), reply) {
                (Some("succeeded"), Some(reply)) => Some(Outcome::Succeeded(json(reply)?)),
                (Some(code), Some(reply)) => {
                    Some(Outcome::Rejected(Failure::read(reply.as_bytes(), code)))
                }
                _ => None,
            };
            let effect = action_reply.map(json).transpose()?;
            Ok(((run, step), Entry { sequence: Sequence(sequence), answer, effect }))
        };
        let mut entries = rows.into_iter().map(read).collect::<Result<_, DbErr>>().map(Self)?;
        // After the lock: a row is pruned only once its run is known to be settled.
        for command in settled::among(tx, commands).await? {
            *entries.of(command) = Entry { sequence: Sequence(i64::MAX), ..Entry::default() };
        }
        Ok(entries)
    }

    pub(crate) fn of(&mut self, command: &Command) -> &mut Entry {
        self.0.entry((command.run.clone(), command.step.clone())).or_default()
    }

    /// An upsert, because that uses the index whatever plan the service's connection has cached.
    pub(crate) async fn save(self, tx: &impl ConnectionTrait) -> Result<(), DbErr> {
        let entries: Vec<_> = self.0.into_iter().collect();
        query(
            "INSERT INTO sagamill_command_inbox (run, step, sequence, outcome, reply, action_reply)
             SELECT run, step, sequence, outcome, reply, action_reply FROM {rows} WHERE true
             ON CONFLICT (run, step) DO UPDATE SET sequence = excluded.sequence,
                 outcome = excluded.outcome, reply = excluded.reply, action_reply = excluded.action_reply",
        )
        .rows(
            Rows::of(&entries)
                .text("run", |((run, _), _)| run)
                .text("step", |((_, step), _)| step)
                .int("sequence", |(_, entry)| entry.sequence.0)
                .opt_text("outcome", |(_, entry)| entry.answer.as_ref().map(Outcome::name))
                .opt_text("reply", |(_, entry)| entry.answer.as_ref().map(Outcome::body))
                .opt_text("action_reply", |(_, entry)| entry.effect.as_ref().map(Json::as_str)),
        )
        .run(tx)
        .await
        .map(drop)
    }
}
