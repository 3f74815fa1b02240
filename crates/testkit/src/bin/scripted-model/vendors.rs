//! Serves the vendors' stand-ins for a test in another language.

use ongoing_testkit::vendors::Vendors;
use serde_json::json;

pub async fn serve() -> anyhow::Result<()> {
    let vendors = Vendors::start().await;
    println!("{}", json!({ "proxy": vendors.proxy, "caCertificate": vendors.ca_certificate }));
    for line in std::io::stdin().lines() {
        let mut answer = String::new();
        match line?.as_str() {
            "limit" => vendors.model().limit(Some(3_600)),
            url if url.starts_with("https://") => answer = vendors.issuer().approve(url),
            user_code => vendors.issuer().enter(user_code),
        }
        println!("{answer}");
    }
    Ok(())
}
