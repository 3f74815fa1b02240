//! What can be done with the selected file or folder.

use leptos::prelude::*;
use ongoing_types::*;

use super::{
    Batch, Files, Take, folder_of, name_of,
    pick::{Picked, pickers},
    raw,
    tree::list_folder,
};
use crate::{api, ui::*};

pub fn buttons(files: Files, take: Take) -> AnyView {
    let (path, can_act) = (files.path.get(), files.open.can_act.get());
    let (endpoint, label) = if files.is_folder() {
        ("files/archive", "Download as an archive")
    } else {
        (raw::CONTENT, "Download")
    };
    let url = raw::url(&files.id.read_value(), endpoint, &path);
    let changes = (can_act && !path.is_empty()).then(|| {
        (
            icon_button(Icon::PENCIL, "Rename or move", move || rename(files)),
            icon_button(Icon::TRASH, "Delete", move || delete(files)),
        )
    });
    let upload = can_act.then(|| {
        view! { <Menu label="Upload" style="icon-button" entries=move || pickers(take)>{icon(Icon::UPLOAD)}</Menu> }
    });
    view! {
        {changes}
        <a class="icon-button" href=url download="" aria-label=label title=label>{icon(Icon::DOWNLOAD)}</a>
        {upload}
        {files.changes.button()}
    }
    .into_any()
}

/// To the selected folder, or beside the selected file.
pub fn upload(files: Files, mut picked: Vec<Picked>) {
    let (thread, Ui { dialogs, toasts, .. }) = (files.id.get_value(), files.ui);
    let (path, is_folder) = untrack(|| (files.path.get(), files.is_folder()));
    let folder = if is_folder { path } else { folder_of(&path).to_owned() };
    toasts.attempt(async move {
        let mut taken = list_folder(&thread, &folder, usize::MAX).await?.items;
        taken
            .retain(|entry| picked.iter().any(|it| it.path.split('/').next() == Some(&entry.name)));
        for file in picked.iter_mut().filter(|_| !folder.is_empty()) {
            file.path = format!("{folder}/{}", file.path);
        }
        let picked = send_wrapper::SendWrapper::new(picked);
        let start = move || {
            std::future::ready(Batch::files(&thread).add(picked.to_vec(), Some(thread.clone())))
        };
        let title = match taken.as_slice() {
            [] => return start().await,
            [entry] => format!("Replace “{}”?", entry.name),
            several => format!("Replace {} items?", several.len()),
        };
        let consequence = "Files with the same names are overwritten, and cannot be brought back.";
        dialogs.confirm(Confirmation { title, consequence, verb: "Replace" }, start);
        Ok(())
    });
}

fn rename(files: Files) {
    let dialogs = files.ui.dialogs;
    dialogs.open("Rename or move", move || {
        let (task, from) = (Task::default(), files.path.get());
        let value = from.clone();
        let submit = move |values: Values| {
            let from = from.clone();
            let change = FileMove { from: from.clone(), to: values.exact("to") };
            task.run(api::move_file(files.id.get_value(), change), move |moved| {
                dialogs.close();
                files.tree.close(&from);
                files.changes.notify();
                files.select(&moved.path);
            });
        };
        view! {
            <Form task submit label="Move" cancellable=true>
                <Field label="New path" name="to" value required=true hint="Within the workspace. Missing folders are made." />
            </Form>
        }
        .into_any()
    });
}

fn delete(files: Files) {
    let (path, is_folder) = untrack(|| (files.path.get(), files.is_folder()));
    let consequence = if is_folder {
        "The folder and all that it holds will be gone for good, for every thread of the project."
    } else {
        "The file will be gone for good, for every thread of the project."
    };
    let title = format!("Delete “{}”?", name_of(&path));
    let url = raw::url(&files.id.read_value(), raw::CONTENT, &path);
    files.ui.dialogs.confirm(Confirmation { title, consequence, verb: "Delete" }, move || {
        let (url, path) = (url.clone(), path.clone());
        async move {
            raw::call("DELETE", url).await?;
            files.select(folder_of(&path));
            files.tree.close(&path);
            files.changes.notify();
            Ok(())
        }
    });
}
