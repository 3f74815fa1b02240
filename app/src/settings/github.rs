//! The organization's GitHub App: where it is installed, and what it lets projects reach.

use futures::{FutureExt, future::LocalBoxFuture};
use leptos::prelude::*;
use ongoing_types::*;

use super::{Section, entry, layout, list};
use crate::{
    api, browser,
    ui::*,
    workspace::{Workspace, page},
};

pub const SECTION: Section = Section {
    path: "/settings/github",
    title: "GitHub",
    icon: Icon::GIT,
    lead: "With a GitHub App, agents clone, push and open pull requests without anyone’s token.",
};

#[component]
pub fn GitHubPage() -> AnyView {
    page(|| {
        let this = GitHub { workspace: Workspace::get(), ui: Ui::get(), changed: Trigger::new() };
        let error = super::query_error(SECTION.path);
        let load = move || {
            this.changed.track();
            api::get_github()
        };
        let show = move |status: GitHubStatus| match status.app.clone() {
            Some(app) => {
                (this.app(app), this.installations(status.installations), this.grants()).into_any()
            }
            None => this.set_up(status),
        };
        layout(&SECTION, None, (error, loaded(load, show)).into_any())
    })
}

#[derive(Clone, Copy)]
struct GitHub {
    workspace: Workspace,
    ui: Ui,
    changed: Trigger,
}

type Removal = LocalBoxFuture<'static, Result<(), ApiError>>;

impl GitHub {
    fn set_up(self, status: GitHubStatus) -> AnyView {
        if !self.workspace.is_admin() {
            let advice = "An admin of your organization can connect it here.";
            return empty_state(Icon::GIT, "GitHub is not connected", advice, None);
        }
        let task = Task::default();
        let submit = move |values: Values| {
            let (base_url, organization) =
                (values.optional("baseUrl"), values.optional("organization"));
            task.run(api::create_github_app(NewGitHubApp { base_url, organization }), follow);
        };
        let enter = move || {
            let status = status.clone();
            let open = move || {
                let status = status.clone();
                self.ui.dialogs.open("Enter an existing app", move || self.existing_form(&status));
            };
            button("", "Enter an existing app", open)
        };
        view! {
            <div class="card">
                <h3>"Create an app" <small>"GitHub asks you to confirm it, and sends you back here."</small></h3>
                <Form task submit label="Create on GitHub" actions=enter>
                    <Field label="GitHub organization" name="organization" placeholder="Your own account" hint="It owns the app, and is where the app can be installed." />
                    {base_url_field()}
                </Form>
            </div>
        }
        .into_any()
    }

    fn existing_form(self, status: &GitHubStatus) -> AnyView {
        let task = Task::default();
        let submit = move |values: Values| {
            let Ok(app_id) = values.text("appId").parse() else {
                let refusal = ErrorCode::InvalidInput
                    .because("The App ID is a number. It is on the app’s page.");
                return task.error.set(Some(refusal.at("appId")));
            };
            let app = ExistingGitHubApp {
                base_url: values.optional("baseUrl"),
                app_id,
                private_key: values.text("privateKey"),
                client_id: values.text("clientId"),
                client_secret: values.text("clientSecret"),
            };
            task.run(api::set_github_app(app), move |_| {
                self.ui.dialogs.close();
                self.changed.notify();
            });
        };
        let advice = format!(
            "On GitHub, give the app write access to contents and pull requests.\nCallback URL: {}\nSetup URL: {}",
            status.callback_url, status.setup_url
        );
        view! {
            <Form task submit label="Connect" cancellable=true>
                {notice(Tone::Neutral, advice, None)}
                <Field label="App ID" name="appId" required=true />
                <Field label="Client ID" name="clientId" required=true />
                <Field label="Client secret" name="clientSecret" kind="password" required=true />
                // A spell checker may send what it checks to its vendor.
                <div class="private-key" spellcheck="false">
                    {text_area("Private key", "privateKey", "", Some("The whole .pem file."))}
                </div>
                {base_url_field()}
            </Form>
        }
        .into_any()
    }

    fn app(self, app: GitHubApp) -> AnyView {
        let consequence = "Its installations and grants are forgotten, and agents lose their access. It stays on GitHub until you delete it there.";
        let remove = self.removal(false, "Remove", &app.name, consequence, || {
            api::remove_github_app().boxed_local()
        });
        let detail = format!("App {} on {}", app.app_id, app.base_url);
        let actions = (outside_link("button quiet small", "View on GitHub", app.url), remove);
        let summary = entry(&app.name, ().into_any(), detail.into_any(), actions.into_any());
        let toggle = move |event: leptos::ev::Event| {
            let (field, open): (web_sys::HtmlInputElement, _) =
                (event_target(&event), event_target_checked(&event));
            let change = api::change_github_app(GitHubAppChange { open_to_agents: Some(open) });
            self.ui.toasts.attempt(
                change
                    .map(move |answer| answer.map(drop).inspect_err(|_| field.set_checked(!open))),
            );
        };
        let hint = "Otherwise an agent asks before it first uses a repository in a project.";
        view! {
            <ul class="list">{summary}</ul>
            <fieldset class="contents" disabled=!self.workspace.is_admin() on:change=toggle>
                {checkbox("Open all covered repositories to agents", "openToAgents", hint, app.open_to_agents)}
            </fieldset>
        }
        .into_any()
    }

