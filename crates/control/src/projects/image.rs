//! A project's base image. The engine dials its registry, so that is held to the rules for any
//! address that a member enters.

use ongoing_types::{ApiError, ProjectId};
use url::Url;

use crate::{
    Caller, Control, Result, fields,
    store::{Connection, Flag},
};

/// The image for a sandbox that is about to start, or why there is none. What its registry's name
/// leads to may have changed since it was entered, and so may the operator's rules.
pub async fn to_start(
    control: &Control,
    project: &Option<ProjectId>,
) -> Result<Result<Option<String>, String>> {
    let query = "SELECT base_image, image_is_vouched_for FROM projects WHERE id = $1";
    let stored = sql!(query, project).optional(&mut *control.store.read().await?).await?;
    let Some((image, vouched_for)): Option<(Option<String>, Flag)> = stored else {
        return Ok(Ok(None));
    };
    let vetted = vet_registry(control, image.as_deref(), vouched_for.into()).await;
    Ok(vetted.map(|()| image).map_err(|refusal| format!("The project's {refusal}")))
}

pub(super) fn check(image: &str) -> Result<String> {
    let image = fields::name("baseImage", image)?;
    if image.starts_with(char::is_alphanumeric)
        && image.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c))
    {
        return Ok(image);
    }
    let problem = "must be an image's name, like python:3.13-bookworm.";
    Err(ApiError::invalid("baseImage", problem).into())
}

/// Only the installation's owner vouches for a private one.
pub(super) async fn vet_registry(
    control: &Control,
    image: Option<&str>,
    vouched_for: bool,
) -> Result<(), ApiError> {
    let first = image.and_then(|image| image.trim().split_once('/')).map(|(first, _)| first);
    // Docker takes any other first part for an account on its default registry.
    let is_host = |first: &&str| {
        *first == "localhost" || first.contains(|c: char| ".:".contains(c) || c.is_uppercase())
    };
    let Some(registry) = first.filter(is_host) else { return Ok(()) };
    let refusal = |why: String| {
        ApiError::invalid("baseImage", format!("names a registry that cannot be used: {why}."))
    };
    let url = Url::parse(&format!("https://{registry}")).map_err(|why| refusal(why.to_string()))?;
    let vetted = control.options.gateway.vet_url(&url, vouched_for).await;
    vetted.map_err(|why| refusal(why.to_string()))
}

pub(super) async fn note_entry(
    db: &mut Connection,
    by: &Caller,
    project: &ProjectId,
) -> Result<()> {
    let statement = "UPDATE projects SET image_is_vouched_for = $2 WHERE id = $1";
    sql!(statement, project, by.me.is_owner).run(db).await.map(drop)
}
