//! The names of the organization's members, which are fetched when a view first lacks one.

use leptos::prelude::*;
use ongoing_types::{Member, MemberQuery, UserId};

use crate::{
    api,
    ui::{Task, effect},
};

#[derive(Clone, Copy, Default)]
pub struct People {
    known: RwSignal<Vec<Member>>,
    task: Task,
}

impl People {
    /// None until it is known, and while there is no `user`.
    pub fn name_of(self, user: Signal<Option<UserId>>) -> Signal<Option<String>> {
        let name = Signal::derive(move || {
            let user = user.get()?;
            self.known.read().iter().find(|it| it.id == user).map(|it| it.name.clone())
        });
        effect(move || {
            if user.read().is_some() && name.read_untracked().is_none() {
                let members = api::list_members(MemberQuery { counted: Some(false) });
                self.task.run(members, move |page| self.known.set(page.items));
            }
        });
        name
    }
}
