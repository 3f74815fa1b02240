//! The composer's menus: provider and model, effort, and permission mode.

use leptos::prelude::*;
use ongoing_types::*;

use crate::{
    ui::*,
    workspace::{Source, Workspace},
};

#[derive(Clone, PartialEq)]
pub struct Choices {
    pub agent: Agent,
    pub provider_id: ProviderId,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub permission_mode: PermissionMode,
}

pub fn options(choices: Memo<Choices>, change: Callback<ThreadChange>) -> AnyView {
    let workspace = Workspace::get();
    let source = Memo::new(move |_| choices.with(|it| (it.agent, it.provider_id.clone())));
    effect(move || workspace.catalogue.load(source.get()));
    let options = Options { workspace, dialogs: Ui::get().dialogs, choices, source, change };
    let model = move || {
        let chosen = choices.get().model;
        let name = options.model(chosen.as_ref()).map(|model| model.name);
        (Icon::PLUG, name.or(chosen).unwrap_or_else(|| "Default model".to_owned()))
    };
    let effort = move || {
        (Icon::GAUGE, format::capitalized(choices.read().effort.as_deref().unwrap_or("auto")))
    };
    let mode = move || {
        let (symbol, label, _) = describe_mode(choices.read().permission_mode);
        (symbol, label.to_owned())
    };
    view! {
        {chip("Model", Signal::derive(model), Callback::new(move |()| options.model_entries()))}
        <Show when=move || !options.efforts().is_empty() || choices.read().effort.is_some()>
            {chip("Effort", Signal::derive(effort), Callback::new(move |()| options.effort_entries()))}
        </Show>
        {chip("Permissions", Signal::derive(mode), Callback::new(move |()| options.mode_entries()))}
    }
    .into_any()
}

/// A menu whose button shows the current choice.
pub fn chip(
    label: &'static str,
    current: Signal<(Icon, String)>,
    entries: Callback<(), Vec<MenuEntry>>,
) -> AnyView {
    view! {
        <Menu label style="chip" entries>
            {dynamic(move || icon(current.read().0))}
            <span class="truncate">{dynamic(move || current.get().1)}</span>
            {icon(Icon::CHEVRON_DOWN)}
        </Menu>
    }
    .into_any()
}

#[derive(Clone, Copy)]
struct Options {
    workspace: Workspace,
    dialogs: Dialogs,
    choices: Memo<Choices>,
    source: Memo<(Agent, ProviderId)>,
    change: Callback<ThreadChange>,
}

impl Options {
    /// The catalogue's entry for that id, or for the default.
    fn model(self, id: Option<&String>) -> Option<Model> {
        let models = self.workspace.catalogue.models(&self.source.read())?.ok()?;
        models.into_iter().find(|model| id.map_or(model.is_default, |id| model.id == *id))
    }

    /// For a model that the catalogue does not describe, the most that any other offers.
    fn efforts(self) -> Vec<String> {
        let richest = || {
            let models = self.workspace.catalogue.models(&self.source.read())?.ok()?;
            models.into_iter().max_by_key(|model| model.efforts.len())
        };
        let model = self.model(self.choices.read().model.as_ref()).or_else(richest);
        model.map(|model| model.efforts).unwrap_or_default()
    }

    fn item(self, label: &str, chosen: bool, change: ThreadChange) -> MenuItem {
        let press = move || {
            if !chosen {
                self.change.run(change.clone());
            }
        };
        MenuItem::new(label, press).chosen(chosen)
    }

    /// Also drops an effort that the model is known not to offer.
    fn model_change(self, id: Option<String>) -> ThreadChange {
        let effort = self.choices.get().effort;
        let lacks =
            self.model(id.as_ref()).zip(effort).is_some_and(|(m, e)| !m.efforts.contains(&e));
        ThreadChange { model: Some(id), effort: lacks.then_some(None), ..Default::default() }
    }

    fn model_entries(self) -> Vec<MenuEntry> {
        let chosen = self.choices.get().model;
        let item =
            |label: &str, id: Option<String>| self.item(label, id == chosen, self.model_change(id));
        let mut entries = vec![item("Default model", None).into()];
        match self.workspace.catalogue.models(&self.source.read()) {
            None => entries.push(MenuEntry::Note("Loading the provider’s models…".to_owned())),
            Some(Ok(models)) => {
                entries.extend(
                    models.into_iter().map(|model| item(&model.name, Some(model.id)).into()),
                );
            }
            Some(Err(error)) => {
                let reload = move || self.workspace.catalogue.load(self.source.get_untracked());
                entries.extend([
                    MenuEntry::Note(error.message),
                    MenuItem::new("Try again", reload).into(),
                ]);
            }
        }
        if let Some(id) = chosen.as_ref().filter(|id| self.model(Some(id)).is_none()) {
            entries.push(item(id, chosen.clone()).into());
        }
        let ask = move || self.dialogs.open("Use another model", move || self.model_form());
        entries.push(MenuItem::new("Another model…", ask).into());
        entries.extend(self.provider_entries());
        entries
    }

    /// Empty unless there is another to change to.
    fn provider_entries(self) -> Vec<MenuEntry> {
        let (agent, current) = self.source.get();
        let mut providers = self.workspace.sources();
        providers.retain(|provider| provider.agent == agent);
        if providers.iter().all(|provider| provider.id == current) {
            return Vec::new();
        }
        let items = providers.into_iter().map(|Source { id, name, .. }| {
            let chosen = id == current;
            let change = ThreadChange {
                provider_id: Some(id),
                model: Some(None),
                effort: Some(None),
                ..Default::default()
            };
            self.item(&name, chosen, change).into()
        });
        [MenuEntry::Separator, MenuEntry::Note("Provider".to_owned())]
            .into_iter()
            .chain(items)
            .collect()
    }

    fn model_form(self) -> AnyView {
        let submit = move |values: Values| {
            self.change.run(self.model_change(values.optional("model")));
            self.dialogs.close();
        };
        view! {
            <Form task=Task::default() submit label="Use model" cancellable=true>
                <Field label="Model id" name="model" hint="As the provider spells it." required=true />
            </Form>
        }
        .into_any()
    }

    fn effort_entries(self) -> Vec<MenuEntry> {
        let chosen = self.choices.get().effort;
        let item = |label: &str, effort: Option<String>| {
            self.item(
                label,
                effort == chosen,
                ThreadChange { effort: Some(effort), ..Default::default() },
            )
        };
        let levels =
            self.efforts().into_iter().map(|level| item(&format::capitalized(&level), Some(level)));
        [item("Auto", None).hint("The model’s own default")]
            .into_iter()
            .chain(levels)
            .map(Into::into)
            .collect()
    }

    fn mode_entries(self) -> Vec<MenuEntry> {
        let item = |mode: &PermissionMode| {
            let (symbol, label, hint) = describe_mode(*mode);
            let change = ThreadChange { permission_mode: Some(*mode), ..Default::default() };
            self.item(label, *mode == self.choices.read().permission_mode, change)
                .icon(symbol)
                .hint(hint)
                .into()
        };
        PermissionMode::ALL.iter().map(item).collect()
    }
}

fn describe_mode(mode: PermissionMode) -> (Icon, &'static str, &'static str) {
    match mode {
        PermissionMode::Ask => (Icon::SHIELD, "Ask first", "Stops before commands and edits"),
        PermissionMode::Skip => (Icon::BOLT, "Don’t ask", "Works freely inside its sandbox"),
    }
}
