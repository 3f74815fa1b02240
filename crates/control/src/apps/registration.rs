//! Registering an app, or updating it, from its manifest. Runs are unattended, so this is the moment
//! at which the person consents to them.

use ongoing_types::*;

use super::{
    AppHosts, AppRow, kv,
    manifest::{self, Manifest},
    require_open,
    schedule::Slots,
    scheduler, tokens,
};
use crate::{
    Control, Error, Result,
    decisions::subject::{self, Asked, Subject},
    network,
    permissions::{self, Ask},
    store::Json,
    threads::{Edit, ThreadRow},
    tokens::{hash, new_id},
    workspace::Runner,
};

const MAX_APPS: usize = 20;

pub struct Registered {
    pub app: App,
    /// The decision about the hosts that its runs may not reach yet.
    pub pending: Option<Box<Decision>>,
}

/// `call` is the same when the runner repeats the request, which then finds its card again.
pub async fn register(
    control: &Control,
    thread: &ThreadRow,
    path: &str,
    call: &str,
) -> Result<Registered> {
    let path = WorkspacePath::parse_entry("path", path)?;
    let manifest = read(control, thread, &path).await?;
    let open = async || {
        let edit = Edit::by_platform(control, &thread.id).await?;
        let mut edit = edit.ok_or_else(|| ApiError::not_found("thread"))?;
        let earlier = earlier(&mut edit, &manifest).await?;
        Ok::<_, Error>((edit, earlier))
    };

    let (mut edit, mut earlier) = open().await?;
    let terms = manifest.terms();
    let is_granted =
        earlier.as_ref().is_some_and(|it| it.granted && it.manifest.0.terms() == terms);
    let asks = edit.thread.permission_mode == PermissionMode::Ask && !is_granted;
    if asks {
        permissions::confirm(edit, consent(terms, call)).await?;
        (edit, earlier) = open().await?;
    }

    let is_update = earlier.is_some();
    let mut app = match earlier {
        Some(app) => updated(&mut edit, app, manifest).await?,
        None => created(&edit, manifest),
    };
    (app.manifest_path, app.updated_at) = (path.to_string(), edit.now);
    app.next_run_at = Slots::of(&app.manifest.0.schedules).after(edit.now);
    if asks {
        app.granted = true;
        app.allow(&app.manifest.0.hosts.clone());
    }
    app.keep_thread(&mut edit);
    app.save(&mut edit).await?;
    network::changed(control, &mut edit.tx, &edit.thread.org_id);
    let verb = if is_update { "updated" } else { "registered" };
    edit.notice(format!("The app {} was {verb}. Its card is in the Apps tab.", app.name));

    let pending = ask_for_hosts(&mut edit, &app).await?;
    let app = app.view(control, &mut edit.tx).await?;
    edit.commit().await.map(|_| Registered { app, pending })
}

async fn read(control: &Control, thread: &ThreadRow, path: &WorkspacePath) -> Result<Manifest> {
    let runner = Runner::of(control, thread).await?;
    let bytes = runner.read_start(path, manifest::MAX_BYTES + 1).await?;
    let (control, path, org) = (control.clone(), path.absolute(), thread.org_id.clone());
    // Checking schedules and schemas takes a moment.
    let read = tokio::task::spawn_blocking(move || {
        let manifest = manifest::read(&path, &bytes, &control.options.limits, control.now())?;
        Ok(control.secrets.of(&org).value(manifest))
    });
    read.await.map_err(Error::internal)?
}

/// The app that this manifest updates, if the thread can have it at all.
async fn earlier(edit: &mut Edit<'_>, manifest: &Manifest) -> Result<Option<AppRow>> {
    require_open(&edit.thread)?;
    let keeps_files = manifest.endpoints.iter().find(|endpoint| endpoint.fills_dir());
    if let (Some(endpoint), None) = (keeps_files, &edit.thread.project_id) {
        let message = format!(
            "The trigger “{}” keeps what it receives in the workspace, which an ephemeral thread \
             loses. Remove it, or have the person start a thread in a project.",
            endpoint.name
        );
        return Err(ErrorCode::InvalidManifest.because(message).into());
    }
    let apps = AppRow::of_thread(&mut edit.tx, &edit.thread.id).await?;
    let is_full = apps.len() >= MAX_APPS;
    match apps.into_iter().find(|app| app.name == manifest.name) {
        None if is_full => {
            let message = format!("A thread has at most {MAX_APPS} apps. Delete one.");
            Err(ErrorCode::Conflict.because(message).into())
        }
        earlier => Ok(earlier),
    }
}

fn consent(terms: AppTerms, call: &str) -> Ask {
    let input = serde_json::to_value(&terms).expect("plain data");
    Ask {
        // With the terms in it, an answer cannot come to stand for a file that has changed since.
        key: hash(format!("{call} {input}")),
        call_id: None,
        tool: "mcp__og-thread__og_app_register".to_owned(),
        input,
        action: Action::Register { app: Box::new(terms) },
    }
}

fn created(edit: &Edit<'_>, manifest: Manifest) -> AppRow {
    let ThreadRow { id: thread, org_id, owner_id, .. } = &edit.thread;
    AppRow {
        id: new_id(),
        thread_id: thread.clone(),
        name: manifest.name.clone(),
        address: format!("{org_id}/{owner_id}/{thread}/{}", manifest.name),
        manifest: Json(manifest),
        manifest_path: String::new(),
        state: AppState::Active,
        state_reason: None,
        granted: true,
        hosts: Json::default(),
        failures: 0,
        next_run_at: None,
        version_id: None,
        created_at: edit.now,
        updated_at: edit.now,
    }
}

async fn updated(edit: &mut Edit<'_>, mut app: AppRow, manifest: Manifest) -> Result<AppRow> {
    scheduler::record_due(edit, &mut app).await?;
    tokens::follow(edit, &app, &manifest).await?;
    kv::follow(edit, &app, &manifest).await?;
    // A host that a decision allowed was never declared, and stays.
    let declared = &app.manifest.0.hosts;
    app.hosts.0.retain(|host| !declared.contains(host) || manifest.hosts.contains(host));
    Ok(AppRow { manifest: Json(manifest), ..app })
}

async fn ask_for_hosts(edit: &mut Edit<'_>, app: &AppRow) -> Result<Option<Box<Decision>>> {
    let mut hosts = network::beyond_reach(edit, &app.manifest.0.hosts).await?;
    hosts.retain(|host| !network::cover(&app.hosts.0, std::slice::from_ref(host)));
    if hosts.is_empty() {
        return Ok(None);
    }
    let subject = AppHosts { app: app.id.clone(), app_name: app.name.clone(), hosts };
    Ok(match subject::raise(edit, Subject::AppHosts(subject), None).await? {
        Asked::Open(decision) => Some(decision),
        Asked::Settled(_) => None,
    })
}
