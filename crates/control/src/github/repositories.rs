//! The repositories from which a person picks one to clone.

use futures::future::try_join_all;
use ongoing_types::{GitHubRepository, GitHubRepositoryQuery, Page};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;

use super::{access, app::App, installations};
use crate::{Caller, Control, Result, fields};

#[derive(Deserialize)]
pub(super) struct Listed {
    full_name: String,
    description: Option<String>,
    private: bool,
    pub default_branch: String,
}

/// GitHub cannot search an installation, so all of them are read. The cursor is the last name.
pub async fn list(
    control: &Control,
    caller: &Caller,
    query: GitHubRepositoryQuery,
) -> Result<Page<GitHubRepository>> {
    let size = fields::page_size(query.limit, 100)?;
    let app = App::of(&mut *control.store.read().await?, caller.org()).await?;
    let Some(app) = app else { return Ok(Page::from_iter([])) };
    let bound = installations::bound(control, caller.org()).await?;
    let listed =
        try_join_all(bound.into_iter().map(|id| of_installation(control, &app, id))).await?;

    let (search, after) = (query.search.unwrap_or_default(), query.cursor.unwrap_or_default());
    let search = search.trim().to_lowercase();
    let mut found =
        Vec::from_iter(listed.into_iter().flatten().map(|it| (it.full_name.to_lowercase(), it)));
    found.retain(|(name, _)| name.contains(&search) && *name > after);
    found.sort_by(|(one, _), (other, _)| one.cmp(other));
    let next_cursor = (found.len() > size).then(|| found[size - 1].0.clone());
    let repository =
        |(_, Listed { full_name, description, private, default_branch })| GitHubRepository {
            clone_url: format!("{}/{full_name}.git", app.base_url),
            full_name,
            description,
            private,
            default_branch,
        };
    Ok(Page { items: found.into_iter().take(size).map(repository).collect(), next_cursor })
}

async fn of_installation(control: &Control, app: &App, installation: u64) -> Result<Vec<Listed>> {
    let limits = json!({ "permissions": { "metadata": "read" } });
    let Some(token) = access::mint(control, app, installation, limits).await? else {
        return Ok(Vec::new());
    };
    app.api(control)
        .all("/installation/repositories", "repositories", token.secret.expose_secret())
        .await
}
