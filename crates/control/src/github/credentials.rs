//! Answers the credential helper of the agent's own git.

use std::time::Duration;

use ongoing_types::{ApiError, ErrorCode, ThreadId};
use secrecy::ExposeSecret;
use url::Url;

use super::{Covered, Purpose, TOKEN_USERNAME, access};
use crate::{
    Control, Result,
    decisions::subject::{self, Outcome, Subject},
    threads::ThreadRow,
};

/// How long git waits for the person.
const HOLD: Duration = Duration::from_secs(60);

/// The question and the answer are both lines of `key=value`. An error is for the agent to read.
pub async fn serve(control: &Control, id: &ThreadId, verb: &str, question: &str) -> Result<String> {
    let field =
        |key: &str| question.lines().find_map(|line| line.strip_prefix(key)).unwrap_or_default();
    let url = format!("{}://{}/{}", field("protocol="), field("host="), field("path="));
    let url = Url::parse(&url).map_err(|_| ApiError::invalid("host", "is not a host."))?;
    let thread = ThreadRow::load(&mut *control.store.read().await?, id).await?;
    let org = thread.ok_or_else(|| ApiError::not_found("thread"))?.org_id;
    let covered = Covered::at(control, &org, &url).await?;
    if verb != "get" {
        covered.inspect(|covered| covered.forget_tokens(control));
        return Ok(String::new());
    }
    let covered = covered.ok_or_else(|| access::not_covered(&url))?;

    let repository = &covered.repository;
    let refusal = match subject::ask(control, id, Subject::Repository(repository.clone()), HOLD)
        .await?
    {
        Outcome::Granted => {
            let token = covered.token(control, Purpose::Write).await?;
            return Ok(format!("username={TOKEN_USERNAME}\npassword={}\n", token.expose_secret()));
        }
        Outcome::Refused => repository.news(false),
        Outcome::Unanswered => format!(
            "The person has been asked whether you may use {repository}. You get a message if they allow it."
        ),
    };
    Err(ErrorCode::Forbidden.because(refusal).into())
}
