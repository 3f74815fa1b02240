//! The icon set: each is one stroked path on a 20-unit grid.

use leptos::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Icon(&'static str);

pub fn icon(icon: Icon) -> AnyView {
    view! {
        <svg class="icon" viewBox="0 0 20 20" aria-hidden="true">
            <path d=icon.0 />
        </svg>
    }
    .into_any()
}

macro_rules! ring {
    ($rest:literal) => {
        concat!("M3 10a7 7 0 1 0 14 0a7 7 0 1 0-14 0", $rest)
    };
}

impl Icon {
    pub const AGENT: Self = Self("M10 3q1 6 7 7q-6 1-7 7q-1-6-7-7q6-1 7-7z");
    pub const ALERT: Self = Self(ring!("M10 6.5v4M10 13.4v.1"));
    pub const APPS: Self =
        Self("M3.5 3.5h5v5h-5zM11.5 3.5h5v5h-5zM3.5 11.5h5v5h-5zM11.5 11.5h5v5h-5z");
    pub const ARROW_DOWN: Self = Self("M10 4v12M5 11l5 5 5-5");
    pub const ARROW_UP: Self = Self("M10 16V4M5 9l5-5 5 5");
    pub const BELL: Self = Self("M4 14l1.5-2V8a4.5 4.5 0 0 1 9 0v4l1.5 2zM8.5 16.8h3");
    pub const BOLT: Self = Self("M11 2.5l-6.5 9H10l-1 6 6.5-9H10z");
    pub const BOOK: Self = Self("M10 5.5Q7 3.5 3 4.5v11q4-1 7 1q3-2 7-1v-11q-4-1-7 1v11");
    pub const BRANCH: Self = Self("M5 3v8a3 3 0 0 0 3 3h8M13 11l3 3-3 3M5 7h7");
    pub const CHAT: Self =
        Self("M5 4h10a2 2 0 0 1 2 2v6a2 2 0 0 1-2 2H9l-4 3v-3a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2z");
    pub const CHECK: Self = Self("M4.5 10.5l3.5 3.5 7.5-8");
    pub const CHEVRON_DOWN: Self = Self("M6 8l4 4 4-4");
    pub const CHEVRON_RIGHT: Self = Self("M8 6l4 4-4 4");
    pub const CIRCLE: Self = Self(ring!(""));
    pub const CLIP: Self = Self(
        "M15.5 9.5l-5.6 5.6a3.5 3.5 0 0 1-5-5l6.2-6.2a2.3 2.3 0 0 1 3.3 3.3l-6 6a1.1 1.1 0 0 1-1.6-1.6l5.4-5.4",
    );
    pub const CLOSE: Self = Self("M5 5l10 10M15 5L5 15");
    pub const COMPOSE: Self = Self(
        "M9 4H6a2 2 0 0 0-2 2v8a2 2 0 0 0 2 2h8a2 2 0 0 0 2-2v-3M8.5 11.5l.5-2.5 6-6 2 2-6 6z",
    );
    pub const COPY: Self = Self(
        "M9 7h6a2 2 0 0 1 2 2v6a2 2 0 0 1-2 2H9a2 2 0 0 1-2-2V9a2 2 0 0 1 2-2zM13 4.5Q13 3 11 3H5Q3 3 3 5v6q0 2 1.5 2",
    );
    pub const DONE: Self = Self(ring!("M7 10.2l2.1 2.1L13 8"));
    pub const DOWNLOAD: Self = Self("M10 3v9M6.5 9l3.5 3.5L13.5 9M4 16h12");
    pub const ENDED: Self = Self(ring!("M7 10h6"));
    pub const FILE: Self = Self("M11 3H6.5Q5 3 5 4.5v11Q5 17 6.5 17h7q1.5 0 1.5-1.5V7zM11 3v4h4");
    pub const FOLDER: Self =
        Self("M3 6q0-1.5 1.5-1.5H8l2 2h5.5Q17 6.5 17 8v6q0 1.5-1.5 1.5h-11Q3 15.5 3 14z");
    pub const GAUGE: Self = Self("M5 16v-4M10 16V8M15 16V4");
    pub const GIT: Self = Self(
        "M6 3v10M4 15a2 2 0 1 0 4 0a2 2 0 1 0-4 0M12 6a2 2 0 1 0 4 0a2 2 0 1 0-4 0M14 8q0 6-6 7",
    );
    pub const GLOBE: Self = Self(ring!("h14M10 3q-6 7 0 14q6-7 0-14"));
    pub const HALF: Self = Self(ring!("M10 6.5V10l2.3 1.5"));
    pub const INBOX: Self = Self("M3 11l2.5-7h9l2.5 7v5H3zM3 11h4l1 2h4l1-2h4");
    pub const IMAGE: Self = Self(
        "M5 4h10a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2zM3 13l4-4 7 7M13 8h.1",
    );
    pub const INFO: Self = Self(ring!("M10 9.5v4M10 6.5v.1"));
    pub const KEY: Self =
        Self("M3 13a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0M9 10.5L16 3.5M13.5 6l2.5 2.5");
    pub const KEYBOARD: Self = Self(
        "M4 5h12q1.5 0 1.5 1.5v7Q17.5 15 16 15H4q-1.5 0-1.5-1.5v-7Q2.5 5 4 5zM7 12h6M6 8.5h.1M10 8.5h.1M14 8.5h.1",
    );
    pub const LINK: Self = Self(
        "M8 12l4-4M9 5.8l1.3-1.3a3.6 3.6 0 0 1 5.2 5.2L14.2 11M11 14.2l-1.3 1.3a3.6 3.6 0 0 1-5.2-5.2L5.8 9",
    );
    pub const LOGO: Self =
        Self("M16.5 10A6.5 6.5 0 1 1 10 3.5M14.3 5.4a.3.3 0 1 0 .6 0a.3.3 0 1 0-.6 0");
    pub const MAIL: Self = Self(
        "M4.5 5h11Q17 5 17 6.5v7q0 1.5-1.5 1.5h-11Q3 15 3 13.5v-7Q3 5 4.5 5zM3.5 6l6.5 5 6.5-5",
    );
    pub const MOON: Self = Self("M16.5 12A7 7 0 1 1 8 3.5a6.2 6.2 0 0 0 8.5 8.5z");
    pub const MORE: Self = Self(
        "M4 10a.6.6 0 1 0 1.2 0A.6.6 0 1 0 4 10M9.4 10a.6.6 0 1 0 1.2 0a.6.6 0 1 0-1.2 0M14.8 10a.6.6 0 1 0 1.2 0a.6.6 0 1 0-1.2 0",
    );
    pub const OUTWARD: Self = Self("M8 5H4v11h11v-4M11 4h5v5M16 4l-7 7");
    pub const PENCIL: Self = Self("M4 16l.8-3.6 8.7-8.7 2.8 2.8-8.7 8.7zM11.5 5.7l2.8 2.8");
    pub const PEOPLE: Self = Self(
        "M5 7a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0M2.5 16q.5-4 5-4t5 4M12.5 4.7a2.5 2.5 0 0 1 0 4.6M14.5 12.3q2.7.8 3 3.7",
    );
    pub const PERSON: Self = Self("M7 7a3 3 0 1 0 6 0a3 3 0 1 0-6 0M4 17q.5-4.5 6-4.5t6 4.5");
    pub const PIN: Self = Self("M6.5 3h7M8 3v5l-3 4h10l-3-4V3M10 12v5.5");
    pub const PLACE: Self = Self(
        "M10 17.5q-5.5-5-5.5-9a5.5 5.5 0 0 1 11 0q0 4-5.5 9zM8.2 8.5a1.8 1.8 0 1 0 3.6 0a1.8 1.8 0 1 0-3.6 0",
    );
    pub const PLAY: Self = Self("M6.5 4l9 6-9 6z");
    pub const PLUG: Self = Self("M7.5 3v4M12.5 3v4M5 7h10v2a5 5 0 0 1-10 0zM10 14v3.5");
    pub const PLUS: Self = Self("M10 4.5v11M4.5 10h11");
    pub const REFRESH: Self = Self("M16 10a6 6 0 1 1-2-4.5L16 7.5M16 3.5v4h-4");
    pub const SCREEN: Self = Self(
        "M4.5 4h11Q17 4 17 5.5v6q0 1.5-1.5 1.5h-11Q3 13 3 11.5v-6Q3 4 4.5 4zM7 16.5h6M10 13v3.5",
    );
    pub const SEARCH: Self = Self("M3.5 9a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0-11 0M13 13l3.5 3.5");
    pub const SHIELD: Self = Self("M10 3l6 2v5q0 4.5-6 7.5Q4 14.5 4 10V5z");
    pub const SIDEBAR: Self =
        Self("M5 4h10a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2zM8 4v12");
    pub const SIGN_OUT: Self = Self("M8 4H5.5Q4 4 4 5.5v9Q4 16 5.5 16H8M8.5 10H17M14 7l3 3-3 3");
    pub const SLIDERS: Self = Self(
        "M3 6.5h8M15 6.5h2M11 6.5a2 2 0 1 0 4 0a2 2 0 1 0-4 0M3 13.5h2M9 13.5h8M5 13.5a2 2 0 1 0 4 0a2 2 0 1 0-4 0",
    );
    pub const STOP: Self = Self("M7 6h6q1 0 1 1v6q0 1-1 1H7q-1 0-1-1V7q0-1 1-1z");
    pub const SUN: Self = Self(
        "M7 10a3 3 0 1 0 6 0a3 3 0 1 0-6 0M10 2.5V4M10 16v1.5M2.5 10H4M16 10h1.5M4.7 4.7l1 1M14.3 14.3l1 1M4.7 15.3l1-1M14.3 5.7l1-1",
    );
    pub const TERMINAL: Self = Self("M4 6l4 4-4 4M10.5 14.5H16");
    pub const THOUGHT: Self = Self("M7.5 13.5v-1.2a5 5 0 1 1 5 0v1.2zM8.3 16.5h3.4");
    pub const TOOL: Self = Self("M10 3l6 3.5v7L10 17l-6-3.5v-7zM4 6.5l6 3.5 6-3.5M10 10v7");
    pub const TRASH: Self = Self("M4 6h12M8 6V3.5h4V6M5.5 6l.7 10.5h7.6L14.5 6");
    pub const UPLOAD: Self = Self("M10 12.5v-9M6.5 6.5L10 3l3.5 3.5M4 16h12");

    /// For HTML that is built as text.
    pub fn html(self) -> String {
        format!(
            r#"<svg class="icon" viewBox="0 0 20 20" aria-hidden="true"><path d="{}"/></svg>"#,
            self.0
        )
    }
}
