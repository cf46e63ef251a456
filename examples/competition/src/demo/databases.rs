use std::fmt;
use std::path::PathBuf;

use anyhow::Context;
use reqwest::Url;
use sagamill::participant::{DatabaseSettings, connect};
use sea_orm::ConnectionTrait;

use crate::common::sql::number;

/// Where the four databases are.
#[derive(clap::Args)]
pub struct Databases {
    /// The orchestrator's PostgreSQL database. Each service gets one of its own on that server.
    #[arg(long, env = "SAGAMILL_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    /// Where the SQLite files go when there is no --database-url.
    #[arg(long, default_value = ".sagamill/competition", value_name = "DIR")]
    data_dir: PathBuf,
    /// The most connections that each part opens.
    #[arg(long, env = "SAGAMILL_POOL_SIZE", default_value_t = 8, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pool_size: u32,
}

impl Databases {
    pub fn of_orchestrator(&self) -> anyhow::Result<DatabaseSettings> {
        match &self.database_url {
            Some(url) => Ok(DatabaseSettings::new(url, self.pool_size)),
            None => self.file("orchestrator"),
        }
    }

    /// Creates the database if it is missing. On PostgreSQL its name is `[NAMESPACE_]SERVICE`.
    pub async fn of_service(
        &self,
        service: &str,
        namespace: Option<&str>,
    ) -> anyhow::Result<DatabaseSettings> {
        let Some(server) = &self.database_url else { return self.file(service) };
        let url = Url::parse(server).ok().filter(|url| url.scheme().starts_with("postgres"));
        let mut url = url.context(
            "the database URL should read postgres://USER:PASSWORD@HOST/NAME; for SQLite, leave it out",
        )?;
        let name = namespace.map_or_else(|| service.into(), |it| format!("{it}_{service}"));
        anyhow::ensure!(name.len() <= 63, "the namespace makes {name} too long a database name");
        let db =
            connect(&DatabaseSettings::new(server, 1)).await.context("cannot reach PostgreSQL")?;
        let exists = "SELECT count(*) FROM pg_database WHERE datname = $1";
        if number(&db, exists, [(&name).into()]).await? == 0 {
            let create = format!(r#"CREATE DATABASE "{}""#, name.replace('"', r#""""#));
            let created = db.execute_unprepared(&create).await;
            created.with_context(|| format!("cannot create the database {name}"))?;
        }
        db.close().await?;
        url.set_path(&name);
        Ok(DatabaseSettings::new(url, self.pool_size))
    }

    fn file(&self, name: &str) -> anyhow::Result<DatabaseSettings> {
        let folder = self.data_dir.display();
        std::fs::create_dir_all(&self.data_dir)
            .with_context(|| format!("cannot create {folder}"))?;
        Ok(DatabaseSettings::sqlite(&self.data_dir.join(format!("{name}.db"))))
    }
}

impl fmt::Display for Databases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.database_url {
            Some(_) => write!(f, "PostgreSQL"),
            None => write!(f, "SQLite in {}", self.data_dir.display()),
        }
    }
}
