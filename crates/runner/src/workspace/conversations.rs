//! Gives a CLI's saved conversation out, and takes one in.

use std::{
    fs::{self, File},
    io::{self, Write},
};

use ongoing_types::WorkspacePath;

use super::{
    Request, Response, Result, blocking, failed, files::transfer, json, read_json,
    unknown_operation,
};
use crate::agents::saved;

pub async fn dispatch(operation: &str, request: Request) -> Result<Response> {
    match operation {
        "list" => {
            let lookup = read_json(request).await?;
            Ok(json(&blocking(|| saved::files_of(lookup).map_err(failed)).await?))
        }
        "read" => {
            let mut file = saved::open(&read_json(request).await?).map_err(failed)?;
            Ok(transfer::send(None, move |out| io::copy(&mut file, out).map(drop)))
        }
        "write" => {
            let store = |path: &_, upload| write(path, upload).map_err(failed);
            Ok(json(&transfer::receive(request, store).await?))
        }
        _ => Err(unknown_operation()),
    }
}

fn write(path: &WorkspacePath, upload: transfer::Upload) -> io::Result<()> {
    let path = saved::locate(path)?;
    path.parent().map(fs::create_dir_all).transpose()?;
    let mut file = File::create(path)?;
    for part in upload {
        file.write_all(&part?)?;
    }
    file.sync_all()
}
