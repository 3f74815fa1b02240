//! What an agent is told as it starts.

use ongoing_link::protocol::{Conversation, Launch};
use ongoing_types::Project;

use super::recap::recap;
use crate::{
    Control, Result,
    projects::{self, variables},
    threads::ThreadRow,
};

pub async fn launch(control: &Control, thread: &ThreadRow) -> Result<Launch> {
    let db = &mut *control.store.read().await?;
    let branch_point = thread.branch_point.clone().filter(|_| thread.run_id().is_none());
    let conversation = match (thread.conversation.clone(), branch_point) {
        (Some(from), Some(point)) => Conversation::Branch { from, point },
        (Some(name), None) => Conversation::Resume(name),
        (None, _) => Conversation::Fresh { recap: recap(db, thread).await? },
    };
    let project = projects::load(db, &thread.project_id).await?;
    let environment = match &project {
        Some(project) => variables::environment(&control.store, db, &project.id).await?,
        None => Vec::new(),
    };
    Ok(Launch {
        agent: thread.agent,
        run: thread.run_id().cloned(),
        rewinds: thread.rewinds,
        subscription: thread.subscription().is_some(),
        tuning: thread.tuning(),
        conversation,
        instructions: instructions(project.as_ref(), &environment),
        trust_workspace: project.is_some_and(|project| project.trusted),
        environment,
        git: crate::workspace::git::defaults(db, thread).await?,
    })
}

fn instructions(project: Option<&Project>, environment: &[(String, String)]) -> String {
    let mut parts = vec![include_str!("instructions.md").to_owned()];
    parts.push(match project {
        Some(_) => "/workspace and your home folder last, and the project's other threads share /workspace.".into(),
        None => "This thread is ephemeral: every file is lost when the sandbox stops.".into(),
    });
    if !environment.is_empty() {
        let names: Vec<_> = environment.iter().map(|(name, _)| name.as_str()).collect();
        parts.push(format!("The project sets these environment variables: {}.", names.join(", ")));
    }
    let standing =
        project.map(|project| project.instructions.trim()).filter(|text| !text.is_empty());
    parts.extend(
        standing
            .map(|text| format!("The person's standing instructions for this project:\n\n{text}")),
    );
    parts.join("\n\n")
}
