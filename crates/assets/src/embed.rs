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
    let runner = compile::runner(Profile::Runner, architecture)?;
    let site = site::build(Profile::Small)?;
    let version = hash(&site.bundle);
    let name = format!("{version}/{}", site::NAME);

    // Browsers ask for brotli, so with each encoding in one piece the others are never paged in.
    let [mut plain, mut brotli, mut gzip] = ["PLAIN", "BROTLI", "GZIP"].map(Archive::new);
    let mut files = String::new();
    for (path, contents) in site.files(&format!("pkg/{version}")) {
        let contents = &contents[..];
        writeln!(
            files,
            "File {{ path: {path:?}, hash: {:?}, plain: {}, brotli: {}, gzip: {} }},",
            hash(&contents),
            plain.add(contents)?,
            brotli.add(brotli::CompressorReader::new(contents, 1 << 16, 11, 22))?,
            gzip.add(flate2::read::GzEncoder::new(contents, flate2::Compression::best()))?,
        )?;
    }

    let mut source = String::from("{\n");
    let (runner_hash, runner) = (hash(&runner), Archive { name: "RUNNER", bytes: runner });
    for Archive { name, bytes } in [runner, plain, gzip, brotli] {
        let path = folder.join(name);
        write(&path, &bytes)?;
        writeln!(source, "static {name}: [u8; {}] = *include_bytes!({path:?});", bytes.len())?;
    }
    writeln!(
        source,
        "Some(Embedded {{ runner: &RUNNER, runner_hash: {runner_hash:?}, output_name: {name:?}, files: &[{files}] }})\n}}"
    )?;
    write(&folder.join("embedded.rs"), source.as_bytes())
}

/// The bytes of one static.
struct Archive {
    name: &'static str,
    bytes: Vec<u8>,
}

impl Archive {
    fn new(name: &'static str) -> Self {
        Self { name, bytes: Vec::new() }
    }

    /// Returns the expression for that part.
    fn add(&mut self, mut part: impl Read) -> Result<String> {
        let start = self.bytes.len();
        let length = part.read_to_end(&mut self.bytes)?;
        Ok(format!("{}.split_at({start}).1.split_at({length}).0", self.name))
    }
}

fn hash(contents: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    contents.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
