//! `ongoing image`.

use anyhow::{Result, ensure};
use ongoing_sandbox::Engine;

use crate::{Config, engines::Engines};

/// A region that fails does not keep the image from the others.
pub async fn run(config: &Config) -> Result<()> {
    // Installations share images, so this needs no database.
    let (engines, mut failures) = (Engines::new(config, "")?, Vec::new());
    for region in &config.regions {
        let made = engines.image_maker(region)?.prepare(None, &|step| eprintln!("{step}")).await;
        if let Err(error) = made {
            failures.push(format!("the region `{}` has no image. {error}", region.id));
        } else if let Some(published) = engines.published_image(region) {
            eprintln!(
                "The nodes of the region `{}` pull the image. To give it to them, run:",
                region.id
            );
            println!("docker tag {} {published}\ndocker push {published}", engines.image());
        }
    }
    ensure!(failures.is_empty(), failures.join("\n"));
    Ok(())
}
