//! An organization with one real thing of each kind, and as many copies of those as are wanted.

use std::collections::HashMap;

use ongoing_testkit::harness::{Answer, Chat, Client, Installation, eventually};
use serde_json::{Value, json};

pub use crate::growth::ASK;
use crate::seed::{numbers, seed};

const MANIFEST: &str = r#"
version = 1
name = "survey"
instruction = 'tool: mcp__og-thread__og_app_report {"status":"ok","summary":"Done."}'
triggers = [{ type = "webhook", name = "run" }]
assets.files = ["index.html"]
"#;
const SET_UP: &str = r#"run: seq 20000 | tee index.html
run: git init -q . && git add . && git -c user.name=A -c user.email=a@example.com commit -qm First
tool: mcp__og-thread__og_app_register {"path": "app.toml"}
tool: mcp__og-thread__og_app_publish {"name": "survey"}"#;

/// Each table, how many threads there are for one of its rows, and what makes copy number `#` differ.
const COPIES: [(&str, u32, &str); 11] = [
    ("users", 200, "id = 'usr_' || #, email = # || '@example.com', role = 'member', is_owner = 0"),
    ("projects", 200, "id = 'prj_' || #, name = 'Project ' || #, is_default = 0, owner_id = 'usr_' || #"),
    (
        "threads",
        1,
        "id = 'thr_' || #, title = 'Part ' || #, title_key = 'part ' || #, active_at = active_at - #,
         last_seq = 0, open_decisions = # % 10 = 0",
    ),
    (
        "decisions",
        10,
        "id = 'dec_' || #, thread_id = 'thr_' || (10 * #), sort_key = sort_key + #,
         decision = json_set(decision, '$.id', 'dec_' || #, '$.threadId', 'thr_' || (10 * #))",
    ),
    ("apps", 10, "id = 'app_' || #, thread_id = 'thr_' || #, address = #, version_id = NULL"),
    ("app_runs", 10, "id = 'run_' || #, number = 1 + #"),
    ("checkpoints", 10, "seq = -#, turn_id = 'trn_' || #"),
    (
        "audit_entries",
        1,
        "seq = -#, created_at = created_at + #, user_id = 'usr_' || (1 + # / 200),
         area = 'Threads', action = 'rename_thread', thread_id = 'thr_' || #, target_id = NULL",
    ),
    ("model_requests", 1, "seq = -#, thread_id = 'thr_' || #"),
    ("usage_days", 1, "day = day - # % 365, thread_id = 'thr_' || #"),
    (
        "webhook_deliveries",
        1,
        "id = 'dlv_' || #, position = 1000 + #, thread_id = 'thr_' || #, status = 'delivered', due_at = NULL",
    ),
];

pub struct Fixture {
    pub chat: Chat,
    /// By the name of the parameter that takes it.
    ids: HashMap<&'static str, String>,
    threads: u32,
}

impl Fixture {
    pub async fn new(installation: &Installation, admin: &Client) -> Self {
        installation.add_user("admin@bench.example", "bench", &["--owner"]);
        let hook = json!({ "url": installation.model.url(), "kinds": ["decision.requested"] });
        let webhook = admin.post("webhooks", hook).await;
        let mut chat = admin.new_thread(json!({ "permissionMode": "skip" })).await;
        let manifest = admin.request("PUT", &format!("{}/files/content?path=app.toml", chat.path));
        Answer::to(manifest.body(MANIFEST)).await.expect(200);
        let turn = chat.turn(&format!("{SET_UP}\n{ASK}")).await;

        let app = admin.list(&format!("{}/apps", chat.path)).await.remove(0);
        let tokens = format!("{}/apps/{}/tokens", chat.path, text(&app["id"]));
        let token = admin.post(&tokens, json!({ "trigger": "run" })).await;
        let sender = Client::new(&installation.address, token["token"].as_str());
        sender.post(&format!("hooks/apps/{}", text(&app["id"])), json!({})).await;
        chat.until("thread.settled").await;

        let webhook_path = format!("webhooks/{}", text(&webhook["id"]));
        let delivery = admin.list(&format!("{webhook_path}/deliveries")).await.remove(0);
        admin.patch(&webhook_path, json!({ "paused": true })).await;
        let thread = chat.get().await;
        let ids = [
            ("threadId", &thread["id"]),
            ("projectId", &thread["projectId"]),
            ("providerId", &thread["providerId"]),
            ("userId", &thread["ownerId"]),
            ("appId", &app["id"]),
            ("webhookId", &webhook["id"]),
            ("deliveryId", &delivery["id"]),
            ("decisionId", &turn.only("decision.requested")["id"]),
            ("turnId", &turn.only("turn.completed")["turnId"]),
        ];
        let mut ids = HashMap::from(ids.map(|(name, id)| (name, text(id).to_owned())));
        let output = text(&turn.all("tool.result")[0]["outputUrl"]).rsplit('/').next();
        ids.insert("outputId", output.expect("an id").to_owned());
        Self { chat, ids, threads: 0 }
    }

    pub async fn grow(&mut self, installation: &mut Installation, threads: u32) {
        let admin = self.chat.client.clone();
        self.chat.sleep().await;
        // This writes what is still in memory.
        admin.get("gateway/usage").await;
        let copy = |(table, threads_for_each, changes): (&str, u32, &str)| {
            let (made, count) = (self.threads / threads_for_each, threads / threads_for_each);
            format!(
                "CREATE TEMP TABLE copies AS {numbers} SELECT original.*
                   FROM (SELECT * FROM {table} ORDER BY rowid LIMIT 1) AS original, numbers;
                 UPDATE copies SET {changes};
                 INSERT INTO {table} SELECT * FROM copies;
                 DROP TABLE copies;",
                numbers = numbers(count - made),
                changes = changes.replace('#', &format!("(rowid + {made})")),
            )
        };
        let copies = COPIES.map(copy).concat();
        seed(installation, format!("PRAGMA cache_size = -500000; BEGIN; {copies} COMMIT")).await;
        self.threads = threads;
        self.chat.disconnect();
        self.chat.turn("say: Hello.").await;
        eventually("the index", async || admin.get("agents/search").await["indexing"] == false)
            .await;
    }

    pub fn id(&self, name: &str) -> &str {
        &self.ids[name]
    }

    /// What to send for a parameter of this endpoint.
    pub fn value(&self, endpoint: &str, parameter: &str) -> Option<String> {
        let value = match parameter {
            "path" if endpoint.ends_with("/content") => "index.html",
            "agent" => "claude",
            "q" => "part+999",
            "days" => "366",
            "area" => "Webhooks",
            "action" => "create_webhook",
            "targetId" => self.id("webhookId"),
            _ => self.ids.get(parameter)?,
        };
        Some(value.to_owned())
    }

    /// With the name of each of its ids in the id's place.
    pub fn with_names(&self, path: &str) -> String {
        self.ids
            .iter()
            .fold(path.to_owned(), |path, (name, id)| path.replace(id, &format!("{{{name}}}")))
    }
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().expect("text")
}
