//! The steps of signing in, and the question before signing out.

use leptos::prelude::*;
use ongoing_types::*;

use super::Connection;
use crate::{api, browser, ui::*, workspace::thread_path};

/// Begins at once, and closes the dialog when it is done.
pub fn in_dialog(connection: Connection) -> AnyView {
    let task = Task::default();
    browser::on_mount(move || begin(connection, task));
    // The view that holds the connection may go as soon as the sign-in is known.
    let is_over = move || {
        connection.login.try_read().is_none() || connection.status() == Some(LoginStatus::SignedIn)
    };
    effect(move || {
        if is_over() {
            connection.dialogs.close();
        }
    });
    view! { <div class="login-flow">{steps(connection, task)} <small class="muted">{super::TERMS}</small></div> }.into_any()
}

pub fn steps(connection: Connection, task: Task) -> AnyView {
    let prompt = Memo::new(move |_| {
        let login = connection.login.try_get()??;
        Some((login.url?, login.user_code, login.expires_at?))
    });
    dynamic(move || match prompt.get() {
        Some((url, user_code, expires_at)) => {
            untrack(|| confirm(connection, url, user_code, expires_at))
        }
        None => untrack(|| start(connection, task)),
    })
}

pub fn sign_out(connection: Connection) -> AnyView {
    let task = Task::default();
    let submit = move |_| {
        task.run(api::remove_login(connection.agent), move |()| {
            connection.fetch();
            connection.dialogs.close();
        });
    };
    let dependent = |DependentThread { id, title, apps }| {
        let apps = (!apps.is_empty())
            .then(|| view! { <small>{format!("Apps: {}", apps.join(", "))}</small> });
        view! { <li><div><a href=thread_path(&id) target="_blank">{title}</a> {apps}</div></li> }
    };
    let dependents = move || {
        let threads = connection.login.try_get()??.threads;
        Some(match threads.is_empty() {
            true => hint("The login is removed. No thread or app uses it."),
            false => view! {
                {hint(
                    "The login is removed. These threads stay, but they and their apps stop until \
                     you sign in again. An ephemeral thread loses its files.",
                )}
                <ul class="list login-dependents">{threads.into_iter().map(dependent).collect_view()}</ul>
            }
            .into_any(),
        })
    };
    view! { <Form task submit label="Sign out" style="danger" cancellable=true>{dynamic(dependents)}</Form> }
        .into_any()
}

fn begin(connection: Connection, task: Task) {
    let call = async move {
        match connection.thread_id() {
            Some(id) => api::begin_thread_login(id).await,
            None => api::begin_login(connection.agent, connection.place()).await,
        }
    };
    task.run(call, move |login| connection.show(login));
}

fn start(connection: Connection, task: Task) -> AnyView {
    let is_starting = move || task.busy.get() || connection.status() == Some(LoginStatus::Pending);
    dynamic(move || {
        if is_starting() {
            let text = format!("Starting the sign-in of {}…", connection.agent.product());
            return view! { <p class="login-wait" role="status">{spinner()} {text}</p> }.into_any();
        }
        let earlier = || connection.login.try_get()??.error;
        let problem = task.error.get().map(|error| error.message).or_else(earlier);
        view! {
            {problem.map(|problem| notice(Tone::Danger, problem, None))}
            <div>{button("primary", &connection.connect_label(), move || begin(connection, task))}</div>
        }
        .into_any()
    })
}

fn confirm(
    connection: Connection,
    url: String,
    user_code: Option<String>,
    expires_at: Timestamp,
) -> AnyView {
    let (invitation, second) = match user_code {
        Some(code) => ("Sign in at ChatGPT.", device_code(code)),
        None => ("Approve at Claude.", code_form(connection)),
    };
    view! {
        <ol class="login-steps">
            <li>
                <div>
                    <span>{invitation}</span>
                    {outside_link("button small", "Open the page", url)}
                    {time_left(expires_at, 60, "The sign-in then has to be started again")}
                </div>
            </li>
            <li>{second}</li>
        </ol>
    }
    .into_any()
}

fn device_code(code: String) -> AnyView {
    let copied = code.clone();
    view! {
        <div>
            <span>"Enter this code:"</span>
            <code class="login-code">{code}</code>
            {copy_button("Copy the code", move || copied.clone())}
        </div>
        <p class="login-wait" role="status">{spinner()} "Waiting for you to confirm…"</p>
    }
    .into_any()
}

/// A code that the vendor refuses ends the sign-in, which the next poll shows.
fn code_form(connection: Connection) -> AnyView {
    let task = Task::default();
    let submit = move |values: Values| {
        let (code, region_id) = (values.text("code"), connection.place().region_id);
        let call = async move {
            match connection.thread_id() {
                Some(id) => api::enter_thread_login_code(id, LoginCode { code }).await,
                None => {
                    api::enter_login_code(connection.agent, PlacedLoginCode { code, region_id })
                        .await
                }
            }
        };
        task.run(call, move |login| connection.show(login));
    };
    view! {
        <Form task submit label="Sign in">
            <Field label="Paste the code that it shows" name="code" required=true />
        </Form>
    }
    .into_any()
}
