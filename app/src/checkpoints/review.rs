//! A turn's diff, in which a line can be commented on.

use leptos::{html, prelude::*};
use ongoing_types::*;
use web_sys::Element;

use super::{file_list, files};
use crate::{
    api, browser,
    git::changes::{file_diff, note},
    transcript::OpenTurn,
    ui::*,
};

/// More files than this stay folded.
const UNFOLDED_FILES: usize = 5;

pub fn changes(turn: OpenTurn) -> AnyView {
    let load = move || api::get_turn_diff(turn.open.id(), turn.id.get_value(), Default::default());
    let show = move |diff: CheckpointDiff| {
        let element = NodeRef::<html::Div>::new();
        if diff.files.len() <= UNFOLDED_FILES {
            element.on_load(|element| {
                browser::find_all(&element, "[aria-expanded=false]")
                    .iter()
                    .for_each(|it| it.click());
            });
        }
        let summary = summary(&diff, turn.open.can_act.get_untracked());
        let list = file_list(diff, move |file| commentable(turn, file));
        view! { <div class="checkpoint" node_ref=element>{note(summary)} {list}</div> }.into_any()
    };
    view! { <div class="turn-changes">{loaded(load, show)}</div> }.into_any()
}

fn summary(diff: &CheckpointDiff, can_comment: bool) -> String {
    let sum = |lines: fn(&GitFileDiff) -> u32| {
        diff.files.iter().map(|file| u64::from(lines(file))).sum::<u64>()
    };
    let lines = match diff.files.len() == diff.total_files as usize {
        true => format!(", +{} −{}", sum(|file| file.added), sum(|file| file.removed)),
        false => String::new(),
    };
    let advice = if can_comment { " Choose a line to comment on it." } else { "" };
    format!("{}{lines}.{advice}", files(diff.total_files))
}

fn commentable(turn: OpenTurn, file: &GitFileDiff) -> AnyView {
    if !turn.open.can_act.get_untracked() || file.diff.is_empty() {
        return file_diff(file);
    }
    let (path, element) = (StoredValue::new(file.path.clone()), NodeRef::<html::Div>::new());
    let chosen = RwSignal::new(None);
    let choose = move |line: Option<Element>, focus: bool| {
        let (line, element) = (line?, element.get_untracked()?);
        let number = line.get_attribute("data-number")?.parse().ok()?;
        _ = browser::find(&element, "[aria-current]").map(|it| it.remove_attribute("aria-current"));
        line.set_attribute("aria-current", "true").ok()?;
        let is_removed = line.matches(".removed").ok()?;
        chosen.set(Some((if is_removed { DiffSide::Old } else { DiffSide::New }, number)));
        match focus {
            true => request_animation_frame(move || {
                _ = browser::find(&element, "textarea").map(|it| it.focus())
            }),
            false => line.scroll_into_view_with_bool(false),
        }
        Some(())
    };
    let on_click = move |event: leptos::ev::MouseEvent| {
        _ = choose(browser::closest(&event, ".line"), true);
    };
    // The arrows move through the lines of the diff that has the focus, and Enter comments.
    let on_key = move |event: leptos::ev::KeyboardEvent| {
        let Some(diff) = browser::closest(&event, ".diff") else { return };
        let lines = browser::find_all(&diff, ".line:not(.gap)");
        let at = lines.iter().position(|line| line.has_attribute("aria-current"));
        let (index, focus) = match event.key().as_str() {
            "ArrowDown" => (at.map_or(0, |at| at + 1), false),
            "ArrowUp" => (at.unwrap_or(0).saturating_sub(1), false),
            "Enter" => (at.unwrap_or(0), true),
            _ => return,
        };
        event.prevent_default();
        choose(lines.get(index).cloned().map(Element::from), focus);
    };
    let is_open = Memo::new(move |_| chosen.read().is_some());
    let form = move || is_open.get().then(|| untrack(|| comment_form(turn, path, chosen)));
    view! {
        <div class="commentable" node_ref=element on:click=on_click on:keydown=on_key>
            {file_diff(file)}
            {dynamic(form)}
        </div>
    }
    .into_any()
}

fn comment_form(
    turn: OpenTurn,
    path: StoredValue<String>,
    chosen: RwSignal<Option<(DiffSide, u32)>>,
) -> AnyView {
    let (task, toasts) = (Task::default(), Ui::get().toasts);
    let name = turn.open.thread.read_untracked().agent.name();
    let submit = move |values: Values| {
        let Some((side, line)) = chosen.get_untracked() else { return };
        let comment = DiffComment { path: path.get_value(), line, side, text: values.text("text") };
        task.run(api::comment_on_turn(turn.open.id(), turn.id.get_value(), comment), move |_| {
            toasts.say(&format!("Sent to {name}."));
            chosen.set(None);
            turn.open.feed.jump_to_end();
        });
    };
    let place = move || match chosen.get()? {
        (DiffSide::Old, line) => Some(format!("Removed line {line}")),
        (DiffSide::New, line) => Some(format!("Line {line}")),
    };
    let discard = move || button("", "Discard", move || chosen.set(None));
    view! {
        <div class="line-comment">
            <p class="git-note" role="status">{dynamic(place)}</p>
            <Form task submit label="Send" actions=discard>
                {text_area(&format!("Comment for {name}"), "text", "", None)}
            </Form>
        </div>
    }
    .into_any()
}
