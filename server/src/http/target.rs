//! The path's parameters and the query, for an endpoint that is not a server function. Axum's own
//! extractors would refuse a request in words that are not the API's.

use std::{convert::Infallible, str::FromStr};

use axum::{
    extract::{FromRequestParts, RawPathParams},
    http::{Uri, request::Parts},
};
use ongoing_app::api::rest::server::{parse_id, parse_query};
use ongoing_types::ApiError;
use serde::de::DeserializeOwned;

pub struct Target {
    pub uri: Uri,
    params: Option<RawPathParams>,
}

impl Target {
    /// Empty if the path is not UTF-8.
    pub fn param(&self, index: usize) -> &str {
        self.params.iter().flatten().nth(index).map_or("", |(_, value)| value)
    }

    pub fn id<T: FromStr<Err = String>>(&self, index: usize) -> Result<T, ApiError> {
        parse_id(self.param(index))
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        parse_query(self.uri.query().unwrap_or_default())
    }

    /// One field of a query that may have any others.
    pub fn field(&self, name: &str) -> Option<String> {
        let mut fields = url::form_urlencoded::parse(self.uri.query()?.as_bytes());
        fields.find_map(|(field, value)| (field == name).then(|| value.into_owned()))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Target {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Infallible> {
        let params = RawPathParams::from_request_parts(request, state).await.ok();
        Ok(Self { uri: request.uri.clone(), params })
    }
}
