//! The HTML document around the app.

use leptos::{nonce::use_nonce, prelude::*};
use leptos_meta::MetaTags;

use crate::App;

pub fn shell(options: LeptosOptions) -> impl IntoView {
    let bundle = format!("/pkg/{}", options.output_name);
    let start = format!(
        "import init,{{hydrate}} from '{bundle}.js';\
         init({{module_or_path:'{bundle}.wasm'}}).then(()=>hydrate())"
    );
    view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta
                    name="viewport"
                    content="width=device-width, initial-scale=1, interactive-widget=resizes-content"
                />
                <script nonce=use_nonce() inner_html=APPLY_THEME></script>
                <link rel="icon" href="/favicon.svg" type="image/svg+xml" />
                <link rel="apple-touch-icon" href="/icons/full.png" />
                <link rel="manifest" href="/app.webmanifest" />
                <link rel="stylesheet" href=format!("{bundle}.css") />
                <link rel="modulepreload" href=format!("{bundle}.js") />
                <link rel="preload" href=format!("{bundle}.wasm") r#as="fetch" crossorigin="" />
                <script type="module" nonce=use_nonce() inner_html=start></script>
                <MetaTags />
            </head>
            <body>
                <App />
            </body>
        </html>
    }
}

/// Runs before the first paint, so that a chosen theme never flashes the system's.
const APPLY_THEME: &str =
    "try{document.documentElement.dataset.theme=localStorage['ongoing.theme']||'system'}catch{}";
