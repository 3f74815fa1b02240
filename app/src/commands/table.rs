//! The one table of commands, from which the key handlers, the palette and the help are made.

use leptos::ev::KeyboardEvent;

use crate::ui::Icon;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Palette,
    NewThread,
    Approvals,
    PreviousThread,
    NextThread,
    ToggleSidebar,
    Help,
    Send,
    NewLine,
    Submit,
    RecallEarlier,
    RecallLater,
    Stop,
    Allow,
    AllowAlways,
    Deny,
    Rename,
    Details,
    ThreadSettings,
    Fork,
    Sleep,
    Wake,
    End,
    Delete,
}

pub struct Entry {
    pub command: Command,
    pub group: &'static str,
    pub label: &'static str,
    pub icon: Icon,
    /// Joined by `+`, or empty. `Mod` is ⌘ on Apple's systems and Ctrl elsewhere.
    pub keys: &'static str,
}

#[rustfmt::skip]
pub const TABLE: &[Entry] = {
    use Command::*;
    const fn entry(command: Command, group: &'static str, label: &'static str, icon: Icon, keys: &'static str) -> Entry {
        Entry { command, group, label, icon, keys }
    }
    &[
        entry(Palette,        "Anywhere",    "Command palette",             Icon::SEARCH,     "Mod+K"),
        entry(NewThread,      "Anywhere",    "New thread",                  Icon::COMPOSE,    "Mod+Shift+O"),
        entry(Approvals,      "Anywhere",    "Approvals",                   Icon::INBOX,      "Mod+Shift+Y"),
        entry(PreviousThread, "Anywhere",    "Previous thread",             Icon::ARROW_UP,   "Alt+ArrowUp"),
        entry(NextThread,     "Anywhere",    "Next thread",                 Icon::ARROW_DOWN, "Alt+ArrowDown"),
        entry(ToggleSidebar,  "Anywhere",    "Show or hide the sidebar",    Icon::SIDEBAR,    "Mod+B"),
        entry(Help,           "Anywhere",    "Keyboard shortcuts",          Icon::KEYBOARD,   "Mod+/"),
        entry(Send,           "Writing",     "Send",                        Icon::ARROW_UP,   "Enter"),
        entry(NewLine,        "Writing",     "New line",                    Icon::PENCIL,     "Shift+Enter"),
        entry(Submit,         "Writing",     "Submit a form",               Icon::CHECK,      "Mod+Enter"),
        entry(RecallEarlier,  "Writing",     "Recall an earlier message",   Icon::ARROW_UP,   "ArrowUp"),
        entry(RecallLater,    "Writing",     "Go back towards the draft",   Icon::ARROW_DOWN, "ArrowDown"),
        entry(Stop,           "Writing",     "Stop the agent",              Icon::STOP,       "Escape"),
        entry(Allow,          "Permissions", "Allow",                       Icon::CHECK,      "Alt+Enter"),
        entry(AllowAlways,    "Permissions", "Always allow in this thread", Icon::SHIELD,     "Alt+Shift+Enter"),
        entry(Deny,           "Permissions", "Deny",                        Icon::CLOSE,      "Alt+Shift+Backspace"),
        entry(Rename,         "Thread",      "Rename",                      Icon::PENCIL,     ""),
        entry(Details,        "Thread",      "Details",                     Icon::INFO,       ""),
        entry(ThreadSettings, "Thread",      "Thread settings",             Icon::SLIDERS,    ""),
        entry(Fork,           "Thread",      "Fork",                        Icon::BRANCH,     ""),
        entry(Sleep,          "Thread",      "Put to sleep",                Icon::MOON,       ""),
        entry(Wake,           "Thread",      "Wake up",                     Icon::PLAY,       ""),
        entry(End,            "Thread",      "End thread",                  Icon::ENDED,      ""),
        entry(Delete,         "Thread",      "Delete thread",               Icon::TRASH,      ""),
    ]
};

impl Command {
    /// None for the keys that steer or confirm an input method's composition.
    pub fn of(event: &KeyboardEvent) -> Option<Self> {
        // Safari has ended the composition by the time of its Enter, but still gives it this code.
        const PROCESSED_BY_IME: u32 = 229;
        // Autofill sends `keydown` events that have no key.
        if !wasm_bindgen::JsCast::has_type::<KeyboardEvent>(event)
            || event.is_composing()
            || event.key_code() == PROCESSED_BY_IME
        {
            return None;
        }
        let modifier = if is_apple() { event.meta_key() } else { event.ctrl_key() };
        Self::of_keys(modifier, event.alt_key(), event.shift_key(), &event.key())
    }

    pub fn entry(self) -> &'static Entry {
        &TABLE[self as usize]
    }

    fn of_keys(modifier: bool, alt: bool, shift: bool, key: &str) -> Option<Self> {
        // Many layouts need Shift for a slash.
        let held =
            [(modifier, "Mod+"), (alt, "Alt+"), (shift && key != "/", "Shift+"), (true, key)];
        let keys: String = held.iter().filter(|(down, _)| *down).map(|(_, name)| *name).collect();
        let entry = TABLE.iter().find(|entry| entry.keys.eq_ignore_ascii_case(&keys));
        entry.filter(|_| !keys.is_empty()).map(|entry| entry.command)
    }
}

/// As it is printed on the keyboard.
pub fn key_label(key: &str, apple: bool) -> &str {
    match (key, apple) {
        ("Mod", true) => "⌘",
        ("Mod", false) => "Ctrl",
        ("Alt", true) => "⌥",
        ("ArrowUp", _) => "↑",
        ("ArrowDown", _) => "↓",
        ("Escape", _) => "Esc",
        _ => key,
    }
}

pub fn is_apple() -> bool {
    let platform = leptos::prelude::window().navigator().platform().unwrap_or_default();
    platform.starts_with("Mac") || platform.starts_with("iP")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_finds_its_entry_and_owns_its_keys() {
        for entry in TABLE {
            assert_eq!(entry.command.entry().command, entry.command);
            let held = |name| entry.keys.contains(name);
            let key = entry.keys.rsplit('+').next().unwrap();
            let found = Command::of_keys(held("Mod+"), held("Alt+"), held("Shift+"), key);
            assert_eq!(found, (!key.is_empty()).then_some(entry.command));
        }
    }

    #[test]
    fn the_manual_lists_every_shortcut() {
        let manual = include_str!("../../../docs/chat.md");
        for entry in TABLE.iter().filter(|entry| !entry.keys.is_empty()) {
            let keys: Vec<_> = entry.keys.split('+').map(|key| key_label(key, false)).collect();
            let row = format!("| {} | {} |", keys.join("+"), entry.label);
            assert!(manual.contains(&row), "docs/chat.md lacks {row}");
        }
    }
}
