//! Light, dark or the system's. The shell applies the stored choice before the first paint.

use leptos::prelude::document;

use super::Icon;
use crate::browser::storage;

#[derive(Clone, Copy, PartialEq)]
pub struct Theme {
    word: &'static str,
    pub label: &'static str,
    pub icon: Icon,
}

impl Theme {
    pub const ALL: [Self; 3] = [
        Self { word: "system", label: "System theme", icon: Icon::SCREEN },
        Self { word: "light", label: "Light theme", icon: Icon::SUN },
        Self { word: "dark", label: "Dark theme", icon: Icon::MOON },
    ];

    pub fn is_current(self) -> bool {
        storage::get("theme").as_deref().unwrap_or("system") == self.word
    }

    pub fn apply(self) {
        storage::set("theme", self.word);
        _ = document().document_element().map(|root| root.set_attribute("data-theme", self.word));
    }
}
