//! What users decide about groups. It holds on every later night.

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, params};

use super::{History, execute, fresh_id, rows};

pub(crate) enum Decision {
    Mute { id: String, muted: bool },
    Link { id: String, url: Option<String> },
    Merge { into: String, others: Vec<String> },
    Split { id: String, inputs: Vec<String> },
}

impl History {
    /// Returns a sentence that says what was done.
    pub(crate) fn decide(&mut self, decision: &Decision) -> Result<String> {
        let db = self.begin()?;
        let done = match decision {
            Decision::Mute { id, muted } => {
                execute(
                    &db,
                    "UPDATE bugs SET muted = ?2 WHERE id = ?1",
                    params![current(&db, id)?, muted],
                )?;
                format!("{id} is {}", if *muted { "muted" } else { "no longer muted" })
            }
            Decision::Link { id, url } => {
                let is_web = |url: &String| {
                    ["https://", "http://"].iter().any(|it| url.starts_with(it))
                        && !url.contains(|it: char| it.is_whitespace() || it.is_control())
                };
                ensure!(
                    url.iter().all(is_web),
                    "a link must start with https:// or http://, and have no spaces"
                );
                execute(
                    &db,
                    "UPDATE bugs SET url = ?2 WHERE id = ?1",
                    params![current(&db, id)?, url],
                )?;
                format!("{id} links to {}", url.as_deref().unwrap_or("nothing"))
            }
            Decision::Merge { into, others } => {
                let into = current(&db, into)?;
                others.iter().try_for_each(|other| merge(&db, &into, &current(&db, other)?))?;
                format!("{} merged into {into}", others.join(", "))
            }
            Decision::Split { id, inputs } => {
                format!("{} is the new group", split(&db, &current(&db, id)?, inputs)?)
            }
        };
        db.commit()?;
        Ok(done)
    }
}

/// The id that a group has now, after any merges.
fn current(db: &Connection, id: &str) -> Result<String> {
    let found =
        rows::<(String,)>(db, "SELECT coalesce(merged_into, id) FROM bugs WHERE id = ?1", [id])?
            .pop();
    found.map(|(id,)| id).with_context(|| format!("the history has no group {id}"))
}

fn merge(db: &Connection, into: &str, other: &str) -> Result<()> {
    ensure!(into != other, "those are one group already");
    let statements = [
        "UPDATE bugs SET (first_night, last_night, fixed, url) = (SELECT min(first_night), max(last_night), min(fixed), \
         coalesce(bugs.url, max(url)) FROM bugs AS both WHERE id IN (?1, ?2)) WHERE id = ?1",
        "UPDATE bugs SET merged_into = ?1 WHERE ?2 IN (id, merged_into)",
        "INSERT INTO sightings SELECT ?1, night, shaders FROM sightings WHERE bug = ?2 \
         ON CONFLICT DO UPDATE SET shaders = shaders + excluded.shaders",
        "UPDATE members SET showing = 1 WHERE bug IN (?1, ?2) AND command IN (SELECT command FROM members WHERE bug IN (?1, ?2) AND showing)",
        "UPDATE OR REPLACE members SET bug = ?1 WHERE bug = ?2",
        "UPDATE OR REPLACE signatures SET bug = ?1 WHERE bug = ?2",
        "UPDATE OR REPLACE splits SET source = iif(source = ?2, ?1, source), target = iif(target = ?2, ?1, target)",
        "DELETE FROM splits WHERE source = target AND source IN (?1, ?2)",
    ];
    statements.iter().try_for_each(|statement| execute(db, statement, [into, other]).map(drop))
}

fn split(db: &Connection, id: &str, inputs: &[String]) -> Result<String> {
    let new = fresh_id(db, format!("{id} {}", inputs.join(" ")))?;
    execute(
        db,
        "INSERT INTO bugs (id, title, fixed, first_night, last_night, stack) SELECT ?2, title, fixed, first_night, last_night, stack FROM bugs WHERE id = ?1",
        [id, &new],
    )?;
    execute(
        db,
        "INSERT OR IGNORE INTO signatures SELECT ?2, build, signature, night FROM signatures WHERE bug = ?1",
        [id, &new],
    )?;
    for input in inputs {
        if execute(
            db,
            "UPDATE members SET bug = ?2 WHERE bug = ?1 AND input = ?3",
            [id, &new, input],
        )? == 0
        {
            bail!("{input} is not a member of {id}");
        }
        execute(db, "INSERT OR REPLACE INTO splits VALUES (?1, ?3, ?2)", [id, &new, input])?;
    }
    ensure!(
        !rows::<(String,)>(db, "SELECT input FROM members WHERE bug = ?1", [id])?.is_empty(),
        "that would leave {id} without a member"
    );
    Ok(new)
}
