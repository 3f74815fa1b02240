//! One decision with all that can be done to it. Its form is made once, so that nothing that
//! happens to the decision disturbs what is being typed.

use futures::{FutureExt, TryFutureExt};
use leptos::{html, prelude::*};
use ongoing_types::*;

use super::{answer, is_open, path_of, unsent::Unsent, wording};
use crate::{api, text::markdown, ui::*, workspace::Workspace};

const URGENT_SECONDS: u64 = 15 * 60;
const EXTENSIONS_IN_HOURS: [u32; 4] = [1, 12, 24, 72];

/// A `detailed` card keeps its text when it is closed. `done` runs when the reader has closed it.
pub fn view(
    decision: Memo<Decision>,
    can_act: Signal<bool>,
    detailed: bool,
    done: Callback<()>,
) -> AnyView {
    let (live, task, first) = (Workspace::get().live, Task::default(), decision.get_untracked());
    let element = NodeRef::<html::Div>::new();
    let unsent = Unsent::new(&first.id, element);
    let closed = Memo::new(move |_| !is_open(&decision.read()));
    // Folding would move whatever is being typed in further down.
    let held = RwSignal::new(false);
    Effect::new(move |was_closed: Option<bool>| {
        if closed.get() && was_closed == Some(false) {
            let typing = document().query_selector(".queue :is(input, textarea, select):focus");
            held.set(matches!(typing, Ok(Some(_))) && !task.busy.get_untracked());
        }
        closed.get()
    });
    let folded = move || closed.get() && !unsent.exists.get() && !held.get();

    let finish = move |decision: Decision| {
        unsent.discard();
        done.run(());
        live.publish_decision(decision);
    };
    let submit = move |values: Values| {
        let Decision { id, thread, question, .. } = decision.get_untracked();
        let call = api::answer_decision(thread.thread_id, id, answer::read(&question, &values));
        // The reader may have left the page by then.
        task.run(call.inspect_ok(|sent| Unsent::forget(&sent.id)), finish);
    };
    Effect::new(move |_| {
        let outcome = task.error.get()?.decision?;
        live.publish_decision(*outcome);
        Some(())
    });
    let is_approval = first.question.kind == DecisionType::Approval;
    let actions = move || {
        is_approval.then(
            || view! { <button type="button" class="button" name=answer::REJECT>"Reject"</button> },
        )
    };
    let asides = move || other_actions(decision, Callback::new(finish));
    let label = if is_approval { "Approve" } else { "Send answer" };

    let (asker, default) = (wording::asker(&first), first.question.default.clone());
    let deadline = move || {
        let rest = format!(", {asker} proceeds with: ");
        let time = local_time(decision.read().expires_at);
        view! { <p class="fallback">"If unanswered by " {time} {rest} <strong>{default.clone()}</strong></p> }
    };
    let kept = move || {
        let text = "It closed before you sent this. What you wrote is kept here.".to_owned();
        // The stream may tell of the reader's own answer before the call does.
        (closed.get() && unsent.exists.get() && !task.busy.get()).then(|| {
            notice(Tone::Warning, text, Some(button("small", "Discard", move || unsent.discard())))
        })
    };
    let (title, path) = (first.question.title.clone(), path_of(&first));
    let body = markdown::to_html(&first.question.body.join("\n\n"));
    let question = first.question.clone();
    view! {
        <div
            class=move || class(&decision.read())
            role="group"
            aria-label=first.question.title
            tabindex="-1"
            node_ref=element
            on:input=move |_| unsent.save()
        >
            {dynamic(move || head(&decision.read()))}
            <a class="decision-title" href=path>{title}</a>
            <div class="markdown" hidden=move || folded() && !detailed inner_html=body></div>
            <fieldset hidden=folded disabled=move || !can_act.get()>
                <Form task submit label actions asides>{answer::fields(&question)} {dynamic(deadline)}</Form>
            </fieldset>
            {dynamic(kept)}
            <div role="status">{dynamic(move || outcome(&decision.read()))}</div>
        </div>
    }
    .into_any()
}

pub fn class(decision: &Decision) -> String {
    let state = if is_open(decision) { "open" } else { "closed" };
    let platform = if decision.asked_by == Actor::Platform { " platform" } else { "" };
    format!("decision {state}{platform}")
}

/// Who asks and, while it is open, how urgently.
pub fn head(decision: &Decision) -> AnyView {
    let symbol = if decision.asked_by == Actor::Platform { Icon::SHIELD } else { Icon::AGENT };
    let urgency = is_open(decision).then(|| {
        let priority = match decision.question.priority {
            Priority::High => Some(badge(Tone::Danger, "High priority")),
            Priority::Normal => None,
            Priority::Low => {
                Some(view! { <span class="badge outlined">"Low priority"</span> }.into_any())
            }
        };
        (priority, time_left(decision.expires_at, URGENT_SECONDS, "Then the default applies"))
    });
    let verb = if is_open(decision) { "asks" } else { "asked" };
    let who = format!("{} {verb}", wording::asker(decision));
    view! { <div class="decision-head">{icon(symbol)} <span>{who}</span> {urgency}</div> }
        .into_any()
}

/// Nothing while it is open.
pub fn outcome(decision: &Decision) -> AnyView {
    let Some(closed_at) = decision.closed_at else { return ().into_any() };
    let symbol = match decision.status {
        DecisionStatus::Answered => Icon::DONE,
        DecisionStatus::Expired => Icon::HALF,
        _ => Icon::ENDED,
    };
    view! {
        <div class=format!("outcome {}", decision.status)>
            {icon(symbol)}
            <p>
                <small>{wording::verdict(decision)} " · " {local_time(closed_at)}</small>
                {wording::result(decision)}
            </p>
        </div>
    }
    .into_any()
}

fn other_actions(decision: Memo<Decision>, dismissed: Callback<Decision>) -> AnyView {
    let (live, Ui { toasts, dialogs, .. }) = (Workspace::get().live, Ui::get());
    let ids = move || decision.with_untracked(|it| (it.thread.thread_id.clone(), it.id.clone()));
    let extension = move |hours: u32| {
        let extend = move || {
            let ((thread, id), minutes) = (ids(), Some(hours * 60));
            let call = api::extend_decision(thread, id, DecisionExtension { minutes });
            toasts.attempt(call.map(move |answer| answer.map(|it| live.publish_decision(it))));
        };
        MenuItem::new(&format!("By {}", format::duration(hours * 3_600)), extend).into()
    };
    let dismiss = move || {
        let (thread, id) = ids();
        let question = Confirmation {
            title: format!("Dismiss “{}”?", decision.read_untracked().question.title),
            consequence: "The agent is told to drop the matter, and not to use its default either.",
            verb: "Dismiss",
        };
        dialogs.confirm(question, move || {
            api::cancel_decision(thread.clone(), id.clone()).map(move |answer| {
                let decision = answer?;
                // The focus can move on only when the dialog has given it back.
                dialogs.close();
                dismissed.try_run(decision);
                Ok(())
            })
        });
    };
    let entries = move || Vec::from(EXTENSIONS_IN_HOURS.map(extension));
    view! {
        <span class="other-actions">
            <Menu label="More time:" style="button quiet small" entries>"Extend"</Menu>
            {button("quiet small", "Dismiss", dismiss)}
        </span>
    }
    .into_any()
}
