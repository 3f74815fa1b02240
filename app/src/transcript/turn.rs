//! The line at the end of each turn, with what can be done with the turn as a whole, and the line
//! that a rewind leaves. What their buttons open is deferred.

use leptos::prelude::*;
use ongoing_types::TurnId;

use crate::{composer::Draft, deferred, thread::OpenThread, ui::*};

/// A turn on the page, for the dialogs that are about it.
#[derive(Clone, Copy)]
pub struct OpenTurn {
    pub open: OpenThread,
    pub id: StoredValue<TurnId>,
    pub draft: Option<Draft>,
}

impl OpenTurn {
    /// Opens a dialog.
    fn button(self, label: &str, title: &'static str, body: fn(Self) -> AnyView) -> AnyView {
        let dialogs = Ui::get().dialogs;
        button("quiet small", label, move || {
            // The dialog may outlive this row, which goes when the transcript moves on.
            let id = self.id.get_value();
            dialogs.open(title, move || body(Self { id: StoredValue::new(id.clone()), ..self }));
        })
    }
}

pub fn footer(id: &TurnId, seq: u64, changed_files: u32) -> AnyView {
    let open = OpenThread::get();
    let turn = OpenTurn { open, id: StoredValue::new(id.clone()), draft: use_context() };
    let changes = (changed_files > 0).then(|| {
        let label = format::count(changed_files as usize, "file") + " changed";
        turn.button(&label, "Changes in this turn", deferred::turn_changes)
    });
    let is_undone = Memo::new(move |_| open.is_undone(seq));
    let actions = move || match is_undone.get() {
        true => badge(Tone::Neutral, "Undone"),
        false if open.can_act.get() => {
            let rewind = turn.button("Rewind", "Rewind to before this turn", deferred::rewind);
            view! { <span class="on-hover">{rewind}</span> }.into_any()
        }
        false => ().into_any(),
    };
    view! { <div class="turn-footer">{changes} {dynamic(actions)}</div> }.into_any()
}

pub fn rewound(seq: u64, turns: usize) -> AnyView {
    let (open, dialogs) = (OpenThread::get(), Ui::get().dialogs);
    let can_undo = Memo::new(move |_| open.thread.read().undoable_rewind == Some(seq));
    let undo = move || {
        let ask = move || dialogs.open("Undo the rewind", move || deferred::undo_rewind(open));
        (can_undo.get() && open.can_act.get()).then(|| button("small", "Undo", ask))
    };
    let text = format!("Rewound {}", format::count(turns, "turn"));
    view! { <p class="aside">{text} {dynamic(undo)}</p> }.into_any()
}
