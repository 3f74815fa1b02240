//! A half-written answer, kept in this browser until it is sent or discarded.

use leptos::{html, prelude::*};
use ongoing_types::DecisionId;
use wasm_bindgen::JsCast;
use web_sys::HtmlInputElement;

use crate::browser::{self, storage};

#[derive(Clone, Copy)]
pub struct Unsent {
    pub exists: RwSignal<bool>,
    key: StoredValue<String>,
    card: NodeRef<html::Div>,
}

/// The names and values of the fields that are filled in or ticked.
type Entries = Vec<(String, String)>;

impl Unsent {
    pub fn new(id: &DecisionId, card: NodeRef<html::Div>) -> Self {
        let unsent = Self { exists: RwSignal::new(false), key: StoredValue::new(key(id)), card };
        browser::on_mount(move || unsent.restore());
        unsent
    }

    pub fn is_stored(id: &DecisionId) -> bool {
        storage::get(&key(id)).is_some()
    }

    pub fn forget(id: &DecisionId) {
        storage::set(&key(id), "");
    }

    pub fn save(self) {
        let fields = self.fields().filter(|field| !is_choice(field) || field.checked());
        let entries = fields.map(|field| (field.name(), field.value()));
        self.store(entries.filter(|(_, value)| !value.is_empty()).collect());
    }

    pub fn discard(self) {
        self.store(Entries::new());
    }

    fn restore(self) {
        let stored = storage::get(&self.key.read_value()).unwrap_or_default();
        for (name, value) in serde_json::from_str::<Entries>(&stored).unwrap_or_default() {
            for field in self.fields().filter(|field| field.name() == name) {
                if !is_choice(&field) {
                    field.set_value(&value);
                } else if field.value() == value {
                    field.set_checked(true);
                }
            }
        }
        // Something may have been typed before hydration.
        self.save();
    }

    fn store(self, entries: Entries) {
        let json = serde_json::to_string(&entries).ok().filter(|_| !entries.is_empty());
        self.exists.set(json.is_some());
        storage::set(&self.key.read_value(), &json.unwrap_or_default());
    }

    /// Selects and text areas have the same `name`, `type` and `value` as inputs.
    fn fields(self) -> impl Iterator<Item = HtmlInputElement> {
        let all =
            |card: web_sys::HtmlDivElement| browser::find_all(&card, "input, select, textarea");
        self.card
            .get_untracked()
            .map(all)
            .unwrap_or_default()
            .into_iter()
            .map(JsCast::unchecked_into)
    }
}

fn is_choice(field: &HtmlInputElement) -> bool {
    matches!(field.type_().as_str(), "radio" | "checkbox")
}

fn key(id: &DecisionId) -> String {
    format!("answer.{id}")
}
