//! The site: the WASM module with its JavaScript, one stylesheet, and `public/` as it is.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow};
use wasm_bindgen_cli_support::Bindgen;

use crate::{
    compile::{self, Profile},
    read, shrink,
};

/// What the bundle's main files are called.
pub const NAME: &str = "ongoing";

/// Files by their paths.
pub type Files = Vec<(String, Vec<u8>)>;

pub struct Site {
    /// These refer to each other by relative paths, so they can be served from any one folder.
    pub bundle: Files,
    pub public: Files,
}

impl Site {
    /// Each file with its path from the site's root.
    pub fn files(self, bundle_folder: &str) -> impl Iterator<Item = (String, Vec<u8>)> {
        let bundle = self
            .bundle
            .into_iter()
            .map(move |(path, contents)| (format!("{bundle_folder}/{path}"), contents));
        bundle.chain(self.public)
    }
}

pub fn build(profile: Profile) -> Result<Site> {
    let is_small = profile == Profile::Small;
    let mut wasm = compile::frontend(profile)?;
    let (scratch, bundle) = (tempfile::tempdir()?, tempfile::tempdir()?);
    if is_small {
        wasm = split(&wasm, scratch.path(), bundle.path())?;
    }
    Bindgen::new()
        .input_path(wasm)
        .out_name(NAME)
        .web(true)?
        .typescript(false)
        .demangle(false)
        .keep_lld_exports(is_small)
        .remove_name_section(is_small)
        .remove_producers_section(is_small)
        .generate(bundle.path())?;
    let [generated, module, script] =
        ["_bg.wasm", ".wasm", ".js"].map(|end| bundle.path().join(format!("{NAME}{end}")));
    fs::rename(generated, &module)?;
    if is_small {
        let mut bindings = fs::read_to_string(&script)?;
        fs::write(&module, shrink::module(&read(&module)?, &mut bindings)?)?;
        fs::write(script, bindings)?;
    }

    let mut bundle = contents_of(bundle.path())?;
    let styles =
        contents_of(Path::new("style"))?.into_iter().filter(|(path, _)| path.ends_with(".css"));
    let css = String::from_utf8(styles.flat_map(|(_, style)| style).collect())?;
    bundle.push((format!("{NAME}.css"), shrink::stylesheet(&css).into_bytes()));
    Ok(Site { bundle, public: contents_of(Path::new("public"))? })
}

/// Moves the deferred views into chunks in `bundle`, and returns the path of what is left.
fn split(wasm: &Path, scratch: &Path, bundle: &Path) -> Result<PathBuf> {
    let (whole, main, script) = (read(wasm)?, scratch.join("main.wasm"), format!("./{NAME}.js"));
    let mut options = wasm_split_cli_support::Options::new(&whole);
    (options.output_dir, options.main_out_path, options.main_module) = (bundle, &main, &script);
    wasm_split_cli_support::transform(options)
        .map_err(|error| anyhow!("cannot split the WASM: {error:#}"))?;
    Ok(main)
}

fn contents_of(folder: &Path) -> Result<Files> {
    let file = |path: PathBuf| Ok((path.strip_prefix(folder)?.display().to_string(), read(&path)?));
    files_in(folder)?.into_iter().map(file).collect()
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
