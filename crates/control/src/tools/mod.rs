//! `og-thread`, the MCP server through which an agent acts on its own thread.

mod apps;
mod decisions;
mod git;
mod network;
mod runs;
mod title;

use std::sync::Arc;

use futures::future::BoxFuture;
use ongoing_types::{ApiError, ThreadId};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService,
        streamable_http_server::session::never::NeverSessionManager,
    },
};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Control, Result, fields, threads::Edit, tokens};

const MAX_REQUEST_BYTES: usize = 1024 * 1024;

static TOOLS: &[Entry] = &[
    entry::<decisions::Request>(),
    entry::<decisions::Status>(),
    entry::<decisions::Cancel>(),
    entry::<network::Request>(),
    entry::<git::RequestRepository>(),
    entry::<git::PullRequest>(),
    entry::<title::SetTitle>(),
    entry::<apps::Register>(),
    entry::<apps::List>(),
    entry::<apps::Get>(),
    entry::<apps::Publish>(),
    entry::<apps::Unpublish>(),
    entry::<apps::Run>(),
    entry::<apps::Pause>(),
    entry::<apps::Resume>(),
    entry::<apps::Delete>(),
    entry::<apps::MintToken>(),
    entry::<apps::RevokeTokens>(),
    entry::<apps::GetValue>(),
    entry::<apps::SetValue>(),
    entry::<runs::Secret>(),
    entry::<runs::Email>(),
    entry::<runs::Report>(),
];

/// A tool, as the type of its arguments.
trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;

    fn call(self, call: &Call) -> impl Future<Output = Result<Value>> + Send;
}

struct Call {
    control: Control,
    thread: ThreadId,
    /// The same when the runner sends a request again after a lost link.
    fingerprint: String,
}

impl Call {
    async fn edit(&self) -> Result<Edit<'_>> {
        let edit = Edit::by_platform(&self.control, &self.thread).await?;
        Ok(edit
            .filter(|edit| edit.thread.is_awake())
            .ok_or_else(|| ApiError::not_found("running thread"))?)
    }
}

/// It keeps no sessions, so a CLI does not notice that the server has restarted.
pub fn service(
    control: &Control,
    thread: &ThreadId,
) -> StreamableHttpService<Server, NeverSessionManager> {
    let server = Server { control: control.clone(), thread: thread.clone() };
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_REQUEST_BYTES);
    StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config)
}

#[derive(Clone)]
pub struct Server {
    control: Control,
    thread: ThreadId,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("og-thread", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(TOOLS.iter().map(|tool| (tool.describe)()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = TOOLS.iter().find(|tool| tool.name == request.name);
        let tool = tool.ok_or_else(|| ErrorData::invalid_params("There is no such tool.", None))?;
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let fingerprint = tokens::hash(format!("{} {arguments}", context.id));
        let call = Call { control: self.control.clone(), thread: self.thread.clone(), fingerprint };
        // A refusal is the tool's result rather than the protocol's error, so the model reads it.
        let result = match (tool.call)(call, arguments).await {
            Ok(answer) => CallToolResult::success(vec![ContentBlock::text(answer.to_string())]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.to_string())]),
        };
        Ok(result.into())
    }
}

struct Entry {
    name: &'static str,
    describe: fn() -> rmcp::model::Tool,
    call: fn(Call, Value) -> BoxFuture<'static, Result<Value>>,
}

const fn entry<T: Tool>() -> Entry {
    Entry {
        name: T::NAME,
        describe: || {
            // Without references, which not every model follows.
            let settings = SchemaSettings::draft07().with(|settings| {
                (settings.inline_subschemas, settings.meta_schema) = (true, None);
            });
            let mut schema = settings.into_generator().into_root_schema_for::<T>();
            schema.remove("title");
            rmcp::model::Tool::new(T::NAME, T::DESCRIPTION, std::mem::take(schema.ensure_object()))
        },
        call: |call, arguments| {
            Box::pin(async move { fields::parse::<T>(arguments)?.call(&call).await })
        },
    }
}
