//! The protocol that makes server functions a REST API, with path parameters, real statuses, one
//! error shape and an OpenAPI description, none of which Leptos provides.

mod client;
#[cfg(feature = "ssr")]
pub mod openapi;
#[cfg(feature = "ssr")]
pub mod server;

use http::Method;
use leptos::server_fn::{
    Protocol,
    client::browser::BrowserClient,
    codec::JsonEncoding,
    error::{FromServerFnError, ServerFnErrorErr},
};
use ongoing_types::{ApiError, ErrorCode};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub(crate) use client::Outgoing;

pub const PREFIX: &str = "/api/v1";

/// Declares operations. Parameters before the `;` fill the path's `{…}` in order, and the one after
/// it is the query of a GET or the JSON body of any other method. The type of the closure's second
/// argument says who may call: a `Caller` is signed in, a `Visitor` need not be.
macro_rules! operations {
    ($tag:literal $(
        $(#[doc = $doc:literal])+
        $method:ident $path:tt $status:literal $(idempotency_key($key:expr))?
        fn $name:ident($($param:ident: $param_type:ty),* $(; $input:ident: $input_type:ty)?) -> $output:ty
            = |$control:ident, $who:ident: $who_type:ty| $body:expr;
    )*) => {$(
        $(#[doc = $doc])+
        pub async fn $name(
            $($param: $param_type,)* $($input: $input_type)?
        ) -> Result<$output, ongoing_types::ApiError> {
            $name::call($($param,)* $($input)?).await.map_err(|failure| failure.0)
        }

        mod $name {
            #[allow(unused_imports, reason = "an operation may name no type")]
            use super::*;
            use crate::api::rest::{self, Failure, Rest};

            #[leptos::server(
                name = Call, prefix = "/api/v1", endpoint = $path, protocol = Rest,
                input_derive = (Clone,), impl_from = false, impl_deref = false
            )]
            pub async fn call(
                $($param: $param_type,)* $($input: $input_type)?
            ) -> Result<$output, Failure> {
                let (control, who) = rest::server::context::<$who_type>().map_err(Failure)?;
                let ($control, $who) = (&control, &who);
                $body.await.map_err(|error| Failure(error.into()))
            }

            impl rest::Operation for Call {
                const METHOD: http::Method = http::Method::$method;

                fn outgoing(self) -> rest::Outgoing {
                    let Self { $($param,)* $($input)? } = self;
                    rest::Outgoing::new(Self::METHOD, $path, &[$($param.as_str()),*])
                        $(.input(&$input))?
                        $(.idempotency_key($key))?
                }

                #[cfg(feature = "ssr")]
                fn incoming(_request: &mut rest::server::Incoming) -> Result<Self, ongoing_types::ApiError> {
                    Ok(Self { $($param: _request.param()?,)* $($input: _request.input()?)? })
                }
            }

            #[cfg(feature = "ssr")]
            inventory::submit!(rest::openapi::Description {
                tag: $tag,
                name: stringify!($name),
                doc: concat!($($doc),+),
                method: http::Method::$method,
                path: $path,
                status: $status,
                public: <$who_type as rest::server::Who>::PUBLIC,
                input: &[$(schemars::SchemaGenerator::subschema_for::<$input_type>)?],
                output: rest::openapi::Output::Json(schemars::SchemaGenerator::subschema_for::<$output>),
            });
        }
    )*};
}

/// The arguments of one server function, and how they travel.
pub(crate) trait Operation: Send + Sized {
    const METHOD: Method;

    fn outgoing(self) -> Outgoing;

    #[cfg(feature = "ssr")]
    fn incoming(request: &mut server::Incoming) -> Result<Self, ApiError>;
}

pub struct Rest;

#[cfg(feature = "ssr")]
type Backend = leptos::server_fn::axum::AxumServerFnBackend;
#[cfg(not(feature = "ssr"))]
type Backend = leptos::server_fn::mock::BrowserMockServer;

type Request = <Backend as leptos::server_fn::server::Server<Failure>>::Request;
type Response = <Backend as leptos::server_fn::server::Server<Failure>>::Response;

impl<I, O> Protocol<I, O, BrowserClient, Backend, Failure> for Rest
where
    I: Operation,
    O: Serialize + DeserializeOwned + Send,
{
    const METHOD: Method = I::METHOD;

    #[cfg(feature = "ssr")]
    async fn run_server<F, Fut>(request: Request, body: F) -> Result<Response, Failure>
    where
        F: Fn(I) -> Fut + Send,
        Fut: Future<Output = Result<O, Failure>> + Send,
    {
        let mut request = server::Incoming::of(request);
        let answer = match I::incoming(&mut request) {
            Ok(input) => body(input).await.map_err(|failure| failure.0),
            Err(error) => Err(error),
        };
        // An `Err` here would be answered with status 500, whatever its cause.
        Ok(request.answer(answer))
    }

    #[cfg(not(feature = "ssr"))]
    async fn run_server<F, Fut>(_: Request, _: F) -> Result<Response, Failure> {
        unreachable!("a browser serves no requests")
    }

    async fn run_client(_: &str, input: I) -> Result<O, Failure> {
        send_wrapper::SendWrapper::new(input.outgoing().send()).await.map_err(Failure)
    }
}

/// `ApiError`, in a type for which this crate may implement Leptos's error trait.
#[derive(Debug, Serialize, Deserialize)]
pub struct Failure(pub ApiError);

impl FromServerFnError for Failure {
    type Encoder = JsonEncoding;

    fn from_server_fn_error(error: ServerFnErrorErr) -> Self {
        Self(ErrorCode::Internal.because(error.to_string()))
    }
}
