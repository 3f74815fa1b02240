//! One request's entry in the log. It is filled in as the answer passes, and handed in when it is
//! dropped, so a request that its client abandons is counted too.

use std::{sync::Arc, time::Instant};

use axum::{
    body::{Body, Bytes},
    response::Response,
};
use futures::{Stream, StreamExt};
use ongoing_gateway::{Call, Failure, Meter};
use ongoing_types::{
    ApiError, ErrorCode, GuardrailFinding, ModelRequest, Price, ProviderId, limits,
};

use super::{Route, Source};
use crate::{Control, Result, fields, metrics::MODEL_REQUESTS, tokens::new_id, usage::prices};

/// As nginx logs a client that left before the answer.
const ABANDONED: u16 = 499;

/// What the entries for one call share.
#[derive(Clone)]
pub struct Account {
    control: Control,
    source: Source,
    prices: Arc<Vec<Price>>,
    pub findings: Vec<GuardrailFinding>,
}

pub struct Entry {
    account: Account,
    provider: (Option<ProviderId>, String),
    fallback: bool,
    path: String,
    model: Option<String>,
    started: Instant,
    first_byte_ms: Option<u64>,
    status: u16,
    error: Option<ErrorCode>,
    meter: Meter,
}

impl Account {
    pub async fn of(control: &Control, source: &Source) -> Result<Self> {
        let read = async { prices::all(&mut *control.store.read().await?, &source.org).await };
        let prices = control.traffic.prices.get(control, &source.org, read).await?;
        Ok(Self { control: control.clone(), source: source.clone(), prices, findings: Vec::new() })
    }

    /// A spending cap cannot count a model that has no price, and would let it spend without end.
    pub fn require_price(&self, route: &Route, call: &Call) -> Result<(), ApiError> {
        let (Some(provider), true) = (route.provider(), call.endpoint.generates()) else {
            return Ok(());
        };
        let model = call.model.as_deref().unwrap_or_default();
        let is_priced =
            prices::cost(&self.prices, &provider.id, model, Default::default()).is_some();
        if is_priced || !self.control.ledger.caps_spending_of(&self.source) {
            return Ok(());
        }
        Err(ErrorCode::BudgetExceeded.because(format!(
            "A spending cap is in force, and cannot count “{}” at {}, which has no price. An admin \
             can set one in Usage → Prices, 0 if the model is free.",
            fields::shorten(model, limits::NAME_CHARS),
            provider.name
        )))
    }

    /// Logs a call that is not sent.
    pub fn refused(&self, route: &Route, call: &Call, why: impl Into<Failure>) -> Failure {
        self.open(route, call, false).failed(why.into())
    }

    pub fn open(&self, route: &Route, call: &Call, fallback: bool) -> Entry {
        Entry {
            account: self.clone(),
            provider: (route.provider().map(|it| it.id.clone()), route.name().to_owned()),
            fallback,
            path: call.path.split('?').next().unwrap_or_default().to_owned(),
            model: call.model.clone(),
            started: Instant::now(),
            first_byte_ms: None,
            status: ABANDONED,
            error: None,
            meter: Meter::new(route.name(), call),
        }
    }
}

impl Entry {
    pub fn failed(mut self, failure: Failure) -> Failure {
        self.status = failure.upstream_status().unwrap_or(failure.status()).as_u16();
        self.error = Some(failure.error.code);
        failure
    }

    pub fn answered(mut self, response: Response) -> Response {
        self.status = response.status().as_u16();
        self.first_byte_ms = Some(self.started.elapsed().as_millis() as u64);
        response.map(|body| Body::from_stream(self.follow(body)))
    }

    fn follow(mut self, body: Body) -> impl Stream<Item = Result<Bytes, axum::Error>> {
        let mut body = body.into_data_stream();
        async_stream::stream! {
            let last = loop {
                match body.next().await {
                    Some(Ok(chunk)) => {
                        self.meter.feed(&chunk);
                        if self.meter.is_over() {
                            break Ok(chunk);
                        }
                        yield Ok(chunk);
                    }
                    // An SDK shows an event's message. A CLI copes best with a closed connection.
                    Some(Err(error)) => match self.meter.fail(&error) {
                        Some(event) if self.account.source.thread.is_none() => break Ok(event.into()),
                        _ => break Err(error),
                    },
                    None => return self.meter.end(),
                }
            };
            // Before the client can send its next request, which a budget may have to refuse.
            let is_over = self.meter.is_over();
            drop(self);
            yield last;
            while is_over && let Some(Ok(chunk)) = body.next().await {
                yield Ok(chunk);
            }
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let Account { control, source, prices, findings } = &mut self.account;
        let (provider_id, provider_name) = std::mem::take(&mut self.provider);
        let (tokens, fault) = (self.meter.tokens(), self.meter.fault.take());
        // The name that was asked for may be an alias, which has no price of its own.
        let names = [self.model.as_deref(), self.meter.model.as_deref()].into_iter().flatten();
        let cost = |model| prices::cost(prices, provider_id.as_ref()?, model, tokens);
        let brief = |text: &str| fields::shorten(text, limits::NAME_CHARS);
        let scrubber = control.secrets.of(&source.org);
        let request = ModelRequest {
            id: new_id(),
            ts: control.now(),
            user_id: source.user.clone(),
            thread_id: source.thread.clone(),
            app_id: source.app.clone(),
            cost_usd: names.clone().find_map(cost),
            model: names.map(|name| brief(&scrubber.text(name))).next(),
            provider_id,
            provider_name,
            fallback: self.fallback,
            path: brief(&self.path),
            status: self.status,
            error: self.error.or(fault.as_ref().map(|fault| fault.code)),
            latency_ms: self.started.elapsed().as_millis() as u64,
            first_byte_ms: self.first_byte_ms,
            input_tokens: tokens.input(),
            cached_input_tokens: tokens.cache_read,
            cache_write_tokens: tokens.cache_write,
            output_tokens: tokens.output,
            estimated: tokens.estimated,
            findings: std::mem::take(findings),
        };
        let outcome = request.error.map_or("ok", ErrorCode::as_str);
        metrics::counter!(MODEL_REQUESTS, "outcome" => outcome).increment(1);
        control.ledger.record(source.org.clone(), request);
        if let (Some(faults), Some(_)) = (&source.faults, self.first_byte_ms) {
            faults.answer_ended(fault);
        }
    }
}
