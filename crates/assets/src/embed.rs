//! Writes a release's files, and `embedded.rs`: the expression that `server/src/embedded.rs`
//! includes.

use std::{
    fmt::Write as _,
    hash::{DefaultHasher, Hash, Hasher},
    io::Read,
    path::Path,
};

use anyhow::Result;

use crate::{
    compile::{self, Profile},
    site, write,
};

pub fn generate(folder: &Path, architecture: &str) -> Result<()> {
    compile::require_all_targets(architecture)?;
    let include = |name: &str, contents: &[u8]| -> Result<String> {
        let path = folder.join(name);
        write(&path, contents)?;
        Ok(format!("include_bytes!({path:?})"))
    };

    let runner = include("runner", &compile::runner(Profile::Runner, architecture)?)?;
    let site = site::build(Profile::Small)?;
    let version = hash(&site.bundle);
    let name = format!("{version}/{}", site::NAME);
    let mut files = String::new();
    for (index, (path, contents)) in site.files(&format!("pkg/{version}")).enumerate() {
        let contents = &contents[..];
        let brotli = drain(brotli::CompressorReader::new(contents, 1 << 16, 11, 22))?;
        let gzip = drain(flate2::read::GzEncoder::new(contents, flate2::Compression::best()))?;
        writeln!(
            files,
            "File {{ path: {path:?}, hash: {:?}, plain: {}, brotli: {}, gzip: {} }},",
            hash(&contents),
            include(&index.to_string(), contents)?,
            include(&format!("{index}.br"), &brotli)?,
            include(&format!("{index}.gz"), &gzip)?,
        )?;
    }
    let source =
        format!("Some(Embedded {{ runner: {runner}, output_name: {name:?}, files: &[{files}] }})");
    write(&folder.join("embedded.rs"), source.as_bytes())
}

fn hash(contents: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    contents.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

fn drain(mut reader: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes)?;
    Ok(bytes)
}
