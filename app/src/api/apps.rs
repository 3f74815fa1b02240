//! A thread's apps. Only its agent registers them; the triggers have endpoints of their own.

#[cfg(feature = "ssr")]
use ongoing_control::{
    Caller,
    apps::{self, publishing, runs, secrets, tokens},
};
use ongoing_types::*;

operations! {
    "Apps"

    /// Lists the apps of all of the organization's threads.
    GET "agents/apps" 200
    fn list_all_apps(; query: AppQuery) -> Page<App>
        = |control, caller: Caller| apps::across_threads(control, caller, query);

    /// Lists a thread's apps.
    GET "agents/threads/{threadId}/apps" 200
    fn list_apps(thread: ThreadId) -> Page<App>
        = |control, caller: Caller| apps::list(control, caller, &thread);

    /// Describes an app.
    GET "agents/threads/{threadId}/apps/{appId}" 200
    fn get_app(thread: ThreadId, app: AppId) -> App
        = |control, caller: Caller| apps::get(control, caller, &thread, &app);

    /// Deletes an app with its page, runs, secrets and tokens. The workspace keeps its files.
    DELETE "agents/threads/{threadId}/apps/{appId}" 204
    fn delete_app(thread: ThreadId, app: AppId) -> ()
        = |control, caller: Caller| apps::delete(control, caller, &thread, &app);

    /// Queues a run, also of an app that is paused.
    POST "agents/threads/{threadId}/apps/{appId}/run" 202
    fn run_app(thread: ThreadId, app: AppId) -> Accepted
        = |control, caller: Caller| runs::by_hand(control, caller, &thread, &app);

    /// Starts no more runs, except by hand. Ingests go on.
    POST "agents/threads/{threadId}/apps/{appId}/pause" 200
    fn pause_app(thread: ThreadId, app: AppId) -> App
        = |control, caller: Caller| apps::pause(control, caller, &thread, &app);

    /// Makes a paused or failed app active, and gives back a grant that was withdrawn.
    POST "agents/threads/{threadId}/apps/{appId}/resume" 200
    fn resume_app(thread: ThreadId, app: AppId) -> App
        = |control, caller: Caller| apps::resume(control, caller, &thread, &app);

    /// Withdraws the app's leave to use tools unasked and to reach its hosts, which pauses it and
    /// stops its run.
    DELETE "agents/threads/{threadId}/apps/{appId}/grant" 204
    fn withdraw_app_grant(thread: ThreadId, app: AppId) -> ()
        = |control, caller: Caller| apps::withdraw(control, caller, &thread, &app);

    /// Lists an app's runs, with a record for every slot of its schedule.
    GET "agents/threads/{threadId}/apps/{appId}/runs" 200
    fn list_app_runs(thread: ThreadId, app: AppId; query: RunQuery) -> Page<AppRun>
        = |control, caller: Caller| runs::list(control, caller, &thread, &app, query);

    /// Removes the app's page with all of its versions. The app keeps running.
    POST "agents/threads/{threadId}/apps/{appId}/unpublish" 200
    fn unpublish_app(thread: ThreadId, app: AppId) -> App
        = |control, caller: Caller| publishing::unpublish(control, caller, &thread, &app);

    /// Lists the last ten versions of the app's page, newest first.
    GET "agents/threads/{threadId}/apps/{appId}/versions" 200
    fn list_app_versions(thread: ThreadId, app: AppId) -> Page<AppVersion>
        = |control, caller: Caller| publishing::versions(control, caller, &thread, &app);

    /// Serves an earlier version, until the app publishes again.
    POST "agents/threads/{threadId}/apps/{appId}/versions/{versionId}/restore" 200
    fn restore_app_version(thread: ThreadId, app: AppId, version: VersionId) -> App
        = |control, caller: Caller| publishing::restore(control, caller, &thread, &app, &version);

    /// Lists the secrets that the manifest declares, and whether each is set.
    GET "agents/threads/{threadId}/apps/{appId}/secrets" 200
    fn list_app_secrets(thread: ThreadId, app: AppId) -> Page<AppSecret>
        = |control, caller: Caller| secrets::list(control, caller, &thread, &app);

    /// Sets a secret, which only the app's runs can read.
    PUT "agents/threads/{threadId}/apps/{appId}/secrets/{key}" 200
    fn set_app_secret(thread: ThreadId, app: AppId, key: String; secret: NewSecret) -> AppSecret
        = |control, caller: Caller| secrets::set(control, caller, &thread, &app, &key, secret);

    /// Removes a secret's value.
    DELETE "agents/threads/{threadId}/apps/{appId}/secrets/{key}" 204
    fn delete_app_secret(thread: ThreadId, app: AppId, key: String) -> ()
        = |control, caller: Caller| secrets::delete(control, caller, &thread, &app, &key);

    /// Lists the tokens of the app's triggers.
    GET "agents/threads/{threadId}/apps/{appId}/tokens" 200
    fn list_app_tokens(thread: ThreadId, app: AppId) -> Page<AppToken>
        = |control, caller: Caller| tokens::list(control, caller, &thread, &app);

    /// Mints a token for one webhook or upload trigger. It is shown only in this answer.
    POST "agents/threads/{threadId}/apps/{appId}/tokens" 201
    fn mint_app_token(thread: ThreadId, app: AppId; token: NewToken) -> MintedToken
        = |control, caller: Caller| tokens::create(control, caller, &thread, &app, token);

    /// Shows a token that the agent minted: once, and only to the thread's owner.
    POST "agents/threads/{threadId}/apps/{appId}/tokens/{tokenId}/reveal" 200
    fn reveal_app_token(thread: ThreadId, app: AppId, token: TokenId) -> MintedToken
        = |control, caller: Caller| tokens::reveal(control, caller, &thread, &app, &token);

    /// Revokes a token.
    DELETE "agents/threads/{threadId}/apps/{appId}/tokens/{tokenId}" 204
    fn revoke_app_token(thread: ThreadId, app: AppId, token: TokenId) -> ()
        = |control, caller: Caller| tokens::revoke(control, caller, &thread, &app, &token);
}