    fn installations(self, all: Vec<GitHubInstallation>) -> AnyView {
        let install = move |style, label, existing| {
            let start = move || {
                api::install_github_app(GitHubInstall { existing }).map(|it| it.map(follow))
            };
            button(style, label, move || self.ui.toasts.attempt(start()))
        };
        let actions = self.workspace.is_admin().then(|| {
            (
                install("quiet small", "Connect existing", true),
                install("primary small", "Install", false),
            )
        });
        let installation = |GitHubInstallation { id, account, url, created_at }| {
            let consequence =
                "Agents lose their access to its repositories. The app stays installed on GitHub.";
            let remove = move || api::remove_github_installation(id.clone()).boxed_local();
            let actions = (
                outside_link("button quiet small", "Choose repositories", url),
                self.removal(false, "Disconnect", &account, consequence, remove),
            );
            entry(
                &account,
                ().into_any(),
                ("Since ", local_time(created_at)).into_any(),
                actions.into_any(),
            )
        };
        let advice =
            "An admin installs the app on the accounts and repositories that agents should reach.";
        let entries = list(all.into_iter().map(installation).collect(), || {
            empty_state(Icon::PLUG, "Not installed yet", advice, None)
        });
        (heading("Installations", actions.into_any()), entries).into_any()
    }

    fn grants(self) -> AnyView {
        let load = move || {
            self.changed.track();
            let projects = self.workspace.projects.get();
            async move {
                let mut grants = Vec::new();
                for project in projects {
                    let page = api::list_repository_grants(project.id.clone()).await?;
                    grants.extend(page.items.into_iter().map(|grant| (project.clone(), grant)));
                }
                Ok(grants)
            }
        };
        let grant = move |(project, grant): (Project, RepositoryGrant)| {
            let detail = (format!("{} · Since ", project.name), local_time(grant.created_at));
            let revoke = move || {
                api::revoke_repository_grant(project.id.clone(), grant.id.clone()).boxed_local()
            };
            let consequence = "The project’s agents will have to ask for it again.";
            let is_own = self.workspace.is_me(&project.owner_id);
            let revoke = self.removal(is_own, "Revoke", &grant.repository, consequence, revoke);
            entry(&grant.repository, ().into_any(), detail.into_any(), revoke)
        };
        let show = move |grants: Vec<_>| {
            let advice = "Clone one from a thread’s Git tab, or allow it when an agent asks.";
            list(grants.into_iter().map(grant).collect(), || {
                empty_state(Icon::SHIELD, "None granted yet", advice, None)
            })
        };
        (heading("Repositories granted to projects", ().into_any()), loaded(load, show)).into_any()
    }

    /// A button that asks first. It is for admins, and for whoever owns the thing.
    fn removal(
        self,
        is_own: bool,
        verb: &'static str,
        name: &str,
        consequence: &'static str,
        remove: impl Fn() -> Removal + Send + Sync + 'static,
    ) -> AnyView {
        let remove: std::sync::Arc<dyn Fn() -> Removal + Send + Sync> = std::sync::Arc::new(remove);
        let title = format!("{verb} “{name}”?");
        let ask = move || {
            let (question, remove) =
                (Confirmation { title: title.clone(), consequence, verb }, remove.clone());
            self.ui
                .dialogs
                .confirm(question, move || remove().inspect(move |_| self.changed.notify()));
        };
        (is_own || self.workspace.is_admin())
            .then(|| icon_button(Icon::TRASH, &format!("{verb} {name}"), ask))
            .into_any()
    }
}

/// The server's own page posts the manifest to GitHub, which this page's policy would not allow.
fn follow(redirect: GitHubRedirect) {
    browser::load_page(&redirect.url);
}

fn heading(title: &'static str, actions: AnyView) -> AnyView {
    view! { <div class="section-head"><h3>{title}</h3> <div class="toolbar-actions">{actions}</div></div> }.into_any()
}

fn base_url_field() -> AnyView {
    view! { <Field label="Base URL" name="baseUrl" kind="url" placeholder="https://github.com" hint="Only for GitHub Enterprise." /> }
        .into_any()
}
