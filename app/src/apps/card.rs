//! An app's card: its state, its terms, and the buttons that act on all of it.

use leptos::prelude::*;
use ongoing_types::*;

use super::{
    Card,
    chat::{fact, hosts_in_words, instruction_view},
    page, runs, secrets, triggers,
};
use crate::{api, files::files_path, transcript::disclosure, ui::*};

pub fn view(card: Card) -> AnyView {
    let Card { app, task, .. } = card;
    let description =
        move || app.get().description.map(|text| view! { <p class="muted">{text}</p> });
    let problem = move || task.error.get().map(|error| notice(Tone::Danger, error.message, None));
    let instruction = move || {
        dynamic(move || {
            let App { instruction, manifest_path, thread_id, .. } = app.get();
            view! {
                {instruction_view(&instruction)}
                <p class="step-note">
                    "From " <a href=files_path(&thread_id, &manifest_path)>{manifest_path.clone()}</a>
                    ". To change the app, ask in the chat."
                </p>
            }
        })
    };
    view! {
        <article class="card app" aria-label=card.name()>
            <div class="app-head">
                <h2>{card.name()}</h2>
                {dynamic(move || badges(&app.read()))}
                {actions(card)}
            </div>
            {dynamic(description)}
            {dynamic(move || standstill(&app.read()))}
            {dynamic(problem)}
            {dynamic(move || facts(card))}
            <div>
                {disclosure("Instruction".into_any(), instruction)}
                {page::versions(card)}
                {disclosure("Run from a script".into_any(), move || triggers::by_hand(card))}
            </div>
            {runs::view(card)}
            {triggers::view(card)}
            {secrets::view(card)}
        </article>
    }
    .into_any()
}

fn badges(app: &App) -> AnyView {
    let state = match app.state {
        AppState::Active => badge(Tone::Good, "Active"),
        AppState::Paused => badge(Tone::Warning, "Paused"),
        AppState::Error => badge(Tone::Danger, "Error"),
    };
    let page = match app.url {
        Some(_) => Some(badge(Tone::Good, "Published")),
        None => app.has_assets.then(|| badge(Tone::Neutral, "Unpublished")),
    };
    (state, page).into_any()
}

fn actions(card: Card) -> AnyView {
    let is_active = Memo::new(move |_| card.app.read().state == AppState::Active);
    // One element for both, so that it keeps the focus.
    let toggle = move || match (is_active.get(), card.open.can_act.get()) {
        (true, _) => button("small", "Pause", move || card.change(api::pause_app)),
        (false, true) => button("small primary", "Resume", move || resume(card)),
        (false, false) => ().into_any(),
    };
    let delete = move || {
        let consequence = "Its page, history, secrets and tokens will be gone for good. The \
                           workspace keeps its files.";
        let title = format!("Delete “{}”?", card.name());
        card.confirm(Confirmation { title, consequence, verb: "Delete" }, api::delete_app);
    };
    view! {
        <div class="app-actions">
            {card.controls(move || button("small", "Run", move || card.change(api::run_app)))}
            {card.brakes(toggle)}
            {card.brakes(move || icon_button(Icon::TRASH, "Delete the app", delete))}
        </div>
    }
    .into_any()
}

fn resume(card: Card) {
    if card.app.read_untracked().granted {
        return card.change(api::resume_app);
    }
    let consequence = "That gives its grant back: its runs will use tools without asking, and \
                       reach the hosts on its card.";
    let title = format!("Resume “{}”?", card.name());
    card.confirm(Confirmation { title, consequence, verb: "Resume" }, api::resume_app);
}

fn withdraw(card: Card) {
    let consequence = "The app is paused, and a run that is under way is stopped. Resuming the \
                       app gives the grant back.";
    let title = format!("Withdraw the grant of “{}”?", card.name());
    card.confirm(Confirmation { title, consequence, verb: "Withdraw" }, api::withdraw_app_grant);
}

/// Why it does not run.
fn standstill(app: &App) -> Option<AnyView> {
    let tone = if app.state == AppState::Error { Tone::Danger } else { Tone::Warning };
    Some(notice(tone, app.state_reason.clone()?, None))
}

fn facts(card: Card) -> AnyView {
    let app = card.app.read();
    let mail = app.email.as_ref().map(|email| {
        let failures = email.notify_on_failure.then_some("Also when a run fails");
        let outbox = move || {
            (card.mail_is_delivered.get() == Some(false)).then_some(" No mail server is set up, so its mail only goes to the outbox folder.")
        };
        fact(
            "Mail",
            view! { <p>{email.purpose.clone()} " " <small>{failures}</small> <small>{dynamic(outbox)}</small></p> }.into_any(),
        )
    });
    view! {
        <dl class="app-facts">
            {(app.has_assets || app.url.is_some()).then(|| fact("Address", page::address(card, &app)))}
            {fact("Schedule", schedule(&app))}
            {mail}
            {fact("Grant", grant(card, &app))}
        </dl>
    }
    .into_any()
}

fn schedule(app: &App) -> AnyView {
    if app.schedules.is_empty() {
        return hint("None. It runs when it is called.");
    }
    let line = |it: &AppSchedule| {
        view! { <p title=it.cron.clone()>{it.description.clone()}</p> }
    };
    let next = match app.next_run_at {
        Some(time) => ("Next run: ", local_time(time)).into_any(),
        None => "No next run".into_any(),
    };
    view! { <div>{app.schedules.iter().map(line).collect_view()} <small>{next}</small></div> }
        .into_any()
}

fn grant(card: Card, app: &App) -> AnyView {
    let hosts = format!("Hosts: {}", hosts_in_words(&app.hosts));
    let (text, action) = if app.granted {
        let action = card.brakes(move || button("quiet small", "Withdraw", move || withdraw(card)));
        ("Its runs use tools without asking.", Some(action))
    } else {
        ("Withdrawn. Resuming the app gives it back.", None)
    };
    view! { <p>{text} " " <small>{hosts}</small></p> {action} }.into_any()
}
