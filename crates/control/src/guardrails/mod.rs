//! An organization's guardrails: their settings, and their part in each request to a model. The
//! finding and masking itself is in [`ongoing_gateway::guardrails`].

mod screening;
mod sightings;

use std::{collections::HashMap, sync::Arc};

use ongoing_gateway::guardrails::Rules;
use ongoing_types::{
    ApiError, ErrorCode, GuardrailAction, GuardrailPattern, GuardrailTrial, GuardrailVerdict,
    Guardrails, GuardrailsChange, OrgId,
};
use parking_lot::RwLock;
use serde_json::Value;

pub(crate) use screening::screen;
pub(crate) use sightings::hidden_in_message;

use crate::{
    Caller, Control, Error, Result, fields,
    servers::Cache,
    store::{Connection, Json, Store},
};

const MAX_PATTERNS: usize = 32;
const PATTERN_CHARS: usize = 1_000;
const TRIAL_CHARS: usize = 100_000;

/// Only for admins, since a pattern may spell out what it hides.
pub async fn get(control: &Control, caller: &Caller) -> Result<Guardrails> {
    caller.require_admin("see the guardrails")?;
    Ok(control.guardrails.of(caller.org()).settings().clone())
}

pub async fn change(
    control: &Control,
    caller: &Caller,
    change: GuardrailsChange,
) -> Result<Guardrails> {
    caller.require_admin("change the guardrails")?;
    let patterns = change.patterns.map(check).transpose()?;
    // Compiling is too slow for a transaction, so changes take turns here.
    let _turn = control.guardrails.changing.lock().await;
    let in_force = control.guardrails.of(caller.org());
    let before = in_force.settings().clone();
    let settings = Guardrails {
        secrets: change.secrets.unwrap_or(before.secrets),
        credentials: change.credentials.unwrap_or(before.credentials),
        personal_data: change.personal_data.unwrap_or(before.personal_data),
        patterns: patterns.unwrap_or(before.patterns),
    };
    let rules = compile(settings).await?;
    let settings = rules.settings().clone();

    let mut tx = control.store.write().await?;
    if !Arc::ptr_eq(&in_force, &control.guardrails.of(caller.org())) {
        let message = "Someone has just changed the guardrails. Look at them, and try again.";
        return Err(ErrorCode::Conflict.because(message).into());
    }
    tx.outdate(Cache::Guardrails(caller.org().clone()));
    sql!(
        "INSERT INTO guardrails VALUES ($1, $2) ON CONFLICT (org_id) DO UPDATE SET settings = $2",
        caller.org(),
        Json(&settings)
    )
    .run(&mut tx)
    .await?;
    let (shared, org) = (control.clone(), caller.org().clone());
    tx.after_commit(move || drop(shared.guardrails.by_org.write().insert(org, rules)));
    tx.commit().await?;
    Ok(settings)
}

/// Runs the rules on a text, as on a message. Nothing is stored or sent.
pub async fn try_text(
    control: &Control,
    caller: &Caller,
    GuardrailTrial { text }: GuardrailTrial,
) -> Result<GuardrailVerdict> {
    caller.require_admin("try the guardrails")?;
    fields::at_most("text", &text, TRIAL_CHARS)?;
    let body = Value::from(text).to_string().into();
    let screened = screening::apply(control, caller.org(), caller.id().as_str(), body).await?;
    let findings = Vec::from_iter(screened.sightings.into_iter().map(|it| it.finding));
    let text = serde_json::from_slice(&screened.body).map_err(Error::internal)?;
    let passes = findings.iter().all(|finding| finding.action != GuardrailAction::Block);
    Ok(GuardrailVerdict { text: passes.then_some(text), findings })
}

/// Every organization's rules, compiled.
#[derive(Default)]
pub(crate) struct State {
    by_org: RwLock<HashMap<OrgId, Arc<Rules>>>,
    defaults: Arc<Rules>,
    changing: tokio::sync::Mutex<()>,
}

impl State {
    pub async fn load(store: &Store) -> Result<Self> {
        let state = Self::default();
        state.read(&mut *store.read().await?, None).await.map(|()| state)
    }

    /// Those of one organization, or else of all.
    pub async fn read(&self, db: &mut Connection, org: Option<&OrgId>) -> Result<()> {
        let query = sql!(
            "SELECT org_id, settings FROM guardrails WHERE org_id = COALESCE($1, org_id)",
            org
        );
        for (org, Json(settings)) in query.all::<(OrgId, Json<Guardrails>)>(db).await? {
            let rules = compile(settings).await?;
            self.by_org.write().insert(org, rules);
        }
        Ok(())
    }

    fn of(&self, org: &OrgId) -> Arc<Rules> {
        self.by_org.read().get(org).unwrap_or(&self.defaults).clone()
    }
}

async fn compile(settings: Guardrails) -> Result<Arc<Rules>> {
    let compiled = tokio::task::spawn_blocking(|| Rules::new(settings));
    Ok(Arc::new(compiled.await.map_err(Error::internal)??))
}

fn check(mut patterns: Vec<GuardrailPattern>) -> Result<Vec<GuardrailPattern>> {
    if patterns.len() > MAX_PATTERNS {
        let problem = format!("may be at most {MAX_PATTERNS}. Join some with `|`.");
        return Err(ApiError::invalid("patterns", problem).into());
    }
    for index in 0..patterns.len() {
        let field = |name| format!("patterns[{index}].{name}");
        let name = fields::name(&field("name"), &patterns[index].name)?;
        if patterns[..index].iter().any(|earlier| earlier.name == name) {
            let problem = "is that of another pattern. Choose a different one.";
            return Err(ApiError::invalid(&field("name"), problem).into());
        }
        fields::at_most(&field("pattern"), &patterns[index].pattern, PATTERN_CHARS)?;
        patterns[index].name = name;
    }
    Ok(patterns)
}
