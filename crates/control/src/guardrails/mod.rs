//! An organization's guardrails: their settings, and their part in each request to a model. The
//! finding and masking itself is in [`ongoing_gateway::guardrails`].

mod screening;
mod sightings;

use std::{collections::HashMap, sync::Arc};

use ongoing_gateway::guardrails::Rules;
use ongoing_types::{
    ApiError, GuardrailAction, GuardrailPattern, GuardrailTrial, GuardrailVerdict, Guardrails,
    GuardrailsChange, OrgId,
};
use parking_lot::RwLock;
use serde_json::Value;

pub(crate) use screening::screen;
pub(crate) use sightings::hidden_in_message;

use crate::{
    Caller, Control, Error, Result, fields,
    store::{Json, Store},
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
    let before = control.guardrails.of(caller.org()).settings().clone();
    let settings = Guardrails {
        secrets: change.secrets.unwrap_or(before.secrets),
        credentials: change.credentials.unwrap_or(before.credentials),
        personal_data: change.personal_data.unwrap_or(before.personal_data),
        patterns: patterns.unwrap_or(before.patterns),
    };
    let compiled = tokio::task::spawn_blocking(|| Rules::new(settings));
    let rules = Arc::new(compiled.await.map_err(Error::internal)??);
    let settings = rules.settings().clone();

    let mut tx = control.store.write().await?;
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
        let rows: Vec<(OrgId, Json<Guardrails>)> =
            sql!("SELECT org_id, settings FROM guardrails").all(&mut *store.read().await?).await?;
        let compile = |(org, Json(settings))| Ok((org, Arc::new(Rules::new(settings)?)));
        let by_org = rows.into_iter().map(compile).collect::<Result<_>>()?;
        Ok(Self { by_org: RwLock::new(by_org), ..Self::default() })
    }

    fn of(&self, org: &OrgId) -> Arc<Rules> {
        self.by_org.read().get(org).unwrap_or(&self.defaults).clone()
    }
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
