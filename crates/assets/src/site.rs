//! The site: the WASM module with its JavaScript, one stylesheet, and `public/` as it is.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use wasm_bindgen_cli_support::Bindgen;

use crate::{
    compile::{self, Profile},
    read,
};

/// What the files under `pkg/` are called. A release adds a hash.
pub const NAME: &str = "ongoing";

#[derive(Hash)]
pub struct Site {
    wasm: Vec<u8>,
    script: Vec<u8>,
    style: Vec<u8>,
    /// Files whose paths are fixed.
    others: Vec<(String, Vec<u8>)>,
}

impl Site {
    /// Each file with its path from the site's root.
    pub fn files(&self, name: &str) -> Vec<(String, &[u8])> {
        let bundle = [("wasm", &self.wasm), ("js", &self.script), ("css", &self.style)];
        let bundle = bundle.map(|(kind, contents)| (format!("pkg/{name}.{kind}"), &contents[..]));
        let others = self.others.iter().map(|(path, contents)| (path.clone(), &contents[..]));
        bundle.into_iter().chain(others).collect()
    }
}

pub fn build(profile: Profile) -> Result<Site> {
    let is_small = profile == Profile::Small;
    let mut bindings = Bindgen::new()
        .input_path(compile::frontend(profile)?)
        .out_name(NAME)
        .web(true)?
        .demangle(false)
        .remove_name_section(is_small)
        .remove_producers_section(is_small)
        .generate_output()?;

    let mut others = Vec::new();
    for (module, snippets) in bindings.snippets() {
        for (index, snippet) in snippets.iter().enumerate() {
            others
                .push((format!("pkg/snippets/{module}/inline{index}.js"), snippet.clone().into()));
        }
    }
    for (path, module) in bindings.local_modules() {
        others.push((format!("pkg/snippets/{path}"), module.clone().into()));
    }
    for path in files_in(Path::new("public"))? {
        others.push((path.strip_prefix("public")?.display().to_string(), read(&path)?));
    }
    others.sort();

    let mut style = Vec::new();
    for path in files_in(Path::new("style"))? {
        if path.extension().is_some_and(|extension| extension == "css") {
            style.extend(read(&path)?);
        }
    }
    let script = bindings.js().into();
    Ok(Site { wasm: bindings.wasm_mut().emit_wasm(), script, style, others })
}

/// Every file below a folder, in the order of their names.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let path = entry?.path();
        if path.is_dir() { files.extend(files_in(&path)?) } else { files.push(path) }
    }
    files.sort();
    Ok(files)
}
